/*
 * Hooks by which tests make faults happen. They are in every build, so that what is tested is what
 * ships, and do nothing unless the environment asks.
 *
 *   FRESHET_CRASH_AT=N      The process dies, as by SIGKILL, when it gets to crash point N.
 *                           Point 2 * step is just before that step, and the next one just after.
 *   FRESHET_CLOCK_SKEW=FILE The wall clock is off by the milliseconds that the file holds.
 */
#pragma once

#include <stdint.h>

/* Whatever changes something that outlasts the process. */
typedef enum DurableStep {
    DURABLE_CLAIM,
    DURABLE_PUBLISH,
    DURABLE_BUILD,
    DURABLE_SWITCH, /* a build that takes the place of another query's rows */
    DURABLE_IDS,
    DURABLE_UPKEEP,
    DURABLE_DEFINE,
    DURABLE_EXPORT, /* to a Kafka sink */
    DURABLE_DEAD_LETTERS,
    DURABLE_EVICTION,
    DURABLE_INGEST, /* a checkpoint's changes, into the live database */
    DURABLE_CHECKPOINT,
    DURABLE_BACKUP,
} DurableStep;

void fault_before(DurableStep step);
void fault_after(DurableStep step);

int64_t fault_clock_skew_ms(void);
