/* The two clocks. Only the edges of the program read them; the rest is told the time. */
#pragma once

#include <stdint.h>

#define NEVER_MS INT64_MAX

/* Never steps; for deadlines. */
int64_t clock_steady_ms(void);

/* Since 1970; for schedules and reports. */
int64_t clock_wall_ms(void);

void clock_sleep_ms(int64_t duration_ms);
