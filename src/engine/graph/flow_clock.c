/* Keeps a flow's clock from going back. */
#include "flow_clock.h"

#include "freshet/base/clock.h"
#include "freshet/types/datetime.h"

void flow_clock_advance_to(FlowClock *clock, int64_t time_us)
{
    clock->now_us = MAX(clock->now_us, time_us);
}

void flow_clock_advance(FlowClock *clock)
{
    clock->now_us++;
    flow_clock_advance_to(clock, clock_wall_ms() * 1000 - UNIX_EPOCH_US);
}

void flow_clock_set_stopped(FlowClock *clock, bool is_stopped)
{
    clock->is_stopped = is_stopped;
}

void flow_clock_merge(FlowClock *clock, const FlowClock *other)
{
    flow_clock_advance_to(clock, other->now_us);
    clock->is_stopped |= other->is_stopped;
}
