/* A state is never stored: it is worked out from the flow or table each time it is asked for. */
#include "status.h"

#include "freshet/base/hash.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

enum { LISTED_FAILURES = 100 };

typedef struct Condition {
    const char *state;
    Error reason; /* set if it is unwell */
} Condition;

/* A table, or with `table` NULL, the flow's source. */
typedef struct Subject {
    Flow *flow;
    Table *table;
    uint64_t logged; /* hashes of what was last said of it */
    uint64_t reported;
} Subject;

struct Status {
    Subject *subjects;
    size_t count;
    Report report;
    Arena arena; /* of the report */
    bool target_away;
};

Status *status_new(Flow *flows, size_t count)
{
    Status *status = MEM_NEW(Status, 1);
    for (Flow *flow = flows; flow < flows + count; flow++) {
        if (flow->options.source)
            *MEM_PUSH(status->subjects, status->count) = (Subject){ .flow = flow };
        for (size_t i = 0; i < flow->table_count; i++)
            *MEM_PUSH(status->subjects, status->count) =
                (Subject){ .flow = flow, .table = flow->tables[i] };
    }
    return status;
}

void status_free(Status *status)
{
    error_clear(&status->report.job.error);
    arena_free(&status->arena);
    free(status->subjects);
    free(status);
}

static Condition source_condition(const Flow *flow)
{
    Condition condition = { .state = "running" };
    if (error_is_set(&flow->failure)) {
        condition.state = flow->frontier.incomplete ? "incomplete" : "failed";
        error_copy(&condition.reason, &flow->failure);
    } else if (error_is_set(&flow->outage) || (flow->options.source && flow->partitions == 0)) {
        condition.state = "waiting";
        error_copy(&condition.reason, &flow->outage);
    }
    return condition;
}

static Condition table_condition(const Flow *flow, Table *table)
{
    Condition condition = source_condition(flow);
    condition.state = "blocked";
    if (error_is_set(&condition.reason)) {
        error_context(&condition.reason, "source \"%s\"", flow->options.source->name.display);
    } else if (error_is_set(&table->refusal)) {
        error_copy(&condition.reason, &table->refusal);
    } else if (table->whole && !(table->build.done && flow->frontier.caught_up)) {
        condition.state = "building";
    } else if (pipeline_check(table->pipeline, &condition.reason)) {
        condition.state = table->whole ? "building" : "running";
    } else if (table_is_failing(table)) {
        condition.state = "failed";
        error_hint(&condition.reason, "The table keeps its last good result until the rows are "
                                      "corrected; on_error = \"skip\" leaves them out instead.");
    } else {
        condition.state = "degraded";
    }
    return condition;
}

static Condition condition_of(const Subject *subject)
{
    return subject->table ? table_condition(subject->flow, subject->table)
                          : source_condition(subject->flow);
}

static const char *kind_of(const Subject *subject)
{
    return subject->table ? "table" : "source";
}

static const char *name_of(const Subject *subject)
{
    return subject->table ? subject->table->spec->def.name.display
                          : subject->flow->options.source->name.display;
}

static uint64_t mix(uint64_t hash, const char *text)
{
    return hash_bytes(bytes_str(text ? text : ""), hash);
}

void status_log(Status *status)
{
    for (Subject *subject = status->subjects; subject < status->subjects + status->count;
         subject++) {
        Condition now = condition_of(subject);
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

static void add_subject(Status *status, Subject *subject, const char *state, const char *reason)
{
    Report *report = &status->report;
    Arena *arena = &status->arena;
    const Flow *flow = subject->flow;
    Table *table = subject->table;
    uint64_t hash = mix(mix(0, state), reason);
    if (!table) {
        *ARENA_PUSH(arena, report->sources, report->source_count) =
            (SourceReport){ flow->options.source, note_reported(subject, hash), state, reason };
        return;
    }
    TableReport *entry = ARENA_PUSH(arena, report->tables, report->table_count);
    *entry = (TableReport){
        .table = &table->target,
        .state = state,
        .reason = reason,
        .current = flow->frontier.caught_up && !error_is_set(&flow->failure) &&
                   !error_is_set(&flow->outage) && !table_is_behind(table),
        .refresh_id = table->whole ? 0 : table->refresh_id,
    };
    entry->failure_count =
        pipeline_failures(table->pipeline, LISTED_FAILURES, arena, &entry->failures);
    for (size_t i = 0; i < entry->failure_count; i++)
        hash = mix(hash + (uint64_t)entry->failures[i].count, entry->failures[i].row);
    entry->changed = note_reported(subject, hash + entry->current);
}

Job *status_report(Status *status)
{
    arena_reset(&status->arena);
    status->report = (Report){ .job.kind = JOB_REPORT };
    for (Subject *subject = status->subjects; subject < status->subjects + status->count;
         subject++) {
        Condition now = condition_of(subject);
        add_subject(status, subject, now.state, reason_text(&status->arena, &now.reason));
        error_clear(&now.reason);
    }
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
        if (entry->diverged && !table->whole && !table->sealed && !table->in_flight &&
            table->refresh_id == entry->refresh_id)
            table_rebuild(table, "it was truncated, dropped or restored in the target");
        any |= entry++->diverged;
    }
    return any;
}

bool status_conclude(Status *status, Error *err)
{
    Error *outcome = &status->report.job.error;
    if (error_is(outcome, SQLSTATE_FENCED)) {
        error_move(err, outcome);
        return false;
    }
    bool failed = error_is_set(outcome);
    if (failed && !status->target_away)
        log_error(LOG_WARNING, outcome, "cannot write to the target; retrying");
    else if (!failed && status->target_away)
        log_write(LOG_INFO, "the target is back");
    status->target_away = failed;
    error_clear(outcome);

    if (failed || rebuild_lost_tables(status)) {
        for (size_t i = 0; i < status->count; i++)
            status->subjects[i].reported = 0;
    }
    return true;
}

bool status_check(Status *status, Error *err)
{
    for (Subject *subject = status->subjects; subject < status->subjects + status->count;
         subject++) {
        Condition now = condition_of(subject);
        bool done =
            subject->table ? !table_is_behind(subject->table) : subject->flow->frontier.caught_up;
        if (!done && error_is_set(&now.reason)) {
            error_move(err, &now.reason);
            error_context(err, "%s \"%s\" is %s", kind_of(subject), name_of(subject), now.state);
            return false;
        }
        error_clear(&now.reason);
    }
    return true;
}
