/*
 * In a cluster the coordinator is asked both before the claim and after it. The first keeps a
 * worker that was frozen from disturbing its successor. The second keeps one that froze in between
 * from writing: any later successor claims later too, and so fences it off.
 */
#include "claim.h"

#include "cluster.h"
#include "engine/graph/definition_swap.h"
#include "engine/monitor/health.h"
#include "freshet/base/backoff.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"

enum { WAKE_MS = 1000 };

static void release_claim(Claim *claim)
{
    for (size_t i = 0; i < claim->count; i++) {
        for (size_t n = 0; n < claim->tables[i]->source_count; n++)
            offsets_free(&claim->published[i].offsets[n]);
    }
    claim->count = 0;
}

void takeover_free(Takeover *takeover)
{
    release_claim(&takeover->claim);
    error_clear(&takeover->claim.job.error);
    arena_free(&takeover->arena);
}

static bool has_moved(Takeover *takeover)
{
    Cluster *cluster = takeover->options->cluster;
    uint64_t epoch = cluster ? member_epoch(cluster_member(cluster)) : 0;
    if (epoch == takeover->epoch)
        return false;
    const Graph *graph = takeover->graph;
    Arena arena = { 0 };
    bool moved = memcmp(cluster_share(cluster, graph->project, &arena), takeover->remote,
                        graph->source_count + graph->table_count) != 0;
    arena_free(&arena);
    if (!moved)
        takeover->epoch = epoch;
    return moved;
}

void takeover_watch(Takeover *takeover)
{
    if (mend_can_reopen(takeover->graph) && has_moved(takeover))
        mend_reopen(takeover->graph);
}

static void wait_a_little(const Takeover *takeover, int64_t deadline_ms, const Error *obstacle)
{
    engine_calls_expire(takeover->options->calls, obstacle);
    wakeup_wait(takeover->options->wakeup, MIN(deadline_ms, clock_steady_ms() + WAKE_MS));
}

/* Returns whether its share is still the one that the graph has. */
static bool confirm_share(Takeover *takeover)
{
    Cluster *cluster = takeover->options->cluster;
    if (!cluster)
        return true;
    uint64_t ticket = member_ask(cluster_member(cluster));
    for (; !*takeover->options->stop; wait_a_little(takeover, NEVER_MS, NULL)) {
        bool confirmed = member_is_confirmed(cluster_member(cluster), ticket);
        if (has_moved(takeover)) {
            takeover->graph->left_held = takeover->graph->held;
            mend_reopen(takeover->graph);
            return false;
        }
        if (confirmed)
            return true;
    }
    return false;
}

/* Returns the finished job; or NULL, at the deadline or when told to stop. */
static Job *await_job(const Takeover *takeover, int64_t deadline_ms, const Error *obstacle)
{
    Job *job;
    while (!(job = target_take(takeover->target)) && !*takeover->options->stop &&
           clock_steady_ms() < deadline_ms)
        wait_a_little(takeover, deadline_ms, obstacle);
    return job;
}

static bool is_claimed(const Table *table)
{
    return !table->replaced && !table->is_remote;
}

static void prepare_claim(Takeover *takeover)
{
    Arena *arena = &takeover->arena;
    const Graph *graph = takeover->graph;
    size_t count = graph->outgoing_count + graph->table_count;
    Claim *claim = &takeover->claim;
    *claim = (Claim){ .job.kind = JOB_CLAIM,
                      .project = graph->project,
                      .is_shared = takeover->options->cluster != NULL,
                      .tables = ARENA_NEW(arena, TargetTable *, count),
                      .published = ARENA_NEW(arena, Published, count),
                      .sources = ARENA_NEW(arena, SourceRecord, graph->source_count) };
    for (size_t i = 0; i < count; i++) {
        Table *table = graph_table_at(graph, i);
        if (!is_claimed(table))
            continue;
        claim->tables[claim->count] = &table->target;
        claim->published[claim->count++].offsets =
            ARENA_NEW(arena, Offsets, table->target.source_count);
    }
}

static void start_recovery(Takeover *takeover)
{
    Graph *graph = takeover->graph;
    const Published *published = takeover->claim.published;
    health_note_claim(graph->health);
    for (size_t i = 0; i < graph->source_count; i++) {
        graph->sources[i].hold = takeover->claim.sources[i].hold;
        lag_start_source(&graph->sources[i].meter.lag, takeover->claim.sources[i].lag_ms);
    }
    for (size_t i = 0; i < graph->outgoing_count + graph->table_count; i++) {
        if (is_claimed(graph_table_at(graph, i)))
            table_recover(graph_table_at(graph, i), published++);
    }
    release_claim(&takeover->claim);
    succession_start(graph);
    for (size_t i = 0; i < graph->flow_count; i++)
        flow_start(&graph->flows[i]);
}

static bool claim_tables(Takeover *takeover, Error *err)
{
    Error *outcome = &takeover->claim.job.error;
    prepare_claim(takeover);
    for (Backoff backoff = { 0 }; confirm_share(takeover) && !*takeover->options->stop;
         error_clear(outcome)) {
        target_submit(takeover->target, &takeover->claim.job);
        if (!await_job(takeover, NEVER_MS, NULL))
            break;
        if (!error_is_set(outcome))
            return confirm_share(takeover);
        if (!target_error_is_transient(outcome)) {
            error_move(err, outcome);
            error_context(err, "cannot claim the tables in the target");
            break;
        }
        log_error(LOG_WARNING, outcome, "cannot claim the tables in the target; retrying");
        await_job(takeover, clock_steady_ms() + backoff_next_ms(&backoff), outcome);
    }
    return false;
}

bool takeover_run(Takeover *takeover, Error *err)
{
    bool ok = claim_tables(takeover, err);
    if (ok)
        start_recovery(takeover);
    if (takeover->options->cluster)
        cluster_announce(takeover->options->cluster, takeover->graph->project,
                         ok ? takeover->remote : NULL);
    return ok || takeover->graph->next;
}
