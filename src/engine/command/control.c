/* Pausing tables, and waiting for them to publish. */
#include "freshet/engine/control.h"

#include "engine/monitor/health.h"
#include "engine/service/definitions.h"
#include "engine/service/definitions_lock.h"
#include "engine/source/source_transactions.h"
#include "engine/table/readiness.h"
#include "freshet/base/clock.h"
#include "freshet/catalog/partitioning.h"
#include "freshet/kafka/end_offsets.h"
#include "freshet/sql/statement.h"

typedef struct Pause {
    EngineCall call;
    const char *table;
    Hold hold;
} Pause;

/* It lasts until a refresh under way has ended, so that the rows stand still from then on. */
static bool step_pause(EngineCall *call, Engine *engine, Error *err)
{
    const Pause *pause = (Pause *)call;
    Table *table = graph_find_table(engine->graph, pause->table, err);
    if (!table)
        return true;
    bool is_resumed = table->schedule.hold && !pause->hold;
    if (is_resumed && table->spec->def.freshness_ms)
        table_hurry(table);
    if (is_resumed && table->spec->def.schedule && table->schedule.due_ms != NEVER_MS) {
        table_schedule_clear_due(&table->schedule);
        table_note_input(table, clock_steady_ms());
    }
    table_schedule_set_hold(&table->schedule, pause->hold);
    requests_set_report(engine->requests, true);
    return !pause->hold || !group_is_busy(table->group) || error_is_set(&table->group->retry.error);
}

/* Resuming a table whose auto_refresh is off means turning that on. */
static bool enable_refresh(Service *service, const ProjectTable *table, Error *err)
{
    if (!table->def.manual)
        return true;
    Arena arena = { 0 };
    RawDef raw_def = *project_raw_def(service->project, table->def.name);
    raw_def_set_option(&arena, &raw_def, "auto_refresh", NULL);
    StoredDefinition stored = { .name = raw_def.name, .text = ddl_print(&arena, &raw_def) };
    Revision revision = { .catalog = { .definitions = &stored, .definition_count = 1 } };
    Project *project = NULL;
    bool ok = definitions_check_unfiled(&raw_def, err) &&
              (project = definitions_draft(service, &revision, err)) &&
              definitions_apply(service, &revision, project, err);
    if (!ok)
        error_context(err, "cannot turn auto_refresh on");
    project_free(project);
    arena_free(&arena);
    return ok;
}

bool control_hold(Service *service, const char *name, Hold hold, Error *err)
{
    bool paused = hold != HOLD_NONE;
    if (!service_lock(service, err))
        return false;
    Project *project = service_project(service);
    const ProjectTable *table = project_table(project, name, err);
    bool ok = table && (paused || enable_refresh(service, table, err)) &&
              admin_set_hold(service->admin, table->def.name, hold, err) &&
              service_call(service, &(Pause){ { .step = step_pause }, name, hold }.call, err);
    service_unlock(service);
    project_free(project);
    if (ok)
        service_await_report(service);
    return ok;
}

/* One table that an errand is waiting for. */
typedef struct Awaited {
    const char *name;
    bool asked;
    bool done;
    int64_t refresh_id; /* the table's, when it was asked */
    uint64_t setbacks;
} Awaited;

typedef struct Await {
    EngineCall call;
    Arena arena;
    const RefreshRequest *request; /* NULL for a wait, which needs no refresh if there is no news */
    bool only_build; /* it waits for no more than the first refresh under a definition */
    bool refused;    /* result: it failed because the target will not have the table */
    Awaited *tables;
    size_t table_count;
    const char **topics;
    Offsets *ends;
    size_t topic_count;
} Await;

static const Offsets *end_of(const Await *await, const char *topic)
{
    static const Offsets none = { 0 };
    for (size_t i = 0; i < await->topic_count; i++) {
        if (strcmp(await->topics[i], topic) == 0)
            return await->ends ? &await->ends[i] : &none;
    }
    return NULL;
}

static void add_topics(Await *await, const Project *project, const ProjectTable *table, bool *seen)
{
    if (seen[table - project->tables])
        return;
    seen[table - project->tables] = true;
    for (size_t i = 0; i < table->full_input_count; i++)
        add_topics(await, project, &project->tables[table->full_inputs[i]], seen);
    for (size_t i = 0; i < table->read_count; i++) {
        const SourceDef *relation = table->reads[i];
        const ProjectTable *read = project_table_of(project, relation);
        if (read)
            add_topics(await, project, read, seen);
        else if (relation->topic && !end_of(await, relation->topic))
            *ARENA_PUSH(&await->arena, await->topics, await->topic_count) = relation->topic;
    }
}

