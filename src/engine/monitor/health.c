/*
 * Adds lateness, and the worker's own problems, to the conditions of sources and tables.
 *
 * The reasons here have no changing numbers in them, so that a reason is logged and written to the
 * catalog only when its cause changes.
 */
#include "health.h"

#include "engine/source/source_repair.h"
#include "freshet/base/clock.h"

enum { STARTING_MS = 5000 };

static void find_failing_backup(const Graph *graph, Error *reason)
{
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++) {
        if (!source->is_remote && source->backup.is_tracked && !source->backup.is_restoring &&
            error_is_set(&source->backup.problem)) {
            error_copy(reason, &source->backup.problem);
            error_context(reason, "cannot back up source \"%s\"", source->def->name.display);
            return;
        }
    }
}

static void find_upstream_outage(const Graph *graph, Error *reason)
{
    for (size_t i = 0; i < graph->source_count && !error_is_set(reason); i++) {
        const UpstreamStatus *upstream = &graph->sources[i].upstream;
        if (!error_is_set(&upstream->outage) ||
            lag_since_ms(upstream->outage_ms) <= HEALTH_GRACE_MS)
            continue;
        error_copy(reason, &upstream->outage);
        error_context(reason, "cannot read the upstream database");
        error_hint(reason, "Check it, and upstream.conninfo. Until then tables follow the events, "
                           "but changes that send none go unnoticed.");
    }
}

void worker_health(const WorkerHealth *health, const Graph *graph, Error *reason)
{
    if (worker_health_target_is_down(health)) {
        worker_health_explain_target(health, reason);
    } else if (error_is_set(&health->checkpoint_failure)) {
        error_copy(reason, &health->checkpoint_failure);
        error_context(reason, "checkpoints fail");
        error_hint(reason, "Make room in the state folder, or let the worker write there. Until "
                           "then no backup is made, and a restart reads more of Kafka again.");
    } else if (error_is_set(&health->left_out)) {
        error_copy(reason, &health->left_out);
    } else {
        find_failing_backup(graph, reason);
        find_upstream_outage(graph, reason);
    }
}

/* Whether Kafka has said nothing about the topic for too long, not even that it is missing. */
static bool find_unknown_topic_end(const Source *source, Error *reason)
{
    const SourceLag *lag = &source->metrics.lag;
    if (lag->is_end_known || source->topic.state == TOPIC_MISSING ||
        lag_since_ms(source_behind_since_ms(source)) <= HEALTH_GRACE_MS ||
        (lag->has_answer && lag_since_ms(lag->asked_ms) <= HEALTH_GRACE_MS))
        return false;
    error_fill(reason, SQLSTATE_CONNECTION_FAILURE, "Kafka has not said where topic \"%s\" ends",
               source->def->topic);
    error_hint(reason, "If this lasts, see that the brokers can be reached.");
    return true;
}

Condition source_health(const Source *source)
{
    if (source_is_unused(source) && !source->hold)
        return (Condition){ .state = "waiting" };
    Condition condition = source_condition(source);
    if (!error_is_set(&condition.reason) && !source->hold &&
        find_unknown_topic_end(source, &condition.reason))
        condition.state = "waiting";
    return condition;
}

bool source_needs_help(const Source *source)
{
    Condition condition = source_condition(source);
    error_clear(&condition.reason);
    return source_has_stopped_for_good(source) || strcmp(condition.state, "doubtful") == 0;
}

/*
 * For a table with a freshness, when its next refresh should have ended. For other tables, when
 * that refresh should have begun. NEVER_MS if no refresh is owed.
 */
static int64_t promised_ms(const Table *table)
{
    const TableLag *lag = &table->metrics.lag;
    if (table->is_remote || lag->is_current || table_is_suspended(table) || table_is_dormant(table))
        return NEVER_MS;
    int64_t behind_ms = MAX(lag->current_ms, lag->resumed_ms);
    if (table->published.is_outdated)
        return behind_ms;
    int64_t deadline_ms = table_schedule_promised_ms(&table->schedule, behind_ms);
    return table->spec->def.freshness_ms ? deadline_ms : MIN(deadline_ms, lag->due_ms);
}

/*
 * A schedule says only when a refresh begins, so such a table is also allowed twice the time that
 * its refreshes usually take.
 */
bool table_is_late(const Table *table)
{
    const Table *serving = table_serving(table);
    int64_t usual_ms = MAX(serving->schedule.usual_duration_ms, serving->metrics.last_duration_ms);
    int64_t allowed_ms = HEALTH_GRACE_MS + (serving->spec->def.freshness_ms ? 0 : 2 * usual_ms);
    return lag_since_ms(promised_ms(serving)) > allowed_ms;
}

static const Source *slowest_source(const Table *table)
{
    const Source *slowest = NULL;
    for (size_t i = 0; i < table->source_count; i++) {
        if (!slowest || source_behind_since_ms(table->sources[i]) < source_behind_since_ms(slowest))
            slowest = table->sources[i];
    }
    return slowest;
}

