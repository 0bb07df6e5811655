/* A copy of a delta that several threads can read. The last of them to release it frees it. */
#pragma once

#include <stdatomic.h>

#include "freshet/types/delta.h"

typedef struct SharedDelta {
    Delta delta;
    size_t size; /* in bytes */
    atomic_size_t *total;
    atomic_size_t references;
} SharedDelta;

/* The copy's size is counted in `*total` for as long as it lives. The caller has one reference. */
SharedDelta *shared_delta_new(const Delta *delta, atomic_size_t *total);

SharedDelta *shared_delta_retain(SharedDelta *shared);
void shared_delta_release(SharedDelta *shared);
