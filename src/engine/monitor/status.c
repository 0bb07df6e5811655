/*
 * Keeps a hash of what was last said about each source and table, so that only changes are logged
 * or written to the catalog.
 */
#include "status.h"

#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "health.h"

enum { LISTED_FAILURES = 100 };

/* A source or a table that this worker runs. One of the two pointers is set. */
typedef struct ReportedRelation {
    const Source *source;
    Table *table;
    ToldStatus *told;
} ReportedRelation;

struct Status {
    Graph *graph;
    WorkerHealth *health;
    ToldStatus *told_sources;
    ReportedRelation *relations;
    size_t count;
    StatusReport report;
    ReportScope scope; /* of the report */
    Table **tables;    /* of the report */
    Arena arena;       /* of the report */
    bool target_down;  /* as last logged */
};

Status *status_new(Graph *graph, WorkerHealth *health)
{
    Status *status = MEM_NEW(Status, 1);
    status->graph = graph;
    status->health = health;
    status->told_sources = MEM_NEW(ToldStatus, graph->source_count + 1);
    return status;
}

/* The graph's tables can change between any two calls. */
static void list_relations(Status *status)
{
    const Graph *graph = status->graph;
    free(status->relations);
    status->relations = MEM_NEW(ReportedRelation, graph->source_count + graph->table_count + 1);
    status->count = 0;
    for (size_t i = 0; i < graph->source_count; i++) {
        if (!graph->sources[i].is_remote)
            status->relations[status->count++] =
                (ReportedRelation){ .source = &graph->sources[i],
                                    .told = &status->told_sources[i] };
    }
    for (size_t i = 0; i < graph->table_count; i++) {
        Table *table = graph_table(graph, i);
        if (!table->is_remote && !table->awaits_claim)
            status->relations[status->count++] =
                (ReportedRelation){ .table = table, .told = &table->told };
    }
}

void status_free(Status *status)
{
    error_clear(&status->report.job.error);
    error_clear(&status->report.left_out);
    arena_free(&status->arena);
    free(status->relations);
    free(status->told_sources);
    free(status);
}

static Condition condition_of(const ReportedRelation *relation)
{
    if (relation->table)
        return table_condition(relation->table);
    return source_is_unused(relation->source) ? source_health(relation->source)
                                              : source_condition(relation->source);
}

static Condition health_of(const Status *status, const ReportedRelation *relation)
{
    return relation->table ? table_health(status->health, relation->table)
                           : source_health(relation->source);
}

static const char *kind_of(const ReportedRelation *relation)
{
    return relation->table ? "table" : "source";
}

static const char *name_of(const ReportedRelation *relation)
{
    return relation->table ? relation->table->spec->def.name.display
                           : relation->source->def->name.display;
}

static bool is_hidden(const ReportedRelation *relation)
{
    return relation->table && relation->table->spec->hidden;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(bytes_str(text ? text : ""), hash);
}

static void log_target(Status *status)
{
    bool is_down = worker_health_target_is_down(status->health);
    if (is_down && !status->target_down) {
        Error reason = { 0 };
        worker_health(status->health, status->graph, &reason);
        log_error(LOG_WARNING, &reason, "retrying");
        error_clear(&reason);
    } else if (!is_down && status->target_down) {
        log_write(LOG_INFO, "the target is back");
    }
    status->target_down = is_down;
}

