/*
 * Reads the CSV file of `freshet replay --expect`. The header is the first line that names all of
 * the table's columns with any of the known separators. Lines above it are skipped as a title.
 */
#include "expect_internal.h"

#include <stdlib.h>

#include "expect.h"
#include "freshet/base/file_kind.h"
#include "freshet/base/files.h"
#include "freshet/base/suggest.h"
#include "freshet/types/row.h"
#include "freshet/types/utf8.h"

enum { MAX_TITLE_LINES = 100, MAX_HEADER_BYTES = 256 * 1024 };

#define NO_FIELD SIZE_MAX

/* A line that may be the header. */
typedef struct HeaderLine {
    CsvReader start;
    CsvRecord record;
    size_t *fields; /* the field number of each column, or NO_FIELD */
    size_t found;   /* how many columns it names */
} HeaderLine;

static bool is_blank(CsvField field)
{
    const char *text = (const char *)field.text.data;
    return !text[strspn(text, " \t")];
}

/* "Unit Price" names the column unit_price. */
static Bytes fold_name(Bytes name, Arena *arena)
{
    Bytes folded = expect_fold(name, arena);
    uint8_t *kept = arena_alloc(arena, folded.len + 1);
    size_t len = 0;
    for (size_t i = 0; i < folded.len; i++) {
        if (folded.data[i] != '_' && folded.data[i] != '-')
            kept[len++] = folded.data[i];
    }
    return bytes_of(kept, len);
}

/* Assigns each unused field to the unassigned column of the same name, if exactly one matches. */
static void match_names(HeaderLine *header, const Bytes *columns, size_t column_count,
                        const Bytes *names, bool *taken)
{
    for (size_t field = 0; field < header->record.field_count; field++) {
        size_t matches = 0, match = 0;
        for (size_t i = 0; !taken[field] && names[field].len && i < column_count; i++) {
            if (header->fields[i] == NO_FIELD && bytes_equal(columns[i], names[field])) {
                matches++;
                match = i;
            }
        }
        if (matches == 1) {
            header->fields[match] = field;
            taken[field] = true;
            header->found++;
        }
    }
}

/* `columns` holds the table's column names, followed by the same names after fold_name. */
static HeaderLine try_header(const ExpectFile *file, CsvReader start, const Bytes *columns)
{
    Arena *arena = file->arena;
    size_t count = file->table->plan->schema.count;
    HeaderLine header = { .start = start, .fields = ARENA_NEW(arena, size_t, count) };
    for (size_t i = 0; i < count; i++)
        header.fields[i] = NO_FIELD;
    start.rest = utf8_prefix(start.rest, MAX_HEADER_BYTES);
    Error ignored = { 0 };
    bool ok = csv_take_record(&start, arena, &header.record, &ignored);
    error_clear(&ignored);
    Bytes *names = ARENA_NEW(arena, Bytes, header.record.field_count);
    bool *taken = ARENA_NEW(arena, bool, header.record.field_count);
    for (size_t folded = 0; ok && folded < 2 && header.found < count; folded++) {
        for (size_t i = 0; i < header.record.field_count; i++) {
            Bytes name = header.record.fields[i].text;
            names[i] = folded ? fold_name(name, arena) : name;
        }
        match_names(&header, columns + folded * count, count, names, taken);
    }
    return header;
}

/* The first line that names all the columns, or else the one that names most. */
static HeaderLine find_header(ExpectFile *file, CsvReader csv)
{
    const Schema *schema = &file->table->plan->schema;
    Bytes *columns = ARENA_NEW(file->arena, Bytes, 2 * schema->count);
    for (size_t i = 0; i < schema->count; i++) {
        columns[i] = bytes_str(schema->columns[i].name);
        columns[schema->count + i] = fold_name(columns[i], file->arena);
    }
    HeaderLine best = { 0 };
    for (; csv.rest.len && csv.lines_read <= MAX_TITLE_LINES; csv_skip_line(&csv)) {
        file->is_fenced |= bytes_starts_with(csv.rest, bytes_str("```"));
        for (const char *separator = ",;\t|"; *separator; separator++) {
            csv.separator = *separator;
            HeaderLine header = try_header(file, csv, columns);
            bool is_better =
                header.found > best.found ||
                (header.found == best.found && header.record.line == best.record.line &&
                 header.record.field_count > best.record.field_count);
            best = is_better ? header : best;
        }
        if (best.found == schema->count)
            break;
    }
    return best;
}

static bool check_all_named(const ExpectFile *file, const HeaderLine *header, Error *err)
{
    const Schema *schema = &file->table->plan->schema;
    for (size_t i = 0; i < schema->count; i++) {
        if (header->found && header->fields[i] != NO_FIELD)
            continue;
        Suggestion nearest = { .typed = schema->columns[i].name };
        error_fill(err, SQLSTATE_UNDEFINED_COLUMN, "the header lacks column \"%s\"", nearest.typed);
        for (size_t field = 0; field < header->record.field_count; field++)
            suggestion_offer(&nearest, (const char *)header->record.fields[field].text.data);
        if (nearest.best)
            error_detail(err, "It has \"%s\".", nearest.best);
        error_hint(err, "A line must name each of the table's columns, with commas, semicolons, "
                        "tabs or bars between them.");
        return false;
    }
    return true;
}

static bool is_column(const ExpectFile *file, size_t field)
{
    for (size_t i = 0; i < file->table->plan->schema.count; i++) {
        if (file->fields[i] == field)
            return true;
    }
    return false;
}

/*
 * A field that matches no column is refused, because it could be a column that the query has lost.
 */
