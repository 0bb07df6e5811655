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

typedef enum CensusStage {
    CENSUS_OUT,      /* it has yet to join */
    CENSUS_RESUMING, /* the chronicle has yet to be read as far as `resume` */
    CENSUS_COUNTING,
} CensusStage;

typedef struct Census {
    Chronicle *chronicle; /* NULL if the feed takes no part */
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

    CensusStage stage;
    int64_t surveyed_ms; /* when `history` was measured; 0 if it is still to be */
    uint64_t next;       /* the transaction that it waits for */
    uint64_t awaited;    /* its identity */
    uint64_t last;       /* the latest that must be passed, because it may have shown */
    uint64_t joined;     /* those before this began before it joined */
    Settling settling;   /* of the feed's topic */
    uint64_t run;
    int64_t run_ms; /* when the newest run of the connector first showed */
    int64_t time_ms;
    int64_t moved_ms;
    bool has_matched; /* an END has named the table of its events */
    /* Open transactions that are taken to be whole, though their END has not come. */
    uint64_t presumed[CHRONICLE_OPEN];
    size_t presumed_count;
} Census;

void census_open(Census *census, Store *store, const char *prefix);
void census_save(Census *census, Store *store, const char *prefix);
void census_close(Census *census);

/* Forgets its counts. It joins again, and takes on trust what it then lacks. */
void census_leave(Census *census);

void census_take_survey(Census *census, const Survey *survey, const Offsets *received);

/* For events that have been applied. */
void census_count(Census *census, const Event *events, size_t count);

/* Passes the next transaction, if that is whole. `has_all`: none of its events is waiting at a
 * gate. */
bool census_step(Census *census, int64_t now_ms, bool has_all);

/* Whether the event belongs to no transaction that is still to be passed. */
bool census_ignores(const Census *census, const Event *event);

static inline bool census_has_open(const Census *census)
{
    return map_count(census->open) > census->presumed_count;
}

/* Whether the feed cannot be between transactions while this one, which has begun, has no END. */
bool census_awaits_end(const Census *census, uint64_t identity);

/* What the applied events of a transaction show of those that are missing. */
typedef struct Received {
    uint64_t events;
    uint64_t highest_total; /* total_order */
    bool has_gap;           /* in the numbers of one table's events */
} Received;

Received census_received(const Census *census, uint64_t identity);

/* Counts the transaction as whole, until its END or another of its events comes. */
void census_presume_whole(Census *census, const Begun *begun);

/* Says which transaction it waits for, and what is missing. */
void census_explain(const Census *census, const SourceDef *source, Error *err);
