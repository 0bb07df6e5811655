/* Starts a comparison's scans and their transactions. */
#include "passes.h"

/* Planning a statement takes time for each partition, so many partitions get longer chunks. */
enum { CHUNK_ROWS = 1000, CHUNK_ROWS_PER_LEAF = 20 };

Scan pass_start_scan(const Comparison *comparison, size_t index)
{
    const Relation *relation = &comparison->opened.layout->relations[index];
    bool is_ordered = comparison->ranges.key;
    size_t rows = MIN(MAX(CHUNK_ROWS, CHUNK_ROWS_PER_LEAF * relation->leaf_count), STEP_ROWS);
    return scan_start(comparison->source, relation, is_ordered, is_ordered ? rows : STEP_ROWS);
}

bool pass_reach_relation(const Comparison *comparison, Pass *pass)
{
    if (pass->has_scan && !pass->scan.is_done)
        return true;
    pass->has_scan = pass->next < comparison->opened.layout->relation_count;
    if (pass->has_scan)
        pass->scan = pass_start_scan(comparison, pass->next++);
    return pass->has_scan;
}

bool pass_begin_step(const Scan *scan, Error *err)
{
    Connection *connection = scan->relation->connection;
    return connection->driver->begin(connection,
                                     scan->method == SCAN_WHOLE ? PATIENCE_SCAN : PATIENCE_BRIEF,
                                     &scan->relation->table, 1, err);
}

bool pass_end_step(Comparison *comparison, Scan *scan, bool ok, Error *err)
{
    scan->relation->connection->driver->end(scan->relation->connection);
    arena_reset(&comparison->scratch);
    if (ok || !error_is(err, SQLSTATE_CANCELED) || !scan_shrink(scan))
        return ok;
    error_clear(err);
    return true;
}
