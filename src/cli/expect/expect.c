/*
 * Compares a table with the file of `freshet replay --expect`, and prints the differences.
 *
 * Both sides are sorted by the key encoding of their rows, and then merged. A row that is left over
 * on each side may be the same row, spelt in two ways. Such a pair still fails the comparison,
 * because the spelling may be what the query got wrong, but it is reported with its cause.
 */
#include "expect.h"

#include <stdio.h>
#include <stdlib.h>

#include "expect_internal.h"
#include "freshet/base/log.h"
#include "freshet/types/row.h"

enum { LISTED_ROWS = 20 };

/*
 * The rows that only one side has. Of the table's rows, only as many are kept as could be paired or
 * listed.
 */
typedef struct UnmatchedRows {
    ExpectedRow *items;
    size_t kept;
    uint64_t count;
} UnmatchedRows;

typedef struct ExpectComparison {
    ExpectedRows expected;
    uint64_t table_rows;
    UnmatchedRows missing, extra;
} ExpectComparison;

static void add_missing(Arena *arena, UnmatchedRows *missing, ExpectedRow row)
{
    *ARENA_PUSH(arena, missing->items, missing->kept) = row;
    missing->count++;
}

static void add_extra(Arena *arena, ExpectComparison *comparison, const Value *row, size_t width)
{
    UnmatchedRows *extra = &comparison->extra;
    if (extra->count++ >= comparison->expected.count + LISTED_ROWS)
        return;
    Value *copy = ARENA_NEW(arena, Value, width);
    for (size_t i = 0; i < width; i++)
        copy[i] = value_copy(arena, row[i]);
    *ARENA_PUSH(arena, extra->items, extra->kept) = (ExpectedRow){ .values = copy };
}

static void merge(Arena *arena, RowCursor rows, ExpectComparison *out)
{
    const ExpectedRow *expected = out->expected.items;
    size_t next = 0, count = out->expected.count, width = rows.table->plan->schema.count;
    Value *row = ARENA_NEW(arena, Value, width);
    for (int64_t weight; row_cursor_next(&rows, row, &weight);) {
        while (next < count && bytes_compare(expected[next].order, rows.at.order) < 0)
            add_missing(arena, &out->missing, expected[next++]);
        for (out->table_rows += (uint64_t)weight; weight > 0; weight--) {
            if (next < count && bytes_equal(expected[next].order, rows.at.order))
                next++;
            else
                add_extra(arena, out, row, width);
        }
    }
    while (next < count)
        add_missing(arena, &out->missing, expected[next++]);
}

static uint64_t difference_count(const ExpectComparison *comparison)
{
    return comparison->missing.count + comparison->extra.count;
}

/*
 * Reports that another notation would match the table better. `changed` has the bits in which that
 * notation differs from the chosen one.
 */
static bool refuse_notation(const ExpectFile *file, const ExpectedRows *rows, unsigned changed,
                            Error *err)
{
    bool is_date = changed & NOTATION_DAY_FIRST;
    FieldExample example = rows->examples[is_date ? NOTATION_DAY_FIRST : NOTATION_DECIMAL_COMMA];
    error_fill(err, SQLSTATE_DATA_EXCEPTION, "%s:%zu: \"%s\" is ambiguous: %s", file->path,
               example.line, example.text,
               is_date ? "the day or the month may be first"
                       : "the mark may stand before decimals or between thousands");
    error_detail(err, "The file agrees better with the table if it has %s.",
                 is_date ? "the day first" : "decimal commas");
    error_hint(err, is_date ? "Write dates as year-month-day, such as 2024-02-01."
                            : "Write numbers with a decimal point, and no mark between thousands.");
    return false;
}

/*
 * The file's notation is the first one in which the whole file can be read. The table's contents
 * never decide it, because that would hide a query that swaps day and month.
 */