/* Just after the start, lateness is not logged, since it comes from the time when no worker ran. */
void status_log(Status *status)
{
    bool is_pending = health_is_pending(status->health, status->graph);
    log_target(status);
    list_relations(status);
    for (ReportedRelation *relation = status->relations;
         relation < status->relations + status->count; relation++) {
        if (is_hidden(relation))
            continue;
        Condition condition = is_pending ? condition_of(relation) : health_of(status, relation);
        uint64_t hash = hash_text(hash_text(0, condition.state), condition.reason.message);
        if (hash != relation->told->logged && error_is_set(&condition.reason))
            log_error(strcmp(condition.state, "failed") == 0 ? LOG_ERROR : LOG_WARNING,
                      &condition.reason, "%s \"%s\" is %s", kind_of(relation), name_of(relation),
                      condition.state);
        else if (hash != relation->told->logged)
            log_write(LOG_INFO, "%s \"%s\" is %s", kind_of(relation), name_of(relation),
                      condition.state);
        relation->told->logged = hash;
        error_clear(&condition.reason);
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

static bool note_reported(ReportedRelation *relation, uint64_t hash)
{
    bool changed = hash != relation->told->reported;
    relation->told->reported = hash;
    return changed;
}

/*
 * The catalog must be updated when a lag begins or ends. In between, each refresh writes how far it
 * got. So a change in the start of a lag changes the hash only if the lag is longer than a second.
 */
static uint64_t hash_lag(uint64_t hash, int64_t behind_ms)
{
    enum { PRECISION_MS = 1000 };
    bool is_long = lag_since_ms(behind_ms) > PRECISION_MS;
    return hash * 31 + (is_long ? (uint64_t)(behind_ms / PRECISION_MS) * 2 : behind_ms == NEVER_MS);
}

static void add_to_report(Status *status, ReportedRelation *relation, const char *state,
                          const char *reason)
{
    StatusReport *report = &status->report;
    Arena *arena = &status->arena;
    Table *table = relation->table;
    int64_t behind_ms =
        table ? table_behind_since_ms(table) : source_behind_since_ms(relation->source);
    uint64_t hash = hash_lag(hash_text(hash_text(0, state), reason), behind_ms);
    if (!table) {
        const Source *source = relation->source;
        SourceReport *entry = ARENA_PUSH(arena, report->sources, report->source_count);
        *entry = (SourceReport){ .source = source->def,
                                 .is_bootstrapped = source->repair.is_bootstrapped,
                                 .state = state,
                                 .reason = reason,
                                 .behind_ms = behind_ms,
                                 .drift = source->errors.drift
                                              ? arena_strdup(arena, source->errors.drift)
                                              : NULL };
        hash = hash_text(hash_text(hash, source->errors.drift),
                         entry->is_bootstrapped ? "bootstrapped" : NULL);
        entry->changed = note_reported(relation, hash + rejected_events_count(&source->rejects));
        if (entry->changed)
            entry->reject_count =
                rejected_events_latest(&source->rejects, REJECTS_LISTED, arena, &entry->rejects);
        return;
    }
    TableReport *entry = &(TableReport){
        .table = &table->target,
        .state = state,
        .reason = reason,
        .behind_ms = behind_ms,
        .next_run_ms = table_next_run_ms(table),
        .refresh_id = table_is_building(table) ? 0 : table->published.refresh_id,
    };
    entry->failure_count =
        table_node_failures(&table->node, LISTED_FAILURES, arena, &entry->failures);
    for (size_t i = 0; i < entry->failure_count; i++)
        hash = hash_text(hash + (uint64_t)entry->failures[i].count, entry->failures[i].row);
    entry->changed = note_reported(relation, hash + 2 * (uint64_t)entry->next_run_ms);
    if (!entry->changed && status->scope == REPORT_CHANGES)
        return;
    size_t count = report->table_count;
    *ARENA_PUSH(arena, status->tables, count) = table;
    *ARENA_PUSH(arena, report->tables, report->table_count) = *entry;
}

Job *status_start_report(Status *status, ReportScope scope, int64_t now_ms)
{
    Error reason = { 0 };
    worker_health(status->health, status->graph, &reason);
    arena_reset(&status->arena);
    status->report = (StatusReport){ .job.kind = JOB_REPORT,
                                     .reason = reason_text(&status->arena, &reason),
                                     .is_last = scope == REPORT_LAST };
    status->scope = scope;
    status->tables = NULL;
    list_relations(status);
    error_clear(&reason);
    for (ReportedRelation *relation = status->relations;
         relation < status->relations + status->count; relation++) {
        Condition condition = health_of(status, relation);
        add_to_report(status, relation, condition.state,
                      reason_text(&status->arena, &condition.reason));
        error_clear(&condition.reason);
    }
    worker_health_note_report_sent(status->health, now_ms);
    return &status->report.job;
}

/*
 * Rebuilds the tables whose rows the report found missing in the target. Returns whether it found
 * any.
 */
static bool rebuild_lost_tables(Status *status)
{
    bool any = false;
    for (size_t i = 0; i < status->report.table_count; i++) {
        const TableReport *entry = &status->report.tables[i];
        Table *table = status->tables[i];
        /*
         * A table that has published since the report, or is about to, detects the loss in that
         * refresh.
         */
        if (entry->diverged && !table_is_building(table) && !table_is_sealed(table) &&
            table->published.refresh_id == entry->refresh_id)
            table_rebuild(table, "it was truncated, dropped or restored in the target");
        any |= entry->diverged;
    }
    return any;
}

const Job *status_running_report(const Status *status)
{
    return status->health->is_reporting ? &status->report.job : NULL;
}

bool status_report_has_all(const Status *status)
{
    return status->scope != REPORT_CHANGES;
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
            status->relations[i].told->reported = 0;
    }
    return true;
}

static bool is_meant_to_wait(const Table *table)
{
    return table_is_suspended(table) || group_paused_member(table->group) ||
           (table->published.is_unpopulated && table->schedule.due_ms != 0 &&
            !table_is_sealed(table) && !table->schedule.failure_count);
}

bool status_check(Status *status, Error *err)
{
    list_relations(status);
    for (ReportedRelation *relation = status->relations;
         relation < status->relations + status->count; relation++) {
        Condition condition = condition_of(relation);
        bool done = relation->table ? is_hidden(relation) || is_meant_to_wait(relation->table) ||
                                          !(table_is_behind(relation->table) ||
                                            group_failed_query(relation->table->group))
                                    : relation->source->position.caught_up;
        if (!done && error_is_set(&condition.reason)) {
            error_move(err, &condition.reason);
            error_context(err, "%s \"%s\" is %s", kind_of(relation), name_of(relation),
                          condition.state);
            return false;
        }
        error_clear(&condition.reason);
    }
    return true;
}
