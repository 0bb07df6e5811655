/* Pauses and resumes tables, requests refreshes, and waits for tables to publish. */
#include "freshet/engine/control.h"

#include "engine/monitor/health.h"
#include "engine/service/definitions.h"
#include "engine/service/definitions_lock.h"
#include "engine/source/several_topics.h"
#include "engine/source/source_repair.h"
#include "engine/source/source_transactions.h"
#include "engine/table/readiness.h"
#include "freshet/base/clock.h"
#include "freshet/catalog/partitioning.h"
#include "freshet/kafka/end_offsets.h"
#include "freshet/sql/statement.h"

typedef struct TableHoldCall {
    EngineCall call;
    const char *table;
    Hold hold;
} TableHoldCall;

/* A claim that is under way could bring the hold from before. */
static bool step_set_hold(EngineCall *call, Engine *engine, Error *err)
{
    const TableHoldCall *hold_call = (TableHoldCall *)call;
    Table *table = graph_find_table(engine->graph, hold_call->table, err);
    if (!table || table->awaits_claim)
        return !table;
    bool is_resumed = table->schedule.hold && !hold_call->hold;
    if (is_resumed && table->spec->def.freshness_ms)
        table_make_due_if_behind(table);
    if (is_resumed && table->spec->def.schedule && table->schedule.due_ms != NEVER_MS) {
        table_schedule_clear_due(&table->schedule);
        table_note_input(table, clock_steady_ms());
    }
    table_schedule_set_hold(&table->schedule, hold_call->hold);
    requests_set_report(engine->requests, true);
    return true;
}

/* A pause waits for a running refresh to end, so that no row changes after the call returns. */
static bool step_await_pause(EngineCall *call, Engine *engine, Error *err)
{
    const Table *table = graph_find_table(engine->graph, ((TableHoldCall *)call)->table, err);
    return !table || !table->schedule.hold ||
           (!table->awaits_claim &&
            (!group_is_refreshing(table->group) || error_is_set(&table->group->retry.error)));
}

/* Resuming a table whose auto_refresh is off means turning that on. */
static bool enable_auto_refresh(Service *service, const ProjectTable *table, Error *err)
{
    if (!table->def.manual)
        return true;
    Arena arena = { 0 };
    RawDef raw_def = *project_raw_def(service->project, table->def.name);
    raw_def_set_option(&arena, &raw_def, "auto_refresh", NULL);
    StoredDefinition stored = { .name = raw_def.name, .text = ddl_print(&arena, &raw_def) };
    Revision revision = { .catalog = { .definitions = &stored, .definition_count = 1 } };
    Project *project = NULL;
    bool ok = definitions_check_not_from_file(&raw_def, err) &&
              (project = definitions_build_revised(service, &revision, err)) &&
              definitions_apply(service, &revision, project, err);
    if (!ok)
        error_context(err, "cannot turn auto_refresh on");
    project_free(project);
    arena_free(&arena);
    return ok;
}

bool control_set_hold(Service *service, const char *name, Hold hold, Error *err)
{
    bool paused = hold != HOLD_NONE;
    if (!service_lock(service, err))
        return false;
    Project *project = service_project(service);
    const ProjectTable *table = project_table(project, name, err);
    bool ok =
        table && (paused || enable_auto_refresh(service, table, err)) &&
        admin_set_hold(service->admin, table->def.name, hold, err) &&
        service_call(service, &(TableHoldCall){ { .step = step_set_hold }, name, hold }.call, err);
    service_unlock(service);
    project_free(project);
    TableHoldCall await = { { .step = step_await_pause }, name, hold };
    ok = ok && (!paused || service_call(service, &await.call, err));
    if (ok)
        service_await_report(service);
    return ok;
}

/* One of the tables that a WaitCall is waiting for. */
typedef struct AwaitedTable {
    const char *name;
    bool is_requested;
    bool is_done;
    /* The table's values at the time when its refresh was requested. */
    int64_t refresh_id;
    uint64_t failure_count;
} AwaitedTable;

/* Waits until tables have published everything up to the end offsets that their topics had. */
typedef struct WaitCall {
    EngineCall call;
    Arena arena;
    /* NULL for a plain wait, which refreshes only the tables that are behind. */
    const RefreshRequest *request;
    bool is_for_build; /* wait only for the first refresh under the current definition */
    bool refused;      /* result: the call failed because the target rejected the table */
    AwaitedTable *tables;
    size_t table_count;
    const SourceDef **sources; /* one for each topic option that the tables read */
    NamedOffsets *ends;
    size_t source_count;
} WaitCall;

static const NamedOffsets *find_end_offsets(const WaitCall *wait, const char *topic)
{
    static const NamedOffsets none = { 0 };
    for (size_t i = 0; i < wait->source_count; i++) {
        if (strcmp(wait->sources[i]->topic, topic) == 0)
            return wait->ends ? &wait->ends[i] : &none;
    }
    return NULL;
}

