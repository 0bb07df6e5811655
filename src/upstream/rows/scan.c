/*
 * Finds the bounds of chunks. By key, one statement skips over a chunk's rows in the index to find
 * its last key. By page, the bounds are arithmetic.
 */
#include "scan.h"

#include "freshet/base/clock.h"
#include "freshet/types/row.h"

enum { FIRST_PAGES = 16, MAX_PAGES = 1024, SLOW_CHUNK_MS = 500, SHRINK_FACTOR = 8 };

/* Returns the number of the source's column that is read from that one, or the number of columns.
 */
static size_t find_bound_column(const SourceDef *source, const Relation *relation, const char *name)
{
    size_t i = 0;
    while (i < source->schema.count && !(relation->columns[i].upstream &&
                                         strcmp(relation->columns[i].upstream->name, name) == 0))
        i++;
    return i;
}

const size_t *relation_ordered_key(const SourceDef *source, const Relation *relation, Arena *arena)
{
    const UniqueIndex *key = relation->key;
    size_t *columns = key ? ARENA_NEW(arena, size_t, key->count) : NULL;
    for (size_t i = 0; key && i < key->count; i++) {
        columns[i] = find_bound_column(source, relation, key->columns[i]);
        if (columns[i] == source->schema.count || !relation->columns[columns[i]].sql.is_order_known)
            return NULL;
    }
    return columns;
}

Scan scan_start(const SourceDef *source, const Relation *relation, bool needs_order,
                size_t max_rows)
{
    Scan scan = { .source = source, .relation = relation, .size = max_rows, .max_rows = max_rows };
    if (!needs_order && relation->connection->driver->pages_sql) {
        scan.method = SCAN_BY_PAGE;
        scan.size = MAX(FIRST_PAGES / MAX(relation->leaf_count, 1), 1);
    } else if (!relation->key) {
        scan.method = SCAN_WHOLE;
        scan.size = 1;
    }
    return scan;
}

static const char *key_column_sql(const Scan *scan, size_t index, Arena *arena)
{
    const Relation *relation = scan->relation;
    return arena_printf(
        arena, "t.%s",
        relation->connection->driver->quote_name(arena, relation->key->columns[index]));
}

static void put_key_columns(const Scan *scan, Arena *scratch, Buf *out)
{
    for (size_t i = 0; i < scan->relation->key->count; i++)
        buf_printf(out, "%s%s", i ? ", " : "", key_column_sql(scan, i, scratch));
}

/* `sign` is ">" or "<=". Its first character serves for all columns but the last. */
static void put_comparison(const Scan *scan, const char *sign, KeyBound bound, Arena *scratch,
                           Buf *out)
{
    size_t count = scan->relation->key->count;
    if (!bound.literals) {
        buf_put_str(out, "true");
    } else if (scan->relation->connection->driver->compares_rows) {
        buf_put_str(out, "(");
        put_key_columns(scan, scratch, out);
        buf_printf(out, ") %s (", sign);
        for (size_t i = 0; i < count; i++)
            buf_printf(out, "%s%s", bound.literals[i], i + 1 < count ? ", " : ")");
    } else {
        for (size_t i = 0; i + 1 < count; i++) {
            const char *column = key_column_sql(scan, i, scratch);
            buf_printf(out, "(%s %c %s OR %s = %s AND ", column, *sign, bound.literals[i], column,
                       bound.literals[i]);
        }
        buf_printf(out, "%s %s %s", key_column_sql(scan, count - 1, scratch), sign,
                   bound.literals[count - 1]);
        for (size_t i = 0; i + 1 < count; i++)
            buf_put_byte(out, ')');
    }
}

static const char *key_condition(const Scan *scan, KeyBound last, Arena *scratch)
{
    Buf sql = { 0 };
    put_comparison(scan, ">", scan->after, scratch, &sql);
    buf_put_str(&sql, " AND ");
    put_comparison(scan, "<=", last, scratch, &sql);
    const char *condition = arena_string(scratch, buf_bytes(&sql));
    buf_free(&sql);
    return condition;
}

/* The SELECT gives each key column for its literal, and then those of `ordered` as they are sent.
 */
