/*
 * Looks rows up by their values. The database is asked only by the columns whose values can be
 * written in SQL with certainty, so it may give more rows than are wanted, but never fewer. The
 * rest are dropped here.
 */
#include "lookup.h"

#include <stdlib.h>

enum { BATCH_SQL_BYTES = 1 << 20, KEYLESS_COLUMNS_MAX = 6, KEYLESS_VALUE_MAX_BYTES = 200 };

typedef struct Lookup {
    const SourceDef *source;
    const Delta *wanted;
    EventMaker *maker;
    Arena *arena;
    FetchedRows *rows;
    Bytes *identities; /* of the wanted rows */
    Arena scratch, candidate;
    Buf text;
} Lookup;

static bool can_match(Lookup *lookup, const Relation *relation, size_t index)
{
    const BoundColumn *column = &relation->columns[index];
    Type type = lookup->source->schema.columns[index].type;
    bool can = column->sql.matched != NULL;
    for (size_t row = 0; can && row < lookup->wanted->count; row++) {
        Value value = lookup->wanted->columns[index][row];
        lookup->text.len = 0;
        can = !value.null && (lookup->source->key_count || value.len <= KEYLESS_VALUE_MAX_BYTES) &&
              relation->connection->driver->literal(column->upstream, type, value, &lookup->text);
    }
    return can;
}

static size_t choose_columns(Lookup *lookup, const Relation *relation, size_t **columns)
{
    const SourceDef *source = lookup->source;
    size_t count = 0, offered = source->key_count ? source->key_count : source->schema.count;
    *columns = ARENA_NEW(&lookup->scratch, size_t, offered);
    for (size_t i = 0; i < offered && (source->key_count || count < KEYLESS_COLUMNS_MAX); i++) {
        size_t index = source->key_count ? source->key[i] : i;
        if (can_match(lookup, relation, index))
            (*columns)[count++] = index;
    }
    return count;
}

/* Writes the condition for as many rows from `first` on as fit a statement, and returns their end.
 */
static size_t put_condition(const Lookup *lookup, const Relation *relation, const size_t *columns,
                            size_t count, size_t first, Buf *out)
{
    const Driver *driver = relation->connection->driver;
    if (count == 0) {
        buf_put_str(out, "true");
        return lookup->wanted->count;
    }
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%s%s", i ? ", " : "(", relation->columns[columns[i]].sql.matched);
    buf_printf(out, ") IN (%s", driver->list_opening);
    size_t row = first;
    do {
        for (size_t i = 0; i < count; i++) {
            size_t column = columns[i];
            buf_put_str(out, i ? ", " : row > first ? "), (" : "(");
            driver->literal(relation->columns[column].upstream,
                            lookup->source->schema.columns[column].type,
                            lookup->wanted->columns[column][row], out);
        }
    } while (++row < lookup->wanted->count && out->len < BATCH_SQL_BYTES);
    buf_put_str(out, "))");
    return row;
}

static int compare_identities(const void *a, const void *b)
{
    return bytes_compare(*(const Bytes *)a, *(const Bytes *)b);
}

/* Keeps the rows of the last query that are among the wanted ones from `first` to `end`. */
static bool keep_wanted(Lookup *lookup, const Relation *relation, size_t first, size_t end,
                        Error *err)
{
    Connection *connection = relation->connection;
    size_t count = end - first;
    Bytes *sorted =
        arena_memdup(&lookup->scratch, lookup->identities + first, count * sizeof(Bytes));
    qsort(sorted, count, sizeof(Bytes), compare_identities);
    for (const Bytes *fields;; arena_reset(&lookup->candidate)) {
        Event event;
        if (!connection->driver->next(connection, &fields, err))
            return false;
        if (!fields)
            return true;
        if (!event_maker_make(lookup->maker, relation, fields, &lookup->candidate, &event, err))
            return false;
        Bytes identity = lookup->source->key_count ? event.key : event.row;
        if (bsearch(&identity, sorted, count, sizeof(Bytes), compare_identities))
            *ARENA_PUSH(lookup->arena, lookup->rows->events, lookup->rows->count) =
                event_copy(lookup->arena, &event, lookup->source->schema.count);
    }
}

static bool look_in_relation(Lookup *lookup, const Relation *relation, Error *err)
{
    Connection *connection = relation->connection;
    size_t *columns, count = choose_columns(lookup, relation, &columns);
    bool ok = true;
    for (size_t first = 0, end; ok && first < lookup->wanted->count; first = end) {
        lookup->text.len = 0;
        end = put_condition(lookup, relation, columns, count, first, &lookup->text);
        const char *sql =
            select_rows_sql(&lookup->scratch, lookup->source, relation, buf_str(&lookup->text));
        ok = connection->driver->query(connection, sql, err) &&
             keep_wanted(lookup, relation, first, end, err);
    }
    return ok;
}

static void find_identities(Lookup *lookup)
{
    const Schema *schema = &lookup->source->schema;
    Value *row = ARENA_NEW(&lookup->scratch, Value, schema->count);
    lookup->identities = ARENA_NEW(&lookup->scratch, Bytes, lookup->wanted->count);
    for (size_t i = 0; i < lookup->wanted->count; i++) {
        delta_get(lookup->wanted, i, row);
        lookup->text.len = 0;
        put_row_identity(lookup->source, row, &lookup->text);
        lookup->identities[i] = arena_copy(&lookup->scratch, buf_bytes(&lookup->text));
    }
}

bool lookup_rows(const Layout *layout, EventMaker *maker, const Delta *wanted, Arena *arena,
                 FetchedRows *rows, Error *err)
{
    *rows = (FetchedRows){ 0 };
    Lookup lookup = {
        .source = layout->source, .wanted = wanted, .maker = maker, .arena = arena, .rows = rows
    };
    event_maker_observe(maker, wanted);
    find_identities(&lookup);
    bool ok = true;
    for (size_t next = 0; ok && wanted->count && next < layout->relation_count;) {
        Connection *connection = layout->relations[next].connection;
        const CatalogTable **tables;
        size_t count = layout_tables_from(layout, next, &lookup.scratch, &tables);
        ok = connection->driver->begin(connection, PATIENCE_SCAN, tables, count, err);
        for (size_t end = next + count; ok && next < end; next++)
            ok = look_in_relation(&lookup, &layout->relations[next], err);
        connection->driver->end(connection);
    }
    arena_free(&lookup.scratch);
    arena_free(&lookup.candidate);
    buf_free(&lookup.text);
    return ok;
}
