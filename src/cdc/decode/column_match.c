/* Matches field names with columns, and reports the fields that are missing or undeclared. */
#include "column_match.h"

#include <strings.h>

#include "cdc/columns/former_names.h"
#include "field_name.h"
#include "freshet/base/memory.h"
#include "freshet/base/suggest.h"
#include "freshet/catalog/column_history.h"
#include "freshet/cdc/debezium_types.h"
#include "freshet/cdc/unsent.h"

enum { FIELDS_MAX = 10000 };

struct ColumnMatcher {
    const SourceDef *source;
    bool *found;                      /* by column: whether the last row had it */
    Bytes (*aliases)[SANITISE_COUNT]; /* by column: its name under each sanitising rule */
    bool *in_key;                     /* by column: whether any Kafka key has had it */
    size_t in_key_count;
    KafkaKeyKind key_kind;
    bool *ambiguous; /* by column: as in FieldMatch, for the last row */
    const bool *
        *known_ambiguous; /* the different values that `ambiguous` has been asked for with */
    size_t known_count;
    Drift drift;
    Drift key_drift; /* the undeclared fields of Kafka keys */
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
    matcher->ambiguous = ARENA_NEW(&matcher->arena, bool, source->schema.count);
    matcher->in_key = ARENA_NEW(&matcher->arena, bool, source->schema.count);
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
    drift_free(&matcher->key_drift);
    arena_free(&matcher->arena);
    arena_free(&matcher->scratch);
    free(matcher);
}

size_t column_matcher_version(const ColumnMatcher *matcher)
{
    return matcher->in_key_count + drift_count(&matcher->drift) + drift_count(&matcher->key_drift);
}

