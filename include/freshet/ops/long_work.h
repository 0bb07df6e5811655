/*
 * What every loop that can run long must do now and then: keep the store within its budget, let
 * other tasks have the core, and notice that its result is no longer wanted.
 */
#pragma once

#include "freshet/base/thread_pool.h"
#include "freshet/expr/eval.h"
#include "freshet/state/part.h"

typedef struct LongWork {
    EvalWatch watch; /* for the expressions that it evaluates */
    Store *store;    /* the work is cancelled when this is */
    PoolTask *task;  /* that does the work; NULL outside a pool */
    unsigned step_count;
} LongWork;

LongWork long_work_of(Store *store, PoolTask *task);

/* May suspend the thread, but leaves the store alone. Returns false if the work is cancelled. */
bool long_work_yield(const LongWork *work);

/* The same, and also lets the store evict, which invalidates all bytes borrowed from it. */
bool long_work_pause(const LongWork *work);

/* Like long_work_pause, but cheap enough to call for every row. */
static inline bool long_work_step(LongWork *work)
{
    enum { STEPS_PER_PAUSE = 256 };
    return ++work->step_count % STEPS_PER_PAUSE && !store_is_due(work->store)
               ? !store_is_cancelled(work->store)
               : long_work_pause(work);
}
