/*
 * Prints the tables and changes that a replay produces. Every format shows values as PostgreSQL's
 * text.
 */
#include "print.h"

#include <jansson.h>
#include <stdio.h>

#include "grid.h"

/* A Grid over a table's rows. A row of weight 3 appears three times, unless weights are shown. */
typedef struct RowGrid {
    TextGrid grid;
    RowCursor start, cursor;
    uint64_t step; /* 0 unless these are changes */
    Value *row;
    int64_t repeats;
    Arena layout, text;
    Buf scratch;
} RowGrid;

static void lines_free(RowGrid *lines)
{
    arena_free(&lines->layout);
    arena_free(&lines->text);
    buf_free(&lines->scratch);
}

static bool lines_next(TextGrid *grid)
{
    RowGrid *lines = (RowGrid *)grid;
    if (lines->repeats > 0) {
        lines->repeats--;
        return true;
    }
    int64_t weight;
    if (!row_cursor_next(&lines->cursor, lines->row, &weight))
        return false;
    arena_reset(&lines->text);
    const char **cell = grid->cells;
    if (lines->step) {
        *cell++ = arena_printf(&lines->text, "%llu", (unsigned long long)lines->step);
        *cell++ = arena_printf(&lines->text, "%+lld", (long long)weight);
    } else {
        lines->repeats = weight - 1;
    }
    const ProjectTable *table = lines->cursor.table;
    for (size_t i = 0; i < table->plan->schema.count; i++) {
        cell[i] = NULL;
        if (lines->row[i].null)
            continue;
        lines->scratch.len = 0;
        value_format(table->plan->schema.columns[i].type, lines->row[i], table->def.zone,
                     &lines->scratch);
        cell[i] = arena_string(&lines->text, buf_bytes(&lines->scratch));
    }
    return true;
}

static void lines_rewind(TextGrid *grid)
{
    RowGrid *lines = (RowGrid *)grid;
    lines->cursor = lines->start;
}

static RowGrid lines_new(RowCursor rows, uint64_t step)
{
    const Schema *schema = &rows.table->plan->schema;
    size_t lead = step ? 2 : 0;
    RowGrid lines = { .grid = { .next = lines_next, .rewind = lines_rewind },
                      .start = rows,
                      .cursor = rows,
                      .step = step };
    grid_allocate(&lines.grid, &lines.layout, lead + schema->count);
    lines.row = ARENA_NEW(&lines.layout, Value, schema->count);
    for (size_t i = 0; i < lines.grid.width; i++) {
        const Column *column = i < lead ? NULL : &schema->columns[i - lead];
        lines.grid.names[i] = column ? column->name : i == 0 ? "step" : "weight";
        lines.grid.numeric[i] =
            !column || (column->type.id >= TYPE_INT2 && column->type.id <= TYPE_NUMERIC);
    }
    return lines;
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
static void put_json_member(RowGrid *lines, const char *gap)
{
    put_json_value(json_string(lines->cursor.table->def.name.display));
    fputs(": {\"columns\": ", stdout);
    put_json_line(lines->grid.names, lines->grid.width);
    fputs(", \"rows\": [", stdout);
    for (bool first = true; lines_next(&lines->grid); first = false) {
        printf("%s%s", first ? "" : ",", gap);
        put_json_line(lines->grid.cells, lines->grid.width);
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
static void print_lines(RowPrinter *printer, RowCursor rows, uint64_t step)
{
    RowGrid lines = lines_new(rows, step);
    bool first = printer->printed++ == 0;
    if (printer->format == FORMAT_TABLE) {
        fputs(first ? "" : "\n", stdout);
        print_line(stdout, "", rows.table->def.name.display);
        grid_print_count(grid_print_aligned(&lines.grid));
    } else if (printer->format == FORMAT_CSV) {
        grid_print_csv(&lines.grid, first);
    } else {
        fputs(first || step ? "{" : ",\n ", stdout);
        put_json_member(&lines, step ? "" : "\n  ");
        fputs(step || printer->printed == printer->table_count ? "}\n" : "", stdout);
    }
    lines_free(&lines);
}

void print_table(RowPrinter *printer, RowCursor rows)
{
    print_lines(printer, rows, 0);
}

void print_changes(void *printer, uint64_t step, RowCursor changes)
{
    IndexRow any = { 0 };
    if (index_seek(changes.index, bytes_str(""), INDEX_FIRST, &any))
        print_lines(printer, changes, step);
}
