/* The state of a job for the target that is tried again until it works. */
#pragma once

#include "freshet/base/backoff.h"
#include "freshet/sink/target.h"

/* It starts zeroed. */
typedef struct Retry {
    bool is_running;
    Error error; /* why the last attempt failed */
    Backoff backoff;
    int64_t next_ms; /* no attempt is made before this, by the steady clock */
} Retry;

void retry_start(Retry *retry);

/* Takes the finished job's error, if it has one. Returns whether the job worked. */
bool retry_finish(Retry *retry, Job *job, int64_t now_ms);

/* Lets the next attempt be made at once. */
void retry_now(Retry *retry);

void retry_clear_error(Retry *retry);

/* Whether the target has refused the job for a cause that waiting will not remove. */
bool retry_is_refused(const Retry *retry);
