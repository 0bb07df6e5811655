/* Every format shows a value as PostgreSQL's text for it. */
#include "print.h"

#include <jansson.h>
#include <stdio.h>

#include "freshet/base/log.h"
#include "freshet/types/utf8.h"

/* Goes through rows as lines of cells. A row of weight 3 is three lines, unless weights are shown.
 */
typedef struct Lines {
    RowCursor start, cursor;
    uint64_t step; /* 0 unless these are changes */
    size_t width;
    const char **names;
    const char **cells; /* NULL for NULL */
    bool *numeric;
    Value *row;
    int64_t repeats;
    Arena layout, text;
    Buf scratch;
} Lines;

static Lines lines_new(RowCursor rows, uint64_t step)
{
    const Schema *schema = &rows.table->plan->schema;
    size_t lead = step ? 2 : 0;
    Lines lines = { .start = rows, .cursor = rows, .step = step, .width = lead + schema->count };
    lines.names = ARENA_NEW(&lines.layout, const char *, lines.width);
    lines.cells = ARENA_NEW(&lines.layout, const char *, lines.width);
    lines.numeric = ARENA_NEW(&lines.layout, bool, lines.width);
    lines.row = ARENA_NEW(&lines.layout, Value, schema->count);
    for (size_t i = 0; i < lines.width; i++) {
        const Column *column = i < lead ? NULL : &schema->columns[i - lead];
        lines.names[i] = column ? column->name : i == 0 ? "step" : "weight";
        lines.numeric[i] =
            !column || (column->type.id >= TYPE_INT2 && column->type.id <= TYPE_NUMERIC);
    }
    return lines;
}

static void lines_free(Lines *lines)
{
    arena_free(&lines->layout);
    arena_free(&lines->text);
    buf_free(&lines->scratch);
}

static bool lines_next(Lines *lines)
{
    if (lines->repeats > 0) {
        lines->repeats--;
        return true;
    }
    int64_t weight;
    if (!row_cursor_next(&lines->cursor, lines->row, &weight))
        return false;
    arena_reset(&lines->text);
    const char **cell = lines->cells;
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

/* Leaves the cell in `lines->scratch`, safe for a terminal, and returns its width. */
static size_t show(Lines *lines, const char *cell)
{
    lines->scratch.len = 0;
    log_escape(bytes_str(cell ? cell : ""), &lines->scratch);
    return utf8_length(buf_bytes(&lines->scratch));
}

static void put_aligned_line(Lines *lines, const char **cells, const size_t *widths)
{
    for (size_t i = 0; i < lines->width; i++) {
        int spare = (int)(widths[i] - show(lines, cells[i]));
        int before = cells == lines->names ? spare / 2 : lines->numeric[i] ? spare : 0;
        int after = i + 1 < lines->width ? spare - before + 1 : 0;
        printf("%s %*s%s%*s", i ? "|" : "", before, "", buf_str(&lines->scratch), after, "");
    }
    putchar('\n');
}

static void put_aligned(Lines *lines)
{
    size_t *widths = ARENA_NEW(&lines->layout, size_t, lines->width);
    size_t count = 0;
    for (size_t i = 0; i < lines->width; i++)
        widths[i] = show(lines, lines->names[i]);
    for (; lines_next(lines); count++) {
        for (size_t i = 0; i < lines->width; i++) {
            size_t width = show(lines, lines->cells[i]);
            widths[i] = MAX(widths[i], width);
        }
    }

    show(lines, lines->cursor.table->def.name.display);
    puts(buf_str(&lines->scratch));
    put_aligned_line(lines, lines->names, widths);
    for (size_t i = 0; i < lines->width; i++) {
        for (size_t dash = 0; dash < widths[i] + 2; dash++)
            putchar('-');
        putchar(i + 1 < lines->width ? '+' : '\n');
    }
    for (lines->cursor = lines->start; lines_next(lines);)
        put_aligned_line(lines, lines->cells, widths);
    printf("(%zu row%s)\n", count, count == 1 ? "" : "s");
}

static void put_csv_line(const char **cells, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        const char *cell = cells[i] ? cells[i] : "";
        bool quoted = (cells[i] && !*cell) || strpbrk(cell, ",\"\r\n") ||
                      (width == 1 && strcmp(cell, "\\.") == 0);
        fputs(i ? "," : "", stdout);
        fputs(quoted ? "\"" : "", stdout);
        for (; *cell; cell++) {
            if (*cell == '"')
                putchar('"');
            putchar(*cell);
        }
        fputs(quoted ? "\"" : "", stdout);
    }
    putchar('\n');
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

/* "name": {"columns": [...], "rows": [[...], ...]} */
static void put_json_member(Lines *lines, const char *gap)
{
    put_json_value(json_string(lines->cursor.table->def.name.display));
    fputs(": {\"columns\": ", stdout);
    put_json_line(lines->names, lines->width);
    fputs(", \"rows\": [", stdout);
    for (bool first = true; lines_next(lines); first = false) {
        printf("%s%s", first ? "" : ",", gap);
        put_json_line(lines->cells, lines->width);
    }
    fputs("]}", stdout);
}

bool printer_init(Printer *printer, const char *format, size_t table_count, Error *err)
{
    static const char *const names[] = { "table", "csv", "json" };
    *printer = (Printer){ .table_count = table_count };
    while (strcmp(names[printer->format], format) != 0) {
        if (++printer->format == COUNT_OF(names))
            return error_set(err, SQLSTATE_INVALID_PARAMETER,
                             "--format takes table, csv or json, not \"%s\"", format);
    }
    if (table_count == 0)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "the definitions hold no dynamic table");
    if (printer->format != FORMAT_CSV || table_count == 1)
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "csv holds one table, and there are %zu",
               table_count);
    error_hint(err, "Choose one with --table.");
    return false;
}

/* As JSON, the tables make one object, and each step's changes a line of their own. */
static void print_lines(Printer *printer, RowCursor rows, uint64_t step)
{
    Lines lines = lines_new(rows, step);
    bool first = printer->printed++ == 0;
    if (printer->format == FORMAT_TABLE) {
        fputs(first ? "" : "\n", stdout);
        put_aligned(&lines);
    } else if (printer->format == FORMAT_CSV) {
        if (first)
            put_csv_line(lines.names, lines.width);
        while (lines_next(&lines))
            put_csv_line(lines.cells, lines.width);
    } else {
        fputs(first || step ? "{" : ",\n ", stdout);
        put_json_member(&lines, step ? "" : "\n  ");
        fputs(step || printer->printed == printer->table_count ? "}\n" : "", stdout);
    }
    lines_free(&lines);
}

void print_table(Printer *printer, RowCursor rows)
{
    print_lines(printer, rows, 0);
}

void print_changes(void *printer, uint64_t step, RowCursor changes)
{
    IndexRow any = { 0 };
    if (index_seek(changes.index, bytes_str(""), INDEX_FIRST, &any))
        print_lines(printer, changes, step);
}
