/* Matches field names with columns, and reports the fields that are missing or undeclared. */
#include "column_match.h"

#include <strings.h>

#include "field_name.h"
#include "freshet/base/memory.h"
#include "freshet/base/suggest.h"
#include "freshet/cdc/debezium_types.h"

enum { NAMES_SHOWN_MAX = 40, FIELDS_MAX = 10000 };

struct ColumnMatcher {
    const SourceDef *source;
    bool *found;                      /* by column: whether the last row had it */
    Bytes (*aliases)[SANITISE_COUNT]; /* by column: its name under each sanitising rule */
    Drift drift;
    Arena arena;
    Arena scratch;
};

typedef struct FieldList {
    const Bytes *names;
    size_t *columns;
    size_t count;
} FieldList;

ColumnMatcher *column_matcher_new(const SourceDef *source)
{
    ColumnMatcher *matcher = MEM_NEW(ColumnMatcher, 1);
    matcher->source = source;
    matcher->found = ARENA_NEW(&matcher->arena, bool, source->schema.count);
    matcher->aliases =
        arena_alloc(&matcher->arena, source->schema.count * sizeof *matcher->aliases);
    for (size_t column = 0; column < source->schema.count; column++)
        for (Sanitising how = 0; how < SANITISE_COUNT; how++)
            matcher->aliases[column][how] = bytes_str(
                field_name_sanitise(how, source->schema.columns[column].name, &matcher->arena));
    return matcher;
}

void column_matcher_free(ColumnMatcher *matcher)
{
    drift_free(&matcher->drift);
    arena_free(&matcher->arena);
    arena_free(&matcher->scratch);
    free(matcher);
}

Drift *column_matcher_drift(ColumnMatcher *matcher)
{
    return &matcher->drift;
}

static size_t find_column(const Schema *schema, Bytes name, size_t guess)
{
    for (size_t i = 0; i < schema->count; i++) {
        size_t column = (guess + i) % schema->count;
        if (bytes_equal(name, bytes_str(schema->columns[column].name)))
            return column;
    }
    return schema->count;
}

static bool match_exactly(ColumnMatcher *matcher, FieldList row, Error *err)
{
    const Schema *schema = &matcher->source->schema;
    for (size_t i = 0, guess = 0; i < row.count; i++) {
        size_t column = row.columns[i] = find_column(schema, row.names[i], guess);
        if (column == schema->count)
            continue;
        if (matcher->found[column])
            return error_set(err, SQLSTATE_DUPLICATE_COLUMN, "field \"%s\" appears twice",
                             wire_label(row.names[i], &matcher->scratch));
        matcher->found[column] = true;
        guess = column + 1;
    }
    return true;
}

static bool is_alias(const ColumnMatcher *matcher, size_t column, Bytes name)
{
    for (Sanitising how = 0; how < SANITISE_COUNT; how++) {
        Bytes alias = matcher->aliases[column][how];
        if (alias.len == name.len &&
            strncasecmp((const char *)alias.data, (const char *)name.data, name.len) == 0)
            return true;
    }
    return false;
}

size_t column_matcher_find(const ColumnMatcher *matcher, Bytes name)
{
    size_t column = 0;
    while (column < matcher->source->schema.count && !is_alias(matcher, column, name))
        column++;
    return column;
}

static bool refuse_ambiguity(ColumnMatcher *matcher, size_t column, Bytes name, Error *err)
{
    error_fill(err, SQLSTATE_AMBIGUOUS_COLUMN,
               "column \"%s\" has no field of exactly its name, and \"%s\" is not the only match",
               matcher->source->schema.columns[column].name, wire_label(name, &matcher->scratch));
    error_hint(err, "Declare it in double quotes, spelt as in the events.");
    return false;
}

/*
 * Matches the remaining columns with the remaining fields by their aliases, if that is unambiguous.
 */
static bool match_loosely(ColumnMatcher *matcher, FieldList row, Error *err)
{
    const Schema *schema = &matcher->source->schema;
    bool *taken = ARENA_NEW(&matcher->scratch, bool, row.count);
    for (size_t column = 0; column < schema->count; column++) {
        if (matcher->found[column])
            continue;
        for (size_t i = 0; i < row.count; i++) {
            bool exact = row.columns[i] != schema->count && !taken[i];
            if (exact || !is_alias(matcher, column, row.names[i]))
                continue;
            if (taken[i] || matcher->found[column])
                return refuse_ambiguity(matcher, column, row.names[i], err);
            taken[i] = matcher->found[column] = true;
            row.columns[i] = column;
        }
    }
    return true;
}

