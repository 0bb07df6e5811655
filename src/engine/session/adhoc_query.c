/*
 * Runs an ad-hoc query as an engine call. If the graph is replaced meanwhile, the query's build
 * starts again.
 */
#include "adhoc_query.h"

#include "engine/monitor/condition.h"
#include "engine/service/service_internal.h"
#include "engine/source/several_topics.h"
#include "engine/source/source_transactions.h"
#include "engine/state/state_directory.h"
#include "engine/table/readiness.h"
#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "freshet/expr/eval.h"
#include "freshet/types/datetime.h"
#include "query_space.h"
#include "topic_ends.h"

enum { SPACE_CHECK_MS = 20 };

/* Where the pool's threads write the rows of one plan. */
typedef struct QueryOutput {
    Spool spool;
    atomic_uint_fast64_t bytes;
} QueryOutput;

struct AdhocQuery {
    EngineCall call;
    Project *project; /* retained */
    Arena arena;

    /* These arrays have an element for each plan. */
    ProjectTable *specs;
    QueryOutput *outputs;
    TableNode **nodes; /* NULL while the query is not in a dataflow */
    size_t count;
    Barrier *barrier; /* while they are being sealed */

    /* The sources that the plans read, and where their topics ended at the time of the call. */
    const SourceDef **sources;
    const NamedOffsets *ends;
    size_t source_count;

    uint64_t max_bytes; /* of state and rows */
    int64_t next_space_check_ms;
};

AdhocQuery *adhoc_query_new(const Project *project)
{
    AdhocQuery *query = MEM_NEW(AdhocQuery, 1);
    query->project = project_retain(project);
    return query;
}

void adhoc_query_free(AdhocQuery *query)
{
    for (size_t i = 0; query->outputs && i < query->count; i++)
        spool_free(&query->outputs[i].spool);
    arena_free(&query->arena);
    project_free(query->project);
    free(query);
}

Arena *adhoc_query_arena(AdhocQuery *query)
{
    return &query->arena;
}

void adhoc_query_add(AdhocQuery *query, const PlanNode *plan, const Zone *zone)
{
    Arena *arena = &query->arena;
    ProjectTable *spec = ARENA_PUSH(arena, query->specs, query->count);
    *spec = (ProjectTable){ .def = { .name = { "public", "query", "query" }, .zone = zone },
                            .plan = plan };
    spec->read_count = plan_reads(arena, plan, &spec->reads);
    for (size_t i = 0; i < spec->read_count; i++) {
        if (spec->reads[i] != &clock_source)
            *ARENA_PUSH(arena, query->sources, query->source_count) = spec->reads[i];
    }
}

const Spool *adhoc_query_rows(const AdhocQuery *query, size_t index)
{
    return &query->outputs[index].spool;
}

static bool find_inputs(Graph *graph, const ProjectTable *spec, NodeInput *inputs, Error *err)
{
    for (size_t i = 0; i < spec->read_count; i++) {
        if (spec->reads[i] == &clock_source)
            continue;
        Source *source = graph_find_same_source(graph, spec->reads[i], err);
        if (!source)
            return false;
        *inputs++ = (NodeInput){ .source = &source->node };
    }
    return true;
}

static bool add_to_graph(AdhocQuery *query, Graph *graph, Error *err)
{
    Arena *arena = &query->arena;
    NodeInput **inputs = ARENA_NEW(arena, NodeInput *, query->count);
    for (size_t i = 0; i < query->count; i++) {
        inputs[i] = ARENA_NEW(arena, NodeInput, query->specs[i].read_count);
        if (!find_inputs(graph, &query->specs[i], inputs[i], err))
            return false;
    }
    query->nodes = ARENA_NEW(arena, TableNode *, query->count);
    for (size_t i = 0; i < query->count; i++) {
        TableNode *node = query->nodes[i] = ARENA_NEW(arena, TableNode, 1);
        const char *prefix =
            arena_printf(arena, STATE_TEMPORARY "%016llx/", (unsigned long long)random_u64());
        dataflow_add_table(&graph->dataflow, node, &query->specs[i], inputs[i], arena);
        table_node_open(node, prefix, NULL);
    }
    return true;
}

static void remove_from_graph(EngineCall *call, Graph *graph)
{
    AdhocQuery *query = (AdhocQuery *)call;
    if (query->barrier)
        barrier_cancel(query->barrier);
    query->barrier = NULL;
    for (size_t i = 0; query->nodes && i < query->count; i++) {
        dataflow_remove_table(&graph->dataflow, query->nodes[i]);
        store_drop(graph->store, query->nodes[i]->prefix);
    }
    query->nodes = NULL;
}

static bool has_read_to_end(const AdhocQuery *query, const Source *source)
{
    for (size_t i = 0; i < query->source_count; i++) {
        if (strcmp(query->sources[i]->topic, source->def->topic) == 0 &&
            !source_has_read(source, &query->ends[i]))
            return false;
    }
    return true;
}

static bool is_up_to_date(const AdhocQuery *query, const Source *source)
{
    return source_may_publish(source) && has_read_to_end(query, source);
}

static bool is_in_doubt(const AdhocQuery *query, const Source *source)
{
    Error doubt = { 0 };
    const char *state = upstream_status_explain(&source->upstream, source->def, &doubt);
    bool is_doubtful = (state && strcmp(state, "doubtful") == 0) ||
                       (has_read_to_end(query, source) && doubt_holds(&source->doubts) &&
                        doubt_explain(&source->doubts, &doubt));
    error_clear(&doubt);
    return is_doubtful;
}

