/* One source in a worker: its mirror, and how far its topic has been read into that. */
#pragma once

#include "freshet/cdc/mirror.h"
#include "freshet/kafka/survey.h"
#include "reader.h"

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

    size_t partitions; /* 0 until the topic has been seen, and found to fit */
    Offsets end;       /* of the topic when it was first seen */
    bool caught_up;    /* with that */
    bool incomplete;

    uint64_t epoch;
    bool reading;
    bool has_goal; /* the present read ends, at... */
    Offsets goal;

    char *drift; /* how events read since the start differ from the definition, or NULL */

    TopicState topic_state;
    Error outage;  /* why the topic is not present; it may yet be */
    Error holdup;  /* why the next event's schema cannot be had yet */
    Error failure; /* why the source has stopped for good */
} Feed;

/* Set the first four members and zero the rest. Resumes from the store's state, or starts empty. */
void feed_open(Feed *feed, Arena *arena);
void feed_close(Feed *feed);
void feed_save(Feed *feed);

/* Surveys must follow the tables' recovery. After either of these, the read may need starting. */
void feed_take_survey(Feed *feed, Survey *survey);
void feed_take_batch(Feed *feed, Batch *batch);

/* Reads up to `goal`, or on and on if that is NULL. Cheap if it is doing just that, or cannot. */
void feed_read(Feed *feed, const Offsets *goal);
void feed_pause(Feed *feed);

/* Whether it will get no further without help. */
bool feed_is_stuck(const Feed *feed);

/* Whether it has read all that it can of what the topic held at the start. */
bool feed_is_settled(const Feed *feed);
