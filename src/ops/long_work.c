/* Pauses long work. */
#include "freshet/ops/long_work.h"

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
