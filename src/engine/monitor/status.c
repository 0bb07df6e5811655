/* Only what has changed is logged, or written to the catalog. */
#include "status.h"

#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "health.h"

enum { LISTED_FAILURES = 100 };

/* A source or a table. */
typedef struct Subject {
    const Source *source;
    Table *table;
    uint64_t logged; /* hashes of what was last said of it */
    uint64_t reported;
} Subject;

struct Status {
    Graph *graph;
    WorkerHealth *health;
    Subject *subjects;
    size_t count;
    StatusReport report;
    Arena arena;      /* of the report */
    bool target_away; /* as last logged */
};

Status *status_new(Graph *graph, WorkerHealth *health)
{
    Status *status = MEM_NEW(Status, 1);
    status->graph = graph;
    status->health = health;
    for (size_t i = 0; i < graph->source_count; i++) {
        if (!graph->sources[i].is_remote)
            *MEM_PUSH(status->subjects, status->count) = (Subject){ .source = &graph->sources[i] };
    }
    for (size_t i = 0; i < graph->table_count; i++) {
        if (!graph->tables[i].is_remote)
            *MEM_PUSH(status->subjects, status->count) = (Subject){ .table = &graph->tables[i] };
    }
    return status;
}

void status_free(Status *status)
{
    error_clear(&status->report.job.error);
    error_clear(&status->report.left_out);
    arena_free(&status->arena);
    free(status->subjects);
    free(status);
}

static Condition condition_of(const Subject *subject)
{
    return subject->table ? table_condition(subject->table) : source_condition(subject->source);
}

static Condition health_of(const Status *status, const Subject *subject)
{
    return subject->table ? table_health(status->health, subject->table)
                          : source_health(subject->source);
}

static const char *kind_of(const Subject *subject)
{
    return subject->table ? "table" : "source";
}

static const char *name_of(const Subject *subject)
{
    return subject->table ? subject->table->spec->def.name.display
                          : subject->source->def->name.display;
}

static bool is_hidden(const Subject *subject)
{
    return subject->table && subject->table->spec->hidden;
}

static uint64_t mix(uint64_t hash, const char *text)
{
    return hash_bytes(bytes_str(text ? text : ""), hash);
}

static void log_target(Status *status)
{
    bool is_remote = worker_health_target_is_away(status->health);
    if (is_remote && !status->target_away) {
        Error reason = { 0 };
        worker_health(status->health, status->graph, &reason);
        log_error(LOG_WARNING, &reason, "retrying");
        error_clear(&reason);
    } else if (!is_remote && status->target_away) {
        log_write(LOG_INFO, "the target is back");
    }
    status->target_away = is_remote;
}

/* A worker that has only just started is not yet called unwell for the time when it did not run. */
void status_log(Status *status)
{
    bool is_pending = health_is_pending(status->health, status->graph);
    log_target(status);
    for (Subject *subject = status->subjects; subject < status->subjects + status->count;
         subject++) {
        if (is_hidden(subject))
            continue;
        Condition now = is_pending ? condition_of(subject) : health_of(status, subject);
        uint64_t hash = mix(mix(0, now.state), now.reason.message);
        if (hash != subject->logged && error_is_set(&now.reason))
            log_error(strcmp(now.state, "failed") == 0 ? LOG_ERROR : LOG_WARNING, &now.reason,
                      "%s \"%s\" is %s", kind_of(subject), name_of(subject), now.state);
        else if (hash != subject->logged)
            log_write(LOG_INFO, "%s \"%s\" is %s", kind_of(subject), name_of(subject), now.state);
        subject->logged = hash;
        error_clear(&now.reason);
    }
}

static const char *reason_text(Arena *arena, const Error *reason)
{
    if (!error_is_set(reason))
        return NULL;
    Buf text = { 0 };
    error_format(reason, &text);
    const char *copy = arena_string(arena, buf_bytes(&text));
    buf_free(&text);
    return copy;
}

static bool note_reported(Subject *subject, uint64_t hash)
{
    bool changed = hash != subject->reported;
    subject->reported = hash;
    return changed;
}

/*
 * The catalog needs to hear when a lag begins or ends. In between, each refresh writes how far it
 * got, so the beginning is written again only for a lag that is long enough to be worth it.
 */
static uint64_t mix_lag(uint64_t hash, int64_t behind_ms)
{
    enum { PRECISION_MS = 1000 };
    bool is_long = lag_since_ms(behind_ms) > PRECISION_MS;
    return hash * 31 + (is_long ? (uint64_t)(behind_ms / PRECISION_MS) * 2 : behind_ms == NEVER_MS);
}

