/*
 * What sources and tables count for reports. No result depends on it, and none of it is stored: it
 * starts from zero with the process, and lasts through changes of the definitions.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/kafka/offsets.h"

struct Feed;
struct Graph;
struct Table;

typedef struct FeedMeter {
    uint64_t events;
    int64_t drained_ms; /* by the wall clock: when a survey last found nothing unread; or 0 */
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
    /* By the steady clock, when the oldest change arrived that is not sealed, or is; 0 for none. */
    int64_t waiting_ms;
    int64_t sealed_ms;
} TableMeter;

void meter_survey(struct Feed *feed, const Offsets *end);

static inline void meter_input(TableMeter *meter, int64_t received_ms)
{
    if (!meter->waiting_ms)
        meter->waiting_ms = received_ms;
}

void meter_seal(TableMeter *meter);

/* While the table still has the publication that the target has taken. */
void meter_refresh(struct Table *table, int64_t duration_ms);

/* How long the oldest change has waited that Kafka has and the mirror lacks, or the target lacks.
 */
int64_t meter_source_lag_ms(const struct Feed *feed);
int64_t meter_table_lag_ms(const struct Table *table);

/* The end of a partition, as last surveyed or read; and how many offsets lie beyond `offsets`. */
int64_t meter_end_offset(const struct Feed *feed, size_t partition);
uint64_t meter_offsets_left(const struct Feed *feed, const Offsets *offsets);

/* The meters of a graph, by name, for the one that replaces it. */
typedef struct SavedMeters SavedMeters;

SavedMeters *meter_save(const struct Graph *graph, Arena *arena);
void meter_restore(struct Graph *graph, const SavedMeters *saved);