static bool row_has(FieldList row, Bytes name)
{
    for (size_t i = 0; i < row.count; i++)
        if (bytes_equal(row.names[i], name))
            return true;
    return false;
}

static bool refuse_missing(ColumnMatcher *matcher, FieldList row, const char *name, Error *err)
{
    const SourceDef *source = matcher->source;
    bool flat = source->envelope == ENVELOPE_FLAT;
    Suggestion suggestion = { .typed = name };
    for (size_t i = 0; i < row.count; i++)
        if (row.columns[i] == source->schema.count)
            suggestion_offer(&suggestion, wire_label(row.names[i], &matcher->scratch));
    error_fill(err, SQLSTATE_UNDEFINED_COLUMN, "field \"%s\" is missing from %s", name,
               flat ? "the event" : "\"after\"");
    if (flat && row_has(row, bytes_str("op")) && row_has(row, bytes_str("after")))
        error_hint(err, "The event is not flattened. Set envelope to debezium.");
    else if (!suggestion_hint(&suggestion, err))
        error_hint(err, "If it was dropped upstream, remove it from the source. If it was added "
                        "after this event, with no default, name it in optional_columns.");
    return false;
}

static void note_drift(ColumnMatcher *matcher, FieldList row)
{
    const SourceDef *source = matcher->source;
    Drift *drift = &matcher->drift;
    for (size_t i = 0; i < drift->counts[DRIFT_UNDECLARED]; i++)
        if (!row_has(row, drift->names[DRIFT_UNDECLARED][i]))
            drift_note(drift, DRIFT_MISSING, drift->names[DRIFT_UNDECLARED][i]);
    for (size_t column = 0; column < source->schema.count; column++)
        if (!matcher->found[column])
            drift_note(drift, DRIFT_MISSING, bytes_str(source->schema.columns[column].name));
    for (size_t i = 0; i < row.count; i++) {
        bool added =
            source->envelope == ENVELOPE_FLAT && bytes_starts_with(row.names[i], bytes_str("__"));
        if (row.columns[i] == source->schema.count && !added)
            drift_note(drift, DRIFT_UNDECLARED, row.names[i]);
    }
}

static bool check_after(ColumnMatcher *matcher, FieldList row, Error *err)
{
    const SourceDef *source = matcher->source;
    for (size_t column = 0; column < source->schema.count; column++)
        if (!matcher->found[column] && !source_column_options(source, column).optional)
            return refuse_missing(matcher, row, source->schema.columns[column].name, err);
    note_drift(matcher, row);
    return true;
}

static bool check_key(ColumnMatcher *matcher, FieldList row, Error *err)
{
    const SourceDef *source = matcher->source;
    bool same = row.count == source->key_count;
    for (size_t i = 0; i < source->key_count; i++)
        same = same && matcher->found[source->key[i]];
    if (same)
        return true;
    Buf sent = { 0 }, declared = { 0 };
    for (size_t i = 0; i < MIN(row.count, NAMES_SHOWN_MAX); i++)
        buf_printf(&sent, "%s%s", i ? ", " : "", wire_label(row.names[i], &matcher->scratch));
    for (size_t i = 0; i < source->key_count; i++)
        buf_printf(&declared, "%s%s", i ? ", " : "", source->schema.columns[source->key[i]].name);
    if (source->key_count)
        error_fill(err, SQLSTATE_INVALID_DEFINITION,
                   "its fields (%s) differ from the declared primary key (%s)", buf_str(&sent),
                   buf_str(&declared));
    else
        error_fill(err, SQLSTATE_INVALID_DEFINITION,
                   "it has the fields (%s), but the source declares no primary key",
                   buf_str(&sent));
    error_hint(err, "Declare the primary key that the table has upstream, and check the "
                    "connector's message.key.columns.");
    buf_free(&sent);
    buf_free(&declared);
    return false;
}

bool column_matcher_match(ColumnMatcher *matcher, RowRole role, const Bytes *names, size_t count,
                          size_t *columns, Error *err)
{
    if (count > FIELDS_MAX)
        return error_set(err, SQLSTATE_TOO_MANY_COLUMNS, "a row has more than %d fields",
                         FIELDS_MAX);
    arena_reset(&matcher->scratch);
    memset(matcher->found, 0, matcher->source->schema.count * sizeof(bool));
    FieldList row = { .names = names, .count = count };
    row.columns = columns;
    if (!match_exactly(matcher, row, err) || !match_loosely(matcher, row, err))
        return false;
    if (role == ROW_KEY)
        return check_key(matcher, row, err);
    return role == ROW_BEFORE || check_after(matcher, row, err);
}
