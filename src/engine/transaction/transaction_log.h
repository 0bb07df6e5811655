/*
 * The source transactions that have ended, in the order of the transaction topic. It is not stored:
 * each opening reads it again from where the feeds' censuses stand.
 */
#pragma once

#include "engine/read/read_to_end.h"
#include "engine/read/topic_read.h"
#include "freshet/kafka/heartbeat_watch.h"

/* A Share, as the ENDs of a transaction have given it. */
typedef struct ExpectedEvents {
    size_t source;
    uint64_t collection;
    uint64_t count;   /* by the first END */
    uint64_t recount; /* by the latest */
} ExpectedEvents;

typedef struct Transaction {
    uint64_t identity;
    uint64_t same_slot; /* the number of an earlier one in its slot of the index */
    char *id;
    ExpectedEvents *expected;
    size_t expected_count;
    int64_t offset; /* of its first END */
    int32_t partition;
    uint8_t begin_count; /* before that; 2 means that the END may be too small */
    bool ended_again;
    int64_t time_ms;
    int64_t read_ms; /* of its latest END, by the steady clock */
} Transaction;

enum {
    TRANSACTION_LOG_LOOK_BACK =
        500, /* transactions kept, and read, before the first that is needed */
    TRANSACTION_LOG_OPEN = 16,
};

typedef struct OpenTransaction {
    uint64_t identity;
    uint8_t count;
    bool ends_late;    /* as in a Bracket */
    uint64_t previous; /* the number of the transaction that had ended last */
    int64_t active_ms; /* when its BEGIN or one of its events was last read, by the steady clock */
} OpenTransaction;

typedef struct TransactionLog {
    const char *topic;
    TopicRead read;

    /* Transactions are numbered from 1, and it holds those from `first` up to `end`. */
    Transaction *list;
    uint64_t base; /* the number of list[0] */
    uint64_t first, end;
    uint64_t *slots;
    OpenTransaction begun[TRANSACTION_LOG_OPEN]; /* the latest BEGINs without an END */
    size_t begun_count;
    bool is_in_transaction;
    bool has_unread_tables; /* an END has named a table that no source is named after */
    int64_t heartbeat_ms;   /* the connector's latest, by the steady clock */
    bool has_heartbeat;     /* it is watched, and there has been one */

    Offsets start, offsets; /* without partitions until it has started */
    ReadToEnd read_to_end;
    Error trouble; /* why it cannot be read */
    Error denial;  /* the Read right that it lacks, which no survey shows */
} TransactionLog;

void transaction_log_open(TransactionLog *log, const char *topic, BatchSupplier supplier,
                          size_t index);
void transaction_log_close(TransactionLog *log);

/* Why Kafka's ACLs keep it from its topic; or NULL, as for a NULL chronicle. */
const Error *transaction_log_denial(const TransactionLog *log);

/*
 * The first survey starts the read, a little before `wanted`, or before the end if that has no
 * partitions. Returns true if it has had to start over, so that numbers say nothing any more.
 */
bool transaction_log_take_topic_status(TransactionLog *log, TopicStatus *status,
                                       const Offsets *wanted);
void transaction_log_take_batch(TransactionLog *log, Batch *batch);

/* For a batch of a source's events: notes which transactions that end late are still going on. */
void transaction_log_note_events(TransactionLog *log, const Batch *batch);
void transaction_log_note_heartbeat(TransactionLog *log, HeartbeatStatus heartbeats);

/* Forgets all but a few before that number, and reads on unless it holds too many. */
void transaction_log_poll(TransactionLog *log, uint64_t needed);
bool transaction_log_is_full(const TransactionLog *log);

static inline const Transaction *transaction_log_at(const TransactionLog *log, uint64_t number)
{
    return number >= log->first && number < log->end ? &log->list[number - log->base] : NULL;
}

/* The transaction's number; `end` if it has only begun; 0 if it is not known. */
uint64_t transaction_log_find(const TransactionLog *log, uint64_t identity);

/* Where a later opening is to resume, for that transaction to be the next. */
void transaction_log_offsets_at(const TransactionLog *log, uint64_t number, Offsets *out);
