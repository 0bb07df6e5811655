/* A graph may outlast the caller's errand, or not last until it ends; so both hold the visit. */
#include "adhoc_query.h"

#include "engine/monitor/condition.h"
#include "engine/service/service_internal.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/ends.h"
#include "freshet/types/datetime.h"

#define VISITS "visit/"

struct AdhocQuery {
    EngineCall call;
    atomic_int holders;
    Project *project;
    Arena arena;
    const char *spool_dir;
    ProjectTable *specs;
    size_t count;
    Spool *rows;
    const char **topics;
    Offsets *ends;
    size_t topic_count;

    Table **tables; /* NULL while it is in no graph */
    AdhocQuery *next;
};

AdhocQuery *adhoc_query_new(const Project *project)
{
    AdhocQuery *adhoc = MEM_NEW(AdhocQuery, 1);
    adhoc->holders = 1;
    adhoc->project = project_hold(project);
    return adhoc;
}

Arena *adhoc_query_arena(AdhocQuery *adhoc)
{
    return &adhoc->arena;
}

void adhoc_query_add(AdhocQuery *adhoc, const PlanNode *plan, const Zone *zone)
{
    Arena *arena = &adhoc->arena;
    ProjectTable *spec = ARENA_PUSH(arena, adhoc->specs, adhoc->count);
    *spec = (ProjectTable){
        .def = { .name = { "public", "query", "query" }, .zone = zone, .downstream = true },
        .plan = plan
    };
    spec->read_count = plan_reads(arena, plan, &spec->reads);
    for (size_t i = 0; i < spec->read_count; i++) {
        if (spec->reads[i] != &clock_source)
            *ARENA_PUSH(arena, adhoc->topics, adhoc->topic_count) = spec->reads[i]->topic;
    }
}

const Spool *adhoc_query_rows(const AdhocQuery *adhoc, size_t index)
{
    return &adhoc->rows[index];
}

void adhoc_query_free(AdhocQuery *adhoc)
{
    if (--adhoc->holders)
        return;
    for (size_t i = 0; adhoc->rows && i < adhoc->count; i++)
        spool_free(&adhoc->rows[i]);
    for (size_t i = 0; adhoc->ends && i < adhoc->topic_count; i++)
        offsets_free(&adhoc->ends[i]);
    arena_free(&adhoc->arena);
    project_free(adhoc->project);
    free(adhoc);
}

static bool find_inputs(AdhocQuery *adhoc, Graph *graph, TableOptions *options, Error *err)
{
    const ProjectTable *spec = options->spec;
    for (size_t i = 0; i < spec->read_count; i++) {
        const SourceDef *def = spec->reads[i];
        if (def == &clock_source)
            continue;
        Source *source = graph_find_source(graph, def->name.display, err);
        if (!source)
            return false;
        if (source_fingerprint_of(source->def) != source_fingerprint_of(def))
            return error_set(err, SQLSTATE_WRONG_STATE,
                             "the definition of source \"%s\" has changed meanwhile",
                             def->name.display);
        *ARENA_PUSH(&adhoc->arena, options->inputs, options->input_count) =
            (Input){ .relation = def, .source = source };
    }
    return true;
}

static bool enter(AdhocQuery *adhoc, Graph *graph, Error *err)
{
    Arena *arena = &adhoc->arena;
    TableOptions *options = ARENA_NEW(arena, TableOptions, adhoc->count);
    for (size_t i = 0; i < adhoc->count; i++) {
        options[i] = (TableOptions){ .project = adhoc->project,
                                     .spec = &adhoc->specs[i],
                                     .store = graph->store,
                                     .spool_dir = adhoc->spool_dir };
        if (!find_inputs(adhoc, graph, &options[i], err))
            return false;
    }
    adhoc->tables = ARENA_NEW(arena, Table *, adhoc->count);
    for (size_t i = 0; i < adhoc->count; i++) {
        Table *table = adhoc->tables[i] = ARENA_NEW(arena, Table, 1);
        table_connect(table, &options[i], arena);
        table->prefix = arena_printf(arena, VISITS "%016llx/", (unsigned long long)random_u64());
        table_open(table, arena);
    }
    adhoc->holders++;
    adhoc->next = graph->visits;
    graph->visits = adhoc;
    return true;
}

