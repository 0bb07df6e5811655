/*
 * Sources and tables that are connected, by reading each other or by sharing a group. They have one
 * clock, and recover together. The flow decides how far each of its sources is read.
 */
#pragma once

#include "group.h"

typedef struct Flow {
    Source **sources;
    size_t source_count;
    Table **tables; /* those that publish; each comes after the tables that it reads */
    size_t table_count;
    FlowClock clock;
    bool stops_at_end; /* the worker runs --until-caught-up */
    bool is_stalled;   /* a group is waiting for ids, so its sources must take no batches */
} Flow;

void flow_init(Flow *flow, bool stops_at_end);
void flow_add_source(Flow *flow, Source *source, Arena *arena);
void flow_add_table(Flow *flow, Table *table, Arena *arena);
void flow_remove_table(Flow *flow, const Table *table);

/*
 * Call it for each of its tables after table_recover. Returns false if the table has published
 * offsets beyond the end of a topic that has been checked already. Only a new graph checks it
 * again.
 */
bool flow_start_table(Flow *flow, Table *table);

/* Call it every turn. It advances recovery, and tells each source how far to read. */
void flow_poll(Flow *flow);

/* Takes the source's recent activity, and sets the deadlines of the tables that depend on it. */
void flow_update_deadlines(Flow *flow, Source *source);

/* Gives one of its sources Kafka's answer about its topic, along with what its tables published. */
void flow_take_topic_status(Flow *flow, Source *source, TopicStatus *topic_status);

/* Call it every turn for each source. See `stale_clock_us` in RepairState. */
void flow_find_stale_clock(const Flow *flow, Source *source);
