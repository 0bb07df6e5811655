/* Keeps a source's upstream status, and says when it holds the source's tables. */
#include "upstream_status.h"

#include <strings.h>

#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"

enum {
    FACTS_WAIT_MS = 2000,       /* from the opening */
    COMPARISON_WAIT_MS = 10000, /* from when the source has caught up */
    RETRY_MS = 2000,
    /* A table with unreported writes is compared this often, and at most a fifth of the time. */
    POLL_MS = 10000,
    POLL_REST_FACTOR = 4,
    UNSETTLED_REPORT_MS = 15000,
    POLL_OVERDUE_MS = 5 * 60 * 1000,
};

static void replace_text(char **place, const char *text)
{
    char *copy = text ? mem_strdup(text) : NULL;
    free(*place);
    *place = copy;
}

static uint64_t hash_columns(const Schema *schema)
{
    uint64_t hash = 0;
    for (const Column *column = schema->columns; column < schema->columns + schema->count; column++)
        hash = hash_bytes(bytes_str(column->name),
                          hash + column->type.id + ((uint64_t)(uint32_t)column->type.mod << 8));
    return hash;
}

void upstream_status_open(UpstreamStatus *status, const SourceDef *def, Store *store,
                          const char *prefix, bool is_replaced)
{
    *status = (UpstreamStatus){ .opening = random_u64() };
    UpstreamRecord *record = &status->record;
    upstream_record_load(record, store, prefix);
    uint64_t columns_hash = hash_columns(&def->schema);
    if (is_replaced || record->columns_hash != columns_hash)
        record->compared_at_ms = 0;
    record->columns_hash = columns_hash;
}

void upstream_status_save(const UpstreamStatus *status, Store *store, const char *prefix)
{
    upstream_record_save(&status->record, store, prefix);
}

void upstream_status_close(UpstreamStatus *status)
{
    upstream_record_free(&status->record);
    error_clear(&status->obstacle);
    error_clear(&status->mismatch);
    error_clear(&status->outage);
    error_clear(&status->problem);
    error_clear(&status->lookup_failure);
    error_clear(&status->masking);
    free(status->unreported_writes);
}

void upstream_status_watch(UpstreamStatus *status, const UpstreamConfig *config, bool is_new,
                           int64_t now_ms)
{
    status->config = config;
    if (!config) {
        status->record.excluded_tables.len = 0;
        status->record.read_through_at_ms = 0;
        return;
    }
    status->facts_deadline_ms = now_ms + FACTS_WAIT_MS;
    status->comparison_deadline_ms = is_new ? NEVER_MS : 0;
}

bool upstream_status_poll(UpstreamStatus *status, bool is_caught_up, int64_t now_ms)
{
    bool was_waiting = status->facts_deadline_ms || status->comparison_deadline_ms;
    if (status->has_facts || error_is_set(&status->outage) || now_ms >= status->facts_deadline_ms)
        status->facts_deadline_ms = 0;
    if (status->comparison_deadline_ms == NEVER_MS && is_caught_up)
        status->comparison_deadline_ms = now_ms + COMPARISON_WAIT_MS;
    if (status->record.compared_at_ms || now_ms >= status->comparison_deadline_ms ||
        error_is_set(&status->problem) ||
        (!status->facts_deadline_ms && !upstream_status_can_ask(status)))
        status->comparison_deadline_ms = 0;
    return was_waiting && !status->facts_deadline_ms && !status->comparison_deadline_ms;
}

static bool is_excluded(const UpstreamRecord *record, const UpstreamTable *table)
{
    for (Bytes names = buf_bytes(&record->excluded_tables); table && names.len;) {
        if (bytes_equal(take_sized(&names), bytes_str(table->short_name)))
            return true;
    }
    return false;
}

