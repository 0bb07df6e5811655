/* A comparison's first pass, in which the database adds up the hashes of its rows. */
#include "freshet/base/clock.h"
#include "passes.h"

enum { STEP_MS = 200 };

/* Sums exceed 64 bits, and are kept modulo 2^64. */
static uint64_t parse_sum(Bytes digits)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < digits.len; i++)
        sum = sum * 10 + (uint64_t)(digits.data[i] - '0');
    return sum;
}

/*
 * Each row of the answer has a range's number, count and sum, and then 0 or 1 for each column that
 * has a test for altered values.
 */
static const char *sums_sql(Comparison *comparison, const Relation *relation, const Chunk *chunk)
{
    Arena *scratch = &comparison->scratch;
    bool is_ordered = comparison->ranges.key != NULL;
    const char *hash = ranges_hash_sql(&comparison->ranges, relation, scratch);
    const char *table = relation->connection->driver->table_sql(scratch, relation->table);
    const char *flags = "", *maximums = "";
    for (size_t i = 0; i < comparison->source->schema.count; i++) {
        const char *is_altered = relation->columns[i].sql.is_altered;
        if (!is_altered)
            continue;
        const char *flag = arena_printf(scratch, "CASE WHEN %s THEN 1 ELSE 0 END", is_altered);
        const char *name = arena_printf(scratch, "a%zu", i);
        flags = arena_printf(scratch, "%s, %s AS %s", flags, flag, name);
        maximums = arena_printf(scratch, "%s, max(%s)", maximums, is_ordered ? flag : name);
    }
    if (is_ordered)
        return arena_printf(scratch, "SELECT 0, count(*), sum(%s)%s FROM %s t WHERE %s", hash,
                            maximums, table, chunk->condition);
    /* The LIMIT keeps the database from computing each hash twice. */
    return arena_printf(scratch,
                        "SELECT h %% %d, count(*), sum(h)%s FROM (SELECT %s AS h%s FROM %s t "
                        "WHERE %s LIMIT 9223372036854775807) hashes GROUP BY 1",
                        HASH_RANGE_COUNT, maximums, hash, flags, table, chunk->condition);
}

static void read_altered_columns(Comparison *comparison, const Relation *relation,
                                 const Bytes *flags)
{
    for (size_t i = 0; i < comparison->source->schema.count; i++) {
        if (relation->columns[i].sql.is_altered)
            comparison->has_alterable_values[i] |= parse_sum(*flags++) != 0;
    }
}

/* Adds the chunk's rows to `sums`, which has room for each range of hashes. */
static bool sum_chunk(Comparison *comparison, const Relation *relation, const Chunk *chunk,
                      Range *sums, Error *err)
{
    Connection *connection = relation->connection;
    const Driver *driver = connection->driver;
    const Bytes *fields = NULL;
    bool ok = driver->query(connection, sums_sql(comparison, relation, chunk), err);
    while (ok && (ok = driver->next(connection, &fields, err)) && fields) {
        Range *sum = &sums[parse_sum(fields[0]) % (comparison->ranges.key ? 1 : HASH_RANGE_COUNT)];
        sum->row_count += (int64_t)parse_sum(fields[1]);
        sum->hash_sum += parse_sum(fields[2]);
        read_altered_columns(comparison, relation, fields + 3);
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
        ok = pass_begin_step(scan, err) && hash_chunk(comparison, scan, &step->rows_read, err);
        while (ok && !scan->is_done && step->rows_read + scan->max_rows <= STEP_ROWS &&
               clock_steady_ms() < deadline_ms)
            ok = hash_chunk(comparison, scan, &step->rows_read, err);
        ok = pass_end_step(comparison, scan, ok, err);
    }
    step->is_done = ok && !pass_reach_relation(comparison, pass);
    return ok;
}