static bool use_header(ExpectFile *file, const HeaderLine *header, Error *err)
{
    file->fields = header->fields;
    file->body = header->start;
    file->quotes_header = true;
    for (size_t i = 0; i < header->record.field_count; i++) {
        CsvField field = header->record.fields[i];
        if (is_column(file, i)) {
            file->field_count = i + 1;
            file->quotes_header &= field.is_quoted;
            file->body.trims |= i > 0 && field.text.data[0] == ' ';
        } else if (!is_blank(field)) {
            return error_set(err, SQLSTATE_UNDEFINED_COLUMN,
                             "the header has a column \"%s\" that the table lacks, or has it twice",
                             (const char *)field.text.data);
        }
    }
    if (header->record.field_count == 1)
        file->body.separator = 0;
    return csv_take_record(&file->body, file->arena, &(CsvRecord){ 0 }, err);
}

static bool check_encoding(const ExpectFile *file, CsvReader csv, Error *err)
{
    while (csv.rest.len) {
        Bytes line = csv.rest;
        size_t number = csv.lines_read + 1;
        csv_skip_line(&csv);
        line.len -= csv.rest.len;
        if (!utf8_check(line, err)) {
            error_context(err, "%s:%zu", file->path, number);
            error_hint(err, "Save the file as UTF-8.");
            return false;
        }
    }
    return true;
}

bool expect_file_open(ExpectFile *file, Error *err)
{
    CsvReader csv = { 0 };
    if (!file_read(file->arena, file->path, (size_t)EXPECT_MAX_MB << 20, &csv.rest, err) ||
        !file_kind_check_text(file->path, csv.rest, err) || !check_encoding(file, csv, err))
        return false;
    if (bytes_starts_with(csv.rest, bytes_str("\xef\xbb\xbf")))
        take_bytes(&csv.rest, 3);
    if (csv.rest.len == 0)
        return error_set(err, SQLSTATE_SYNTAX_ERROR, "\"%s\" is empty, without even a header",
                         file->path);
    HeaderLine header = find_header(file, csv);
    if (check_all_named(file, &header, err) && use_header(file, &header, err))
        return true;
    error_context(err, "%s:%zu", file->path, MAX(header.record.line, 1));
    return false;
}

static bool all_blank(const CsvRecord *record)
{
    bool blank = true;
    for (size_t i = 0; blank && i < record->field_count; i++)
        blank = is_blank(record->fields[i]);
    return blank;
}

static bool check_width(const ExpectFile *file, const CsvRecord *record, Error *err)
{
    if (record->field_count < file->field_count) {
        error_fill(err, SQLSTATE_SYNTAX_ERROR, "the row has %zu of the header's %zu fields",
                   record->field_count, file->field_count);
        error_hint(err, "Below the header, remove notes and totals, and keep to its separator.");
        return false;
    }
    bool has_others = record->field_count > file->table->plan->schema.count;
    for (size_t i = 0; has_others && i < record->field_count; i++) {
        if (is_blank(record->fields[i]) || is_column(file, i))
            continue;
        error_fill(err, SQLSTATE_SYNTAX_ERROR, "field %zu, \"%s\", has no name in the header",
                   i + 1, (const char *)record->fields[i].text.data);
        error_hint(err, "Remove that column, or put quotes around a value that has the separator.");
        return false;
    }
    return true;
}

static void record_notation(ExpectedRows *rows, size_t line, Bytes text, Notation notation)
{
    if (notation & ~rows->notations)
        rows->examples[notation] = (FieldExample){ line, (const char *)text.data };
    rows->notations |= notation;
}

static bool add_row(const ExpectFile *file, const CsvRecord *record, Notation notation,
                    ExpectedRows *rows, Error *err)
{
    const Schema *schema = &file->table->plan->schema;
    if (!check_width(file, record, err))
        return false;
    ExpectedRow row = { .values = ARENA_NEW(file->arena, Value, schema->count),
                        .line = record->line,
                        .is_blank = all_blank(record) };
    for (size_t i = 0; i < schema->count; i++) {
        CsvField field = record->fields[file->fields[i]];
        rows->quotes_all &= field.is_quoted;
        row.values[i] = VALUE_NULL;
        record_notation(rows, record->line, field.text,
                        expect_notation_of(schema->columns[i].type, field.text, file->arena));
        if ((field.is_quoted || field.text.len) &&
            !expect_parse_value(file, schema->columns[i].type, field.text, notation, &row.values[i],
                                err)) {
            error_context(err, "column \"%s\"", schema->columns[i].name);
            return false;
        }
    }
    Buf order = { 0 };
    for (size_t i = 0; i < schema->count; i++)
        key_encode(schema->columns[i].type, row.values[i], &order);
    row.order = arena_copy(file->arena, buf_bytes(&order));
    buf_free(&order);
    *ARENA_PUSH(file->arena, rows->items, rows->count) = row;
    rows->last_line = row.is_blank ? rows->last_line : row.line;
    return true;
}

int expected_row_compare(const void *a, const void *b)
{
    const ExpectedRow *x = a, *y = b;
    int order = bytes_compare(x->order, y->order);
    return order ? order : (x->line > y->line) - (x->line < y->line);
}

bool expect_file_read(const ExpectFile *file, Notation notation, ExpectedRows *out, Error *err)
{
    *out = (ExpectedRows){ .quotes_all = file->quotes_header };
    for (CsvReader csv = file->body; csv.rest.len;) {
        if (file->is_fenced && bytes_starts_with(csv.rest, bytes_str("```"))) {
            csv_skip_line(&csv);
            continue;
        }
        CsvRecord record;
        if (!csv_take_record(&csv, file->arena, &record, err) ||
            !((all_blank(&record) && record.field_count < file->field_count) ||
              add_row(file, &record, notation, out, err))) {
            out->last_line = record.line;
            error_context(err, "%s:%zu", file->path, record.line);
            return false;
        }
    }
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, expected_row_compare);
    return true;
}
