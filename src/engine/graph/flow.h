/*
 * Sources and tables that are connected by reading each other or by sharing a group. They have one
 * clock, and recover together.
 */
#pragma once

#include "group.h"

typedef struct Flow {
    Source **sources;
    size_t source_count;
    Table **tables; /* each after those that it reads */
    size_t table_count;
    bool stop_at_end;

    int64_t clock_us;
    bool recovering;  /* nothing is published meanwhile, since that would move the clock */
    int64_t stall_ms; /* since when a group has been stalled; or NEVER_MS */
} Flow;

/* After its tables' table_recover. */
void flow_start(Flow *flow);

/*
 * Takes recovery further, and has each source read as far as it now should be. Call it every turn.
 *
 * Returns whether a group needs the frontier to stand still, so that no batch may be taken. That
 * holds up all flows, so it lasts only until `*until_ms`: then this flow pauses its reads instead.
 */
bool flow_steer(Flow *flow, int64_t now_ms, int64_t *until_ms);

/* The frontier's clock, as a timestamptz. With `advance` it first moves on, if only by a tick. */
int64_t flow_clock_us(Flow *flow, bool advance);
