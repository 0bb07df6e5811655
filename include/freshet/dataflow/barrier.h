/*
 * A barrier is a mark in the queues of some tables. Each of them takes all the rows from before the
 * mark, and none from after it, and then flushes. So a barrier gives a consistent result as of the
 * moment at which it was started, however far the sources have been read since.
 *
 * The driver starts a barrier and goes on with other things. Its wakeup is signalled when the
 * barrier has an outcome.
 */
#pragma once

#include "freshet/dataflow/dataflow.h"
#include "freshet/dataflow/output.h"

typedef struct Barrier Barrier;

typedef struct SealOptions {
    TableNode *const *tables; /* the members; none may be sealed already, or have rows to scan */
    size_t count;
    const Output *outputs;      /* for each member; or NULL */
    int64_t clock_us;           /* now(), for the tables whose clock is not later already */
    bool stops_at_failing_rows; /* of tables with ON_ERROR_FAIL */
} SealOptions;

/* Flushes the members and all the tables that they read. Then seals all the members, or none. */
Barrier *barrier_seal(const SealOptions *options);

/* Flushes the table and those that it reads. Nobody is told when that is done. */
void barrier_flush(TableNode *table);

/*
 * Flushes the tables, and makes their state fit to be opened again with the records that
 * table_node_save has just written. A table is left out if it is far behind, or if `is_wanted`
 * says so, and so are the tables that read it.
 *
 * With `is_checkpoint`, each table joins the store's checkpoint, which must have begun, and the
 * last one starts the writing. After barrier_end, no more join, and the driver must start it.
 */
Barrier *barrier_save(Dataflow *dataflow, bool (*is_wanted)(const TableNode *table),
                      bool is_checkpoint);

/* Whether a table that is wanted has not been saved so far. */
bool barrier_has_left_out(const Barrier *barrier);

/* Waits for a barrier that saves, and ends it. Tables that prove to be far behind are stopped. */
void barrier_finish_before_close(Dataflow *dataflow, Barrier *barrier);

typedef enum BarrierOutcome {
    BARRIER_RUNNING,
    BARRIER_PASSED,    /* the members are sealed */
    BARRIER_WANTS_IDS, /* supply them, and try again */
    BARRIER_FAILING,   /* a table has failing rows */
    BARRIER_ABANDONED  /* a table was closed or rebuilt, or has lost rows */
} BarrierOutcome;

BarrierOutcome barrier_outcome(const Barrier *barrier);

/* For a driver that has nothing else to do: waits for the outcome. */
void barrier_wait(const Barrier *barrier);

/*
 * Returns the outcome, and frees the barrier. One that is still running is abandoned. Unless it has
 * passed, the members are not sealed, and whatever their outputs have been given must be discarded.
 */
BarrierOutcome barrier_end(Barrier *barrier);

/* Ends it as if it had been abandoned, even if it has passed. */
void barrier_cancel(Barrier *barrier);