void upstream_status_filter(UpstreamStatus *status, Event *events, size_t count)
{
    UpstreamRecord *record = &status->record;
    record->has_bare_events |= count && events[0].lacks_schema;
    if (!record->excluded_tables.len && !record->read_through_at_ms)
        return;
    for (Event *event = events; event < events + count; event++) {
        if (event->op == EVENT_NONE || is_excluded(record, event->table)) {
            event->op = EVENT_NONE;
        } else if (event->time_ms && event->time_ms <= record->read_through_at_ms) {
            record->read_through_at_ms = 0;
            upstream_status_note_change(status,
                                        "an event from before the last repair came after it");
        }
    }
}

static bool is_compared_table(const TableFacts *facts, const char *name)
{
    size_t len = strlen(name);
    for (size_t i = 0; i < facts->table_count; i++) {
        size_t start = len - MIN(strlen(facts->tables[i]), len);
        if ((start == 0 || name[start - 1] == '.') &&
            strcasecmp(name + start, facts->tables[i]) == 0)
            return true;
    }
    return false;
}

/*
 * A router can send the events of several tables, or of several databases, to one topic. Comparing
 * the mirror with only some of them would remove the rows of the others. A table that has passed
 * this check once is not checked again, since it may be a partition that has been dropped since.
 */
static void check_tables(UpstreamStatus *status, const TableFacts *facts, const Mirror *mirror)
{
    size_t *checked = &status->record.checked_table_count;
    for (; *checked < mirror_table_count(mirror); ++*checked) {
        const UpstreamTable *table = mirror_table(mirror, *checked);
        if (is_compared_table(facts, table->name))
            continue;
        error_fill(&status->obstacle, SQLSTATE_WRONG_STATE,
                   "its topic has events of table %s, which is not part of the table that it is "
                   "named after",
                   table->name);
        return;
    }
}

static void take_fingerprint(UpstreamStatus *status, Bytes fingerprint)
{
    Buf *known = &status->record.fingerprint;
    if (bytes_equal(buf_bytes(known), fingerprint))
        return;
    status->fingerprint_count++;
    Arena arena = { 0 };
    const char *change =
        known->len ? fingerprint_explain_change(buf_bytes(known), fingerprint, &arena) : NULL;
    if (change)
        upstream_status_note_change(status, change);
    known->len = 0;
    buf_put_bytes(known, fingerprint);
    arena_free(&arena);
}

static uint64_t hash_message(const Error *err)
{
    return hash_bytes(bytes_str(err->message), 0);
}

/* Events may have been misread, so the mirror needs a repair even once the definition is right. */
static void take_mismatch(UpstreamStatus *status, TableFacts *facts)
{
    Error *mismatch = &status->mismatch;
    bool is_bare = status->record.has_bare_events && !error_is_set(&facts->mismatch);
    error_move(mismatch, is_bare ? &facts->mismatch_if_bare : &facts->mismatch);
    if (error_is_set(mismatch) && hash_message(mismatch) == status->record.accepted_mismatch)
        error_clear(mismatch);
    if (error_is_set(mismatch) && !status->record.change)
        upstream_status_note_change(status, "its definition did not fit the upstream table");
}

void upstream_status_take_facts(UpstreamStatus *status, const SourceDef *def, TableFacts *facts,
                                const Mirror *mirror)
{
    UpstreamRecord *record = &status->record;
    status->has_facts = true;
    error_clear(&status->outage);
    error_move(&status->obstacle, &facts->obstacle);
    replace_text(&status->unreported_writes, facts->unreported_writes);
    bool may_be_routed =
        facts->is_found_by_name || (!def->topics && mirror_table_count(mirror) > 1);
    if (may_be_routed && !error_is_set(&status->obstacle))
        check_tables(status, facts, mirror);

    if (error_is_set(&status->masking))
        error_copy(&status->obstacle, &status->masking);

    /* A source that was never comparable may be of another table than the one that was found. */
    if (error_is_set(&status->obstacle) && record->fingerprint.len == 0)
        return;
    if (error_is_set(&status->obstacle) && facts->fingerprint.len == 0) {
        if (error_is(&status->obstacle, SQLSTATE_WITHHELD))
            return;
        upstream_status_note_change(status, "its upstream table can no longer be watched");
    }
    take_mismatch(status, facts);
    take_fingerprint(status, facts->fingerprint);
    record->excluded_tables.len = 0;
    for (size_t i = 0; i < facts->excluded_count; i++)
        buf_put_sized(&record->excluded_tables, bytes_str(facts->excluded[i]));
}

