/* Works out the state of a source or a table each time it is asked for. No state is stored. */
#include "condition.h"
#include "engine/source/source_repair.h"
#include "engine/source/source_transactions.h"
#include "engine/table/readiness.h"
#include "freshet/base/clock.h"

/*
 * A missing TOAST value is reported only after this long, since it may be on its way through
 * another partition.
 */
enum { TOAST_WAIT_MS = 5000 };

static Condition unassigned_condition(const char *state)
{
    Condition condition = { .state = state };
    error_fill(&condition.reason, SQLSTATE_ON_OTHER_WORKER, "no worker that answers is running it");
    error_hint(&condition.reason,
               "It moves to a live worker within seconds, if Kafka can be reached.");
    return condition;
}

/* Returns the source's state and sets `reason`, if its mirror cannot be trusted; or NULL. */
static const char *source_explain_doubt(const Source *source, Error *reason)
{
    const char *state = doubt_explain(&source->doubts, reason);
    if (!state)
        return upstream_status_explain(&source->upstream, source->def, reason);
    bool is_next =
        doubt_is_certain(&source->doubts) && upstream_status_will_repair(&source->upstream);
    return is_next && strcmp(state, "doubtful") == 0 ? "repairing" : state;
}

Condition source_condition(const Source *source)
{
    if (source->is_remote)
        return unassigned_condition("waiting");
    if (source->hold)
        return (Condition){ .state = "paused" };
    Condition condition = { .state = "running" };
    const char *doubt;
    if (source->backup.is_restoring) {
        condition.state = "waiting";
        error_copy(&condition.reason, error_is_set(&source->topic.outage)
                                          ? &source->topic.outage
                                          : &source->backup.problem);
    } else if (error_is_set(&source->errors.failure) && !source_has_stopped_for_good(source)) {
        condition.state = "repairing";
        error_copy(&condition.reason, &source->errors.failure);
        error_hint(&condition.reason, "The upstream database is being asked about it.");
    } else if (error_is_set(&source->errors.failure)) {
        condition.state = source->errors.is_incomplete ? "incomplete" : "failed";
        error_copy(&condition.reason, &source->errors.failure);
        if (source->errors.bad_event.offset >= 0 && !source->errors.is_incomplete)
            error_hint(&condition.reason,
                       "%s Or pass over the event with freshet source skip %s %d:%lld.",
                       source->errors.failure.hint ? source->errors.failure.hint
                                                   : "Correct the source's definition.",
                       source->def->name.display, source->errors.bad_event.partition,
                       (long long)source->errors.bad_event.offset);
    } else if (error_is_set(&source->topic.outage) || source->position.partition_count == 0) {
        condition.state = "waiting";
        /* A missing topic is no problem yet, if it will soon be known whether its table is empty.
         */
        if (source->topic.state != TOPIC_MISSING || !source_is_checking(source))
            error_copy(&condition.reason, &source->topic.outage);
    } else if (error_is_set(&source->errors.delay)) {
        condition.state = "waiting";
        error_copy(&condition.reason, &source->errors.delay);
    } else if (compaction_explain(&source->compaction, &condition.reason)) {
        condition.state = "waiting";
    } else if ((doubt = source_explain_doubt(source, &condition.reason))) {
        condition.state = doubt;
    } else if (transaction_log_denial(source->counter.log)) {
        condition.state = "waiting";
        error_copy(&condition.reason, transaction_log_denial(source->counter.log));
    } else if (source->upstream.is_connector_stopped) {
        condition.state = "silent";
        error_fill(
            &condition.reason, SQLSTATE_WRONG_STATE,
            "the connector is not running, so changes of the upstream database do not arrive");
        error_hint(&condition.reason,
                   "Start or resume it. Its status in Kafka Connect says why it has stopped.");
    } else if (source->silence.silence_ms) {
        condition.state = "silent";
        error_fill(&condition.reason, SQLSTATE_WRONG_STATE,
                   "the connector has sent %s for longer than kafka.max_silence",
                   source->silence.has_heartbeat ? "neither an event nor a heartbeat"
                                                 : "no event, and no heartbeat at all,");
        error_hint(&condition.reason,
                   "See that it runs, and that it has heartbeat.interval.ms set.");
    } else if (source_is_stuck_in_transaction(source)) {
        condition.state = "waiting";
        transaction_counter_explain(&source->counter, source->def, &condition.reason);
    } else if (source->doubts.missing_toast_ms && source->position.caught_up &&
               clock_steady_ms() > source->doubts.missing_toast_ms + TOAST_WAIT_MS) {
        condition.state =
            mirror_check_values(source->node.mirror, &condition.reason) ? "running" : "waiting";
    }
    return condition;
}

