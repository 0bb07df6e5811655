/* See matcher.h. */
#include "freshet/cdc/matcher.h"

#include "freshet/base/memory.h"
#include "freshet/base/suggest.h"
#include "freshet/cdc/wire.h"

enum { NAMES_SHOWN_MAX = 40 };

struct Matcher {
    const SourceDef *source;
    bool *found; /* by column, in the last row */
    Arena scratch;
};

typedef struct Row {
    const Bytes *names;
    size_t *columns;
    size_t count;
} Row;

Matcher *matcher_new(const SourceDef *source)
{
    Matcher *matcher = MEM_NEW(Matcher, 1);
    matcher->source = source;
    matcher->found = MEM_NEW(bool, source->schema.count);
    return matcher;
}

void matcher_free(Matcher *matcher)
{
    free(matcher->found);
    arena_free(&matcher->scratch);
    free(matcher);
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

static bool check_after(Matcher *matcher, Row row, Error *err)
{
    const Schema *schema = &matcher->source->schema;
    for (size_t column = 0; column < schema->count; column++) {
        if (matcher->found[column])
            continue;
        const char *name = schema->columns[column].name;
        Suggestion suggestion = { .typed = name };
        for (size_t i = 0; i < row.count; i++)
            if (row.columns[i] == schema->count)
                suggestion_offer(&suggestion, wire_label(row.names[i], &matcher->scratch));
        error_fill(err, SQLSTATE_UNDEFINED_COLUMN, "field \"%s\" is missing from \"after\"", name);
        if (!suggestion_hint(&suggestion, err))
            error_hint(err, "Declare only columns that the connector sends.");
        return false;
    }
    return true;
}

static bool check_key(Matcher *matcher, Row row, Error *err)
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

bool matcher_match(Matcher *matcher, RowRole role, const Bytes *names, size_t count,
                   size_t *columns, Error *err)
{
    const Schema *schema = &matcher->source->schema;
    arena_reset(&matcher->scratch);
    memset(matcher->found, 0, schema->count * sizeof(bool));
    for (size_t i = 0, guess = 0; i < count; i++) {
        size_t column = columns[i] = find_column(schema, names[i], guess);
        if (column == schema->count)
            continue;
        if (matcher->found[column])
            return error_set(err, SQLSTATE_DUPLICATE_COLUMN, "field \"%s\" appears twice",
                             wire_label(names[i], &matcher->scratch));
        matcher->found[column] = true;
        guess = column + 1;
    }
    Row row = { names, columns, count };
    if (role == ROW_KEY)
        return check_key(matcher, row, err);
    return role == ROW_BEFORE || check_after(matcher, row, err);
}
