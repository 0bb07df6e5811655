/*
 * Describes one source or table. An engine call builds each answer in a single
 * step on the engine's thread.
 */
#include "freshet/engine/describe.h"

#include "describe_common.h"
#include "describe_source.h"
#include "describe_table.h"
#include "engine/service/service_internal.h"

typedef struct DescribeCall {
    EngineCall call;
    json_t *(*answer)(const Engine *engine, const struct DescribeCall *request, Error *err);
    const char *name;
    size_t limit;
    json_t *result;
} DescribeCall;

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
    request.call.only_reads = true;
    service_call(service, &request.call, err);
    return request.result;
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
