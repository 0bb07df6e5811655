/*
 * Submits the claim until it succeeds, and then starts recovery.
 *
 * In a cluster, Kafka's coordinator is asked both before the claim and after it. Asking before
 * keeps a worker that was frozen from disturbing its successor. Asking after keeps one that froze
 * in between from writing: any later successor claims later too, and so fences it off.
 */
#include "claim.h"

#include "engine/graph/definition_swap.h"
#include "engine/graph/graph_flows.h"
#include "engine/table/recovery.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/catalog/name.h"

enum { LONGEST_WAIT_MS = 1000 };

void claimer_init(Claimer *claimer, const ClaimOptions *options)
{
    *claimer = (Claimer){ .options = *options };
}

static void free_answers(Claimer *claimer)
{
    Claim *claim = &claimer->claim;
    for (size_t i = 0; i < claim->count; i++) {
        for (size_t n = 0; n < claim->tables[i]->source_count; n++) {
            offsets_free(&claim->published[i].offsets[n]);
            partition_map_free(&claim->published[i].partitions[n]);
        }
    }
    claim->count = 0;
    arena_free(&claimer->arena);
}

void claimer_free(Claimer *claimer)
{
    free_answers(claimer);
    error_clear(&claimer->claim.job.error);
    arena_free(&claimer->removed_arena);
}

/* For each source and then each table, whether another worker runs it. */
static const bool *list_remote(const Graph *graph, Arena *arena)
{
    bool *remote = ARENA_NEW(arena, bool, graph->source_count + graph->table_count);
    for (size_t i = 0; i < graph->source_count; i++)
        remote[i] = graph->sources[i].is_remote;
    for (size_t i = 0; i < graph->table_count; i++)
        remote[graph->source_count + i] = graph_table(graph, i)->is_remote;
    return remote;
}

static void announce(const ClaimOptions *options, bool has_claimed)
{
    Arena arena = { 0 };
    if (options->cluster)
        cluster_announce(options->cluster, options->graph->project,
                         has_claimed ? list_remote(options->graph, &arena) : NULL);
    arena_free(&arena);
}

/* Whether Kafka has assigned the worker other flows than those that its graph runs. */
static bool has_share_changed(Claimer *claimer)
{
    ClaimOptions *options = &claimer->options;
    uint64_t epoch = options->cluster ? member_epoch(cluster_member(options->cluster)) : 0;
    if (epoch == options->epoch)
        return false;
    const Graph *graph = options->graph;
    Arena arena = { 0 };
    bool has_changed =
        memcmp(cluster_find_remote(options->cluster, graph->project, &arena),
               list_remote(graph, &arena), graph->source_count + graph->table_count) != 0;
    arena_free(&arena);
    if (!has_changed)
        options->epoch = epoch;
    return has_changed;
}

/* `cause` is why the last attempt failed, or NULL. */
static void wait_briefly(const ClaimOptions *options, int64_t deadline_ms, const Error *cause)
{
    engine_calls_expire(options->calls, cause);
    wakeup_wait(options->wakeup, MIN(deadline_ms, clock_steady_ms() + LONGEST_WAIT_MS));
}

/*
 * Returns whether the coordinator confirms the share of the flows that the graph was opened with.
 */
static bool confirm_share(Claimer *claimer)
{
    const ClaimOptions *options = &claimer->options;
    if (!options->cluster)
        return true;
    uint64_t ticket = member_request_confirmation(cluster_member(options->cluster));
    for (; !*options->stop; wait_briefly(options, NEVER_MS, NULL)) {
        bool is_confirmed = member_is_confirmed(cluster_member(options->cluster), ticket);
        if (has_share_changed(claimer)) {
            requests_reopen(options->requests);
            return false;
        }
        if (is_confirmed)
            return true;
    }
    return false;
}

