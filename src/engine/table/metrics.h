/*
 * What sources and tables count for reports. No result depends on it. The counts start from zero
 * with the process, and all of it lasts through changes of the definitions.
 */
#pragma once

#include "engine/monitor/lag.h"
#include "freshet/base/arena.h"

typedef struct FeedMeter {
    uint64_t events;
    SourceLag lag;
} FeedMeter;

typedef struct TableMeter {
    uint64_t rows_in;
    uint64_t rows_written; /* inserted, updated or deleted in the target; not in full mode */
    uint64_t refreshes;
    uint64_t refresh_ms; /* of them all */
    uint64_t refresh_failures;
    uint64_t freshness_misses;
    uint64_t builds;
    int64_t last_refresh_ms; /* by the wall clock; or 0 */
    int64_t last_duration_ms;
    TableLag lag;
} TableMeter;

void meter_survey(struct Source *source, const Survey *survey);
void meter_close(FeedMeter *meter);

/* While the table still has the publication that the target has taken. */
void meter_refresh(struct Table *table, int64_t duration_ms);

/* As lag.h defines it. */
int64_t meter_source_lag_ms(const struct Source *source);
int64_t meter_table_lag_ms(const struct Table *table);

/* The end of a partition, as last surveyed or read; and how many offsets lie beyond `offsets`. */
int64_t meter_end_offset(const struct Source *source, size_t partition);
uint64_t meter_offsets_left(const struct Source *source, const Offsets *offsets);

/* The meters of a graph, by name, for the one that replaces it. */
typedef struct SavedMeters SavedMeters;

SavedMeters *meter_save(const struct Graph *graph, Arena *arena);
void meter_restore(struct Graph *graph, const SavedMeters *saved);