/* If the reason is about another table that users know, adds its name. Always returns true. */
static bool add_table_context(const Table *table, const Table *culprit, Error *reason)
{
    if (culprit != table && !culprit->spec->hidden)
        error_context(reason, "table \"%s\"", culprit->spec->def.name.display);
    return true;
}

/*
 * Whether `member` is held by anything other than the failing rows of `table`. `member` is that
 * table, or another of its group.
 */
static bool find_obstacle(const Table *table, const Table *member, Error *reason)
{
    for (size_t i = 0; i < member->source_count; i++) {
        Condition condition = source_condition(member->sources[i]);
        if (member->sources[i]->hold)
            error_fill(&condition.reason, SQLSTATE_WRONG_STATE, "it is paused");
        if (error_is_set(&condition.reason)) {
            error_move(reason, &condition.reason);
            error_context(reason, "source \"%s\"", member->sources[i]->def->name.display);
            return true;
        }
    }
    if (!lineage_check_columns(&member->node, reason) && error_is_set(reason))
        return true;
    const TableNode *without_space = table_node_without_disk_space(&member->node);
    if (without_space) {
        error_copy(reason, &without_space->disk_shortage.error);
        return add_table_context(table, (const Table *)without_space, reason);
    }
    const Table *culprit = table_without_ids(member);
    if (culprit) {
        error_copy(reason, &culprit->ids.retry.error);
        return add_table_context(table, culprit, reason);
    }
    culprit = table_has_caught_up(member) ? table_failing(member) : NULL;
    return culprit && culprit != table && !table_node_check_failing_rows(&culprit->node, reason) &&
           add_table_context(table, culprit, reason);
}

bool table_is_blocked(const Table *table, Error *reason)
{
    const Group *group = table->group;
    for (size_t i = 0; i < group->table_count; i++) {
        if (find_obstacle(table, group->tables[i], reason))
            return true;
    }
    const Table *paused = group_paused_member(group);
    if (paused && paused != table) {
        error_fill(reason, SQLSTATE_WRONG_STATE,
                   "table \"%s\" is paused, and the two publish together",
                   paused->spec->def.name.display);
        error_hint(reason, "Resume that table.");
        return true;
    }
    if (!error_is_set(&group->retry.error))
        return false;
    error_copy(reason, &group->retry.error);
    return add_table_context(table, group->tables[group->culprit], reason);
}

static bool has_skipped_events(const Table *table, Error *reason)
{
    for (size_t i = 0; i < table->source_count; i++) {
        const Source *source = table->sources[i];
        if (rejected_events_count(&source->rejects) == 0)
            continue;
        const char *name = source->def->name.display;
        error_fill(reason, SQLSTATE_DATA_EXCEPTION,
                   "source \"%s\" has skipped events, which freshet.errors lists", name);
        error_hint(reason,
                   "freshet source bootstrap or resync makes it whole again; freshet source forget "
                   "%s accepts it as it is.",
                   name);
        return true;
    }
    return false;
}

/* The rows that a table leaves out are missing from the tables that read it too. */
static bool reads_degraded_table(const Table *table, Error *reason)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        const Table *read = table->lineage[i];
        if (read != table && !table_node_check_failing_rows(&read->node, reason))
            return add_table_context(table, read, reason);
    }
    return false;
}

Condition table_condition(const Table *table)
{
    if (table->is_remote)
        return unassigned_condition("blocked");
    Condition condition = { .state = table_is_building(table) && !table->published.is_unpopulated
                                         ? "building"
                                         : "running" };
    if (table_is_suspended(table) && !retry_is_refused(&table->group->retry) &&
        !table_failing(table)) {
        condition.state = "paused";
    } else if (table_is_blocked(table, &condition.reason)) {
        bool is_cause = group_failed_query(table->group) == table ||
                        table->node.disk_shortage.has_dropped_state;
        condition.state = is_cause ? "failed" : "blocked";
    } else if ((table_has_caught_up(table) || !table_is_building(table)) &&
               table_node_has_scanned(&table->node) &&
               !table_node_check_failing_rows(&table->node, &condition.reason)) {
        bool holds = table->spec->def.on_error == ON_ERROR_FAIL;
        condition.state = holds ? "failed" : "degraded";
        if (holds)
            error_hint(&condition.reason,
                       "The table keeps its last good result until the rows are "
                       "corrected; on_error = \"skip\" leaves them out instead.");
    } else if (!table_is_building(table) && (has_skipped_events(table, &condition.reason) ||
                                             reads_degraded_table(table, &condition.reason))) {
        condition.state = "degraded";
    }
    return condition;
}

bool table_is_held(const Table *table)
{
    Condition condition = table_condition(table);
    error_clear(&condition.reason);
    return strcmp(condition.state, "blocked") == 0 || strcmp(condition.state, "failed") == 0;
}
