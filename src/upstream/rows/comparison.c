/*
 * Compares a mirror with its upstream tables, in two passes of short transactions.
 *
 * With an ordered key, the first pass walks the primary key and makes a range of each chunk, and
 * the second scans only the ranges that differ. Without one, each chunk adds to all the ranges, so
 * if any differs the second pass scans every table again, and filters the rows by their hashes.
 */
#include "freshet/upstream/comparison.h"

#include <stdlib.h>

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/upstream/table_facts.h"
#include "lookup.h"
#include "ranges.h"
#include "upstream/catalog/declaration.h"
#include "upstream/catalog/source_facts.h"

enum {
    CHUNK_ROWS = 1000,
    STEP_ROWS = 10000,
    STEP_MS = 200,
    FETCH_BYTES = 4 << 20,
    /* Planning a statement takes time for each partition, so many partitions get longer chunks. */
    CHUNK_ROWS_PER_LEAF = 20,
    LAYOUT_FRESH_MS = 2000,
    LOOKUP_ATTEMPTS = 3
};

/* A pass over the relations, or over the ranges that differ. */
typedef struct Pass {
    Scan scan;
    bool has_scan;
    size_t next; /* the relation or the range that follows the scan's */
} Pass;

/* A layout that is read again now and then, for a comparison that is kept for long. */
typedef struct CurrentLayout {
    Arena *arena;
    Layout *layout;
    Bytes fingerprint;
    int64_t read_ms;
} CurrentLayout;

struct Comparison {
    Databases *databases;
    const SourceDef *source;
    CurrentLayout opened; /* for the passes */
    CurrentLayout latest; /* for lookups; it has no layout while `opened` will do */
    Ranges ranges;
    Pass hashing, fetching;
    /* A table that is scanned whole is fetched by a few ranges at a time. */
    size_t first_fetched_range, fetched_range_count;
    size_t *rows_per_unit; /* for each relation: the most rows that a unit of a scan's size had */
    EventMaker maker;
    Arena scratch;
};

static void free_layout(CurrentLayout *current)
{
    if (current->arena)
        arena_free(current->arena);
    free(current->arena);
    *current = (CurrentLayout){ 0 };
}

static bool read_layout(Databases *databases, const SourceDef *source, CurrentLayout *out,
                        Error *err)
{
    *out = (CurrentLayout){ .arena = MEM_NEW(Arena, 1), .read_ms = clock_steady_ms() };
    out->layout = layout_read(databases, source, PURPOSE_REPAIR, NULL, out->arena, err);
    if (out->layout && declaration_check(out->layout, err)) {
        out->fingerprint = layout_fingerprint(out->layout, out->arena);
        return true;
    }
    free_layout(out);
    return false;
}

Comparison *comparison_open(Databases *databases, const SourceDef *source, Error *err)
{
    CurrentLayout opened;
    if (!read_layout(databases, source, &opened, err))
        return NULL;
    Comparison *comparison = MEM_NEW(Comparison, 1);
    *comparison = (Comparison){ .databases = databases,
                                .source = source,
                                .opened = opened,
                                .fetched_range_count = HASH_RANGE_COUNT,
                                .rows_per_unit =
                                    ARENA_NEW(opened.arena, size_t, opened.layout->relation_count),
                                .maker.source = source };
    ranges_init(&comparison->ranges, opened.layout);
    return comparison;
}

void comparison_close(Comparison *comparison)
{
    if (!comparison)
        return;
    ranges_free(&comparison->ranges);
    event_maker_free(&comparison->maker);
    free_layout(&comparison->opened);
    free_layout(&comparison->latest);
    arena_free(&comparison->scratch);
    free(comparison);
}

bool comparison_check_topic(Comparison *comparison, const char *topic, Error *err)
{
    return layout_check_topic(comparison->opened.layout, comparison->databases->configs, topic,
                              err);
}