static const char *last_key_sql(const Scan *scan, const size_t *ordered, Arena *scratch)
{
    const Relation *relation = scan->relation;
    const Driver *driver = relation->connection->driver;
    Buf sql = { 0 };
    for (size_t i = 0; i < relation->key->count; i++)
        buf_printf(&sql, "%s%s", i ? ", " : "SELECT ",
                   driver->bound_sql(
                       scratch, table_find_column(relation->table, relation->key->columns[i])));
    for (size_t i = 0; ordered && i < relation->key->count; i++)
        buf_printf(&sql, ", %s", relation->columns[ordered[i]].sql.sent);
    buf_printf(&sql, " FROM %s t WHERE %s ORDER BY ", driver->table_sql(scratch, relation->table),
               key_condition(scan, scan->last, scratch));
    put_key_columns(scan, scratch, &sql);
    buf_printf(&sql, " LIMIT 1 OFFSET %zu", scan->size - 1);
    const char *text = arena_string(scratch, buf_bytes(&sql));
    buf_free(&sql);
    return text;
}

static bool read_bound(const Scan *scan, const size_t *ordered, const Bytes *fields, Arena *arena,
                       Arena *scratch, KeyBound *bound, Error *err)
{
    const Relation *relation = scan->relation;
    const Driver *driver = relation->connection->driver;
    size_t count = relation->key->count;
    bound->literals = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const CatalogColumn *column = table_find_column(relation->table, relation->key->columns[i]);
        bound->literals[i] = arena_strdup(arena, driver->bound_literal(scratch, column, fields[i]));
    }
    Buf key = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && ordered && i < count; i++) {
        Value value = VALUE_NULL;
        ok = !fields[count + i].data ||
             driver->parse_value(scan->source, ordered[i], fields[count + i], scratch, &value, err);
        if (ok)
            key_encode(scan->source->schema.columns[ordered[i]].type, value, &key);
    }
    bound->key = arena_copy(arena, buf_bytes(&key));
    buf_free(&key);
    return ok;
}

static bool plan_by_key(Scan *scan, Arena *arena, Arena *scratch, Chunk *chunk, Error *err)
{
    Connection *connection = scan->relation->connection;
    const Driver *driver = connection->driver;
    const size_t *ordered = relation_ordered_key(scan->source, scan->relation, scratch);
    const Bytes *fields = NULL;
    chunk->last = scan->last;
    chunk->is_final = true;
    bool ok = driver->query(connection, last_key_sql(scan, ordered, scratch), err);
    while (ok && (ok = driver->next(connection, &fields, err)) && fields) {
        ok = read_bound(scan, ordered, fields, arena, scratch, &chunk->last, err);
        chunk->is_final = scan->last.key.len && bytes_equal(chunk->last.key, scan->last.key);
    }
    chunk->condition = key_condition(scan, chunk->last, scratch);
    return ok;
}

static bool plan_by_page(Scan *scan, Arena *scratch, Chunk *chunk, Error *err)
{
    Connection *connection = scan->relation->connection;
    const Driver *driver = connection->driver;
    uint64_t end = scan->page + scan->size;
    /* Count again near the end, since a row that is updated may move to a new page. */
    if (end >= scan->page_count &&
        !driver->count_pages(connection, scan->relation->table, &scan->page_count, err))
        return false;
    chunk->condition = driver->pages_sql(connection, scratch, scan->page, end);
    chunk->is_final = end >= scan->page_count;
    return true;
}

bool scan_plan_chunk(Scan *scan, Arena *arena, Arena *scratch, Chunk *chunk, Error *err)
{
    *chunk = (Chunk){ .condition = "true", .is_final = true, .planned_ms = clock_steady_ms() };
    if (scan->method == SCAN_BY_KEY)
        return plan_by_key(scan, arena, scratch, chunk, err);
    return scan->method == SCAN_WHOLE || plan_by_page(scan, scratch, chunk, err);
}

void scan_accept_chunk(Scan *scan, const Chunk *chunk, size_t row_count)
{
    scan->is_done = chunk->is_final;
    scan->after = chunk->last;
    scan->page += scan->size;
    int64_t elapsed_ms = clock_steady_ms() - chunk->planned_ms;
    size_t max_size = scan->method == SCAN_BY_PAGE ? MAX_PAGES : scan->max_rows;
    if (elapsed_ms > SLOW_CHUNK_MS || row_count > 2 * scan->max_rows)
        scan->size = MAX(scan->size / 2, 1);
    else if (2 * elapsed_ms < SLOW_CHUNK_MS &&
             (scan->method == SCAN_BY_KEY || 2 * row_count <= scan->max_rows))
        scan->size = MIN(2 * scan->size, max_size);
}

bool scan_shrink(Scan *scan)
{
    if (scan->size == 1 || scan->method == SCAN_WHOLE)
        return false;
    scan->size = MAX(scan->size / SHRINK_FACTOR, 1);
    return true;
}