static bool compare(const ExpectFile *file, RowCursor rows, ExpectComparison *out, Error *err)
{
    Notation chosen = NOTATION_COUNT;
    unsigned relevant = 0;
    size_t furthest = 0;
    for (Notation notation = 0; notation < NOTATION_COUNT; notation++) {
        if (notation & ~relevant)
            continue;
        ExpectComparison attempt = { 0 };
        Error read_error = { 0 };
        bool is_read = expect_file_read(file, notation, &attempt.expected, &read_error);
        relevant |= attempt.expected.notations;
        if (!is_read && chosen == NOTATION_COUNT && attempt.expected.last_line > furthest) {
            furthest = attempt.expected.last_line;
            error_move(err, &read_error);
        }
        error_clear(&read_error);
        if (!is_read)
            continue;
        merge(file->arena, rows, &attempt);
        if (chosen == NOTATION_COUNT) {
            chosen = notation;
            *out = attempt;
            error_clear(err);
        } else if (difference_count(&attempt) < difference_count(out)) {
            return refuse_notation(file, &out->expected, chosen ^ notation, err);
        }
        if (difference_count(out) == 0)
            break;
    }
    return chosen < NOTATION_COUNT;
}

/* One section of the report. Only its first lines are shown. */
typedef struct ReportSection {
    const char *label;
    uint64_t count;
    Buf lines;
} ReportSection;

static void add_line(ReportSection *section, Bytes text)
{
    if (section->count++ >= LISTED_ROWS)
        return;
    buf_printf(&section->lines, "  %-8s ", section->label);
    log_escape(text, &section->lines);
    buf_put_byte(&section->lines, '\n');
}

static const char *quote_value(Value text, Arena *arena)
{
    return text.null ? "NULL" : arena_printf(arena, "\"%.*s\"", BYTES_ARGS(value_bytes(text)));
}

/* In a file that quotes every field, nothing tells NULL from empty text, so either matches. */
static void report_spelling(const ExpectFile *file, const ExpectComparison *comparison,
                            const ExpectedRow *written, const Value *actual, ReportSection *unclear)
{
    const Schema *schema = &file->table->plan->schema;
    Arena *arena = file->arena;
    for (size_t i = 0; i < schema->count; i++) {
        Value value = written->values[i];
        const char *cause =
            expect_spelling_difference(schema->columns[i].type, value, actual[i], arena);
        if (!cause || (comparison->expected.quotes_all && value.len == 0 && actual[i].null))
            continue;
        add_line(
            unclear,
            bytes_str(arena_printf(
                arena, "%s:%zu: column \"%s\" has %s, and the table %s; they differ only in %s",
                file->path, written->line, schema->columns[i].name, quote_value(value, arena),
                quote_value(actual[i], arena), cause)));
        return;
    }
}

/*
 * Returns copies of the rows, sorted by expect_loose_key. They share their values with the
 * originals.
 */
static ExpectedRow *sort_loosely(const ExpectFile *file, const UnmatchedRows *rows)
{
    ExpectedRow *sorted = ARENA_NEW(file->arena, ExpectedRow, rows->kept + 1);
    for (size_t i = 0; i < rows->kept; i++) {
        sorted[i] = rows->items[i];
        sorted[i].order =
            expect_loose_key(&file->table->plan->schema, sorted[i].values, file->arena);
    }
    qsort(sorted, rows->kept, sizeof *sorted, expected_row_compare);
    return sorted;
}

/* Removes from both sides the pairs of rows that differ only in spelling. */
static void pair_spellings(const ExpectFile *file, ExpectComparison *comparison,
                           ReportSection *unclear)
{
    UnmatchedRows *missing = &comparison->missing, *extra = &comparison->extra;
    const ExpectedRow *written = sort_loosely(file, missing), *actual = sort_loosely(file, extra);
    const ExpectedRow *written_end = written + missing->kept, *actual_end = actual + extra->kept;
    missing->kept = extra->kept = 0;
    while (written < written_end || actual < actual_end) {
        int order = written == written_end ? 1
                    : actual == actual_end ? -1
                                           : bytes_compare(written->order, actual->order);
        if (order < 0) {
            missing->items[missing->kept++] = *written++;
        } else if (order > 0) {
            extra->items[extra->kept++] = *actual++;
        } else {
            report_spelling(file, comparison, written++, actual++->values, unclear);
            missing->count--;
            extra->count--;
        }
    }
}

