/* One source in a worker: its mirror, and how far its topic has been read into that. */
#pragma once

#include "compaction.h"
#include "doubt.h"
#include "engine/graph/transaction_boundary.h"
#include "engine/read/reader.h"
#include "engine/repair/mirror_replace.h"
#include "engine/table/metrics.h"
#include "freshet/cdc/mirror.h"
#include "freshet/kafka/pulse.h"
#include "freshet/kafka/survey.h"
#include "rejected_events.h"

typedef struct Table Table;

typedef struct Reading {
    Table *table;
    size_t input;
} Reading;

/* The tables that scan one mirror. */
typedef struct Readers {
    Reading *list;
    size_t count;
    Arena scratch;
} Readers;

/* A mirror's `emit`, with a Readers as its context. */
void readers_push(void *context, const Delta *delta, const uint64_t *places);

typedef struct Feed {
    const SourceDef *source;
    size_t index; /* of the source, for the reader */
    Store *store;
    Reader *reader;
    struct Flow *flow;
    const char *prefix;
    Mirror *mirror;
    Readers readers;
    Table **dependants; /* also through other tables */
    size_t dependant_count;

    /* These are checkpointed. */
    Offsets offsets;
    Witnesses witnesses;
    int64_t source_time_ms;
    int64_t kafka_time_ms;
    bool partial; /* the mirror began in mid-topic */
    /*
     * It has passed over offsets while catching up. Compaction may have removed their events in
     * favour of later ones, so the mirror is the table's again only at the topic's end.
     */
    bool is_thinned;
    Compaction compaction;
    Mend mend;
    Rejects rejects;
    Census census;

    size_t partitions; /* 0 until the topic has been seen, and found to fit */
    Offsets end;       /* of the topic when it was first seen */
    bool caught_up;    /* with that */
    bool incomplete;
    Settling settling;
    Doubts doubts;

    uint64_t epoch;
    bool reading;
    bool has_goal; /* the present read ends, at... */
    Offsets goal;
    Gate gate;
    Hold hold;
    bool is_away;     /* another worker of the cluster runs it */
    Offsets bookmark; /* what Kafka was last told */

    Offsets surveyed_end;
    FeedMeter meter;
    int64_t received_ms; /* of the last event, by the steady clock */
    int64_t lacking_ms;  /* since when a row has been waiting for a TOAST value; or 0 */
    Heard silence;       /* zeroed, unless the connector has been silent for too long */

    char *drift; /* how events read since the start differ from the definition, or NULL */

    TopicState topic_state;
    Error outage;  /* why the topic is not present; it may yet be */
    Error holdup;  /* why the next event, or its schema, cannot be had yet */
    Error failure; /* why the source has stopped */
    Reject bad; /* the event that it stopped at, without a cause; `offset` is -1 if there is none */
} Feed;

/* Set the first four members and `census`'s first two, and zero the rest. Resumes from the store's
 * state, or starts empty. */
void feed_open(Feed *feed, Arena *arena);
void feed_close(Feed *feed);
void feed_save(Feed *feed);

/* Surveys must follow the tables' recovery. After either of these, the read may need starting. */
void feed_take_survey(Feed *feed, Survey *survey);
void feed_take_batch(Feed *feed, Batch *batch);

/* For the gate. The first applies events; the second notes that a read has got that far. */
void feed_apply(Feed *feed, Event *events, size_t count, int64_t received_ms);
void feed_arrive(Feed *feed, const Offsets *reached, const Witnesses *witnesses,
                 int64_t received_ms);

/* Passes over the event that it has stopped at. */
void feed_skip(Feed *feed);

/* Reads up to `goal`, or on and on if that is NULL. Cheap if it is doing just that, or cannot. */
void feed_read(Feed *feed, const Offsets *goal);
void feed_pause(Feed *feed);

/* Whether it will get no further without help. */
bool feed_is_stuck(const Feed *feed);

/* Whether it has read all that it can of what the topic held at the start. */
bool feed_is_settled(const Feed *feed);

/* Whether it has read all that the topic held at some time from then on, by the steady clock. */
bool feed_has_read_since(const Feed *feed, int64_t since_ms);

/* Call it every turn. Returns whether it is waiting to learn where its topic ends now. */
bool feed_steer(Feed *feed);

/* Whether its tables are held by something that it will soon be done with. */
bool feed_is_busy(const Feed *feed);

/* Its mirror has been changed, but not by events. Its tables go on once a checkpoint has that. */
void feed_note_repair(Feed *feed);

/* The first partition that Kafka has trimmed beyond what was read; or -1. */
int feed_first_gap(const Feed *feed, const Offsets *low);

/* Whether it has read anything, or been filled in another way. */
bool feed_has_state(const Feed *feed);

/* Whether the mirror is one that its tables may publish from. */
bool feed_may_publish(const Feed *feed);