static bool fail_as_it_is(const Table *table, const char *sqlstate, Error *err)
{
    Condition now = table_condition(table);
    const char *name = table->spec->def.name.display;
    if (error_is_set(&now.reason) || table_is_blocked(table, &now.reason)) {
        error_move(err, &now.reason);
        error_context(err, "table \"%s\" is %s", name, now.state);
    } else {
        error_fill(err, SQLSTATE_WRONG_STATE, "table \"%s\" is %s", name, now.state);
    }
    if (sqlstate) {
        error_context(err, "timed out");
        memcpy(err->sqlstate, sqlstate, sizeof err->sqlstate);
    }
    return false;
}

static bool has_read_to_ends(const Await *await, const Table *table)
{
    for (size_t i = 0; i < table->source_count; i++) {
        const Source *source = table->sources[i];
        const Offsets *end = end_of(await, source->def->topic);
        if (end && !offsets_reach(&source->position.offsets, end))
            return false;
    }
    return true;
}

/* Whether waiting for one of its group's sources or ids would be in vain. */
static bool is_stuck(const Await *await, const Table *table)
{
    const Group *group = table->group;
    for (size_t i = 0; i < group->table_count; i++) {
        const Table *member = group->tables[i];
        if (table_is_refused_ids(member) ||
            (has_read_to_ends(await, member) && table_has_lasting_doubt(member)))
            return true;
        for (size_t n = 0; n < member->source_count; n++) {
            const Source *source = member->sources[n];
            const Offsets *end = end_of(await, source->def->topic);
            bool lost = source->topic.state == TOPIC_MISSING && (!end || end->count == 0) &&
                        table_has_caught_up(member) != table_node_has_scanned(&member->node);
            if (((error_is_set(&source->errors.failure) || lost) && !source->backup.is_restoring) ||
                source_is_stuck_in_transaction(source) || source->hold ||
                (source_needs_help(source) && table_is_held(member)))
                return true;
        }
    }
    return false;
}

static void ask(Await *await, Awaited *awaited, Table *table)
{
    const RefreshRequest *request = await->request;
    if (!awaited->asked) {
        if (request && request->full && !request->no_data && !table_is_building(table) &&
            !table->spec->full)
            table_rebuild(table, NULL);
        retry_now(&table->group->retry);
        awaited->refresh_id = table->published.refresh_id;
        awaited->setbacks = table->schedule.failure_count;
        awaited->asked = true;
    }
    table_schedule_request(
        &table->schedule,
        &(RequestedRefresh){ .by = await,
                             .trigger = request ? TRIGGER_MANUAL : TRIGGER_WAIT,
                             .partition = request ? (char *)request->partition : NULL,
                             .no_data = request && request->no_data });
}

static bool is_current(const Table *table)
{
    return !table->node.depends_on_time && !table_is_behind(table) &&
           !group_failed_query(table->group) && !table_failing(table);
}

/* Returns false if it has failed. */
static bool advance(Await *await, Awaited *awaited, Table *table, Error *err)
{
    const RefreshRequest *request = await->request;
    bool emptying = request ? request->no_data : table->schedule.request.no_data;
    awaited->done = await->only_build ? !table->published.is_outdated
                                      : awaited->asked && table->schedule.request.by != await &&
                                            table->published.refresh_id > awaited->refresh_id;
    if (awaited->done)
        return true;
    if (await->only_build && retry_is_refused(&table->group->retry)) {
        await->refused = true;
        error_copy(err, &table->group->retry.error);
        return false;
    }
    if ((!request && (table_is_suspended(table) || group_paused_member(table->group))) ||
        (awaited->asked && table->schedule.failure_count > awaited->setbacks) ||
        (!emptying && is_stuck(await, table)))
        return fail_as_it_is(table, NULL, err);
    if (table->schedule.request.by || group_is_busy(table->group) ||
        !(emptying || has_read_to_ends(await, table)))
        return true;
    if (!request && is_current(table))
        awaited->done = true;
    else if (!request || !request->full || !table_is_sealed(table))
        ask(await, awaited, table);
    else
        return fail_as_it_is(table, NULL, err);
    return true;
}

