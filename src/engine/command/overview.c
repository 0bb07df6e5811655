/*
 * Describes the worker together with all its sources and tables. The summaries are made in slices,
 * one a turn. While the engine is stuck, the answer comes from the definitions alone.
 */
#include <stdlib.h>

#include "describe_common.h"
#include "describe_source.h"
#include "describe_table.h"
#include "engine/service/service_internal.h"
#include "freshet/base/memory.h"
#include "freshet/engine/describe.h"

enum { SUMMARIES_PER_SLICE = 100 };

typedef struct OverviewCall {
    EngineCall call;
    Project *project; /* retained; the one that the summaries so far are of */
    size_t next;      /* counts its sources, and then its tables */
    json_t *sources;
    json_t *tables;
    json_t *worker; /* set by the last slice */
    uint64_t unhealthy_count;
} OverviewCall;

static int compare_names(const void *a, const void *b)
{
    return strcmp(json_text_at(*(json_t *const *)a, "name", ""),
                  json_text_at(*(json_t *const *)b, "name", ""));
}

static json_t *sorted_by_name(const json_t *list)
{
    size_t count = json_array_size(list);
    json_t **items = MEM_NEW(json_t *, count + 1);
    for (size_t i = 0; i < count; i++)
        items[i] = json_array_get(list, i);
    qsort(items, count, sizeof(json_t *), compare_names);
    json_t *sorted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, items[i]);
    free(items);
    return sorted;
}

static json_t *describe_worker(const Engine *engine)
{
    Error reason = { 0 };
    worker_health(engine->health, engine->graph, &reason);
    const JsonMember members[] = {
        { "target_reachable", json_boolean(!worker_health_target_is_down(engine->health)) },
        { "checkpoint_error", json_text(engine->health->checkpoint_failure.message) },
        { "engine_stuck", json_false() },
        { 0 },
    };
    return json_add(describe_add_health(json_object(), &reason), members);
}

static bool is_unhealthy(Condition condition)
{
    bool unhealthy = error_is_set(&condition.reason);
    error_clear(&condition.reason);
    return unhealthy;
}

static bool step_count_unhealthy(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    OverviewCall *overview = (OverviewCall *)call;
    const Graph *graph = engine->graph;
    if (health_is_pending(engine->health, graph))
        return false;
    for (size_t i = 0; i < graph->source_count; i++) {
        const Source *source = &graph->sources[i];
        overview->unhealthy_count += !source->is_remote && is_unhealthy(source_health(source));
    }
    for (size_t i = 0; i < graph->table_count; i++) {
        const Table *table = graph_table(graph, i);
        overview->unhealthy_count += !table->is_remote && !table->spec->hidden &&
                                     is_unhealthy(table_health(engine->health, table));
    }
    overview->worker = describe_worker(engine);
    return true;
}

/* Takes over the reference to the project. */
static void start_over(OverviewCall *overview, Project *project)
{
    project_free(overview->project);
    overview->project = project;
    overview->next = 0;
    json_array_clear(overview->sources);
    json_array_clear(overview->tables);
}

static bool step_summarise(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    OverviewCall *overview = (OverviewCall *)call;
    const Graph *graph = engine->graph;
    if (health_is_pending(engine->health, graph))
        return false;
    if (overview->project != graph->project)
        start_over(overview, project_retain(graph->project));
    size_t count = graph->source_count + graph->table_count;
    size_t end = MIN(overview->next + SUMMARIES_PER_SLICE, count);
    for (size_t i = overview->next; i < end; i++) {
        const Table *table =
            i < graph->source_count ? NULL : graph_table(graph, i - graph->source_count);
        if (!table)
            json_array_append_new(overview->sources, source_summary(engine, &graph->sources[i]));
        else if (!table->spec->hidden)
            json_array_append_new(overview->tables, table_summary(engine, table));
    }
    overview->next = end;
    if (end == count)
        overview->worker = describe_worker(engine);
    return true;
}

static json_t *add_cause(json_t *object, const Error *cause)
{
    Error reason = { 0 };
    error_copy(&reason, cause);
    return describe_add_health(object, &reason);
}

/* In a cluster, only the engine knows what this worker runs. The peers then tell what they run. */
static json_t *stuck_summary(const Config *config, Name name, const char *state, const Error *cause)
{
    return add_cause(json_pack("{so ss so sn sn s{}}", "name", json_text(name.display), "state",
                               state, "worker",
                               json_text(config->cluster ? NULL : config->advertised_url), "lag_ms",
                               "state_bytes", "counters"),
                     cause);
}

/* Turns the error of a stuck engine into the answer. Returns false for any other. */
static bool describe_stuck(Service *service, OverviewCall *overview, Error *err)
{
    if (!error_is(err, SQLSTATE_ENGINE_STUCK))
        return false;
    const Config *config = service_config(service);
    start_over(overview, service_project(service));
    const Project *project = overview->project;
    for (size_t i = 0; i < project->source_count; i++) {
        const SourceDef *source = &project->sources[i];
        json_t *summary = stuck_summary(config, source->name, "waiting", err);
        json_object_set_new(summary, "topic", json_text(source->topic));
        json_array_append_new(overview->sources, summary);
    }
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        const TableDef *def = &table->def;
        if (table->hidden)
            continue;
        const JsonMember members[] = {
            { "reads", describe_input_names(table) },
            { "refresh_mode", json_string(table->full ? "full" : "incremental") },
            { "freshness_ms", def->freshness_ms ? json_integer(def->freshness_ms) : json_null() },
            { "schedule", json_text(def->downstream ? "downstream" : def->schedule_text) },
            { 0 },
        };
        json_array_append_new(overview->tables,
                              json_add(stuck_summary(config, def->name, "blocked", err), members));
    }
    overview->unhealthy_count =
        json_array_size(overview->sources) + json_array_size(overview->tables);
    overview->worker = add_cause(json_pack("{sb}", "engine_stuck", true), err);
    error_clear(err);
    return true;
}

static bool fill(Service *service, OverviewCall *overview, Error *err)
{
    overview->call.only_reads = true;
    overview->sources = json_array();
    overview->tables = json_array();
    while (!overview->worker) {
        if (!service_call(service, &overview->call, err))
            return describe_stuck(service, overview, err);
    }
    return true;
}

static void release(OverviewCall *overview)
{
    project_free(overview->project);
    json_decref(overview->sources);
    json_decref(overview->tables);
}

json_t *describe_all(Service *service, Error *err)
{
    OverviewCall overview = { .call.step = step_summarise };
    json_t *all =
        fill(service, &overview, err)
            ? json_pack("{so so so}", "worker", overview.worker, "sources",
                        sorted_by_name(overview.sources), "tables", sorted_by_name(overview.tables))
            : NULL;
    release(&overview);
    return all;
}

json_t *describe_health(Service *service, Error *err)
{
    OverviewCall overview = { .call.step = step_count_unhealthy };
    json_t *health = fill(service, &overview, err)
                         ? json_pack("{so so}", "worker", overview.worker, "unwell",
                                     json_count(overview.unhealthy_count))
                         : NULL;
    release(&overview);
    return health;
}
