/*
 * Says when something that is kept for the sake of late events can be forgotten: once every
 * partition has been read well past it, by the source's clock. It is not stored, since starting
 * afresh only makes it remember for longer. A zeroed Horizon has seen nothing.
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
    int64_t last_event_ms; /* on the clock `busy_ms` */
} HorizonPartition;

typedef struct Horizon {
    HorizonPartition *partitions;
    size_t count;
    bool has_new_events; /* since it was last asked */
    int64_t busy_ms;     /* runs only while events arrive, so an outage makes no partition idle */
    int64_t last_call_ms;
} Horizon;

void horizon_free(Horizon *horizon);

/* The partition has brought an event of that source time. */
void horizon_note(Horizon *horizon, int32_t partition, int64_t time_ms);

/*
 * The source time before which no more events are expected; at most 0 if there is none yet. A
 * partition that brings nothing for HORIZON_MS, while others do, has nothing to bring.
 */
int64_t horizon_time_ms(Horizon *horizon, size_t topic_partitions, int64_t now_ms);
