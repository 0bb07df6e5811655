/*
 * Reads the system's steady clock and wall clock. Only the outermost code calls these functions;
 * other code receives the time as an argument.
 */
#pragma once

#include <stdint.h>

#define NEVER_MS INT64_MAX

/* Monotonic time, which never jumps. Use it for deadlines. */
int64_t clock_steady_ms(void);

/* Time since 1970. Use it for schedules and reports. */
int64_t clock_wall_ms(void);

void clock_sleep_ms(int64_t duration_ms);