/* Returns the finished job; or NULL, at the deadline or when the worker is to stop. */
static Job *await_job(const ClaimOptions *options, int64_t deadline_ms, const Error *cause)
{
    Job *job;
    while (!(job = target_take_finished(options->target)) && !*options->stop &&
           clock_steady_ms() < deadline_ms)
        wait_briefly(options, deadline_ms, cause);
    return job;
}

static void prepare_claim(Claimer *claimer, bool is_partial)
{
    free_answers(claimer);
    Arena *arena = &claimer->arena;
    const Graph *graph = claimer->options.graph;
    Claim *claim = &claimer->claim;
    *claim = (Claim){ .job.kind = JOB_CLAIM,
                      .project = graph->project,
                      .is_shared = claimer->options.cluster != NULL,
                      .is_partial = is_partial,
                      .removed = claimer->removed,
                      .removed_count = claimer->removed_count,
                      .sources = ARENA_NEW(arena, StoredSourceStatus, graph->source_count) };
    claimer->tables = NULL;
    for (size_t i = 0; i < graph->all_count; i++) {
        if (graph->all_tables[i]->awaits_claim)
            *ARENA_PUSH(arena, claimer->tables, claim->count) = graph->all_tables[i];
    }
    claim->tables = ARENA_NEW(arena, TargetTable *, claim->count);
    claim->published = ARENA_NEW(arena, StoredTableState, claim->count);
    for (size_t i = 0; i < claim->count; i++) {
        Table *table = claimer->tables[i];
        claim->tables[i] = &table->target;
        claim->published[i] =
            (StoredTableState){ .offsets = ARENA_NEW(arena, Offsets, table->source_count),
                                .partitions = ARENA_NEW(arena, PartitionMap, table->source_count) };
    }
}

static void start_recovery(Claimer *claimer)
{
    Graph *graph = claimer->options.graph;
    Claim *claim = &claimer->claim;
    for (size_t i = 0; !claim->is_partial && i < graph->source_count; i++) {
        source_set_hold(&graph->sources[i], claim->sources[i].hold);
        source_lag_start(&graph->sources[i].metrics.lag, claim->sources[i].lag_ms);
    }
    for (size_t i = 0; i < claim->count; i++) {
        Table *table = claimer->tables[i];
        const StoredTableState *published = &claim->published[i];
        for (size_t n = 0; n < table->source_count; n++)
            source_topic_translate(&table->sources[n]->topic, &published->partitions[n],
                                   &published->offsets[n]);
        table_recover(table, published);
    }
    definition_swap_start(graph, claimer->tables, claim->count);
    for (size_t i = 0; i < claim->count; i++) {
        Table *table = claimer->tables[i];
        if (table->group && !flow_start_table(graph_flow_of_group(graph, table->group), table))
            requests_reopen(claimer->options.requests);
    }
    free_answers(claimer);
    if (definition_swap_retire(graph))
        requests_set_checkpoint(claimer->options.requests, true);
}

/* Logs a failure that may pass. Returns false for any other, which it moves to `err`. */
static bool report_failure(Error *outcome, Error *err)
{
    if (target_error_is_transient(outcome)) {
        log_error(LOG_WARNING, outcome, "cannot claim the tables in the target; retrying");
        return true;
    }
    error_move(err, outcome);
    error_context(err, "cannot claim the tables in the target");
    return false;
}

static bool claim_tables(Claimer *claimer, Error *err)
{
    const ClaimOptions *options = &claimer->options;
    Error *outcome = &claimer->claim.job.error;
    prepare_claim(claimer, false);
    for (Backoff backoff = { 0 }; confirm_share(claimer) && !*options->stop; error_clear(outcome)) {
        target_submit(options->target, &claimer->claim.job);
        if (!await_job(options, NEVER_MS, NULL))
            break;
        if (!error_is_set(outcome))
            return confirm_share(claimer);
        if (!report_failure(outcome, err))
            break;
        await_job(options, clock_steady_ms() + backoff_next_ms(&backoff), outcome);
    }
    return false;
}

