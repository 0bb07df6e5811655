/*
 * Prints the tables and changes that a replay produces. Every format shows values as PostgreSQL's
 * text.
 */
#include "print.h"

#include <jansson.h>
#include <stdio.h>

#include "grid.h"

/*
 * A TextGrid over a table's rows. A row of weight 3 appears three times, unless weights are shown.
 */
typedef struct RowGrid {
    TextGrid grid;
    RowCursor start, cursor;
    uint64_t step; /* 0 unless these are changes */
    Value *row;
    int64_t repeats;
    Arena layout, text;
    Buf scratch;
} RowGrid;

static void row_grid_free(RowGrid *row_grid)
{
    arena_free(&row_grid->layout);
    arena_free(&row_grid->text);
    buf_free(&row_grid->scratch);
}

static bool row_grid_next(TextGrid *grid)
{
    RowGrid *row_grid = (RowGrid *)grid;
    if (row_grid->repeats > 0) {
        row_grid->repeats--;
        return true;
    }
    int64_t weight;
    if (!row_cursor_next(&row_grid->cursor, row_grid->row, &weight))
        return false;
    arena_reset(&row_grid->text);
    const char **cell = grid->cells;
    if (row_grid->step) {
        *cell++ = arena_printf(&row_grid->text, "%llu", (unsigned long long)row_grid->step);
        *cell++ = arena_printf(&row_grid->text, "%+lld", (long long)weight);
    } else {
        row_grid->repeats = weight - 1;
    }
    const ProjectTable *table = row_grid->cursor.table;
    for (size_t i = 0; i < table->plan->schema.count; i++) {
        cell[i] = NULL;
        if (row_grid->row[i].null)
            continue;
        row_grid->scratch.len = 0;
        value_format(table->plan->schema.columns[i].type, row_grid->row[i], table->def.zone,
                     &row_grid->scratch);
        cell[i] = arena_string(&row_grid->text, buf_bytes(&row_grid->scratch));
    }
    return true;
}

static void row_grid_rewind(TextGrid *grid)
{
    RowGrid *row_grid = (RowGrid *)grid;
    row_grid->cursor = row_grid->start;
}

static RowGrid row_grid_new(RowCursor rows, uint64_t step)
{
    const Schema *schema = &rows.table->plan->schema;
    size_t lead = step ? 2 : 0;
    RowGrid row_grid = { .grid = { .next = row_grid_next, .rewind = row_grid_rewind },
                         .start = rows,
                         .cursor = rows,
                         .step = step };
    grid_allocate(&row_grid.grid, &row_grid.layout, lead + schema->count);
    row_grid.row = ARENA_NEW(&row_grid.layout, Value, schema->count);
    for (size_t i = 0; i < row_grid.grid.width; i++) {
        const Column *column = i < lead ? NULL : &schema->columns[i - lead];
        row_grid.grid.names[i] = column ? column->name : i == 0 ? "step" : "weight";
        row_grid.grid.numeric[i] =
            !column || (column->type.id >= TYPE_INT2 && column->type.id <= TYPE_NUMERIC);
    }
    return row_grid;
}

static void put_json_value(json_t *value)
{
    json_dumpf(value, stdout, JSON_ENCODE_ANY);
    json_decref(value);
}

static void put_json_line(const char **cells, size_t width)
{
    json_t *array = json_array();
    for (size_t i = 0; i < width; i++)
        json_array_append_new(array, cells[i] ? json_string(cells[i]) : json_null());
    put_json_value(array);
}

/* Prints `"name": {"columns": [...], "rows": [[...], ...]}`. */
static void put_json_member(RowGrid *row_grid, const char *gap)
{
    put_json_value(json_string(row_grid->cursor.table->def.name.display));
    fputs(": {\"columns\": ", stdout);
    put_json_line(row_grid->grid.names, row_grid->grid.width);
    fputs(", \"rows\": [", stdout);
    for (bool first = true; row_grid_next(&row_grid->grid); first = false) {
        printf("%s%s", first ? "" : ",", gap);
        put_json_line(row_grid->grid.cells, row_grid->grid.width);
    }
    fputs("]}", stdout);
}

bool format_parse(const char *text, OutputFormat *format, Error *err)
{
    static const char *const names[] = { "table", "csv", "json" };
    for (*format = 0; *format < COUNT_OF(names); ++*format) {
        if (strcmp(names[*format], text) == 0)
            return true;
    }
    return error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "--format takes table, csv or json, not \"%s\"", text);
}

bool printer_init(RowPrinter *printer, const char *format, size_t table_count, Error *err)
{
    *printer = (RowPrinter){ .table_count = table_count };
    if (!format_parse(format, &printer->format, err))
        return false;
    if (table_count == 0)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "the definitions hold no dynamic table");
    if (printer->format != FORMAT_CSV || table_count == 1)
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "csv holds one table, and there are %zu",
               table_count);
    error_hint(err, "Choose one with --table.");
    return false;
}

/* In JSON, all the tables form one object, but each step's changes get a line of their own. */
static void print_rows(RowPrinter *printer, RowCursor rows, uint64_t step)
{
    RowGrid row_grid = row_grid_new(rows, step);
    bool first = printer->printed++ == 0;
    if (printer->format == FORMAT_TABLE) {
        fputs(first ? "" : "\n", stdout);
        print_line(stdout, "", rows.table->def.name.display);
        grid_print_count(grid_print_aligned(&row_grid.grid));
    } else if (printer->format == FORMAT_CSV) {
        grid_print_csv(&row_grid.grid, first);
    } else {
        fputs(first || step ? "{" : ",\n ", stdout);
        put_json_member(&row_grid, step ? "" : "\n  ");
        fputs(step || printer->printed == printer->table_count ? "}\n" : "", stdout);
    }
    row_grid_free(&row_grid);
}

void print_table(RowPrinter *printer, RowCursor rows)
{
    print_rows(printer, rows, 0);
}

void print_changes(void *printer, uint64_t step, RowCursor changes)
{
    if (!row_cursor_is_empty(&changes))
        print_rows(printer, changes, step);
}
