/*
 * Computes the delay before a retry, which doubles from 100 ms to 5 s, with jitter. Zero the
 * Backoff after a success.
 */
#pragma once

#include <stdint.h>

typedef struct Backoff {
    int64_t ceiling_ms;
} Backoff;

int64_t backoff_next_ms(Backoff *backoff);