void upstream_status_set_obsolete_label(UpstreamStatus *status, bool is_obsolete)
{
    status->has_obsolete_label = is_obsolete;
}

void upstream_status_set_connector_stopped(UpstreamStatus *status, bool is_stopped)
{
    status->is_connector_stopped = is_stopped;
}

void upstream_status_note_outage(UpstreamStatus *status, const Error *cause, int64_t now_ms)
{
    if (!error_is_set(&status->outage))
        status->outage_ms = now_ms;
    error_copy(&status->outage, cause);
}

void upstream_status_note_change(UpstreamStatus *status, const char *cause)
{
    if (!status->record.change)
        replace_text(&status->record.change, cause);
    status->change_count++;
}

void upstream_status_want_comparison(UpstreamStatus *status)
{
    status->wants_comparison = true;
}

void upstream_status_set_problem(UpstreamStatus *status, const Error *problem)
{
    error_copy(&status->problem, problem ? problem : &(Error){ 0 });
}

void upstream_status_await_topic_end(UpstreamStatus *status, bool is_waiting)
{
    status->awaits_topic_end = is_waiting;
}

void upstream_status_note_read_through(UpstreamStatus *status, int64_t at_ms)
{
    status->record.read_through_at_ms = at_ms;
}

void upstream_status_note_repairs(UpstreamStatus *status, const ReconciliationReport *report,
                                  uint64_t row_count)
{
    LastRepair *last = &status->record.last_repair;
    status->record.repaired_rows += row_count;
    last->at_ms = clock_wall_ms();
    last->rows = report->repairs;
    replace_text(&last->cause, report->cause);
}

void upstream_status_note_reconciled(UpstreamStatus *status, const ReconciliationReport *report,
                                     int64_t now_ms)
{
    UpstreamRecord *record = &status->record;
    error_clear(&status->problem);
    status->wants_comparison = false;
    status->next_poll_ms = now_ms + MAX(POLL_MS, POLL_REST_FACTOR * report->cost.busy_ms);
    status->last_cost = report->cost;
    record->compared_at_ms = report->began_at_ms;
    if (!report->is_proof) {
        status->resting_ms = now_ms + POLL_REST_FACTOR * report->cost.busy_ms;
        return;
    }
    record->proven_at_ms = report->began_at_ms;
    replace_text(&record->change, NULL);
}

/* A failure at the end of a large table must not have the database read it again and again. */
void upstream_status_note_failure(UpstreamStatus *status, const ReconciliationReport *report,
                                  const Error *cause, int64_t now_ms)
{
    if (error_is(cause, SQLSTATE_MASKED)) {
        error_copy(&status->masking, cause);
        error_copy(&status->obstacle, cause);
    }
    error_copy(&status->problem, cause);
    status->next_poll_ms = now_ms + POLL_MS;
    status->resting_ms = now_ms + MAX(RETRY_MS, POLL_REST_FACTOR * report->cost.busy_ms);
}

void upstream_status_note_lookups(UpstreamStatus *status, LookupOutcome outcome, bool holds_tables,
                                  int64_t now_ms, int64_t next_ms)
{
    status->record.corrected_values += outcome.changed;
    status->has_changed_values |= outcome.changed && holds_tables;
    if (!outcome.unsettled || !status->unsettled_ms)
        status->unsettled_ms = outcome.unsettled ? now_ms : 0;
    status->pause.has_unsettled = status->pause.until_ms && outcome.unsettled;
    status->next_lookup_ms = next_ms;
    error_clear(&status->lookup_failure);
}

void upstream_status_note_lookup_failure(UpstreamStatus *status, const Error *cause,
                                         int64_t next_ms)
{
    error_copy(&status->lookup_failure, cause);
    status->next_lookup_ms = next_ms;
}

void upstream_status_note_values_saved(UpstreamStatus *status)
{
    status->has_changed_values = false;
}