/* Fails if waiting is useless, because the source cannot catch up without help. */
static bool check_source(const AdhocQuery *query, const Source *source, Error *err)
{
    bool cannot_catch_up =
        error_is_set(&source->errors.failure) || is_in_doubt(query, source) ||
        source_is_stuck_in_transaction(source) ||
        (!is_up_to_date(query, source) && source_is_stuck(source) && !source_is_checking(source));
    if (!cannot_catch_up || source->backup.is_restoring)
        return true;
    if (source->hold) {
        error_fill(err, SQLSTATE_WRONG_STATE, "source \"%s\" is paused", source->def->name.display);
        error_hint(err, "Resume it, so that it can read the events that the query needs.");
        return false;
    }
    Condition condition = source_condition(source);
    if (strcmp(condition.state, "repairing") == 0) {
        error_clear(&condition.reason);
        return true;
    }
    error_move(err, &condition.reason);
    error_context(err, "source \"%s\" is %s", source->def->name.display, condition.state);
    return false;
}

/* Sets `err` if the node will never be ready. */
static bool is_ready(const AdhocQuery *query, const TableNode *node, Error *err)
{
    bool ready = table_node_has_scanned(node);
    for (size_t i = 0; i < node->source_count; i++) {
        const Source *source = source_of_node(node->sources[i]);
        if (!check_source(query, source, err))
            return false;
        ready &= is_up_to_date(query, source);
    }
    return ready && lineage_check_columns(node, err);
}

/* Nothing has been published before, so every change is an insert. */
static void spool_rows(void *context, size_t shard, const RowChange *changes, size_t count)
{
    (void)shard;
    QueryOutput *output = context;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        spool_put(&output->spool, changes[i].key, changes[i].after);
        bytes += changes[i].key.len + changes[i].after.len;
    }
    output->bytes += bytes;
}

static void begin_sealing(AdhocQuery *query)
{
    Output *outputs = ARENA_NEW(&query->arena, Output, query->count);
    for (size_t i = 0; i < query->count; i++) {
        spool_free(&query->outputs[i].spool);
        query->outputs[i].bytes = 0;
        outputs[i] = (Output){ .write = spool_rows, .context = &query->outputs[i] };
    }
    query->barrier =
        barrier_seal(&(SealOptions){ .tables = query->nodes,
                                     .count = query->count,
                                     .outputs = outputs,
                                     .clock_us = clock_wall_ms() * 1000 - UNIX_EPOCH_US,
                                     .stops_at_failing_rows = true });
}

static void seal_if_ready(AdhocQuery *query, const Engine *engine, Error *err)
{
    bool ready = true;
    for (size_t i = 0; i < query->count && !error_is_set(err); i++)
        ready &= is_ready(query, query->nodes[i], err);
    if (ready)
        requests_set_boundary(engine->requests, true);
    if (ready && sources_are_between_transactions(query->nodes, query->count))
        begin_sealing(query);
}

/* Returns whether the query is done. A row that failed may be right by now: then it tries again. */
static bool take_outcome(AdhocQuery *query, const Store *store, Error *err)
{
    BarrierOutcome outcome = barrier_end(query->barrier);
    query->barrier = NULL;
    for (size_t i = 0; outcome == BARRIER_FAILING && i < query->count; i++) {
        if (table_node_check_failing_rows(query->nodes[i], err))
            continue;
        if (eval_failure_is_limit(err->message))
            memcpy(err->sqlstate, SQLSTATE_LIMIT_EXCEEDED, sizeof err->sqlstate);
        return true;
    }
    return outcome == BARRIER_PASSED && store_check(store, err);
}

static void check_backlogs(const AdhocQuery *query, Error *err)
{
    for (size_t i = 0; i < query->count && !error_is_set(err); i++) {
        const Backlog *backlog = &query->nodes[i]->backlog;
        if (backlog->failure)
            error_copy(err, backlog->failure);
        else if (backlog->is_overflowing)
            error_fill(err, SQLSTATE_LIMIT_EXCEEDED,
                       "the query cannot keep up with the changes to its sources");
    }
}

static void check_space(AdhocQuery *query, const char *dir, Error *err)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < query->count; i++)
        bytes += table_node_usage(query->nodes[i]).bytes + query->outputs[i].bytes;
    query_space_check(bytes, query->max_bytes, dir, err);
    query->next_space_check_ms = clock_steady_ms() + SPACE_CHECK_MS;
}

static bool step_query(EngineCall *call, Engine *engine, Error *err)
{
    AdhocQuery *query = (AdhocQuery *)call;
    if (!query->nodes && !add_to_graph(query, engine->graph, err))
        return true;
    bool is_done = false;
    if (!query->barrier)
        seal_if_ready(query, engine, err);
    else if (barrier_outcome(query->barrier) != BARRIER_RUNNING)
        is_done = take_outcome(query, engine->graph->store, err);
    if (!is_done)
        check_backlogs(query, err);
    if (!error_is_set(err) && (is_done || clock_steady_ms() >= query->next_space_check_ms))
        check_space(query, engine->config->state_dir, err);
    if (!is_done && !error_is_set(err))
        return false;
    remove_from_graph(call, engine->graph);
    return true;
}

bool adhoc_query_run(AdhocQuery *query, Execution *run)
{
    query->call = (EngineCall){ .step = step_query,
                                .detach = remove_from_graph,
                                .stop = &run->cancellation.stop };
    query->max_bytes = run->settings.temp_file_limit;
    query->outputs = ARENA_NEW(&query->arena, QueryOutput, query->count);
    for (size_t i = 0; i < query->count; i++)
        query->outputs[i].spool.dir = service_config(run->service)->state_dir;
    query->ends = topic_ends_fetch(run, query->project, query->sources, query->source_count);
    return query->ends && service_call(run->service, &query->call, run->err);
}