bool claimer_run(Claimer *claimer, Error *err)
{
    bool ok = claim_tables(claimer, err);
    if (ok)
        start_recovery(claimer);
    announce(&claimer->options, ok);
    return ok;
}

static void enter_stage(Claimer *claimer, ClaimStage stage)
{
    Cluster *cluster = claimer->options.cluster;
    claimer->stage = stage;
    if (cluster && (stage == CLAIM_CONFIRMING_BEFORE || stage == CLAIM_CONFIRMING_AFTER))
        claimer->ticket = member_request_confirmation(cluster_member(cluster));
    requests_set_claim(claimer->options.requests, stage != CLAIM_DONE, stage == CLAIM_RUNNING);
}

void claimer_note_change(Claimer *claimer, const Project *project)
{
    const ClaimOptions *options = &claimer->options;
    const Project *old = options->graph->project;
    free_answers(claimer);
    Arena *arena = &claimer->removed_arena;
    for (size_t i = 0; i < old->table_count; i++) {
        Name name = old->tables[i].def.name;
        if (!old->tables[i].hidden && !project_table_named(project, name))
            *ARENA_PUSH(arena, claimer->removed, claimer->removed_count) =
                name_of(arena, arena_strdup(arena, name.schema), arena_strdup(arena, name.name));
    }
    if (options->cluster)
        cluster_subscribe(options->cluster, project);
    claimer->retry_ms = 0;
    enter_stage(claimer, CLAIM_DUE);
}

/* The share is compared afterwards, since a rebalance may come before the confirmation. */
static bool is_confirmed(Claimer *claimer)
{
    Cluster *cluster = claimer->options.cluster;
    return !cluster || (member_is_confirmed(cluster_member(cluster), claimer->ticket) &&
                        !has_share_changed(claimer));
}

static void end_partial_claim(Claimer *claimer)
{
    start_recovery(claimer);
    arena_free(&claimer->removed_arena);
    claimer->removed = NULL;
    claimer->removed_count = 0;
    claimer->backoff = (Backoff){ 0 };
    requests_set_report(claimer->options.requests, true);
    enter_stage(claimer, CLAIM_DONE);
}

int64_t claimer_poll(Claimer *claimer, int64_t now_ms)
{
    const ClaimOptions *options = &claimer->options;
    if (claimer->stage == CLAIM_CONFIRMING_AFTER && is_confirmed(claimer))
        end_partial_claim(claimer);
    if (!requests_can_reopen(options->requests))
        return NEVER_MS;
    if (has_share_changed(claimer)) {
        requests_reopen(options->requests);
        return NEVER_MS;
    }
    if (claimer->stage == CLAIM_DUE && now_ms >= claimer->retry_ms) {
        announce(options, true);
        enter_stage(claimer, CLAIM_CONFIRMING_BEFORE);
    }
    if (claimer->stage == CLAIM_CONFIRMING_BEFORE && is_confirmed(claimer)) {
        prepare_claim(claimer, true);
        target_submit(options->target, &claimer->claim.job);
        enter_stage(claimer, CLAIM_RUNNING);
    }
    return claimer->stage == CLAIM_DUE ? claimer->retry_ms : NEVER_MS;
}

bool claimer_finish_job(Claimer *claimer, int64_t now_ms, Error *err)
{
    Error *outcome = &claimer->claim.job.error;
    if (!error_is_set(outcome)) {
        enter_stage(claimer, CLAIM_CONFIRMING_AFTER);
        return true;
    }
    bool ok = report_failure(outcome, err);
    error_clear(outcome);
    free_answers(claimer);
    claimer->retry_ms = now_ms + backoff_next_ms(&claimer->backoff);
    enter_stage(claimer, CLAIM_DUE);
    return ok;
}

void claimer_cancel(Claimer *claimer)
{
    if (claimer->stage == CLAIM_RUNNING)
        target_cancel(claimer->options.target, &claimer->claim.job);
}