static void add_topics(WaitCall *wait, const Project *project, const ProjectTable *table,
                       bool *seen)
{
    if (seen[table - project->tables])
        return;
    seen[table - project->tables] = true;
    for (size_t i = 0; i < table->full_input_count; i++)
        add_topics(wait, project, &project->tables[table->full_inputs[i]], seen);
    for (size_t i = 0; i < table->read_count; i++) {
        const SourceDef *relation = table->reads[i];
        const ProjectTable *read = project_table_of(project, relation);
        if (read)
            add_topics(wait, project, read, seen);
        else if (relation->topic && !find_end_offsets(wait, relation->topic))
            *ARENA_PUSH(&wait->arena, wait->sources, wait->source_count) = relation;
    }
}

/* Fails with the table's state and the reason for it. `sqlstate` is set only for a timeout. */
static bool fail_with_condition(const Table *table, const char *sqlstate, Error *err)
{
    Condition condition = table_condition(table);
    const char *name = table->spec->def.name.display;
    if (error_is_set(&condition.reason) || table_is_blocked(table, &condition.reason)) {
        error_move(err, &condition.reason);
        error_context(err, "table \"%s\" is %s", name, condition.state);
    } else {
        error_fill(err, SQLSTATE_WRONG_STATE, "table \"%s\" is %s", name, condition.state);
    }
    if (sqlstate) {
        error_context(err, "timed out");
        memcpy(err->sqlstate, sqlstate, sizeof err->sqlstate);
    }
    return false;
}

static bool has_read_to_ends(const WaitCall *wait, const Table *table)
{
    for (size_t i = 0; i < table->source_count; i++) {
        const Source *source = table->sources[i];
        const NamedOffsets *end = find_end_offsets(wait, source->def->topic);
        if (end && !source_has_read(source, end))
            return false;
    }
    return true;
}

/*
 * Whether waiting is useless, because the table's group has a source that cannot go on, a lasting
 * doubt, or a request for ids that was refused.
 */
static bool is_stuck(const WaitCall *wait, const Table *table)
{
    const Group *group = table->group;
    for (size_t i = 0; i < group->table_count; i++) {
        const Table *member = group->tables[i];
        if (table_node_without_disk_space(&member->node) || table_is_refused_ids(member) ||
            (has_read_to_ends(wait, member) && table_has_lasting_doubt(member)))
            return true;
        for (size_t n = 0; n < member->source_count; n++) {
            const Source *source = member->sources[n];
            const NamedOffsets *end = find_end_offsets(wait, source->def->topic);
            bool is_topic_gone =
                source->topic.state == TOPIC_MISSING && !source_is_checking(source) &&
                (!end || end->offsets.count == 0) &&
                table_has_caught_up(member) != table_node_has_scanned(&member->node);
            if (source_has_stopped_for_good(source) ||
                (is_topic_gone && !source->backup.is_restoring) ||
                source_is_stuck_in_transaction(source) || source->hold ||
                (source_needs_help(source) && table_is_held(member)))
                return true;
        }
    }
    return false;
}

static void request_refresh(WaitCall *wait, AwaitedTable *awaited, Table *table)
{
    const RefreshRequest *request = wait->request;
    if (!awaited->is_requested) {
        if (request && request->full && !request->no_data && !table_is_building(table) &&
            !table->spec->full)
            table_rebuild(table, NULL);
        retry_now(&table->group->retry);
        awaited->refresh_id = table->published.refresh_id;
        awaited->failure_count = table->schedule.failure_count;
        awaited->is_requested = true;
    }
    table_schedule_request(
        &table->schedule,
        &(RequestedRefresh){ .by = wait,
                             .trigger = request ? TRIGGER_MANUAL : TRIGGER_WAIT,
                             .partition = request ? (char *)request->partition : NULL,
                             .no_data = request && request->no_data });
}

static bool is_up_to_date(const Table *table)
{
    return !table->node.depends_on_time && !table_is_behind(table) &&
           !group_failed_query(table->group) && !table_failing(table);
}

/*
 * Checks whether the table is done, and requests its refresh once it is ready for one. Returns
 * false if the wait has failed.
 */
static bool step_table(WaitCall *wait, AwaitedTable *awaited, Table *table, Error *err)
{
    if (table->awaits_claim)
        return true;
    const RefreshRequest *request = wait->request;
    bool emptying = request ? request->no_data : table->schedule.request.no_data;
    awaited->is_done = wait->is_for_build
                           ? !table->published.is_outdated
                           : awaited->is_requested && table->schedule.request.by != wait &&
                                 table->published.refresh_id > awaited->refresh_id;
    if (awaited->is_done)
        return true;
    if (wait->is_for_build && retry_is_refused(&table->group->retry)) {
        wait->refused = true;
        error_copy(err, &table->group->retry.error);
        return false;
    }
    if ((!request && (table_is_suspended(table) || group_paused_member(table->group))) ||
        (awaited->is_requested && table->schedule.failure_count > awaited->failure_count) ||
        (!emptying && is_stuck(wait, table)))
        return fail_with_condition(table, NULL, err);
    if (table->schedule.request.by || group_is_busy(table->group) ||
        !(emptying || has_read_to_ends(wait, table)))
        return true;
    if (!request && is_up_to_date(table))
        awaited->is_done = true;
    else if (!request || !request->full || !table_is_sealed(table))
        request_refresh(wait, awaited, table);
    else
        return fail_with_condition(table, NULL, err);
    return true;
}

