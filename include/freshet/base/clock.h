/*
 * Reads the system's steady clock and wall clock. Only the outermost code calls these functions;
 * other code receives the time as an argument.
 */
#pragma once

#include <stdint.h>

#define NEVER_MS INT64_MAX
#define NS_PER_MS INT64_C(1000000)

/* Monotonic time, which never jumps. Use it for deadlines. */
int64_t clock_steady_ms(void);
int64_t clock_steady_ns(void);

/* The CPU time that the calling thread has used, or the process. Each costs a system call. */
int64_t clock_thread_cpu_ns(void);
int64_t clock_process_cpu_ns(void);

/* Time since 1970. Use it for schedules and reports. */
int64_t clock_wall_ms(void);

void clock_sleep_ms(int64_t duration_ms);