static Scan start_scan(const Comparison *comparison, size_t index)
{
    const Relation *relation = &comparison->opened.layout->relations[index];
    bool is_ordered = comparison->ranges.key;
    size_t rows = MIN(MAX(CHUNK_ROWS, CHUNK_ROWS_PER_LEAF * relation->leaf_count), STEP_ROWS);
    return scan_start(comparison->source, relation, is_ordered, is_ordered ? rows : STEP_ROWS);
}

/* Makes the pass have an unfinished scan of a relation. Returns false if none is left. */
static bool pass_reach_relation(const Comparison *comparison, Pass *pass)
{
    if (pass->has_scan && !pass->scan.is_done)
        return true;
    pass->has_scan = pass->next < comparison->opened.layout->relation_count;
    if (pass->has_scan)
        pass->scan = start_scan(comparison, pass->next++);
    return pass->has_scan;
}

static bool begin_scanning(const Scan *scan, Error *err)
{
    Connection *connection = scan->relation->connection;
    return connection->driver->begin(connection,
                                     scan->method == SCAN_WHOLE ? PATIENCE_SCAN : PATIENCE_BRIEF,
                                     &scan->relation->table, 1, err);
}

/* Returns true if the failure need not be reported, because a smaller chunk may not time out. */
static bool end_scanning(Comparison *comparison, Scan *scan, bool ok, Error *err)
{
    scan->relation->connection->driver->end(scan->relation->connection);
    arena_reset(&comparison->scratch);
    if (ok || !error_is(err, SQLSTATE_CANCELED) || !scan_shrink(scan))
        return ok;
    error_clear(err);
    return true;
}

/* Sums exceed 64 bits, and are kept modulo 2^64. */
static uint64_t parse_sum(Bytes digits)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < digits.len; i++)
        sum = sum * 10 + (uint64_t)(digits.data[i] - '0');
    return sum;
}

/* Adds the chunk's rows to `sums`, which has room for each range of hashes. */
static bool sum_chunk(Comparison *comparison, const Relation *relation, const Chunk *chunk,
                      Range *sums, Error *err)
{
    Arena *scratch = &comparison->scratch;
    Connection *connection = relation->connection;
    const Driver *driver = connection->driver;
    const char *hash = ranges_hash_sql(&comparison->ranges, relation, scratch);
    const char *table = driver->table_sql(scratch, relation->table);
    /* The LIMIT keeps the database from computing each hash twice. */
    const char *sql =
        comparison->ranges.key
            ? arena_printf(scratch, "SELECT 0, count(*), sum(%s) FROM %s t WHERE %s", hash, table,
                           chunk->condition)
            : arena_printf(scratch,
                           "SELECT h %% %d, count(*), sum(h) FROM (SELECT %s AS h FROM %s t "
                           "WHERE %s LIMIT 9223372036854775807) hashes GROUP BY 1",
                           HASH_RANGE_COUNT, hash, table, chunk->condition);
    const Bytes *fields = NULL;
    bool ok = driver->query(connection, sql, err);
    while (ok && (ok = driver->next(connection, &fields, err)) && fields) {
        Range *sum = &sums[parse_sum(fields[0]) % (comparison->ranges.key ? 1 : HASH_RANGE_COUNT)];
        sum->row_count += (int64_t)parse_sum(fields[1]);
        sum->hash_sum += parse_sum(fields[2]);
    }
    return ok;
}

static bool hash_chunk(Comparison *comparison, Scan *scan, size_t *rows_read, Error *err)
{
    Ranges *ranges = &comparison->ranges;
    Range *sums = ARENA_NEW(&comparison->scratch, Range, ranges->key ? 1 : HASH_RANGE_COUNT);
    Chunk chunk;
    if (!scan_plan_chunk(scan, comparison->opened.arena, &comparison->scratch, &chunk, err) ||
        !sum_chunk(comparison, scan->relation, &chunk, sums, err))
        return false;
    size_t row_count = 0;
    if (ranges->key) {
        sums->last = chunk.last;
        ranges_append(ranges, *sums);
        row_count = (size_t)sums->row_count;
    }
    for (size_t i = 0; !ranges->key && i < HASH_RANGE_COUNT; i++) {
        ranges->items[i].row_count += sums[i].row_count;
        ranges->items[i].hash_sum += sums[i].hash_sum;
        row_count += (size_t)sums[i].row_count;
    }
    size_t *density =
        &comparison->rows_per_unit[scan->relation - comparison->opened.layout->relations];
    *density = MAX(*density, row_count / scan->size);
    scan_accept_chunk(scan, &chunk, row_count);
    *rows_read += row_count;
    return true;
}

