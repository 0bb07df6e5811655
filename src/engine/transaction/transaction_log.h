/*
 * The transaction log lists the source transactions that have ended, in the order of their END
 * records on Debezium's transaction topic.
 *
 * The log is not stored. Each time it is opened, it reads the topic again from where the sources'
 * transaction counters had got to.
 */
#pragma once

#include "engine/read/read_to_end.h"
#include "engine/read/topic_read.h"
#include "freshet/kafka/heartbeat_watch.h"

/*
 * How many events a transaction has for one table, according to its END records. See
 * DataCollection.
 */
typedef struct ExpectedEvents {
    size_t source;
    uint64_t collection;
    uint64_t count;        /* in the first END */
    uint64_t latest_count; /* in the latest END; a restarted connector can send a second one */
} ExpectedEvents;

/* A source transaction that has ended. */
typedef struct Transaction {
    uint64_t identity;     /* as in Event.transaction */
    uint64_t next_in_slot; /* the number of the next older transaction in its slot of the index */
    char *id;              /* as Debezium writes it, for messages */
    ExpectedEvents *expected;
    size_t expected_count;
    int64_t offset; /* of its first END */
    int32_t partition;
    /*
     * The BEGINs before that END: 0, 1, or 2 for several. Several mean that the connector
     * restarted, so the END's counts may be too small.
     */
    uint8_t begin_count;
    bool ended_again; /* it has had more than one END */
    int64_t time_ms;  /* Kafka's timestamp of its first END */
    int64_t read_ms;  /* when its latest END was read, by the steady clock */
} Transaction;

enum {
    /* How many transactions before the first needed one are read and kept. */
    TRANSACTION_LOG_LOOK_BACK = 500,
    /* How many transactions that have begun and not ended are tracked. */
    TRANSACTION_LOG_MAX_OPEN = 16,
};

/* A source transaction whose BEGIN has been read, but not its END. */
typedef struct OpenTransaction {
    uint64_t identity;
    uint8_t begin_count; /* 1, or 2 for several */
    bool ends_late;      /* as in TransactionBoundary */
    uint64_t previous;   /* the number of the last transaction that had ended at its BEGIN */
    int64_t active_ms; /* when its BEGIN or one of its events was last read, by the steady clock */
} OpenTransaction;

typedef struct TransactionLog {
    const char *topic;
    TopicRead read;

    /* Transactions are numbered from 1. The log holds those from `first` to just before `end`. */
    Transaction *list;
    uint64_t base; /* the number of list[0] */
    uint64_t first, end;
    uint64_t *slots; /* the hash index: the number of the newest transaction in each slot */
    OpenTransaction begun[TRANSACTION_LOG_MAX_OPEN]; /* the latest BEGINs without an END */
    size_t begun_count;
    bool is_in_transaction; /* the topic has one partition, and its last record is a BEGIN */
    bool has_unread_tables; /* an END has named a table that no source is named after */
    int64_t heartbeat_ms;   /* of the connector's latest heartbeat, by the steady clock */
    bool has_heartbeat;     /* heartbeats are watched, and there has been one */

    /*
     * Where the read began, and how far it has got. They have no partitions until it has started.
     */
    Offsets start, offsets;
    ReadToEnd read_to_end;
    Error read_error; /* why the topic cannot be read */
    /*
     * Set if Kafka's ACLs deny reading the topic. Only a fetch shows that; a topic status does not.
     */
    Error denial;
} TransactionLog;

void transaction_log_open(TransactionLog *log, const char *topic, BatchSupplier supplier,
                          size_t index);
void transaction_log_close(TransactionLog *log);

/* The error if Kafka's ACLs deny access to the topic, and otherwise NULL. `log` may be NULL. */
const Error *transaction_log_denial(const TransactionLog *log);

/*
 * Takes Kafka's answer about the transaction topic. The first answer starts the read, a little
 * before `wanted`, or a little before the topic's end if `wanted` has no partitions.
 *
 * Returns true if the topic has lost unread records. The log has then started over, and the numbers
 * of earlier transactions no longer mean anything.
 */
bool transaction_log_take_topic_status(TransactionLog *log, TopicStatus *topic_status,
                                       const Offsets *wanted);
void transaction_log_take_batch(TransactionLog *log, Batch *batch);

/* Takes a batch of a source's events, and updates `active_ms` of the transactions that end late. */
void transaction_log_note_events(TransactionLog *log, const Batch *batch);
void transaction_log_note_heartbeat(TransactionLog *log, HeartbeatStatus heartbeats);

/*
 * Forgets the transactions that are more than TRANSACTION_LOG_LOOK_BACK before number `needed`.
 * Pauses the read while the log is full, and resumes it afterwards.
 */
void transaction_log_poll(TransactionLog *log, uint64_t needed);
bool transaction_log_is_full(const TransactionLog *log);

static inline const Transaction *transaction_log_at(const TransactionLog *log, uint64_t number)
{
    return number >= log->first && number < log->end ? &log->list[number - log->base] : NULL;
}

/* Returns the transaction's number; `end` if it has begun but not ended; 0 if it is not known. */
uint64_t transaction_log_find(const TransactionLog *log, uint64_t identity);

/*
 * The offsets from which the topic must be read after a restart, for that transaction to be the
 * next.
 */
void transaction_log_offsets_at(const TransactionLog *log, uint64_t number, Offsets *out);
