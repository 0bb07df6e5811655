/*
 * Submits the claim until it succeeds, and then starts recovery.
 *
 * In a cluster, Kafka's coordinator is asked both before the claim and after it. Asking before
 * keeps a worker that was frozen from disturbing its successor. Asking after keeps one that froze
 * in between from writing: any later successor claims later too, and so fences it off.
 */
#include "claim.h"

#include "engine/graph/definition_swap.h"
#include "engine/table/recovery.h"
#include "freshet/base/backoff.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"

enum { LONGEST_WAIT_MS = 1000 };

void claimer_init(Claimer *claimer, const ClaimOptions *options)
{
    *claimer = (Claimer){ .options = *options };
}

static void free_answers(Claim *claim)
{
    for (size_t i = 0; i < claim->count; i++) {
        for (size_t n = 0; n < claim->tables[i]->source_count; n++) {
            offsets_free(&claim->published[i].offsets[n]);
            partition_map_free(&claim->published[i].partitions[n]);
        }
    }
    claim->count = 0;
}

void claimer_free(Claimer *claimer)
{
    free_answers(&claimer->claim);
    error_clear(&claimer->claim.job.error);
    arena_free(&claimer->arena);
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
    bool has_changed = memcmp(cluster_find_remote(options->cluster, graph->project, &arena),
                              options->remote, graph->source_count + graph->table_count) != 0;
    arena_free(&arena);
    if (!has_changed)
        options->epoch = epoch;
    return has_changed;
}

void claimer_poll(Claimer *claimer)
{
    if (requests_can_reopen(claimer->options.requests) && has_share_changed(claimer))
        requests_reopen(claimer->options.requests);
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

static bool is_claimed(const Table *table)
{
    return !table->is_replaced && !table->is_remote;
}

static void prepare_claim(Claimer *claimer)
{
    Arena *arena = &claimer->arena;
    const Graph *graph = claimer->options.graph;
    Claim *claim = &claimer->claim;
    *claim = (Claim){ .job.kind = JOB_CLAIM,
                      .project = graph->project,
                      .is_shared = claimer->options.cluster != NULL,
                      .tables = ARENA_NEW(arena, TargetTable *, graph->all_count),
                      .published = ARENA_NEW(arena, StoredTableState, graph->all_count),
                      .sources = ARENA_NEW(arena, StoredSourceStatus, graph->source_count) };
    for (size_t i = 0; i < graph->all_count; i++) {
        Table *table = graph->all_tables[i];
        if (!is_claimed(table))
            continue;
        claim->tables[claim->count] = &table->target;
        claim->published[claim->count++] =
            (StoredTableState){ .offsets = ARENA_NEW(arena, Offsets, table->source_count),
                                .partitions = ARENA_NEW(arena, PartitionMap, table->source_count) };
    }
}

static void start_recovery(Claimer *claimer)
{
    Graph *graph = claimer->options.graph;
    Claim *claim = &claimer->claim;
    for (size_t i = 0; i < graph->source_count; i++) {
        source_set_hold(&graph->sources[i], claim->sources[i].hold);
        source_lag_start(&graph->sources[i].metrics.lag, claim->sources[i].lag_ms);
    }
    const StoredTableState *published = claim->published;
    for (size_t i = 0; i < graph->all_count; i++) {
        Table *table = graph->all_tables[i];
        if (!is_claimed(table))
            continue;
        for (size_t n = 0; n < table->source_count; n++)
            source_topic_translate(&table->sources[n]->topic, &published->partitions[n],
                                   &published->offsets[n]);
        table_recover(table, published++);
    }
    free_answers(claim);
    definition_swap_start(graph);
    if (definition_swap_retire(graph))
        requests_set_checkpoint(claimer->options.requests, true);
    for (size_t i = 0; i < graph->flow_count; i++)
        flow_start(&graph->flows[i]);
}

static bool claim_tables(Claimer *claimer, Error *err)
{
    const ClaimOptions *options = &claimer->options;
    Error *outcome = &claimer->claim.job.error;
    prepare_claim(claimer);
    for (Backoff backoff = { 0 }; confirm_share(claimer) && !*options->stop; error_clear(outcome)) {
        target_submit(options->target, &claimer->claim.job);
        if (!await_job(options, NEVER_MS, NULL))
            break;
        if (!error_is_set(outcome))
            return confirm_share(claimer);
        if (!target_error_is_transient(outcome)) {
            error_move(err, outcome);
            error_context(err, "cannot claim the tables in the target");
            break;
        }
        log_error(LOG_WARNING, outcome, "cannot claim the tables in the target; retrying");
        await_job(options, clock_steady_ms() + backoff_next_ms(&backoff), outcome);
    }
    return false;
}

bool claimer_run(Claimer *claimer, Error *err)
{
    const ClaimOptions *options = &claimer->options;
    bool ok = claim_tables(claimer, err);
    if (ok)
        start_recovery(claimer);
    if (options->cluster)
        cluster_announce(options->cluster, options->graph->project, ok ? options->remote : NULL);
    return ok;
}
