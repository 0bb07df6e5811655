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

struct Visit {
    Errand errand;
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
    Visit *next;
};

Visit *visit_new(const Project *project)
{
    Visit *visit = MEM_NEW(Visit, 1);
    visit->holders = 1;
    visit->project = project_hold(project);
    return visit;
}

Arena *visit_arena(Visit *visit)
{
    return &visit->arena;
}

void visit_add(Visit *visit, const PlanNode *plan, const Zone *zone)
{
    Arena *arena = &visit->arena;
    ProjectTable *spec = ARENA_PUSH(arena, visit->specs, visit->count);
    *spec = (ProjectTable){
        .def = { .name = { "public", "query", "query" }, .zone = zone, .downstream = true },
        .plan = plan
    };
    spec->read_count = plan_reads(arena, plan, &spec->reads);
    for (size_t i = 0; i < spec->read_count; i++) {
        if (spec->reads[i] != &clock_source)
            *ARENA_PUSH(arena, visit->topics, visit->topic_count) = spec->reads[i]->topic;
    }
}

const Spool *visit_rows(const Visit *visit, size_t index)
{
    return &visit->rows[index];
}

void visit_free(Visit *visit)
{
    if (--visit->holders)
        return;
    for (size_t i = 0; visit->rows && i < visit->count; i++)
        spool_free(&visit->rows[i]);
    for (size_t i = 0; visit->ends && i < visit->topic_count; i++)
        offsets_free(&visit->ends[i]);
    arena_free(&visit->arena);
    project_free(visit->project);
    free(visit);
}

static bool find_inputs(Visit *visit, Graph *graph, TableOptions *options, Error *err)
{
    const ProjectTable *spec = options->spec;
    for (size_t i = 0; i < spec->read_count; i++) {
        const SourceDef *source = spec->reads[i];
        if (source == &clock_source)
            continue;
        Feed *feed = graph_feed(graph, source->name.display, err);
        if (!feed)
            return false;
        if (ledger_source_version(feed->source) != ledger_source_version(source))
            return error_set(err, SQLSTATE_WRONG_STATE,
                             "the definition of source \"%s\" has changed meanwhile",
                             source->name.display);
        *ARENA_PUSH(&visit->arena, options->inputs, options->input_count) =
            (Input){ .relation = source, .feed = feed };
    }
    return true;
}

static bool enter(Visit *visit, Graph *graph, Error *err)
{
    Arena *arena = &visit->arena;
    TableOptions *options = ARENA_NEW(arena, TableOptions, visit->count);
    for (size_t i = 0; i < visit->count; i++) {
        options[i] = (TableOptions){ .project = visit->project,
                                     .spec = &visit->specs[i],
                                     .store = graph->store,
                                     .spool_dir = visit->spool_dir };
        if (!find_inputs(visit, graph, &options[i], err))
            return false;
    }
    visit->tables = ARENA_NEW(arena, Table *, visit->count);
    for (size_t i = 0; i < visit->count; i++) {
        Table *table = visit->tables[i] = ARENA_NEW(arena, Table, 1);
        table_connect(table, &options[i], arena);
        table->prefix = arena_printf(arena, VISITS "%016llx/", (unsigned long long)random_u64());
        table_open(table, arena);
    }
    visit->holders++;
    visit->next = graph->visits;
    graph->visits = visit;
    return true;
}

static void leave(Visit *visit, Graph *graph)
{
    for (size_t i = 0; i < visit->count; i++)
        table_discard(visit->tables[i]);
    visit->tables = NULL;
    Visit **link = &graph->visits;
    while (*link != visit)
        link = &(*link)->next;
    *link = visit->next;
    visit_free(visit);
}

static bool has_read(const Visit *visit, const Feed *feed)
{
    for (size_t i = 0; i < visit->topic_count; i++) {
        if (strcmp(visit->topics[i], feed->source->topic) == 0 &&
            !offsets_reach(&feed->offsets, &visit->ends[i]))
            return false;
    }
    return true;
}

/* Fails if waiting for that would be in vain. */
static bool is_ready(const Visit *visit, const Table *table, Error *err)
{
    bool ready = table_is_built(table);
    for (size_t i = 0; i < table->target.source_count; i++) {
        const Feed *feed = table->feeds[i];
        bool is_current = feed_may_publish(feed) && has_read(visit, feed);
        bool is_doubtful = has_read(visit, feed) && doubt_holds(feed) && doubt_explain(feed, err);
        error_clear(err);
        if (!feed->mend.restoring && (error_is_set(&feed->failure) || gate_is_stuck(feed) ||
                                      is_doubtful || (!is_current && feed_is_stuck(feed)))) {
            Condition source = source_condition(feed);
            error_move(err, &source.reason);
            error_context(err, "source \"%s\" is %s", feed->source->name.display, source.state);
            return false;
        }
        ready &= is_current;
    }
    return ready && doubt_check_columns(table, err);
}

static bool seal(Visit *visit, Graph *graph, Error *err)
{
    int64_t clock_us = clock_wall_ms() * 1000 - UNIX_EPOCH_US;
    for (size_t i = 0; i < visit->count; i++) {
        Table *table = visit->tables[i];
        table_settle(table, clock_us);
        if (!pipeline_check(table->pipeline, err))
            return false;
        table_seal(table, clock_us);
        visit->rows[i] = table->publication.added;
        table->publication.added = (Spool){ 0 };
    }
    return store_check(graph->store, err);
}

static bool step(Errand *errand, Graph *graph, Error *err)
{
    Visit *visit = (Visit *)errand;
    if (!visit->tables && !enter(visit, graph, err))
        return true;
    bool ready = true;
    for (size_t i = 0; i < visit->count && !error_is_set(err); i++)
        ready &= is_ready(visit, visit->tables[i], err);
    graph->wants_boundary |= ready;
    ready = ready && gates_are_between(visit->tables, visit->count);
    if (ready)
        seal(visit, graph, err);
    else if (!error_is_set(err) && clock_steady_ms() >= errand->deadline_ms)
        error_fill(err, SQLSTATE_CANCELED, "canceling statement due to statement timeout");
    if (!ready && !error_is_set(err))
        return false;
    leave(visit, graph);
    return true;
}

bool visit_run(Visit *visit, Service *service, int64_t timeout_ms, Error *err)
{
    const Config *config = service_config(service);
    visit->errand = (Errand){ .step = step, .timeout_ms = timeout_ms };
    visit->spool_dir = config->state_dir;
    visit->rows = ARENA_NEW(&visit->arena, Spool, visit->count);
    visit->ends = ARENA_NEW(&visit->arena, Offsets, visit->topic_count);
    return ends_measure(&config->kafka, visit->topics, visit->topic_count, visit->ends, err) &&
           errand_run(service, &visit->errand, err);
}

bool visits_build(Graph *graph, Arena *scratch)
{
    bool busy = false;
    for (const Visit *visit = graph->visits; visit; visit = visit->next) {
        for (size_t i = 0; i < visit->count; i++)
            busy |= table_build(visit->tables[i], scratch);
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
