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

typedef struct Source {
    const SourceDef *def;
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
    RejectedEvents rejects;
    TransactionCounter counter;

    size_t partitions; /* 0 until the topic has been seen, and found to fit */
    Offsets end;       /* of the topic when it was first seen */
    bool caught_up;    /* with that */
    bool incomplete;
    ReadToEnd read_to_end;
    Doubts doubts;

    uint64_t epoch;
    bool reading;
    bool has_goal; /* the present read ends, at... */
    Offsets goal;
    Gate gate;
    Hold hold;
    bool is_remote;   /* another worker of the cluster runs it */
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
} Source;

/* Set the first four members and `counter`'s first two, and zero the rest. Resumes from the store's
 * state, or starts empty. */
void source_open(Source *source, Arena *arena);
void source_close(Source *source);
void source_save(Source *source);

/* Surveys must follow the tables' recovery. After either of these, the read may need starting. */
void source_take_survey(Source *source, Survey *survey);
void source_take_batch(Source *source, Batch *batch);

/* For the gate. The first applies events; the second notes that a read has got that far. */
void source_apply(Source *source, Event *events, size_t count, int64_t received_ms);
void source_arrive(Source *source, const Offsets *reached, const Witnesses *witnesses,
                   int64_t received_ms);

/* Passes over the event that it has stopped at. */
void source_skip(Source *source);

/* Reads up to `goal`, or on and on if that is NULL. Cheap if it is doing just that, or cannot. */
void source_read(Source *source, const Offsets *goal);
void source_pause(Source *source);

/* Whether it will get no further without help. */
bool source_is_stuck(const Source *source);

/* Whether it has read all that it can of what the topic held at the start. */
bool source_is_settled(const Source *source);

/* Whether it has read all that the topic held at some time from then on, by the steady clock. */
bool source_has_read_since(const Source *source, int64_t since_ms);

/* Call it every turn. Returns whether it is waiting to learn where its topic ends now. */
bool source_poll(Source *source);

/* Whether its tables are held by something that it will soon be done with. */
bool source_is_busy(const Source *source);

/* Its mirror has been changed, but not by events. Its tables go on once a checkpoint has that. */
void source_note_repair(Source *source);

/* The first partition that Kafka has trimmed beyond what was read; or -1. */
int source_first_gap(const Source *source, const Offsets *low);

/* Whether it has read anything, or been filled in another way. */
bool source_has_state(const Source *source);

/* Whether the mirror is one that its tables may publish from. */
bool source_may_publish(const Source *source);
