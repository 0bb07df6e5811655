/*
 * What a table counts for reports. No result depends on it. The counts start from zero with the
 * process, and outlast a change of the definitions.
 */
#pragma once

#include "freshet/sink/target.h"
#include "table_lag.h"

typedef struct TableMetrics {
    uint64_t earlier_rows_in; /* before the table's node was opened, which counts the rest */
    uint64_t rows_written;    /* inserted, updated or deleted in the target; not in full mode */
    uint64_t refreshes;
    uint64_t refresh_ms; /* the duration of them all */
    uint64_t refresh_failures;
    uint64_t freshness_misses;
    uint64_t builds;
    int64_t last_refresh_ms; /* by the wall clock; or 0 */
    int64_t last_duration_ms;
    TableLag lag;
} TableMetrics;

/* Copies the metrics for the same table in the next graph. `rows_in` is the old node's count. */
TableMetrics table_metrics_carry_over(const TableMetrics *metrics, uint64_t rows_in);

/* Takes what the claim has found in the target. */
void table_metrics_take_claim(TableMetrics *metrics, const StoredTableState *claimed);

/* The target has committed the publication. */
void table_metrics_note_refresh(TableMetrics *metrics, const Publication *publication,
                                int64_t duration_ms);
void table_metrics_note_failure(TableMetrics *metrics);
