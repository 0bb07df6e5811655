/* Counts a table's refreshes. */
#include "metrics.h"

#include "engine/source/source_lag.h"
#include "freshet/base/clock.h"

TableMetrics table_metrics_carry_over(const TableMetrics *metrics, uint64_t rows_in)
{
    TableMetrics copy = *metrics;
    copy.earlier_rows_in += rows_in;
    return copy;
}

void table_metrics_take_claim(TableMetrics *metrics, const StoredTableState *claimed)
{
    table_lag_start(&metrics->lag, claimed->lag_ms);
    if (!metrics->refreshes)
        metrics->last_duration_ms = claimed->duration_ms;
}

void table_metrics_note_refresh(TableMetrics *metrics, const Publication *publication,
                                int64_t duration_ms)
{
    int64_t freshness_ms = publication->table->def->freshness_ms;
    metrics->refreshes++;
    metrics->refresh_ms += (uint64_t)duration_ms;
    metrics->builds += publication->whole;
    metrics->rows_written += publication->added.record_count + publication->changed.record_count +
                             publication->gone.record_count;
    metrics->freshness_misses += freshness_ms && publication->trigger == TRIGGER_FRESHNESS &&
                                 lag_since_ms(metrics->lag.current_ms) > freshness_ms;
    metrics->last_refresh_ms = clock_wall_ms();
    metrics->last_duration_ms = duration_ms;
    table_lag_confirm(&metrics->lag);
}

void table_metrics_note_failure(TableMetrics *metrics)
{
    metrics->refresh_failures++;
}
