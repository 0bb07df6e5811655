/*
 * What a source knows from its upstream database: what the catalog last said, whether the mirror is
 * known to differ, and what has been compared and repaired. reconcile/ has the threads that ask.
 *
 * Times that end in `_at_ms` are by a wall clock, and the others by the steady clock.
 */
#pragma once

#include "freshet/upstream/table_facts.h"
#include "upstream_record.h"

/* Keeps a source from reading, so that lookups can settle its last doubts before a refresh. */
typedef struct LookupPause {
    int64_t until_ms;   /* 0 unless it is paused */
    int64_t next_ms;    /* no pause begins before this */
    bool has_unsettled; /* a lookup during the pause has left rows to their next events */
} LookupPause;

typedef struct ReconciliationCost {
    int64_t busy_ms; /* the time spent reading, as opposed to waiting */
    size_t range_count, differing_count;
    uint64_t fetched_rows;
} ReconciliationCost;

typedef struct UpstreamStatus {
    UpstreamRecord record;

    const UpstreamConfig *config; /* NULL unless a worker watches the source's database */
    uint64_t opening;             /* differs each time that the source is opened */
    uint64_t change_count;        /* rises with every change, even if one is already known */
    uint64_t fingerprint_count;   /* rises whenever the catalog's fingerprint differs */

    bool has_facts; /* the catalog has been read since the source was opened */
    Error obstacle; /* these three are as in TableFacts */
    Error mismatch;
    char *unreported_writes;
    Error outage; /* why the catalog cannot be read */
    int64_t outage_ms;
    Error problem; /* why the last reconciliation failed, or what it is waiting for */
    Error lookup_failure;
    Error masking; /* an obstacle that a reconciliation has found: stored values look masked */
    bool is_connector_stopped; /* and has been for longer than a restart takes */
    bool has_obsolete_label;   /* the source has stopped at an enum label that is gone upstream */

    /* Tables wait for the first answers, but only until these times. They are 0 afterwards. */
    int64_t facts_deadline_ms;
    int64_t comparison_deadline_ms;

    bool wants_comparison;   /* one is due soon, although no change is known */
    bool awaits_topic_end;   /* a reconciliation waits to learn where the topic ends now */
    int64_t resting_ms;      /* no reconciliation begins before this */
    int64_t next_poll_ms;    /* when a table with unreported writes is next compared */
    int64_t unsettled_ms;    /* since when every lookup has left rows unsettled; or 0 */
    int64_t next_lookup_ms;  /* limits the rate of lookups */
    bool has_changed_values; /* by lookups, and no checkpoint has been asked for since */
    LookupPause pause;
    ReconciliationCost last_cost;
} UpstreamStatus;

/* `is_replaced`: the mirror comes from a backup or a draft, so it is owed a reconciliation. */
void upstream_status_open(UpstreamStatus *status, const SourceDef *def, Store *store,
                          const char *prefix, bool is_replaced);
void upstream_status_save(const UpstreamStatus *status, Store *store, const char *prefix);
void upstream_status_close(UpstreamStatus *status);

/*
 * For a worker, after opening. `config` is NULL if the source has no upstream database. If its
 * mirror `is_new`, its tables wait a moment for the first reconciliation.
 */
void upstream_status_watch(UpstreamStatus *status, const UpstreamConfig *config, bool is_new,
                           int64_t now_ms);

/* Call it every turn. It returns true if tables have just stopped waiting for a first answer. */
bool upstream_status_poll(UpstreamStatus *status, bool is_caught_up, int64_t now_ms);

/*
 * Call it before events are applied. It turns those of excluded tables into EVENT_NONE, and notes a
 * change if one is from before the last repair.
 */
void upstream_status_filter(UpstreamStatus *status, Event *events, size_t count);

/* Takes a reading of the catalog, and moves the errors out of it. */
void upstream_status_take_facts(UpstreamStatus *status, const SourceDef *def, TableFacts *facts,
                                const Mirror *mirror);
void upstream_status_set_obsolete_label(UpstreamStatus *status, bool is_obsolete);
void upstream_status_set_connector_stopped(UpstreamStatus *status, bool is_stopped);
void upstream_status_note_outage(UpstreamStatus *status, const Error *cause, int64_t now_ms);

/* The mirror is known to differ, so its tables are held until it has been reconciled. */
void upstream_status_note_change(UpstreamStatus *status, const char *cause);
void upstream_status_want_comparison(UpstreamStatus *status);

/* Copies the error. NULL clears the problem. */
void upstream_status_set_problem(UpstreamStatus *status, const Error *problem);
void upstream_status_await_topic_end(UpstreamStatus *status, bool is_waiting);
void upstream_status_note_read_through(UpstreamStatus *status, int64_t at_ms);

/* One reconciliation, as far as it has come. */
typedef struct ReconciliationReport {
    const char *cause;
    uint64_t change_count; /* the status's, when it began */
    int64_t began_at_ms;
    ReconciliationCost cost;
    RowRepairs repairs;
    bool is_proof; /* it has ended, and left no row open */
} ReconciliationReport;

/* `row_count` of the report's repairs are new. */
void upstream_status_note_repairs(UpstreamStatus *status, const ReconciliationReport *report,
                                  uint64_t row_count);
void upstream_status_note_reconciled(UpstreamStatus *status, const ReconciliationReport *report,
                                     int64_t now_ms);
void upstream_status_note_failure(UpstreamStatus *status, const ReconciliationReport *report,
                                  const Error *cause, int64_t now_ms);

/* `holds_tables`: a table reads one of the columns that were in doubt. */
void upstream_status_note_lookups(UpstreamStatus *status, LookupOutcome outcome, bool holds_tables,
                                  int64_t now_ms, int64_t next_ms);
void upstream_status_note_lookup_failure(UpstreamStatus *status, const Error *cause,
                                         int64_t next_ms);

/* A checkpoint has been asked for, which will have the values that lookups have changed. */
void upstream_status_note_values_saved(UpstreamStatus *status);
void upstream_status_set_pause(UpstreamStatus *status, LookupPause pause);

/* The user takes the mirror as it is. Returns whether that ends a hold. */
bool upstream_status_accept(UpstreamStatus *status);

/* Whether the database answers, and its table can be compared with the mirror. */
bool upstream_status_can_ask(const UpstreamStatus *status);

/* Whether that is so, or the first answer is still to come. */
static inline bool upstream_status_will_repair(const UpstreamStatus *status)
{
    return status->facts_deadline_ms || upstream_status_can_ask(status);
}

/* Whether values that are in doubt can be expected to be settled in a moment. */
bool upstream_status_expects_lookups(const UpstreamStatus *status, int64_t now_ms);

/* Whether all the source's tables are held. */
bool upstream_status_holds(const UpstreamStatus *status);

/* What keeps the source from being compared at present; or NULL. */
const Error *upstream_status_error(const UpstreamStatus *status);

/* Returns the state that users see for the source, and sets `reason`; or NULL if all is well. */
const char *upstream_status_explain(const UpstreamStatus *status, const SourceDef *def,
                                    Error *reason);