static void add_subject(Status *status, Subject *subject, const char *state, const char *reason)
{
    StatusReport *report = &status->report;
    Arena *arena = &status->arena;
    Table *table = subject->table;
    int64_t behind_ms =
        table ? table_behind_since_ms(table) : source_behind_since_ms(subject->source);
    uint64_t hash = mix_lag(mix(mix(0, state), reason), behind_ms);
    if (!table) {
        const Source *source = subject->source;
        SourceReport *entry = ARENA_PUSH(arena, report->sources, report->source_count);
        *entry = (SourceReport){ .source = source->def,
                                 .is_bootstrapped = source->repair.is_bootstrapped,
                                 .state = state,
                                 .reason = reason,
                                 .behind_ms = behind_ms,
                                 .drift = source->errors.drift
                                              ? arena_strdup(arena, source->errors.drift)
                                              : NULL };
        hash = mix(mix(hash, source->errors.drift), entry->is_bootstrapped ? "bootstrapped" : NULL);
        entry->changed = note_reported(subject, hash + rejected_events_count(&source->rejects));
        if (entry->changed)
            entry->reject_count =
                rejected_events_latest(&source->rejects, REJECTS_LISTED, arena, &entry->rejects);
        return;
    }
    TableReport *entry = ARENA_PUSH(arena, report->tables, report->table_count);
    *entry = (TableReport){
        .table = &table->target,
        .state = state,
        .reason = reason,
        .behind_ms = behind_ms,
        .next_run_ms = table_next_run_ms(table),
        .refresh_id = table_is_building(table) ? 0 : table->published.refresh_id,
    };
    entry->failure_count =
        pipeline_failures(table->node.pipeline, LISTED_FAILURES, arena, &entry->failures);
    for (size_t i = 0; i < entry->failure_count; i++)
        hash = mix(hash + (uint64_t)entry->failures[i].count, entry->failures[i].row);
    entry->changed = note_reported(subject, hash + 2 * (uint64_t)entry->next_run_ms);
}

Job *status_start_report(Status *status, bool is_last, int64_t now_ms)
{
    Error reason = { 0 };
    worker_health(status->health, status->graph, &reason);
    arena_reset(&status->arena);
    status->report = (StatusReport){ .job.kind = JOB_REPORT,
                                     .reason = reason_text(&status->arena, &reason),
                                     .is_last = is_last };
    error_clear(&reason);
    for (Subject *subject = status->subjects; subject < status->subjects + status->count;
         subject++) {
        Condition now = health_of(status, subject);
        add_subject(status, subject, now.state, reason_text(&status->arena, &now.reason));
        error_clear(&now.reason);
    }
    worker_health_note_report_sent(status->health, now_ms);
    return &status->report.job;
}

/* Returns whether there were any. */
static bool rebuild_lost_tables(Status *status)
{
    bool any = false;
    const TableReport *entry = status->report.tables;
    for (size_t i = 0; i < status->count; i++) {
        Table *table = status->subjects[i].table;
        if (!table)
            continue;
        /* A table that has published since, or is about to, finds out for itself. */
        if (entry->diverged && !table_is_building(table) && !table_is_sealed(table) &&
            table->published.refresh_id == entry->refresh_id)
            table_rebuild(table, "it was truncated, dropped or restored in the target");
        any |= entry++->diverged;
    }
    return any;
}

bool status_finish_report(Status *status, Error *err)
{
    Error *outcome = &status->report.job.error;
    if (error_is(outcome, SQLSTATE_FENCED)) {
        error_move(err, outcome);
        worker_health_note_report_ended(status->health, NULL);
        return false;
    }
    bool failed = error_is_set(outcome);
    worker_health_note_report_ended(status->health, &status->report);

    if (failed || rebuild_lost_tables(status)) {
        for (size_t i = 0; i < status->count; i++)
            status->subjects[i].reported = 0;
    }
    return true;
}

static bool is_left_alone(const Table *table)
{
    return table_is_suspended(table) || group_paused_member(table->group) ||
           (table->published.is_unpopulated && table->schedule.due_ms != 0 &&
            !table_is_sealed(table) && !table->schedule.failure_count);
}

bool status_check(Status *status, Error *err)
{
    for (Subject *subject = status->subjects; subject < status->subjects + status->count;
         subject++) {
        Condition now = condition_of(subject);
        bool done = subject->table ? is_hidden(subject) || is_left_alone(subject->table) ||
                                         !(table_is_behind(subject->table) ||
                                           group_failed_query(subject->table->group))
                                   : subject->source->position.caught_up;
        if (!done && error_is_set(&now.reason)) {
            error_move(err, &now.reason);
            error_context(err, "%s \"%s\" is %s", kind_of(subject), name_of(subject), now.state);
            return false;
        }
        error_clear(&now.reason);
    }
    return true;
}
