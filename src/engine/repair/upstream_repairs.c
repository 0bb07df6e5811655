/*
 * Turns what would otherwise hold a source until the user acts, a doubt or a gap in its topic, into
 * a change that a reconciliation repairs.
 *
 * Under steady writes there is always a new value in doubt before the last has been looked up, and
 * a table that reads that column would never be refreshed. So when such a table is due, its source
 * pauses until the lookups have caught up. The pause is short even if the database does not answer.
 */
#include "upstream_repairs.h"

#include "engine/source/missing_topic.h"
#include "engine/source/source_repair.h"
#include "engine/table/readiness.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"

enum {
    PAUSE_POLL_MS = 50,
    LONGEST_PAUSE_MS = 2000,
    AFTER_LONGEST_PAUSE_MS = 5000, /* the source then reads for this long */
    AFTER_UNSETTLED_MS = 200,      /* for the events that will settle what a lookup could not */
};

void upstream_repairs_attach(Graph *graph, const UpstreamConfigs *configs, int64_t now_ms)
{
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        if (source->is_remote)
            continue;
        const SourceDef *def = source->def;
        upstream_status_watch(&source->upstream,
                              def->never_reconciled ? NULL : upstream_config_of(configs, def),
                              source->repair.is_replaced || !source_has_state(source), now_ms);
        if (!source->upstream.config)
            continue;
        source_expect_upstream(source);
        lookups_enable(source->node.mirror, source_temporary_prefix(source, &graph->arena));
    }
}

bool source_is_comparable(const Source *source)
{
    const Doubts *doubts = &source->doubts;
    return upstream_status_can_ask(&source->upstream) && source->position.caught_up &&
           !error_is_set(&source->errors.failure) && !source->hold &&
           !source->backup.is_restoring && !source->repair.is_rereading &&
           !compaction_holds(&source->compaction) && !doubts->snapshot_at &&
           !mirror_is_busy(source->node.mirror) &&
           mirror_snapshot_stage(source->node.mirror) == STAGE_SETTLED;
}

/* Whether the test holds for the columns that some table reads from the source. */
static bool any_read_column(const Graph *graph, const Source *source,
                            bool (*test)(const Mirror *mirror, const bool *columns))
{
    const Mirror *mirror = source->node.mirror;
    if (!test(mirror, NULL))
        return false;
    for (size_t t = 0; t < graph->dataflow.table_count; t++) {
        const TableNode *node = graph->dataflow.tables[t];
        for (const ScannedInput *input = node->inputs; input < node->inputs + node->input_count;
             input++) {
            if (input->from.source == &source->node && test(mirror, input->columns))
                return true;
        }
    }
    return false;
}

DueReconciliation source_due_reconciliation(const Graph *graph, const Source *source,
                                            int64_t now_ms)
{
    const UpstreamStatus *status = &source->upstream;
    const UpstreamRecord *record = &status->record;
    if (!source_is_comparable(source) || now_ms < status->resting_ms)
        return (DueReconciliation){ 0 };
    if (record->change)
        return (DueReconciliation){ record->change, true };
    if (status->wants_comparison)
        return (DueReconciliation){ "a lookup could not settle a value in doubt", true };
    if (!record->compared_at_ms)
        return (DueReconciliation){ "they differed when it was first compared",
                                    status->comparison_deadline_ms != 0 };
    /* The reasons below come again and again, so --until-caught-up heeds them only once. */
    if (source->position.stops_at_end && status->next_poll_ms)
        return (DueReconciliation){ 0 };
    if (status->unreported_writes && now_ms >= status->next_poll_ms)
        return (DueReconciliation){ status->unreported_writes, false };
    if (rejected_events_count(&source->rejects) && now_ms >= status->next_poll_ms)
        return (DueReconciliation){ "events were skipped", false };
    if (now_ms >= status->next_poll_ms && any_read_column(graph, source, altered_values_need_check))
        return (DueReconciliation){ "the connector may have changed values", false };
    int64_t every_ms = status->config->reconcile_every_ms;
    bool is_due =
        every_ms != RECONCILE_NEVER && clock_wall_ms() >= record->compared_at_ms + every_ms;
    return (DueReconciliation){ is_due ? "no event had brought those changes" : NULL, false };
}

/* Why the source cannot read on from where it is, although a reconciliation would do; or NULL. */
static const char *why_events_are_lost(const Source *source)
{
    if (source_awaits_snapshot(source) && !source->repair.wants_resync)
        return "Kafka no longer has all of its events";
    return source->upstream.has_obsolete_label && error_is_set(&source->errors.failure)
               ? "an event has an enum label that the upstream database no longer has"
               : NULL;
}

bool source_is_being_asked_about(const Graph *graph, const Source *source, int64_t now_ms)
{
    const UpstreamStatus *status = &source->upstream;
    /* These hold its tables until the next poll at least, also once the answer has come. */
    if (status->facts_deadline_ms || (status->comparison_deadline_ms && source->position.caught_up))
        return true;
    if (!status->config || upstream_status_error(status))
        return false;
    return !status->has_facts || status->has_changed_values ||
           (error_is_set(&source->errors.failure) && !source_has_stopped_for_good(source)) ||
           (source_is_comparable(source) && doubt_is_certain(&source->doubts) &&
            !status->record.change) ||
           source_due_reconciliation(graph, source, now_ms).cause ||
           (source_is_comparable(source) && lookups_are_needed(source->node.mirror));
}

