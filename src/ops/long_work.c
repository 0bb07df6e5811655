/* Pauses long work. */
#include "freshet/ops/long_work.h"

static bool should_go_on(EvalWatch *watch)
{
    return long_work_yield((LongWork *)watch);
}

LongWork long_work_of(Store *store, PoolTask *task)
{
    return (LongWork){ .watch = { should_go_on }, .store = store, .task = task };
}

bool long_work_yield(const LongWork *work)
{
    if (work->task)
        pool_task_yield(work->task);
    return !store_is_cancelled(work->store);
}

bool long_work_pause(const LongWork *work)
{
    store_maintain(work->store, false);
    return long_work_yield(work);
}