static bool is_total(const ExpectFile *file, const ExpectComparison *comparison,
                     const ExpectedRow *row)
{
    const Schema *schema = &file->table->plan->schema;
    for (size_t i = 0; row->line == comparison->expected.last_line && i < schema->count; i++) {
        TypeId id = schema->columns[i].type.id;
        if (id < TYPE_TEXT || id > TYPE_BPCHAR || row->values[i].null)
            continue;
        Bytes word = expect_fold(value_bytes(row->values[i]), file->arena);
        if (bytes_starts_with(word, bytes_str("total")) ||
            bytes_equal(word, bytes_str("grandtotal")))
            return true;
    }
    return false;
}

static void report_row(const ExpectFile *file, ReportSection *section, const Value *row)
{
    Buf text = { 0 };
    row_format(&file->table->plan->schema, row, file->table->def.zone, &text);
    add_line(section, buf_bytes(&text));
    buf_free(&text);
}

/* A blank row that breaks a NOT NULL of the table cannot be meant as one of its rows. */
static bool is_spacer_line(const Schema *schema, const ExpectedRow *row)
{
    bool is_spacer = false;
    for (size_t i = 0; row->is_blank && i < schema->count; i++)
        is_spacer |= row->values[i].null && !schema->columns[i].nullable;
    return is_spacer;
}

static void report_missing(const ExpectFile *file, const ExpectComparison *comparison,
                           const ExpectedRow *row, ReportSection *missing, ReportSection *unclear)
{
    if (is_spacer_line(&file->table->plan->schema, row))
        return;
    const char *cause = row->is_blank ? "the row is empty, which means a row of NULLs"
                        : is_total(file, comparison, row) ? "the last row looks like a total"
                                                          : NULL;
    if (cause)
        add_line(unclear,
                 bytes_str(arena_printf(
                     file->arena, "%s:%zu: %s; the table lacks it, so delete it if it is not meant",
                     file->path, row->line, cause)));
    else
        report_row(file, missing, row->values);
}

/* Returns whether the table is as expected. */
static bool print_verdict(const ExpectFile *file, ExpectComparison *comparison)
{
    const ProjectTable *table = file->table;
    ReportSection unclear = { .label = "unclear" }, missing = { .label = "missing" },
                  extra = { .label = "extra" };
    pair_spellings(file, comparison, &unclear);
    for (size_t i = 0; i < comparison->missing.kept; i++)
        report_missing(file, comparison, &comparison->missing.items[i], &missing, &unclear);
    for (size_t i = 0; i < MIN(comparison->extra.kept, LISTED_ROWS); i++)
        report_row(file, &extra, comparison->extra.items[i].values);
    extra.count = comparison->extra.count;

    Buf text = { 0 };
    buf_put_str(&text, "table ");
    log_escape(bytes_str(table->def.name.display), &text);
    bool differs = missing.count + extra.count > 0;
    buf_printf(&text, ": %s, %llu row%s", differs || unclear.count ? "different" : "as expected",
               (unsigned long long)comparison->table_rows, comparison->table_rows == 1 ? "" : "s");
    if (unclear.count)
        buf_printf(&text, "; %llu unclear", (unsigned long long)unclear.count);
    if (differs)
        buf_printf(&text, "; %llu missing, %llu extra\n  columns  ",
                   (unsigned long long)missing.count, (unsigned long long)extra.count);
    for (size_t i = 0; differs && i < table->plan->schema.count; i++) {
        buf_put_str(&text, i ? ", " : "");
        log_escape(bytes_str(table->plan->schema.columns[i].name), &text);
    }
    printf("%s\n%s%s%s", buf_str(&text), buf_str(&missing.lines), buf_str(&extra.lines),
           buf_str(&unclear.lines));
    buf_free(&text);
    buf_free(&missing.lines);
    buf_free(&extra.lines);
    buf_free(&unclear.lines);
    return !differs && !unclear.count;
}

bool expect_compare(RowCursor rows, const char *path, bool *equal, Error *err)
{
    Arena arena = { 0 };
    ExpectFile file = { .table = rows.table, .path = path, .arena = &arena };
    ExpectComparison comparison = { 0 };
    bool ok = expect_file_open(&file, err) && compare(&file, rows, &comparison, err);
    *equal = ok && print_verdict(&file, &comparison);
    arena_free(&arena);
    return ok;
}
