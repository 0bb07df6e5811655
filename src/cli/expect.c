/* Both sides are sorted by the key form of their rows, in which 1.0 equals 1.00, and then merged.
 */
#include "expect.h"

#include <stdio.h>
#include <stdlib.h>

#include "freshet/base/files.h"
#include "freshet/base/log.h"
#include "freshet/types/row.h"
#include "freshet/types/utf8.h"

enum { LISTED_ROWS = 20 };

typedef struct Expected {
    Bytes order;
    Value *row;
} Expected;

typedef struct Csv {
    const ProjectTable *table;
    Bytes rest;
    size_t line;
    Arena arena;
    Bytes *fields; /* of the last record; `data` is NULL for a NULL */
    size_t field_count;
    size_t *columns; /* for each field */
    Expected *rows;
    size_t row_count;
} Csv;

static bool ends_field(uint8_t byte)
{
    return byte == ',' || byte == '\r' || byte == '\n';
}

static bool take_field(Csv *csv, Buf *text, Error *err)
{
    Bytes *rest = &csv->rest;
    bool quoted = false, was_quoted = false;
    for (text->len = 0; rest->len && (quoted || !ends_field(rest->data[0]));) {
        uint8_t byte = take_byte(rest);
        csv->line += byte == '\n';
        if (byte != '"' || (quoted && rest->len && rest->data[0] == '"' && take_byte(rest)))
            buf_put_byte(text, byte);
        else
            quoted = !quoted;
        was_quoted |= quoted;
    }
    *ARENA_PUSH(&csv->arena, csv->fields, csv->field_count) =
        text->len || was_quoted
            ? bytes_of(arena_string(&csv->arena, bytes_of(buf_str(text), text->len)), text->len)
            : (Bytes){ 0 };
    return !quoted || error_set(err, SQLSTATE_SYNTAX_ERROR, "a quote is not closed");
}

static bool take_record(Csv *csv, Error *err)
{
    Buf text = { 0 };
    csv->fields = NULL;
    csv->field_count = 0;
    csv->line++;
    bool ok;
    uint8_t separator = 0;
    while ((ok = take_field(csv, &text, err)) && (separator = take_byte(&csv->rest)) == ',')
        continue;
    if (separator == '\r' && bytes_starts_with(csv->rest, bytes_str("\n")))
        take_byte(&csv->rest);
    buf_free(&text);
    return ok;
}

static bool is_blank(const Csv *csv)
{
    const char *only = csv->field_count == 1 ? (const char *)csv->fields[0].data : "other";
    return !only || !only[strspn(only, " \t")];
}

static bool read_header(Csv *csv, Error *err)
{
    const Schema *schema = &csv->table->plan->schema;
    do {
        if (!take_record(csv, err))
            return false;
    } while (is_blank(csv) && csv->rest.len);
    csv->columns = ARENA_NEW(&csv->arena, size_t, csv->field_count);
    for (size_t column = 0; column < schema->count; column++) {
        size_t field = 0;
        while (field < csv->field_count &&
               !bytes_equal(csv->fields[field], bytes_str(schema->columns[column].name)))
            field++;
        if (field == csv->field_count)
            return error_set(err, SQLSTATE_UNDEFINED_COLUMN, "the header lacks column \"%s\"",
                             schema->columns[column].name);
        csv->columns[field] = column;
    }
    return csv->field_count == schema->count ||
           error_set(err, SQLSTATE_UNDEFINED_COLUMN,
                     "the header has %zu columns, and the table %zu", csv->field_count,
                     schema->count);
}

static bool add_row(Csv *csv, Error *err)
{
    const Schema *schema = &csv->table->plan->schema;
    if (csv->field_count != schema->count)
        return error_set(err, SQLSTATE_SYNTAX_ERROR, "the row has %zu fields, not %zu",
                         csv->field_count, schema->count);
    Value *row = ARENA_NEW(&csv->arena, Value, schema->count);
    for (size_t i = 0; i < schema->count; i++) {
        const Column *column = &schema->columns[csv->columns[i]];
        Type unlimited = { column->type.id, -1, column->type.collation };
        row[csv->columns[i]].null = true;
        if (csv->fields[i].data && !value_parse(unlimited, csv->fields[i], csv->table->def.zone,
                                                &csv->arena, &row[csv->columns[i]], err)) {
            error_context(err, "column \"%s\"", column->name);
            return false;
        }
    }
    Buf order = { 0 };
    for (size_t i = 0; i < schema->count; i++)
        key_encode(schema->columns[i].type, row[i], &order);
    *ARENA_PUSH(&csv->arena, csv->rows, csv->row_count) =
        (Expected){ arena_copy(&csv->arena, buf_bytes(&order)), row };
    buf_free(&order);
    return true;
}

