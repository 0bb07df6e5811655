/*
 * The clock that the tables of one flow share. It is the value of now() in their queries, and puts
 * the flow's refreshes in order. It never goes back, even if the wall clock does.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It starts zeroed. */
typedef struct FlowClock {
    int64_t now_us; /* as a timestamptz */
    /* The flow is recovering. Nothing is published meanwhile, since that would move the clock. */
    bool is_stopped;
} FlowClock;

/* Moves the clock forward to that time, unless it is later already. */
void flow_clock_advance_to(FlowClock *clock, int64_t time_us);

/* Moves the clock to the present, and in any case by a microsecond. */
void flow_clock_advance(FlowClock *clock);

void flow_clock_set_stopped(FlowClock *clock, bool is_stopped);

/* For a flow that takes over some of another's sources or tables. */
void flow_clock_merge(FlowClock *clock, const FlowClock *other);
