/* A comparison's second pass, which fetches the rows of the ranges that differ. */
#include "passes.h"

enum { FETCH_BYTES = 4 << 20 };

/* Makes the fetching pass have an unfinished scan. Returns false if nothing is left to fetch. */
static bool reach_differing(Comparison *comparison)
{
    Pass *pass = &comparison->fetching;
    const Ranges *ranges = &comparison->ranges;
    if (!ranges->key)
        return comparison_differing_count(comparison) && pass_reach_relation(comparison, pass);
    if (pass->has_scan && !pass->scan.is_done)
        return true;
    while (pass->next < ranges->count && !range_differs(&ranges->items[pass->next]))
        pass->next++;
    if (pass->next == ranges->count)
        return false;
    size_t size = pass->has_scan ? pass->scan.size : 0;
    pass->scan = pass_start_scan(comparison, 0);
    pass->has_scan = true;
    if (size)
        pass->scan.size = size;
    if (pass->next)
        pass->scan.after = ranges->items[pass->next - 1].last;
    while (pass->next < ranges->count && range_differs(&ranges->items[pass->next]))
        pass->scan.last = ranges->items[pass->next++].last;
    return true;
}

/* Narrows a chunk's condition to the rows whose hashes lie in the ranges that are being fetched. */
static const char *in_differing_ranges(Comparison *comparison, const Relation *relation,
                                       const char *condition)
{
    const Ranges *ranges = &comparison->ranges;
    size_t first = comparison->first_fetched_range;
    Buf list = { 0 };
    for (size_t i = first; i < MIN(first + comparison->fetched_range_count, ranges->count); i++) {
        if (range_differs(&ranges->items[i]))
            buf_printf(&list, "%s%zu", list.len ? ", " : "", i);
    }
    const char *sql = list.len == 0
                          ? "false"
                          : arena_printf(&comparison->scratch, "%s AND %s %% %d IN (%s)", condition,
                                         ranges_hash_sql(ranges, relation, &comparison->scratch),
                                         HASH_RANGE_COUNT, buf_str(&list));
    buf_free(&list);
    return sql;
}

static bool shrink_fetch(Comparison *comparison, Scan *scan)
{
    if (scan->method != SCAN_WHOLE)
        return scan_shrink(scan);
    if (comparison->fetched_range_count == 1)
        return false;
    comparison->fetched_range_count /= 2;
    return true;
}

static void accept_fetch(Comparison *comparison, Scan *scan, const Chunk *chunk, size_t row_count,
                         size_t byte_count)
{
    if (scan->method == SCAN_WHOLE) {
        comparison->first_fetched_range += comparison->fetched_range_count;
        if (comparison->first_fetched_range < HASH_RANGE_COUNT)
            return;
        comparison->first_fetched_range = 0;
        comparison->fetched_range_count = HASH_RANGE_COUNT;
    }
    size_t size = scan->size;
    scan_accept_chunk(scan, chunk, row_count);
    if (2 * byte_count > FETCH_BYTES)
        scan->size = MIN(scan->size, size);
}

/* A chunk that turns out too large is dropped, and gives no rows. */
static bool fetch_chunk(Comparison *comparison, Scan *scan, Arena *arena, FetchedRows *rows,
                        size_t *rows_read, Error *err)
{
    const Relation *relation = scan->relation;
    Connection *connection = relation->connection;
    Chunk chunk;
    if (!scan_plan_chunk(scan, comparison->opened.arena, &comparison->scratch, &chunk, err))
        return false;
    const char *condition = comparison->ranges.key
                                ? chunk.condition
                                : in_differing_ranges(comparison, relation, chunk.condition);
    const char *sql =
        select_rows_sql(&comparison->scratch, comparison->source, relation, condition);
    const Bytes *fields = NULL;
    size_t byte_count = 0;
    bool ok = connection->driver->query(connection, sql, err);
    while (ok && (ok = connection->driver->next(connection, &fields, err)) && fields) {
        if (byte_count > FETCH_BYTES && shrink_fetch(comparison, scan)) {
            *rows_read = rows->count;
            *rows = (FetchedRows){ 0 };
            return true;
        }
        Event *event = ARENA_PUSH(arena, rows->events, rows->count);
        ok = event_maker_make(&comparison->maker, relation, fields, arena, event, err);
        byte_count += ok ? sizeof *event + event->row.len : 0;
    }
    if (!ok)
        return false;
    /* A filter by hashes hides how many rows were read, so those of a chunk are estimated. */
    size_t estimate =
        scan->size * comparison->rows_per_unit[relation - comparison->opened.layout->relations];
    *rows_read = comparison->ranges.key ? rows->count : MAX(rows->count, estimate);
    accept_fetch(comparison, scan, &chunk, *rows_read, byte_count);
    return true;
}

bool comparison_fetch_next(Comparison *comparison, Arena *arena, FetchedRows *rows,
                           ComparisonStep *step, Error *err)
{
    Scan *scan = &comparison->fetching.scan;
    *rows = (FetchedRows){ 0 };
    *step = (ComparisonStep){ 0 };
    bool ok = true;
    if (reach_differing(comparison)) {
        ok = pass_begin_step(scan, err) &&
             fetch_chunk(comparison, scan, arena, rows, &step->rows_read, err);
        if (!ok)
            *rows = (FetchedRows){ 0 };
        ok = pass_end_step(comparison, scan, ok, err);
    }
    step->is_done = ok && !reach_differing(comparison);
    return ok;
}
