/*
 * The source transactions that have ended, in the order of the transaction topic. It is not stored:
 * each opening reads it again from where the feeds' censuses stand.
 */
#pragma once

#include "engine/read/reader.h"
#include "freshet/kafka/pulse.h"
#include "freshet/kafka/survey.h"

/* By how much the connector's writes to two partitions may cross. */
enum { IN_FLIGHT_MS = 400 };

/* Turns "was read up to where it ended at time T" into one number, while reading goes on. */
typedef struct Settling {
    Offsets end;
    int64_t asked_ms;
    int64_t settled_ms; /* all that Kafka held by then has been read; on the steady clock */
} Settling;

void settling_survey(Settling *settling, const Survey *survey, const Offsets *read);
void settling_note(Settling *settling, const Offsets *read);

/* A Share, as the ENDs of a transaction have given it. */
typedef struct Due {
    size_t source;
    uint64_t collection;
    uint64_t count;   /* by the first END */
    uint64_t recount; /* by the latest */
} Due;

typedef struct Transaction {
    uint64_t identity;
    uint64_t same_slot; /* the number of an earlier one in its slot of the index */
    char *id;
    Due *dues;
    size_t due_count;
    int64_t offset; /* of its first END */
    int32_t partition;
    uint8_t begin_count; /* before that; 2 means that the END may be too small */
    bool ended_again;
    int64_t time_ms;
    int64_t read_ms; /* of its latest END, by the steady clock */
} Transaction;

enum {
    CHRONICLE_LOOK_BACK = 500, /* transactions kept, and read, before the first that is needed */
    CHRONICLE_OPEN = 16,
};

typedef struct Begun {
    uint64_t identity;
    uint8_t count;
    bool ends_late;    /* as in a Bracket */
    uint64_t previous; /* the number of the transaction that had ended last */
    int64_t active_ms; /* when its BEGIN or one of its events was last read, by the steady clock */
} Begun;

typedef struct Chronicle {
    const char *topic;
    Reader *reader;
    size_t index; /* for the reader */

    /* Transactions are numbered from 1, and it holds those from `first` up to `end`. */
    Transaction *list;
    uint64_t base; /* the number of list[0] */
    uint64_t first, end;
    uint64_t *slots;
    Begun begun[CHRONICLE_OPEN]; /* the latest BEGINs without an END */
    size_t begun_count;
    bool is_in_transaction;
    bool has_unread_tables; /* an END has named a table that no source is named after */
    int64_t heartbeat_ms;   /* the connector's latest, by the steady clock */
    bool has_heartbeat;     /* it is watched, and there has been one */

    Offsets start, offsets; /* without partitions until it has started */
    Settling settling;
    uint64_t epoch;
    bool reading;
    Error trouble; /* why it cannot be read */
    Error denial;  /* the Read right that it lacks, which no survey shows */
} Chronicle;

void chronicle_open(Chronicle *chronicle, const char *topic, Reader *reader, size_t index);
void chronicle_close(Chronicle *chronicle);

/* Why Kafka's ACLs keep it from its topic; or NULL, as for a NULL chronicle. */
const Error *chronicle_denial(const Chronicle *chronicle);

/*
 * The first survey starts the read, a little before `wanted`, or before the end if that has no
 * partitions. Returns true if it has had to start over, so that numbers say nothing any more.
 */
bool chronicle_take_survey(Chronicle *chronicle, Survey *survey, const Offsets *wanted);
void chronicle_take_batch(Chronicle *chronicle, Batch *batch);

/* For a batch of a source's events: notes which transactions that end late are still going on. */
void chronicle_note_events(Chronicle *chronicle, const Batch *batch);
void chronicle_note_heartbeat(Chronicle *chronicle, Heard heard);

/* Forgets all but a few before that number, and reads on unless it holds too many. */
void chronicle_steer(Chronicle *chronicle, uint64_t needed);
bool chronicle_is_full(const Chronicle *chronicle);

static inline const Transaction *chronicle_at(const Chronicle *chronicle, uint64_t number)
{
    return number >= chronicle->first && number < chronicle->end
               ? &chronicle->list[number - chronicle->base]
               : NULL;
}

/* The transaction's number; `end` if it has only begun; 0 if it is not known. */
uint64_t chronicle_find(const Chronicle *chronicle, uint64_t identity);

/* Where a later opening is to resume, for that transaction to be the next. */
void chronicle_offsets_at(const Chronicle *chronicle, uint64_t number, Offsets *out);
