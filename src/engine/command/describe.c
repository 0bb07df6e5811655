/*
 * Describes the worker, its sources and its tables. An engine call builds each answer in a single
 * step on the engine's thread.
 */
#include "freshet/engine/describe.h"

#include <stdlib.h>

#include "describe_common.h"
#include "describe_source.h"
#include "describe_table.h"
#include "engine/service/service_internal.h"
#include "freshet/base/memory.h"

typedef struct DescribeCall {
    EngineCall call;
    json_t *(*answer)(const Engine *engine, const struct DescribeCall *request, Error *err);
    const char *name;
    size_t limit;
    json_t *result;
} DescribeCall;

static int compare_names(const void *a, const void *b)
{
    return strcmp(json_text_at(*(json_t *const *)a, "name", ""),
                  json_text_at(*(json_t *const *)b, "name", ""));
}

/* Returns a sorted copy of the list, and frees the original. */
static json_t *sorted_by_name(json_t *list)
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
    json_decref(list);
    return sorted;
}

static json_t *describe_worker(const Engine *engine)
{
    Error reason = { 0 };
    worker_health(engine->health, engine->graph, &reason);
    const JsonMember members[] = {
        { "target_reachable", json_boolean(!worker_health_target_is_down(engine->health)) },
        { "checkpoint_error", json_text(engine->health->checkpoint_failure.message) },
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

static json_t *answer_health(const Engine *engine, const DescribeCall *request, Error *err)
{
    (void)request, (void)err;
    const Graph *graph = engine->graph;
    uint64_t unhealthy = 0;
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++)
        unhealthy += !source->is_remote && is_unhealthy(source_health(source));
    for (const Table *table = graph->tables; table < graph->tables + graph->table_count; table++)
        unhealthy += !table->is_remote && !table->spec->hidden &&
                     is_unhealthy(table_health(engine->health, table));
    return json_pack("{so so}", "worker", describe_worker(engine), "unwell", json_count(unhealthy));
}

static json_t *answer_all(const Engine *engine, const DescribeCall *request, Error *err)
{
    (void)request, (void)err;
    const Graph *graph = engine->graph;
    json_t *sources = json_array();
    for (size_t i = 0; i < graph->source_count; i++)
        json_array_append_new(sources, source_summary(engine, &graph->sources[i]));
    json_t *tables = json_array();
    for (size_t i = 0; i < graph->table_count; i++) {
        if (!graph->tables[i].spec->hidden)
            json_array_append_new(tables, table_summary(engine, &graph->tables[i]));
    }
    return json_pack("{so so so}", "worker", describe_worker(engine), "sources",
                     sorted_by_name(sources), "tables", sorted_by_name(tables));
}

static json_t *answer_source(const Engine *engine, const DescribeCall *request, Error *err)
{
    const Source *source = graph_find_source(engine->graph, request->name, err);
    return source ? source_detail(engine, source) : NULL;
}

static json_t *answer_table(const Engine *engine, const DescribeCall *request, Error *err)
{
    const Table *table = graph_find_table(engine->graph, request->name, err);
    return table ? table_detail(engine, table) : NULL;
}

static json_t *answer_failing_rows(const Engine *engine, const DescribeCall *request, Error *err)
{
    const Table *table = graph_find_table(engine->graph, request->name, err);
    if (!table)
        return NULL;
    Arena arena = { 0 };
    FailingRow *rows;
    size_t count = table_node_failures(&table->node, request->limit, &arena, &rows);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{so so sI}", "message", json_text(rows[i].message),
                                              "row", json_text(rows[i].row), "count",
                                              (json_int_t)rows[i].count));
    arena_free(&arena);
    return json_pack("{so so}", "count", json_count(table_node_failure_count(&table->node)),
                     "errors", list);
}

static bool step_describe(EngineCall *call, Engine *engine, Error *err)
{
    DescribeCall *request = (DescribeCall *)call;
    if (health_is_pending(engine->health, engine->graph))
        return false;
    request->result = request->answer(engine, request, err);
    return true;
}

static json_t *run_describe(Service *service, DescribeCall request, Error *err)
{
    request.call.step = step_describe;
    service_call(service, &request.call, err);
    return request.result;
}

json_t *describe_all(Service *service, Error *err)
{
    return run_describe(service, (DescribeCall){ .answer = answer_all }, err);
}

json_t *describe_health(Service *service, Error *err)
{
    return run_describe(service, (DescribeCall){ .answer = answer_health }, err);
}

json_t *describe_source(Service *service, const char *name, Error *err)
{
    return run_describe(service, (DescribeCall){ .answer = answer_source, .name = name }, err);
}

json_t *describe_table(Service *service, const char *name, Error *err)
{
    return run_describe(service, (DescribeCall){ .answer = answer_table, .name = name }, err);
}

json_t *describe_failing_rows(Service *service, const char *name, size_t limit, Error *err)
{
    return run_describe(
        service, (DescribeCall){ .answer = answer_failing_rows, .name = name, .limit = limit },
        err);
}