void upstream_status_set_pause(UpstreamStatus *status, LookupPause pause)
{
    status->pause = pause;
}

/* The column may not be masked after all, and the mirror is then wrong. So the user must say. */
static bool doubts_masking(const UpstreamStatus *status)
{
    return error_is_set(&status->masking) &&
           hash_message(&status->masking) != status->record.accepted_mismatch;
}

bool upstream_status_accept(UpstreamStatus *status)
{
    bool was_held =
        status->record.change || error_is_set(&status->mismatch) || doubts_masking(status);
    if (doubts_masking(status))
        status->record.accepted_mismatch = hash_message(&status->masking);
    if (error_is_set(&status->mismatch))
        status->record.accepted_mismatch = hash_message(&status->mismatch);
    if (was_held)
        status->record.compared_at_ms = 0;
    error_clear(&status->mismatch);
    replace_text(&status->record.change, NULL);
    return was_held;
}

bool upstream_status_can_ask(const UpstreamStatus *status)
{
    return status->has_facts && !error_is_set(&status->outage) &&
           !error_is_set(&status->obstacle) && !error_is_set(&status->mismatch);
}

bool upstream_status_expects_lookups(const UpstreamStatus *status, int64_t now_ms)
{
    return upstream_status_will_repair(status) && !error_is_set(&status->lookup_failure) &&
           !(status->unsettled_ms && now_ms > status->unsettled_ms + UNSETTLED_REPORT_MS);
}

bool upstream_status_holds(const UpstreamStatus *status)
{
    return status->record.change || error_is_set(&status->mismatch) || doubts_masking(status) ||
           status->has_changed_values || status->facts_deadline_ms ||
           status->comparison_deadline_ms;
}

const Error *upstream_status_error(const UpstreamStatus *status)
{
    const Error *errors[] = { &status->outage, &status->obstacle, &status->problem,
                              &status->lookup_failure };
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        if (error_is_set(errors[i]))
            return errors[i];
    }
    return NULL;
}

static const char *explain_change(const UpstreamStatus *status, const char *name, Error *reason)
{
    const Error *error = upstream_status_error(status);
    error_fill(reason, SQLSTATE_WRONG_STATE, "%s", status->record.change);
    if (status->config && !error) {
        error_hint(reason, "It is being compared with the upstream database, and its tables go on "
                           "once it is repaired.");
        return "repairing";
    }
    error_detail(reason, "It cannot be repaired yet: %s.",
                 error ? error->message : "the worker file names no upstream database for it");
    error_hint(reason, "%s freshet source accept %s goes on with the rows as they are.",
               error && error->hint ? error->hint : "Remove that cause.", name);
    return "doubtful";
}

const char *upstream_status_explain(const UpstreamStatus *status, const SourceDef *def,
                                    Error *reason)
{
    const char *name = def->name.display;
    if (error_is_set(&status->mismatch)) {
        error_copy(reason, &status->mismatch);
        error_hint(reason, "%s Or freshet source accept %s goes on with the definition as it is.",
                   status->mismatch.hint ? status->mismatch.hint
                                         : "Declare the source as the table is upstream.",
                   name);
        return "doubtful";
    }
    if (doubts_masking(status)) {
        error_copy(reason, &status->masking);
        error_hint(
            reason,
            "If it does not, freshet source bootstrap %s --from CONNINFO reads the table anew. "
            "freshet source accept %s goes on with the rows as they are.",
            name, name);
        return "doubtful";
    }
    if (status->record.change)
        return explain_change(status, name, reason);
    int64_t proven_at_ms = status->record.proven_at_ms;
    if (!status->unreported_writes || !proven_at_ms ||
        clock_wall_ms() < proven_at_ms + POLL_OVERDUE_MS)
        return NULL;
    error_fill(reason, SQLSTATE_WRONG_STATE,
               "%s, and it has not been proven equal to the upstream table for five minutes",
               status->unreported_writes);
    error_hint(reason, "Have the connector send all of the table's changes, or raise "
                       "upstream.rows_per_second.");
    return "silent";
}
