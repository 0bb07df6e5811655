/* A progress bar on stderr. It shows only on a terminal, and only once the work has proved long. */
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

/* Takes the bar away. */
void progress_clear(Progress *progress);
