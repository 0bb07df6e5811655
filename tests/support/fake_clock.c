/* Defines every function of base/clock.c, so that the linker leaves that file out. */
#include "support/fake_clock.h"

#include <time.h>

static _Atomic int64_t steady_ms = 1000000;
static _Atomic int64_t wall_ms = INT64_C(1700000000000);

void fake_clock_advance(int64_t duration_ms)
{
    steady_ms += duration_ms;
    wall_ms += duration_ms;
}

void fake_clock_set_wall_by(int64_t change_ms)
{
    wall_ms += change_ms;
}

int64_t clock_steady_ms(void)
{
    return steady_ms;
}

/* This one is real, because the thread pool shares out real time. */
int64_t clock_steady_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

int64_t clock_thread_cpu_ns(void)
{
    return 0;
}

int64_t clock_process_cpu_ns(void)
{
    return 0;
}

int64_t clock_wall_ms(void)
{
    return wall_ms;
}

void clock_sleep_ms(int64_t duration_ms)
{
    fake_clock_advance(duration_ms);
}
