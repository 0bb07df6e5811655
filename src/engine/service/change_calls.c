/* The calls only make requests, and wait. worker/project_switch.c does the work. */
#include "change_calls.h"

#include "engine/graph/graph_flows.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"

/* How long a change waits for the refreshes that are in its way, before it cancels them. */
enum { REFRESH_PATIENCE_MS = 1000 };

typedef struct StopTablesCall {
    EngineCall call;
    const CatalogChange *change;
} StopTablesCall;

/* Returns whether the table has no job. */
static bool stop_table(const Graph *graph, Name name)
{
    Table *table = graph_table_named(graph, name);
    if (table)
        group_stop(table->group);
    return !table || !group_has_running_job(table->group);
}

/* A claim or a report could write the record of a table that is being dropped. */
static bool step_stop_tables(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    const CatalogChange *change = ((StopTablesCall *)call)->change;
    requests_begin_commit(engine->requests, call->sent_ms);
    bool is_idle = !engine->requests->has_running_claim && !engine->health->is_reporting;
    for (size_t i = 0; i < change->dropped_count; i++)
        is_idle &= stop_table(engine->graph, change->dropped[i]);
    if (change->renamed.name)
        is_idle &= stop_table(engine->graph, change->renamed);
    return is_idle;
}

bool change_calls_stop_tables(Service *service, const CatalogChange *change, Error *err)
{
    StopTablesCall stop = { { .step = step_stop_tables }, change };
    return (change->dropped_count == 0 && !change->renamed.name) ||
           service_call(service, &stop.call, err);
}

static bool step_resume_tables(EngineCall *call, Engine *engine, Error *err)
{
    (void)call, (void)err;
    requests_end_commit(engine->requests);
    graph_resume_groups(engine->graph);
    return true;
}

void change_calls_resume_tables(Service *service)
{
    Error ignored = { 0 };
    service_call(service, &(EngineCall){ .step = step_resume_tables }, &ignored);
    error_clear(&ignored);
}

typedef struct SwitchCall {
    EngineCall call;
    const ProjectRequest *request;
} SwitchCall;

static bool step_switch(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    const ProjectRequest *request = ((SwitchCall *)call)->request;
    if (engine->graph->project != request->project) {
        requests_change_project(engine->requests, request->project,
                                call->sent_ms + REFRESH_PATIENCE_MS);
        requests_end_commit(engine->requests);
        return !request->waits;
    }
    for (size_t i = 0; i < request->dropped_source_count; i++)
        state_drop_source(engine->graph->store, request->dropped_sources[i]);
    return true;
}

bool change_calls_switch(Service *service, const ProjectRequest *request, Error *err)
{
    return service_call(service, &(SwitchCall){ { .step = step_switch }, request }.call, err);
}
