/*
 * Computes the horizon: the source time before which no more events are expected, because every
 * partition has been read well past it. What a mirror keeps for the sake of late events can be
 * forgotten once it is older than that. The horizon is not stored, since starting afresh only makes
 * the mirror remember for longer. A zeroed Horizon has seen no events.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A connector repeats what it sent since it last stored its offsets: a minute, by default. */
enum { HORIZON_MS = 10 * 60 * 1000 };

typedef struct HorizonPartition {
    int32_t partition;
    int64_t time_ms;
    int64_t last_event_ms; /* when its last event came, as a value of Horizon.busy_ms */
} HorizonPartition;

typedef struct Horizon {
    HorizonPartition *partitions;
    size_t count;
    bool has_new_events; /* since the last call of horizon_time_ms */
    /* a clock that runs only while events arrive, so an outage makes no partition idle */
    int64_t busy_ms;
    int64_t last_call_ms;
} Horizon;

void horizon_free(Horizon *horizon);

void horizon_copy(Horizon *to, const Horizon *from);

/* Records that the partition has delivered an event with that source time. */
void horizon_note(Horizon *horizon, int32_t partition, int64_t time_ms);

/*
 * Returns the horizon, which is at most 0 if there is none yet. A partition that delivers nothing
 * for HORIZON_MS, while others do, is taken to be idle and is left out.
 */
int64_t horizon_time_ms(Horizon *horizon, size_t topic_partitions, int64_t now_ms);