/* A table waits for the tables that it reads, and for the others of its group. */
static const Table *find_slow_table(const Table *table)
{
    for (size_t m = 0; table->group && m < table->group->table_count; m++) {
        const Table *member = table->group->tables[m];
        for (size_t i = 0; i < member->lineage_count; i++) {
            if (member->lineage[i]->node.backlog.is_lagging)
                return member->lineage[i];
        }
    }
    return NULL;
}

static void explain_lateness(const Table *table, Error *reason)
{
    const Table *serving = table_serving(table);
    const TableDef *def = &serving->spec->def;
    error_fill(reason, SQLSTATE_WRONG_STATE, "%s",
               serving->published.is_outdated ? "it has not been published under its definition yet"
               : def->freshness_ms            ? "its lag is longer than its freshness"
               : def->schedule                ? "a scheduled refresh is overdue"
                               : "a table that reads it has been refreshed without it");
    const Table *slow = find_slow_table(serving);
    if (slow) {
        const char *name = slow->spec->def.name.display;
        error_detail(reason,
                     "The query of table \"%s\" cannot keep up: %llu rows are waiting for it.",
                     name, (unsigned long long)slow->node.backlog.rows);
        error_hint(reason, "EXPLAIN ANALYZE DYNAMIC TABLE shows which of its operators is slow. "
                           "Change the query, or give the worker more cores.");
    } else if (lag_since_ms(table_sources_behind_since_ms(table)) > HEALTH_GRACE_MS) {
        error_detail(reason, "Source \"%s\" has a backlog.",
                     slowest_source(table)->def->name.display);
        error_hint(reason, "Wait while its unread events become fewer. If they do not, read the "
                           "worker's log, or give it less to do.");
    } else if (group_is_busy(table->group)) {
        error_detail(reason, "A refresh is running in the target.");
        error_hint(reason, "freshet.refresh_activity shows what it is waiting for.");
    } else if (!table_node_has_scanned(&table->node)) {
        error_detail(reason, "It is being built.");
        error_hint(reason, "Wait for the build: freshet wait returns once it is published.");
    } else {
        error_detail(reason, "Its refresh has not begun.");
        error_hint(reason, "freshet.refresh_activity shows the refreshes that it is waiting for. "
                           "If there are none, read the worker's log.");
    }
}

static bool find_source_with_unknown_end(const Table *table, Error *reason)
{
    for (size_t i = 0; i < table->source_count; i++) {
        if (find_unknown_topic_end(table->sources[i], reason)) {
            error_context(reason, "source \"%s\"", table->sources[i]->def->name.display);
            return true;
        }
    }
    return false;
}

Condition table_health(const WorkerHealth *health, const Table *table)
{
    Condition condition = table_condition(table);
    Error *reason = &condition.reason;
    bool is_paused = strcmp(condition.state, "paused") == 0;
    if (error_is_set(reason) || (is_paused && !table->published.is_lost))
        return condition;
    if (!is_paused && worker_health_target_is_down(health)) {
        condition.state = "blocked";
        worker_health_explain_target(health, reason);
    } else if (table->published.is_lost) {
        error_fill(reason, SQLSTATE_WRONG_STATE, "the target no longer holds its rows");
        error_hint(reason, is_paused ? "Resume or refresh it."
                                     : "It is being built again: freshet wait returns once it is "
                                       "published.");
    } else if (!find_source_with_unknown_end(table, reason) && table_is_late(table)) {
        explain_lateness(table, reason);
        if (strcmp(condition.state, "running") == 0)
            condition.state = "late";
        else
            error_context(reason, "it is late");
    }
    return condition;
}

bool health_is_pending(const WorkerHealth *health, const Graph *graph)
{
    if (clock_steady_ms() > health->started_ms + STARTING_MS)
        return false;
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++) {
        if (!source->is_remote && !source->metrics.lag.has_answer &&
            (!error_is_set(&source->topic.outage) ||
             (source->is_read && source_is_checking(source))))
            return true;
    }
    for (size_t i = 0; i < graph->table_count; i++) {
        const Table *table = graph_table(graph, i);
        if (!table->spec->hidden && table_is_late(table) && !table_is_held(table))
            return true;
    }
    return false;
}

/*
 * Whether the table's time to refresh has passed without its becoming due. That counts only once
 * its sources have been read far enough for a refresh to put the table on time.
 */
static bool is_overdue(const Table *table, int64_t now_ms)
{
    if (table->spec->hidden || table->schedule.due_ms <= now_ms || table_is_sealed(table) ||
        promised_ms(table) > now_ms)
        return false;
    int64_t read_ms = table_sources_behind_since_ms(table);
    return table_schedule_promised_ms(&table->schedule, MIN(read_ms, now_ms)) > now_ms;
}

void health_review(Graph *graph)
{
    int64_t now_ms = clock_steady_ms();
    for (size_t i = 0; i < graph->table_count; i++) {
        Table *table = graph_table(graph, i);
        table_lag_set_held(&table->metrics.lag, table_is_held(table));
        if (!table->metrics.lag.was_held && is_overdue(table, now_ms))
            table_make_due_if_behind(table);
    }
}