static bool step_await(EngineCall *call, Engine *engine, Error *err)
{
    Await *await = (Await *)call;
    bool expired = clock_steady_ms() >= call->deadline_ms, done = true, ok = true;
    for (size_t i = 0; ok && i < await->table_count; i++) {
        Awaited *awaited = &await->tables[i];
        if (awaited->done)
            continue;
        Table *table = graph_find_table(engine->graph, awaited->name, err);
        ok = table && advance(await, awaited, table, err) &&
             (awaited->done || !expired || fail_as_it_is(table, SQLSTATE_CANCELED, err));
        done &= awaited->done;
    }
    for (size_t i = 0; !ok && i < engine->graph->table_count; i++) {
        if (engine->graph->tables[i].schedule.request.by == await)
            table_schedule_request(&engine->graph->tables[i].schedule, NULL);
    }
    if (done || !ok)
        requests_set_report(engine->requests, true);
    return done || !ok;
}

static bool add_table(Await *await, const Project *project, const char *name, Error *err)
{
    const ProjectTable *table = project_table(project, name, err);
    if (!table)
        return false;
    *ARENA_PUSH(&await->arena, await->tables, await->table_count) = (Awaited){ .name = name };
    add_topics(await, project, table, ARENA_NEW(&await->arena, bool, project->table_count));
    return true;
}

static bool run_await(Service *service, Await *await, Error *err)
{
    await->call.step = step_await;
    if (await->only_build || (await->request && await->request->no_data))
        await->topic_count = 0;
    await->ends = ARENA_NEW(&await->arena, Offsets, await->topic_count);
    bool ok = end_offsets_query(&service->options.config->kafka, await->topics, await->topic_count,
                                await->ends, err) &&
              service_call(service, &await->call, err);
    for (size_t i = 0; i < await->topic_count; i++)
        offsets_free(&await->ends[i]);
    service_await_report(service);
    return ok;
}

static bool await_one(Service *service, Await *await, const char *name, Error *err)
{
    const RefreshRequest *request = await->request;
    Project *project = service_project(service);
    bool ok = add_table(await, project, name, err) &&
              (!request || !request->partition ||
               partitioning_check_refresh(&project_table(project, name, err)->def,
                                          request->partition_column, request->partition, err)) &&
              run_await(service, await, err);
    arena_free(&await->arena);
    project_free(project);
    return ok;
}

bool control_refresh(Service *service, const RefreshRequest *request, Error *err)
{
    if (request->no_data && request->partition)
        return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "WITH NO DATA empties a whole table, not one partition");
    Await await = { .call.timeout_ms = request->timeout_ms, .request = request };
    return await_one(service, &await, request->table, err);
}

bool control_await_build(Service *service, const char *table, int64_t timeout_ms, bool *refused,
                         Error *err)
{
    Await await = { .call.timeout_ms = timeout_ms, .only_build = true };
    bool ok = await_one(service, &await, table, err);
    *refused = await.refused;
    return ok;
}

/* All but the tables that are meant to stay as they are until someone refreshes them. */
typedef struct Listing {
    EngineCall call;
    Arena *arena;
    const char **names;
    size_t count;
} Listing;

static bool step_listing(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    Listing *listing = (Listing *)call;
    for (size_t i = 0; i < engine->graph->table_count; i++) {
        const Table *table = &engine->graph->tables[i];
        const TableDef *def = &table->spec->def;
        if (!table->spec->hidden && !table->is_remote && !table_is_dormant(table))
            *ARENA_PUSH(listing->arena, listing->names, listing->count) =
                arena_strdup(listing->arena, def->name.display);
    }
    return true;
}

bool control_wait(Service *service, const char *const *tables, size_t count, int64_t timeout_ms,
                  Error *err)
{
    Await await = { .call.timeout_ms = timeout_ms };
    Listing all = { .call = { .step = step_listing, .timeout_ms = timeout_ms },
                    .arena = &await.arena };
    bool ok = service_call(service, &all.call, err);
    Project *project = service_project(service);
    for (size_t i = 0; ok && i < (count ? count : all.count); i++)
        ok = add_table(&await, project, count ? tables[i] : all.names[i], err);
    ok = ok && run_await(service, &await, err);
    arena_free(&await.arena);
    project_free(project);
    return ok;
}