bool comparison_hash_next(Comparison *comparison, ComparisonStep *step, Error *err)
{
    Pass *pass = &comparison->hashing;
    Scan *scan = &pass->scan;
    *step = (ComparisonStep){ 0 };
    bool ok = true;
    if (pass_reach_relation(comparison, pass)) {
        int64_t deadline_ms = clock_steady_ms() + STEP_MS;
        ok = begin_scanning(scan, err) && hash_chunk(comparison, scan, &step->rows_read, err);
        while (ok && !scan->is_done && step->rows_read + scan->max_rows <= STEP_ROWS &&
               clock_steady_ms() < deadline_ms)
            ok = hash_chunk(comparison, scan, &step->rows_read, err);
        ok = end_scanning(comparison, scan, ok, err);
    }
    step->is_done = ok && !pass_reach_relation(comparison, pass);
    return ok;
}

void comparison_subtract(Comparison *comparison, const Delta *mirror_rows)
{
    ranges_subtract(&comparison->ranges, mirror_rows);
    event_maker_observe(&comparison->maker, mirror_rows);
}

size_t comparison_range_count(const Comparison *comparison)
{
    return comparison->ranges.count;
}

size_t comparison_differing_count(const Comparison *comparison)
{
    size_t count = 0;
    for (size_t i = 0; i < comparison->ranges.count; i++)
        count += range_differs(&comparison->ranges.items[i]);
    return count;
}

bool comparison_range_differs(Comparison *comparison, const Delta *mirror_rows, size_t row)
{
    Ranges *ranges = &comparison->ranges;
    return range_differs(&ranges->items[ranges_find(ranges, mirror_rows, row)]);
}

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
    pass->scan = start_scan(comparison, 0);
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
        ok = begin_scanning(scan, err) &&
             fetch_chunk(comparison, scan, arena, rows, &step->rows_read, err);
        if (!ok)
            *rows = (FetchedRows){ 0 };
        ok = end_scanning(comparison, scan, ok, err);
    }
    step->is_done = ok && !reach_differing(comparison);
    return ok;
}

/*
 * A row that is not found will be deleted. That is safe only if the catalog still shows the same
 * tables afterwards, since the row may be in a partition that was attached in the meantime.
 */
bool comparison_fetch_rows(Comparison *comparison, const Delta *wanted, Arena *arena,
                           FetchedRows *rows, Error *err)
{
    for (int attempt = 0; attempt < LOOKUP_ATTEMPTS; attempt++) {
        const CurrentLayout *used =
            comparison->latest.layout ? &comparison->latest : &comparison->opened;
        Error failure = { 0 };
        bool ok = lookup_rows(used->layout, &comparison->maker, wanted, arena, rows, &failure);
        if (ok && comparison->source->key_count && rows->count == wanted->count &&
            clock_steady_ms() - used->read_ms < LAYOUT_FRESH_MS)
            return true;
        CurrentLayout fresh;
        if (error_is(&failure, SQLSTATE_CONNECTION_FAILURE)) {
            error_move(err, &failure);
            return false;
        }
        if (!read_layout(comparison->databases, comparison->source, &fresh, err)) {
            error_clear(&failure);
            return false;
        }
        bool has_changed =
            fingerprint_explain_change(used->fingerprint, fresh.fingerprint, fresh.arena);
        free_layout(&comparison->latest);
        comparison->latest = fresh;
        if (!has_changed && !ok)
            error_move(err, &failure);
        if (!has_changed)
            return ok;
        error_clear(&failure);
    }
    return error_set(err, SQLSTATE_OBJECT_IN_USE,
                     "the upstream tables keep changing while their rows are read");
}
