/*
 * A source and the tables that read it, stepping together: one decode and one mirror serve them
 * all. The tables that read no source share a flow without one, which is always caught up.
 */
#pragma once

#include "freshet/kafka/survey.h"
#include "reader.h"
#include "table.h"

typedef struct FlowOptions {
    const SourceDef *source; /* or NULL */
    size_t index;            /* of the source, for the reader */
    Store *store;
    Reader *reader;
    bool stop_at_end;
} FlowOptions;

typedef struct Flow {
    FlowOptions options;
    const char *prefix;
    Mirror *mirror;
    Table **tables;
    size_t table_count;
    Arena scratch;

    Frontier frontier;
    bool partial; /* the mirror began in mid-topic */

    size_t partitions; /* 0 until the topic has been seen */
    Offsets end;       /* to catch up with */
    Offsets goal;      /* where the present read ends... */
    bool has_goal;     /* ...if it does */
    uint64_t epoch;
    bool paused;      /* the read is to start again when no table is stalled */
    int64_t stall_ms; /* since when one has been; or NEVER_MS */

    TopicState topic_state;
    Error outage;  /* why the topic is not present; it may yet be */
    Error failure; /* why the source has stopped for good */
} Flow;

/* Resumes from the store's state, or starts empty. Names and lists go in `arena`. */
void flow_open(Flow *flow, const FlowOptions *options, Arena *arena);
void flow_close(Flow *flow);
void flow_save(Flow *flow);

/* Reading starts with the first survey of the topic, which must follow the tables' recovery. */
void flow_take_survey(Flow *flow, Survey *survey);
void flow_take_batch(Flow *flow, Batch *batch);

/*
 * Whether a table needs the frontier to stand still while it gets ids, so that no batch may be
 * taken. That holds up all flows, so if it lasts, this flow pauses its read and the answer is no.
 */
bool flow_holds_input(Flow *flow, int64_t now_ms, int64_t *until_ms);

/* Takes the builds a little further. Returns whether there were any. */
bool flow_build(Flow *flow);

/* Whether it has read all that it can of what the topic held at the start. */
bool flow_is_settled(const Flow *flow);

/* Has the tables publish what they have now, except those that keep to a schedule. */
void flow_hurry(Flow *flow);