static void leave(AdhocQuery *adhoc, Graph *graph)
{
    for (size_t i = 0; i < adhoc->count; i++)
        table_discard(adhoc->tables[i]);
    adhoc->tables = NULL;
    AdhocQuery **link = &graph->visits;
    while (*link != adhoc)
        link = &(*link)->next;
    *link = adhoc->next;
    adhoc_query_free(adhoc);
}

static bool has_read(const AdhocQuery *adhoc, const Source *source)
{
    for (size_t i = 0; i < adhoc->topic_count; i++) {
        if (strcmp(adhoc->topics[i], source->def->topic) == 0 &&
            !offsets_reach(&source->offsets, &adhoc->ends[i]))
            return false;
    }
    return true;
}

/* Fails if waiting for that would be in vain. */
static bool is_ready(const AdhocQuery *adhoc, const Table *table, Error *err)
{
    bool ready = table_is_built(table);
    for (size_t i = 0; i < table->target.source_count; i++) {
        const Source *source = table->sources[i];
        bool is_current = source_may_publish(source) && has_read(adhoc, source);
        bool is_doubtful =
            has_read(adhoc, source) && doubt_holds(source) && doubt_explain(source, err);
        error_clear(err);
        if (!source->mend.restoring && (error_is_set(&source->failure) || gate_is_stuck(source) ||
                                        is_doubtful || (!is_current && source_is_stuck(source)))) {
            Condition condition = source_condition(source);
            error_move(err, &condition.reason);
            error_context(err, "source \"%s\" is %s", source->def->name.display, condition.state);
            return false;
        }
        ready &= is_current;
    }
    return ready && doubt_check_columns(table, err);
}

static bool seal(AdhocQuery *adhoc, Graph *graph, Error *err)
{
    int64_t clock_us = clock_wall_ms() * 1000 - UNIX_EPOCH_US;
    for (size_t i = 0; i < adhoc->count; i++) {
        Table *table = adhoc->tables[i];
        table_settle(table, clock_us);
        if (!pipeline_check(table->pipeline, err))
            return false;
        table_seal(table, clock_us);
        adhoc->rows[i] = table->publication.added;
        table->publication.added = (Spool){ 0 };
    }
    return store_check(graph->store, err);
}

static bool step(EngineCall *call, Graph *graph, Error *err)
{
    AdhocQuery *adhoc = (AdhocQuery *)call;
    if (!adhoc->tables && !enter(adhoc, graph, err))
        return true;
    bool ready = true;
    for (size_t i = 0; i < adhoc->count && !error_is_set(err); i++)
        ready &= is_ready(adhoc, adhoc->tables[i], err);
    graph->wants_boundary |= ready;
    ready = ready && gates_are_between(adhoc->tables, adhoc->count);
    if (ready)
        seal(adhoc, graph, err);
    else if (!error_is_set(err) && clock_steady_ms() >= call->deadline_ms)
        error_fill(err, SQLSTATE_CANCELED, "canceling statement due to statement timeout");
    if (!ready && !error_is_set(err))
        return false;
    leave(adhoc, graph);
    return true;
}

bool adhoc_query_run(AdhocQuery *adhoc, Service *service, int64_t timeout_ms, Error *err)
{
    const Config *config = service_config(service);
    adhoc->call = (EngineCall){ .step = step, .timeout_ms = timeout_ms };
    adhoc->spool_dir = config->state_dir;
    adhoc->rows = ARENA_NEW(&adhoc->arena, Spool, adhoc->count);
    adhoc->ends = ARENA_NEW(&adhoc->arena, Offsets, adhoc->topic_count);
    return ends_measure(&config->kafka, adhoc->topics, adhoc->topic_count, adhoc->ends, err) &&
           service_call(service, &adhoc->call, err);
}

bool visits_build(Graph *graph, Arena *scratch)
{
    bool busy = false;
    for (const AdhocQuery *adhoc = graph->visits; adhoc; adhoc = adhoc->next) {
        for (size_t i = 0; i < adhoc->count; i++)
            busy |= table_build(adhoc->tables[i], scratch);
    }
    return busy;
}

void visits_end(Graph *graph)
{
    while (graph->visits)
        leave(graph->visits, graph);
    if (graph->store)
        store_drop(graph->store, VISITS); /* what a crash has left */
}
