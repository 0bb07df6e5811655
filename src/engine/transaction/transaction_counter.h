/*
 * Counts one feed's events by source transaction, and goes through the chronicle as each proves to
 * be whole. A transaction is open from its first applied event until the census has passed it.
 *
 * A feed joins the chronicle near its end: what it reads from before then is history, and is not
 * counted.
 */
#pragma once

#include "freshet/state/map.h"
#include "freshet/state/store.h"
#include "topic_tables.h"
#include "transaction_log.h"

typedef enum CounterStage {
    COUNTER_OUT,      /* it has yet to join */
    COUNTER_RESUMING, /* the chronicle has yet to be read as far as `resume` */
    COUNTER_COUNTING,
} CounterStage;

typedef struct TransactionCounter {
    const TransactionLog *log; /* NULL if the feed takes no part */
    size_t source;

    /* These are checkpointed. */
    Map *open;
    TopicTables tables;
    Map *done[2];    /* the newer and the older generation, by which repeats are known */
    int64_t aged_ms; /* the source's time when the newer one began */
    Offsets resume;
    Offsets history;
    uint64_t excused; /* events that were rejected, in transactions unknown */
    bool has_gaps;    /* events from before its joining may never come */

    CounterStage stage;
    int64_t surveyed_ms;   /* when `history` was measured; 0 if it is still to be */
    uint64_t next;         /* the transaction that it waits for */
    uint64_t awaited;      /* its identity */
    uint64_t last;         /* the latest that must be passed, because it may have shown */
    uint64_t joined;       /* those before this began before it joined */
    ReadToEnd read_to_end; /* of the feed's topic */
    uint64_t run;
    int64_t run_ms; /* when the newest run of the connector first showed */
    int64_t time_ms;
    int64_t moved_ms;
    bool has_matched; /* an END has named the table of its events */
    /* Open transactions that are taken to be whole, though their END has not come. */
    uint64_t presumed[TRANSACTION_LOG_OPEN];
    size_t presumed_count;
} TransactionCounter;

typedef struct CounterOptions {
    const TransactionLog *log; /* NULL if the source takes no part */
    size_t source;             /* its place among the project's sources */
    const char *topic;
    Store *store;
    const char *prefix; /* the source's */
    bool has_gaps;      /* the mirror was not filled by reading the topic */
} CounterOptions;

void transaction_counter_open(TransactionCounter *counter, const CounterOptions *options);
void transaction_counter_save(TransactionCounter *counter, Store *store, const char *prefix);
void transaction_counter_close(TransactionCounter *counter);

/* Forgets its counts. It joins again, and takes on trust what it then lacks. */
void transaction_counter_leave(TransactionCounter *counter);

/* The same when the log has started over, so that the place to resume at means nothing either. */
void transaction_counter_restart(TransactionCounter *counter);

/* An event has been rejected, so one transaction may lack an event and still pass. */
void transaction_counter_excuse_event(TransactionCounter *counter);

/* Call it every turn, with how far the source has received its topic. */
void transaction_counter_note_received(TransactionCounter *counter, const Offsets *received);

/* The source is not waiting in vain, so the time for which it has been waiting starts again. */
void transaction_counter_reset_wait(TransactionCounter *counter, int64_t now_ms);

void transaction_counter_take_topic_status(TransactionCounter *counter, const TopicStatus *status,
                                           const Offsets *received);

/* For events that have been applied. */
void transaction_counter_count(TransactionCounter *counter, const Event *events, size_t count);

/* Passes the next transaction, if that is whole. `has_all`: none of its events is waiting at a
 * gate. */
bool transaction_counter_step(TransactionCounter *counter, int64_t now_ms, bool has_all);

/* Whether the event belongs to no transaction that is still to be passed. */
bool transaction_counter_ignores(const TransactionCounter *counter, const Event *event);

static inline bool transaction_counter_has_open(const TransactionCounter *counter)
{
    return map_count(counter->open) > counter->presumed_count;
}

/* Whether the feed cannot be between transactions while this one, which has begun, has no END. */
bool transaction_counter_awaits_end(const TransactionCounter *counter, uint64_t identity);

/* What the applied events of a transaction show of those that are missing. */
typedef struct ReceivedEvents {
    uint64_t events;
    uint64_t highest_total; /* total_order */
    bool has_gap;           /* in the numbers of one table's events */
} ReceivedEvents;

ReceivedEvents transaction_counter_received(const TransactionCounter *counter, uint64_t identity);

/* Counts the transaction as whole, until its END or another of its events comes. */
void transaction_counter_presume_whole(TransactionCounter *counter, const OpenTransaction *begun);

/* Says which transaction it waits for, and what is missing. */
void transaction_counter_explain(const TransactionCounter *counter, const SourceDef *source,
                                 Error *err);