static int compare_rows(const void *a, const void *b)
{
    return bytes_compare(((const Expected *)a)->order, ((const Expected *)b)->order);
}

/* With one column, an empty line is a NULL. */
static bool read_rows(Csv *csv, const char *path, Error *err)
{
    if (!file_read(&csv->arena, path, (size_t)EXPECT_MAX_MB << 20, &csv->rest, err))
        return false;
    if (bytes_starts_with(csv->rest, bytes_str("\xef\xbb\xbf")))
        take_bytes(&csv->rest, 3);
    bool ok = utf8_check(csv->rest, err) && read_header(csv, err);
    if (!ok)
        error_hint(err, "The file must be as replay --format csv writes it: UTF-8, with commas, "
                        "and the table's column names in the first line.");
    while (ok && csv->rest.len)
        ok = take_record(csv, err) &&
             ((is_blank(csv) && csv->table->plan->schema.count > 1) || add_row(csv, err));
    if (!ok)
        error_context(err, "%s:%zu", path, csv->line);
    else if (csv->row_count)
        qsort(csv->rows, csv->row_count, sizeof *csv->rows, compare_rows);
    return ok;
}

typedef struct Difference {
    const char *label;
    uint64_t count;
    Buf lines;
} Difference;

static void note(Difference *difference, const ProjectTable *table, const Value *row)
{
    if (difference->count++ >= LISTED_ROWS)
        return;
    Buf text = { 0 };
    row_format(&table->plan->schema, row, table->def.zone, &text);
    buf_printf(&difference->lines, "  %-8s ", difference->label);
    log_escape(buf_bytes(&text), &difference->lines);
    buf_put_byte(&difference->lines, '\n');
    buf_free(&text);
}

static void print_verdict(const ProjectTable *table, uint64_t count, Difference *missing,
                          Difference *extra)
{
    Buf text = { 0 };
    buf_put_str(&text, "table ");
    log_escape(bytes_str(table->def.name.display), &text);
    bool equal = missing->count + extra->count == 0;
    buf_printf(&text, ": %s, %llu row%s", equal ? "as expected" : "different",
               (unsigned long long)count, count == 1 ? "" : "s");
    if (!equal)
        buf_printf(&text, "; %llu missing, %llu extra\n  columns  ",
                   (unsigned long long)missing->count, (unsigned long long)extra->count);
    for (size_t i = 0; !equal && i < table->plan->schema.count; i++) {
        buf_put_str(&text, i ? ", " : "");
        log_escape(bytes_str(table->plan->schema.columns[i].name), &text);
    }
    printf("%s\n%s%s", buf_str(&text), buf_str(&missing->lines), buf_str(&extra->lines));
    buf_free(&text);
    buf_free(&missing->lines);
    buf_free(&extra->lines);
}

static bool merge(Csv *csv, RowCursor rows)
{
    Difference missing = { .label = "missing" }, extra = { .label = "extra" };
    Value *row = ARENA_NEW(&csv->arena, Value, rows.table->plan->schema.count);
    uint64_t count = 0;
    size_t next = 0;
    for (int64_t weight; row_cursor_next(&rows, row, &weight);) {
        while (next < csv->row_count && bytes_compare(csv->rows[next].order, rows.at.order) < 0)
            note(&missing, rows.table, csv->rows[next++].row);
        for (count += (uint64_t)weight; weight > 0; weight--) {
            if (next < csv->row_count && bytes_equal(csv->rows[next].order, rows.at.order))
                next++;
            else
                note(&extra, rows.table, row);
        }
    }
    while (next < csv->row_count)
        note(&missing, rows.table, csv->rows[next++].row);
    print_verdict(rows.table, count, &missing, &extra);
    return missing.count + extra.count == 0;
}

bool expect_compare(RowCursor rows, const char *path, bool *equal, Error *err)
{
    Csv csv = { .table = rows.table };
    bool ok = read_rows(&csv, path, err);
    *equal = ok && merge(&csv, rows);
    arena_free(&csv.arena);
    return ok;
}
