/*
 * Draws a progress bar on stderr, but only on a terminal and only once the work has taken a while.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set `label` and zero the rest. */
typedef struct Progress {
    const char *label;
    int64_t started_ms;
    int64_t drawn_ms;
    bool visible;
} Progress;

/* `fraction` is from 0 to 1, or negative if the end is unknown. */
void progress_update(Progress *progress, double fraction, uint64_t events);

/* Erases the bar. */
void progress_clear(Progress *progress);