void column_matcher_inherit(ColumnMatcher *matcher, const ColumnMatcher *original)
{
    memcpy(matcher->in_key, original->in_key, matcher->source->schema.count * sizeof(bool));
    matcher->in_key_count = original->in_key_count;
    drift_add(&matcher->drift, &original->drift);
    drift_add(&matcher->key_drift, &original->key_drift);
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

static bool is_former_name(const SourceDef *source, size_t column, Bytes name)
{
    ColumnHistory history = source_column_history(source, column);
    for (size_t i = 0; i < history.former_name_count; i++)
        if (bytes_equal(name, bytes_str(history.former_names[i])))
            return true;
    return false;
}

size_t column_matcher_find(const ColumnMatcher *matcher, Bytes name)
{
    size_t column = 0;
    while (column < matcher->source->schema.count && !is_alias(matcher, column, name) &&
           !is_former_name(matcher->source, column, name))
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

bool column_is_in_key(const SourceDef *source, size_t column)
{
    for (size_t i = 0; i < source->key_count; i++)
        if (source->key[i] == column)
            return true;
    return false;
}

bool column_hint_missing(const SourceDef *source, size_t column, Error *err)
{
    ColumnOptions options = source_column_options(source, column);
    if (options.origin == COLUMN_TOPIC)
        error_hint(err, "The message does not say which topic it is from. Use a file of freshet "
                        "record or kcat -J.");
    else if (options.origin == COLUMN_SOURCE_TABLE)
        error_hint(err, "The event does not name its table. For flattened events, set "
                        "add.fields=source.table in the transform.");
    else if (options.generated_as)
        error_hint(err, "It is a generated column, which PostgreSQL sends only from version 18 on, "
                        "with publish_generated_columns. Declare another key.");
    return options.generated_as || column_is_filled(source, column);
}

/* Whether the column gets its value elsewhere, or is known to be left out of events. */
static bool may_be_absent(const ColumnMatcher *matcher, size_t column)
{
    const SourceDef *source = matcher->source;
    if (matcher->in_key[column] || column_is_filled(source, column))
        return true;
    return !column_is_in_key(source, column) &&
           (source_column_options(source, column).generated_as ||
            unsent_may_be_absent(source->schema.columns[column].type));
}

static bool refuse_missing(ColumnMatcher *matcher, FieldList row, size_t column, Error *err)
{
    const SourceDef *source = matcher->source;
    const char *name = source->schema.columns[column].name;
    bool flat = source->envelope == ENVELOPE_FLAT;
    Suggestion suggestion = { .typed = name };
    for (size_t i = 0; i < row.count; i++)
        if (row.columns[i] == source->schema.count)
            suggestion_offer(&suggestion, wire_label(row.names[i], &matcher->scratch));
    error_fill(err, SQLSTATE_UNDEFINED_COLUMN, "field \"%s\" is missing from %s", name,
               flat ? "the event" : "\"after\"");
    if (flat && row_has(row, bytes_str("op")) && row_has(row, bytes_str("after")))
        error_hint(err, "The event is not flattened. Set envelope to debezium.");
    else if (!column_hint_missing(source, column, err) && !suggestion_hint(&suggestion, err))
        error_hint(err,
                   "If it was dropped or renamed upstream, do the same in the source. If it was "
                   "added after this event, name it in added_columns or optional_columns.");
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
        if (!matcher->found[column] && !may_be_absent(matcher, column))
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
        if (!matcher->found[column] && !source_column_options(source, column).optional &&
            !source_column_history(source, column).is_added && !may_be_absent(matcher, column))
            return refuse_missing(matcher, row, column, err);
    note_drift(matcher, row);
    return true;
}

static KafkaKeyKind classify_key(const ColumnMatcher *matcher, FieldList row)
{
    const SourceDef *source = matcher->source;
    if (source->key_count == 0)
        return KAFKA_KEY_OTHER;
    for (size_t i = 0; i < source->key_count; i++)
        if (!matcher->found[source->key[i]] && !column_is_filled(source, source->key[i]))
            return KAFKA_KEY_OTHER;
    for (size_t i = 0; i < row.count; i++)
        if (!column_is_in_key(source, row.columns[i]) && !field_is_from_router(row.names[i]))
            return KAFKA_KEY_WIDER;
    return KAFKA_KEY_PRIMARY;
}

static void note_key(ColumnMatcher *matcher, FieldList row)
{
    size_t width = matcher->source->schema.count;
    matcher->key_kind = classify_key(matcher, row);
    for (size_t column = 0; column < width; column++) {
        matcher->in_key_count += matcher->found[column] && !matcher->in_key[column];
        matcher->in_key[column] |= matcher->found[column];
    }
    for (size_t i = 0; i < row.count; i++)
        if (row.columns[i] == width)
            drift_note(&matcher->key_drift, DRIFT_UNDECLARED, row.names[i]);
}

static FieldList undeclared_in(const Drift *drift)
{
    return (FieldList){ drift->names[DRIFT_UNDECLARED], NULL, drift->counts[DRIFT_UNDECLARED] };
}

bool column_matcher_check_undeclared_key(ColumnMatcher *matcher, Error *err)
{
    const SourceDef *source = matcher->source;
    FieldList key = undeclared_in(&matcher->key_drift), row = undeclared_in(&matcher->drift);
    bool may_be_in_row = key.count == 0 || row.count == DRIFT_NAMES_MAX;
    for (size_t i = 0; i < key.count; i++)
        may_be_in_row |= row_has(row, key.names[i]);
    if (may_be_in_row)
        return true;
    arena_reset(&matcher->scratch);
    Buf declared = { 0 };
    for (size_t i = 0; i < source->key_count; i++)
        buf_printf(&declared, "%s%s", i ? ", " : "", source->schema.columns[source->key[i]].name);
    error_fill(err, SQLSTATE_INVALID_DEFINITION,
               "the Kafka key: its field \"%s\" is neither in the declared primary key (%s) nor in "
               "the row",
               wire_label(key.names[key.count - 1], &matcher->scratch), buf_str(&declared));
    error_hint(err, "Check the source's topic, and the connector's transforms of keys.");
    buf_free(&declared);
    return false;
}

KafkaKeyKind column_matcher_key_kind(const ColumnMatcher *matcher)
{
    return matcher->key_kind;
}

const bool *column_matcher_ambiguous(ColumnMatcher *matcher)
{
    size_t size = matcher->source->schema.count * sizeof(bool);
    if (!memchr(matcher->ambiguous, true, size))
        return NULL;
    for (size_t i = 0; i < matcher->known_count; i++)
        if (memcmp(matcher->known_ambiguous[i], matcher->ambiguous, size) == 0)
            return matcher->known_ambiguous[i];
    const bool *copy = arena_memdup(&matcher->arena, matcher->ambiguous, size);
    *ARENA_PUSH(&matcher->arena, matcher->known_ambiguous, matcher->known_count) = copy;
    return copy;
}

bool column_matcher_match(ColumnMatcher *matcher, RowRole role, const Bytes *names, size_t count,
                          size_t *columns, Error *err)
{
    if (count > FIELDS_MAX)
        return error_set(err, SQLSTATE_TOO_MANY_COLUMNS, "a row has more than %d fields",
                         FIELDS_MAX);
    arena_reset(&matcher->scratch);
    memset(matcher->found, 0, matcher->source->schema.count * sizeof(bool));
    memset(matcher->ambiguous, 0, matcher->source->schema.count * sizeof(bool));
    FieldList row = { .names = names, .count = count };
    row.columns = columns;
    if (!match_exactly(matcher, row, err) || !match_loosely(matcher, row, err) ||
        !former_names_match(
            matcher->source,
            (FieldMatch){ names, columns, count, matcher->found, matcher->ambiguous }, err))
        return false;
    if (role == ROW_KEY)
        note_key(matcher, row);
    return role != ROW_AFTER || check_after(matcher, row, err);
}
