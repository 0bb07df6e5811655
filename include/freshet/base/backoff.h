/* Waits between retries: doubling from 100 ms to 5 s, with jitter. Zero it after a success. */
#pragma once

#include <stdint.h>

typedef struct Backoff {
    int64_t ceiling_ms;
} Backoff;

int64_t backoff_next_ms(Backoff *backoff);
