/*
 * One source in a worker: a node of the dataflow, and all that is needed to fill it from a Kafka
 * topic. A source knows nothing of the tables that read it.
 *
 * Each part of the struct is written only by its own file. These files work with several parts:
 *
 *   source.c              opens and saves a source, starts its read, and judges its state
 *   source_input.c        applies batches of events
 *   source_history.c      checks that the topic has all the events that the mirror needs
 *   missing_topic.c       decides whether a source without a topic is empty
 *   several_topics.c      follows the topics of a list or a pattern
 *   source_repair.c       changes the mirror other than by events
 *   source_transactions.c tells whether the source is between two source transactions
 */
#pragma once

#include "backup_status.h"
#include "compaction.h"
#include "doubt.h"
#include "engine/transaction/gate.h"
#include "engine/upstream/upstream_status.h"
#include "freshet/dataflow/dataflow.h"
#include "rejected_events.h"
#include "repair_state.h"
#include "source_errors.h"
#include "source_lag.h"

/* What has happened to a source that affects when its tables should publish. */
typedef struct SourceActivity {
    int64_t received_ms; /* when the first of its new events came; NEVER_MS if there are none */
    bool is_urgent;      /* there is nothing more to wait for, so its tables should publish now */
} SourceActivity;

/* The numbers that reports show. They outlast a change of the definitions. */
typedef struct SourceMetrics {
    uint64_t event_count;
    SourceLag lag;
} SourceMetrics;

/* While its topic is missing: see missing_topic.h. The times are by the steady clock. */
typedef struct MissingTopic {
    bool has_upstream;         /* the upstream database will say whether its table is empty */
    bool is_undecided;         /* it will soon be known whether it counts as empty */
    int64_t since_ms;          /* when Kafka first said so */
    int64_t asked_ms;          /* when Kafka last said so */
    int64_t snapshot_ended_ms; /* since when its connector's snapshot is known to be over; or 0 */
} MissingTopic;

/* It must stay at one address while it is open. */
typedef struct Source {
    SourceNode node;
    const SourceDef *def;
    size_t index;            /* its place among the project's sources */
    bool is_remote;          /* another worker of the cluster runs it */
    bool is_read;            /* a table reads it */
    Hold hold;               /* whether a user has paused it */
    HeartbeatStatus silence; /* zeroed, unless the connector has been silent for too long */
    SourceActivity activity;
    SourceMetrics metrics;

    TopicRead read;
    SourceTopic topic;
    MissingTopic missing;
    ReadPosition position;
    SourceErrors errors;
    RejectedEvents rejects;
    Doubts doubts;
    Compaction compaction;
    TransactionCounter counter;
    Gate gate;
    RepairState repair;
    BackupStatus backup;
    UpstreamStatus upstream;
} Source;

typedef struct SourceOptions {
    const SourceDef *def;
    size_t index;
    Dataflow *dataflow;
    BatchSupplier supplier;    /* may be zeroed if the source will not read */
    const TransactionLog *log; /* NULL without a transaction topic */
    bool is_remote;
    bool stops_at_end; /* the worker runs --until-caught-up */
} SourceOptions;

/* Resumes from the store's state, or starts empty. `arena` must outlive the source. */
void source_open(Source *source, const SourceOptions *options, Arena *arena);

/* dataflow_free closes the node, and this closes the rest. */
void source_close(Source *source);

/* Puts into the store all that a checkpoint must hold. */
void source_save(Source *source);

/* Deletes its state, and goes back to the topic's beginning. No open table may read it. */
void source_start_over(Source *source);

/* For a node of a dataflow whose sources are all Sources. */
static inline Source *source_of_node(SourceNode *node)
{
    return (Source *)node;
}

/*
 * Reads up to `goal`, or without end if that is NULL. If the source cannot read now, this stops its
 * read. It is cheap enough to call every turn.
 */
void source_read(Source *source, const Offsets *goal);

/* Stops the read until the next source_read. Batches that are on their way are ignored. */
void source_stop_read(Source *source);

/* Tells the mirror what is known about the topic by now. */
void source_update_topic_facts(Source *source);

/*
 * The source goes on without a topic. Like any repair, that cannot be repeated by reading Kafka.
 */
void source_note_lost_topic(Source *source);

void source_set_read(Source *source, bool is_read);
void source_set_hold(Source *source, Hold hold);
void source_set_silence(Source *source, HeartbeatStatus silence);
void source_inherit_metrics(Source *source, const SourceMetrics *previous);

/* These add to the source's activity. `event_count` is 0 if only its offsets have moved. */
void source_note_input(Source *source, size_t event_count, int64_t received_ms);
void source_note_urgent(Source *source);

/* Call it after the position has moved. It notes the moment when the source catches up. */
void source_check_caught_up(Source *source);

/* Returns the source's activity since the last call. */
SourceActivity source_take_activity(Source *source);

/* Call it every turn, after the batches. */
void source_update_lag(Source *source, int64_t now_ms);

/* False while its mirror is busy with a pass over its rows, or its tables' queues are full. */
bool source_wants_batch(const Source *source);

/* Whether source_poll has a further slice of such a pass to do, and room for it. */
bool source_has_work(const Source *source);

/*
 * Whether it cannot read: it has failed or is paused, its topic is missing, or another worker runs
 * it.
 */
bool source_is_stuck(const Source *source);

/* Whether its topic is missing and no table reads it, so that nothing waits for it. */
bool source_is_unused(const Source *source);

/* Whether it has reached the end that its topic had at the start, or source_is_stuck. */
bool source_is_caught_up_or_stuck(const Source *source);

/* Whether its tables are held by a pass over its rows, or by a check that will end by itself once
 * Kafka has answered. */
bool source_is_checking(const Source *source);

/* Whether its tables are held until a repair, a restore or a pass over its rows has finished. */
bool source_is_repairing(const Source *source);

/* Whether it has stopped until a snapshot arrives in its topic. */
bool source_awaits_snapshot(const Source *source);

/* Whether it has read anything, or has been filled in another way. */
bool source_has_state(const Source *source);

/* Whether its tables may publish from the mirror as it is. */
bool source_may_publish(const Source *source);

/* When its lag began, by the steady clock; NEVER_MS if it has none. */
int64_t source_behind_since_ms(const Source *source);

/* The end of a partition, as far as it is known. */
int64_t source_end_offset(const Source *source, size_t partition);

/* How many of the topic's offsets lie beyond these. */
uint64_t source_offsets_left(const Source *source, const Offsets *offsets);
