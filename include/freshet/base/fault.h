/*
 * Tests inject faults through these hooks. The hooks are in every build, so that the tested program
 * is the one that ships. They do nothing unless one of these environment variables is set:
 *
 *   FRESHET_CRASH_AT=N      The process kills itself with SIGKILL at crash point N. Point
 *                           2 * step is just before that step, and 2 * step + 1 just after it.
 *   FRESHET_CLOCK_SKEW=FILE The wall clock is shifted by the milliseconds written in the file.
 *   FRESHET_STALL=FILE      The engine's thread sleeps in its turn for as long as the file exists.
 */
#pragma once

#include <stdint.h>

/* The operations whose effects outlast the process. */
typedef enum DurableStep {
    DURABLE_CLAIM,
    DURABLE_PUBLISH,
    DURABLE_BUILD,
    DURABLE_SWITCH, /* a build that replaces the rows of an earlier query */
    DURABLE_IDS,
    DURABLE_PARTITION_MAINTENANCE,
    DURABLE_DEFINE,
    DURABLE_EXPORT, /* a write to a Kafka sink */
    DURABLE_DEAD_LETTERS,
    DURABLE_EVICTION,
    DURABLE_INGEST, /* adding a checkpoint's changes to the live RocksDB database */
    DURABLE_CHECKPOINT,
    DURABLE_BACKUP,
    DURABLE_REPAIR, /* a slice of a reconciliation's repairs, which lasts once a checkpoint has it
                     */
} DurableStep;

void fault_before(DurableStep step);
void fault_after(DurableStep step);

int64_t fault_clock_skew_ms(void);

void fault_stall(void);