/*
 * A mirror that is known to differ may raise a doubt with every event. Each would start its
 * reconciliation again, so they wait until that has ended.
 */
static void hand_over_doubt(Source *source, WorkerRequests *requests)
{
    if (source->upstream.record.change)
        return;
    Error doubt = { 0 };
    mirror_explain_doubt(source->node.mirror, &doubt);
    upstream_status_note_change(&source->upstream, doubt.message);
    mirror_end_row_doubts(source->node.mirror);
    requests_set_checkpoint(requests, true);
    error_clear(&doubt);
}

static void skip_lost_events(Source *source, WorkerRequests *requests)
{
    const char *cause = why_events_are_lost(source);
    if (!cause || source->backup.is_restoring || source->hold)
        return;
    log_write(LOG_WARNING, "source \"%s\": %s; going on from the end of its topic",
              source->def->name.display, cause);
    upstream_status_note_change(&source->upstream, cause);
    source_skip_to_end(source);
    requests_reopen(requests);
}

static bool reads_source(const TableNode *node, const Source *source)
{
    for (size_t i = 0; i < node->source_count; i++) {
        if (node->sources[i] == &source->node)
            return true;
    }
    return false;
}

static bool has_doubtful_column(const Mirror *mirror, const bool *columns)
{
    return !mirror_check_columns(mirror, columns, NULL);
}

bool source_has_doubt_that_holds(const Graph *graph, const Source *source)
{
    return any_read_column(graph, source, has_doubtful_column) ||
           !mirror_has_all_values(source->node.mirror);
}

/* Whether a table or an ad-hoc query would use the source's rows now, if nothing held it. */
static bool is_awaited(const Graph *graph, const Source *source, int64_t now_ms)
{
    size_t reader_count = 0;
    for (size_t i = 0; i < graph->dataflow.table_count; i++)
        reader_count += reads_source(graph->dataflow.tables[i], source);
    for (size_t i = 0; i < graph->all_count; i++) {
        const Table *table = graph->all_tables[i];
        if (!reads_source(&table->node, source))
            continue;
        reader_count--;
        bool is_due = table->schedule.request.by ||
                      (table->schedule.due_ms <= now_ms && !table_is_suspended(table));
        if (is_due && table_node_has_scanned(&table->node) && !table_is_ready(table))
            return true;
    }
    return reader_count > 0; /* those that are no tables of the graph */
}

/* Returns whether a table may be waiting for lookups. */
static bool poll_pause(const Graph *graph, Source *source, int64_t now_ms)
{
    UpstreamStatus *status = &source->upstream;
    bool is_in_doubt =
        lookups_are_needed(source->node.mirror) && source_has_doubt_that_holds(graph, source);
    if (!is_in_doubt && !status->has_changed_values && !status->pause.until_ms)
        return false;
    bool is_wanted = is_awaited(graph, source, now_ms);
    bool can_finish = source_is_comparable(source) && !status->record.change &&
                      upstream_status_expects_lookups(status, now_ms) &&
                      !any_read_column(graph, source, lookups_cannot_settle);
    /* Changed values hold all tables, so they must not wait for lookups that may never come. */
    if (status->has_changed_values && !(is_in_doubt && can_finish) &&
        (is_wanted || graph->stops_at_end)) {
        upstream_status_note_values_saved(status);
        source_note_upstream_repair(source);
    }

    LookupPause pause = status->pause;
    if (pause.until_ms && now_ms >= pause.until_ms)
        pause = (LookupPause){ .next_ms = now_ms + AFTER_LONGEST_PAUSE_MS };
    else if (pause.until_ms && pause.has_unsettled)
        pause = (LookupPause){ .next_ms = now_ms + AFTER_UNSETTLED_MS };
    else if (!is_wanted || !can_finish)
        pause = (LookupPause){ .next_ms = pause.next_ms };
    else if (!pause.until_ms && now_ms >= pause.next_ms)
        pause.until_ms = now_ms + LONGEST_PAUSE_MS;
    upstream_status_set_pause(status, pause);
    return can_finish;
}

void upstream_repairs_poll(Graph *graph, WorkerRequests *requests, int64_t now_ms, int64_t *wake_ms)
{
    bool can_reopen = requests_can_reopen(requests);
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        UpstreamStatus *status = &source->upstream;
        if (!status->config)
            continue;
        if (upstream_status_poll(status, source->position.caught_up, now_ms))
            source_note_urgent(source);
        lookups_set_answered(source->node.mirror, upstream_status_expects_lookups(status, now_ms));
        if (upstream_status_can_ask(status) && can_reopen)
            skip_lost_events(source, requests);
        if (source_is_comparable(source) && doubt_is_certain(&source->doubts))
            hand_over_doubt(source, requests);
        if (poll_pause(graph, source, now_ms))
            *wake_ms = MIN(*wake_ms, now_ms + PAUSE_POLL_MS);
    }
}