static bool step_wait(EngineCall *call, Engine *engine, Error *err)
{
    WaitCall *wait = (WaitCall *)call;
    bool expired = clock_steady_ms() >= call->deadline_ms, is_done = true, ok = true;
    for (size_t i = 0; ok && i < wait->table_count; i++) {
        AwaitedTable *awaited = &wait->tables[i];
        if (awaited->is_done)
            continue;
        Table *table = graph_find_table(engine->graph, awaited->name, err);
        ok = table && step_table(wait, awaited, table, err) &&
             (awaited->is_done || !expired || fail_with_condition(table, SQLSTATE_CANCELED, err));
        is_done &= awaited->is_done;
    }
    for (size_t i = 0; !ok && i < engine->graph->table_count; i++) {
        if (graph_table(engine->graph, i)->schedule.request.by == wait)
            table_schedule_request(&graph_table(engine->graph, i)->schedule, NULL);
    }
    if (is_done || !ok)
        requests_set_report(engine->requests, true);
    return is_done || !ok;
}

static bool add_table(WaitCall *wait, const Project *project, const char *name, Error *err)
{
    const ProjectTable *table = project_table(project, name, err);
    if (!table)
        return false;
    *ARENA_PUSH(&wait->arena, wait->tables, wait->table_count) = (AwaitedTable){ .name = name };
    add_topics(wait, project, table, ARENA_NEW(&wait->arena, bool, project->table_count));
    return true;
}

static bool run_wait(Service *service, WaitCall *wait, Error *err)
{
    wait->call.step = step_wait;
    if (wait->is_for_build || (wait->request && wait->request->no_data))
        wait->source_count = 0;
    wait->ends = ARENA_NEW(&wait->arena, NamedOffsets, wait->source_count);
    bool ok = end_offsets_of_sources(&service->options.config->kafka, wait->sources,
                                     wait->source_count, wait->ends, err) &&
              service_call(service, &wait->call, err);
    for (size_t i = 0; i < wait->source_count; i++)
        named_offsets_free(&wait->ends[i]);
    service_await_report(service);
    return ok;
}

static bool wait_for_table(Service *service, WaitCall *wait, const char *name, Error *err)
{
    const RefreshRequest *request = wait->request;
    Project *project = service_project(service);
    bool ok = add_table(wait, project, name, err) &&
              (!request || !request->partition ||
               partitioning_check_refresh(&project_table(project, name, err)->def,
                                          request->partition_column, request->partition, err)) &&
              run_wait(service, wait, err);
    arena_free(&wait->arena);
    project_free(project);
    return ok;
}

bool control_refresh(Service *service, const RefreshRequest *request, Error *err)
{
    if (request->no_data && request->partition)
        return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "WITH NO DATA empties a whole table, not one partition");
    WaitCall wait = { .call.timeout_ms = request->timeout_ms, .request = request };
    return wait_for_table(service, &wait, request->table, err);
}

bool control_await_build(Service *service, const char *table, int64_t timeout_ms, bool *refused,
                         Error *err)
{
    WaitCall wait = { .call.timeout_ms = timeout_ms, .is_for_build = true };
    bool ok = wait_for_table(service, &wait, table, err);
    *refused = wait.refused;
    return ok;
}

/*
 * Lists this worker's tables, except hidden ones and those that change only when someone refreshes
 * them.
 */
typedef struct ListTablesCall {
    EngineCall call;
    Arena *arena;
    const char **names;
    size_t count;
} ListTablesCall;

static bool step_list_tables(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    ListTablesCall *listing = (ListTablesCall *)call;
    for (size_t i = 0; i < engine->graph->table_count; i++) {
        const Table *table = graph_table(engine->graph, i);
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
    WaitCall wait = { .call.timeout_ms = timeout_ms };
    ListTablesCall all = { .call = { .step = step_list_tables, .timeout_ms = timeout_ms },
                           .arena = &wait.arena };
    bool ok = service_call(service, &all.call, err);
    Project *project = service_project(service);
    for (size_t i = 0; ok && i < (count ? count : all.count); i++)
        ok = add_table(&wait, project, count ? tables[i] : all.names[i], err);
    ok = ok && run_wait(service, &wait, err);
    arena_free(&wait.arena);
    project_free(project);
    return ok;
}
