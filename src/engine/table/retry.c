/* Waits longer after each failure. */
#include "retry.h"

void retry_start(Retry *retry)
{
    retry->is_running = true;
}

bool retry_finish(Retry *retry, Job *job, int64_t now_ms)
{
    retry->is_running = false;
    error_move(&retry->error, &job->error);
    bool worked = !error_is_set(&retry->error);
    if (worked)
        retry->backoff = (Backoff){ 0 };
    else
        retry->next_ms = now_ms + backoff_next_ms(&retry->backoff);
    return worked;
}

void retry_now(Retry *retry)
{
    retry->next_ms = 0;
}

void retry_clear_error(Retry *retry)
{
    error_clear(&retry->error);
}

bool retry_is_refused(const Retry *retry)
{
    return error_is_set(&retry->error) && !target_error_is_transient(&retry->error);
}
