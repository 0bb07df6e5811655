/*
 * Counts one source's events by source transaction, to learn when each transaction is whole.
 *
 * The counter goes through the transaction log in order, and *passes* a transaction once all its
 * events on the source's topic have been applied. A transaction is *open* from its first applied
 * event until the counter has passed it.
 *
 * A counter *joins* the log near the log's end. The events that the topic held before then are the
 * source's *history*. They are not counted, unless they belong to a transaction in the log that the
 * counter has yet to pass.
 */
#pragma once

#include "freshet/state/map.h"
#include "freshet/state/store.h"
#include "topic_tables.h"
#include "transaction_log.h"

typedef enum CounterStage {
    COUNTER_NOT_JOINED, /* the counter has yet to join the log */
    COUNTER_RESUMING,   /* after a restart: the log has yet to be read as far as `resume` */
    COUNTER_COUNTING,
} CounterStage;

typedef struct TransactionCounter {
    const TransactionLog *log; /* NULL if the source does not wait for whole transactions */
    size_t source;             /* the source's index in the project */

    /* A checkpoint holds these. */
    Map *open; /* the EventCounts of each open transaction */
    TopicTables tables;
    /*
     * The transactions that have been passed lately, so that their events are recognised if they
     * come again. There are two generations, the newer one first.
     */
    Map *passed[2];
    int64_t generation_ms;   /* when the newer generation began, by the upstream database's clock */
    Offsets resume;          /* where in the transaction topic to go on after a restart */
    Offsets history;         /* where the source's topic ended when the counter was about to join */
    uint64_t rejected_count; /* events that were rejected, and whose transactions are not known */
    bool has_gaps;           /* events from before the counter joined may never arrive */

    CounterStage stage;
    int64_t history_ms; /* when Kafka was asked for `history`; 0 if it has yet to answer */
    uint64_t next;      /* the number of the transaction that the counter waits for */
    uint64_t awaited;   /* that transaction's identity */
    /*
     * The latest transaction of which events may have been applied. It must be passed before a
     * table publishes.
     */
    uint64_t last;
    uint64_t joined;       /* transactions before this one began before the counter joined */
    ReadToEnd read_to_end; /* of the source's topic */
    uint64_t run;          /* the newest run of the connector */
    int64_t run_ms;        /* when that run's first event was counted */
    int64_t time_ms;       /* of the latest counted events, by the upstream database's clock */
    int64_t progress_ms;   /* when the wait for a transaction last began or made progress */
    bool has_matched;      /* an END has named the table that the source's events are of */
    /* Open transactions that are taken to be whole, though their END has not come. */
    uint64_t presumed[TRANSACTION_LOG_MAX_OPEN];
    size_t presumed_count;
} TransactionCounter;

typedef struct CounterOptions {
    const TransactionLog *log; /* NULL if the source does not wait for whole transactions */
    size_t source;             /* the source's index in the project */
    const char *topic;
    Store *store;
    const char *prefix; /* of the source's state */
    bool has_gaps;      /* the mirror was not filled by reading the topic */
} CounterOptions;

void transaction_counter_open(TransactionCounter *counter, const CounterOptions *options);
void transaction_counter_save(TransactionCounter *counter, Store *store, const char *prefix);
void transaction_counter_close(TransactionCounter *counter);

/*
 * Leaves the log, and forgets the counts. The counter later joins again, and does not wait for the
 * missing events of transactions that began before then.
 */
void transaction_counter_leave(TransactionCounter *counter);

/* Like transaction_counter_leave, for when the log has started over. It also forgets `resume`. */
void transaction_counter_restart(TransactionCounter *counter);

/* An event has been rejected, so one transaction may lack an event and still pass. */
void transaction_counter_note_rejected(TransactionCounter *counter);

/* Call it every turn, with how far the source has received its topic. */
void transaction_counter_note_received(TransactionCounter *counter, const Offsets *received);

/* Events that had been received have been dropped, and will be read again. */
void transaction_counter_forget_received(TransactionCounter *counter);

/*
 * The source is not stuck, so the time that it has waited for a transaction starts again from zero.
 */
void transaction_counter_reset_wait(TransactionCounter *counter, int64_t now_ms);

/* Takes Kafka's answer about the source's topic. */
void transaction_counter_take_topic_status(TransactionCounter *counter,
                                           const TopicStatus *topic_status,
                                           const Offsets *received);

/* Counts events that have been applied to the mirror. */
void transaction_counter_count(TransactionCounter *counter, const Event *events, size_t count);

/*
 * Passes the next transaction if it is whole, or first joins or resumes the log. Returns whether
 * the counter has moved on. `has_all_events` says that none of that transaction's events is waiting
 * at the gate.
 */
bool transaction_counter_step(TransactionCounter *counter, int64_t now_ms, bool has_all_events);

/* Whether the event belongs to no transaction that is still to be passed. */
bool transaction_counter_ignores(const TransactionCounter *counter, const Event *event);

static inline bool transaction_counter_has_open(const TransactionCounter *counter)
{
    return map_count(counter->open) > counter->presumed_count;
}

/*
 * For a transaction that has begun and has no END yet: whether the source must wait for that END
 * before it can be between two transactions.
 */
bool transaction_counter_awaits_end(const TransactionCounter *counter, uint64_t identity);

/* What the numbers of a transaction's applied events show about missing events. */
typedef struct ReceivedEvents {
    uint64_t events;
    uint64_t highest_total; /* the highest total_order among them */
    bool has_gap;           /* the numbers of some table's events have a gap */
} ReceivedEvents;

ReceivedEvents transaction_counter_received(const TransactionCounter *counter, uint64_t identity);

/* Counts the transaction as whole, until its END or another of its events comes. */
void transaction_counter_presume_whole(TransactionCounter *counter, const OpenTransaction *begun);

/* Fills in an error that says which transaction the counter waits for, and what is missing. */
void transaction_counter_explain(const TransactionCounter *counter, const SourceDef *source,
                                 Error *err);
