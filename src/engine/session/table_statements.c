/*
 * Runs the statements that control or show tables without changing their definitions: SUSPEND,
 * RESUME, REFRESH, ANALYZE, EXPLAIN, and SHOW for tables and sources.
 */
#include <strings.h>

#include "execution.h"
#include "explain_analyze.h"
#include "freshet/engine/control.h"

static bool check_table(Execution *run)
{
    Project *project = service_project(run->service);
    run->statement.any_kind = false;
    run->statement.raw_def.kind = DEF_TABLE;
    bool found = execution_find(run, project, &run->statement.objects[0]) != NULL;
    project_free(project);
    return found;
}

bool execute_pause(Execution *run)
{
    const Statement *statement = &run->statement;
    if (check_table(run))
        return control_set_hold(run->service, statement->raw_def.name.display,
                                statement->kind == STATEMENT_SUSPEND ? HOLD_PAUSED : HOLD_NONE,
                                run->err);
    if (!statement->if_exists || !error_is(run->err, SQLSTATE_UNDEFINED_TABLE))
        return false;
    execution_notice(run, "%s, skipping", run->err->message);
    error_clear(run->err);
    return true;
}

static bool read_refresh_option(Execution *run, const RawOption *option, RefreshRequest *request)
{
    const char *mode = option->value.text;
    if (strcmp(option->name.text, "refresh_mode") != 0)
        return span_error(&option->name, run->err, SQLSTATE_INVALID_PARAMETER,
                          "the only option of REFRESH is refresh_mode");
    request->full = strcasecmp(mode, "full") == 0;
    return request->full || strcasecmp(mode, "incremental") == 0 || strcasecmp(mode, "auto") == 0 ||
           span_error(&option->value, run->err, SQLSTATE_INVALID_PARAMETER,
                      "refresh_mode must be auto, incremental or full");
}

bool execute_refresh(Execution *run)
{
    const Statement *statement = &run->statement;
    RefreshRequest request = { .table = statement->raw_def.name.display,
                               .no_data = statement->raw_def.no_data,
                               .partition_column = statement->key.text,
                               .partition = statement->value.text,
                               .timeout_ms = run->settings.timeout_ms };
    bool ok = check_table(run);
    for (size_t i = 0; ok && i < statement->raw_def.option_count; i++)
        ok = read_refresh_option(run, &statement->raw_def.options[i], &request);
    return ok && control_refresh(run->service, &request, run->err);
}

static bool is_analyzed(const Statement *statement, const ProjectTable *table)
{
    for (size_t i = 0; i < statement->object_count; i++) {
        if (strcmp(statement->objects[i].name.display, table->def.name.display) == 0)
            return true;
    }
    return statement->object_count == 0;
}

/* A source has no statistics to gather. */
bool execute_analyze(Execution *run)
{
    const Statement *statement = &run->statement;
    Project *project = service_project(run->service);
    Admin *admin = service_open_admin(run->service, run->err);
    bool ok = admin != NULL;
    for (size_t i = 0; ok && i < statement->object_count; i++)
        ok = execution_find(run, project, &statement->objects[i]) != NULL;
    for (size_t i = 0; ok && i < project->table_count; i++)
        ok = !is_analyzed(statement, &project->tables[i]) ||
             admin_analyze(admin, &project->tables[i], run->err);
    if (admin)
        service_close_admin(run->service, admin);
    project_free(project);
    return ok;
}

bool execute_show_list(Execution *run)
{
    static const char tables[] =
        "SELECT schema_name, table_name, refresh_mode, freshness, schedule, state, is_populated,"
        "  date_trunc('second', last_refresh) AS last_refresh, date_trunc('ms', lag) AS lag, "
        "reason "
        "FROM freshet.dynamic_tables WHERE worker = '%s' ORDER BY 1, 2";
    static const char sources[] = "SELECT source_name, topic, state, reason FROM freshet.sources "
                                  "WHERE worker = '%s' ORDER BY 1";
    /* The name needs no escaping: it can have only the characters that a topic's name can. */
    const char *worker = service_config(run->service)->name;
    const char *sql = run->statement.kind == STATEMENT_SHOW_TABLES
                          ? arena_printf(&run->arena, tables, worker)
                          : arena_printf(&run->arena, sources, worker);
    return execution_run_in_target(run, &(UserQuery){ .sql = sql });
}

bool execute_show_create(Execution *run)
{
    Project *project = service_project(run->service);
    const RawDef *raw_def = execution_find(run, project, &run->statement.objects[0]);
    if (raw_def) {
        execution_add_column(run, "definition");
        execution_add_row(run, (const char *[]){ ddl_print(&run->arena, raw_def) });
    }
    project_free(project);
    return raw_def != NULL;
}

static bool explain_table(Execution *run, const Project *project)
{
    const ProjectTable *table =
        project_table(project, run->statement.raw_def.name.display, run->err);
    if (!table)
        return false;
    Buf text = { 0 };
    if (table->full)
        buf_printf(&text,
                   "Full refresh: PostgreSQL runs the query over copies of what it reads\n%s",
                   table->full->reason ? table->full->reason : "");
    else
        plan_explain(table->plan, &text);
    execution_add_column(run, "QUERY PLAN");
    execution_add_lines(run, buf_str(&text));
    buf_free(&text);
    return true;
}

bool execute_explain(Execution *run)
{
    if (run->statement.query.text)
        return explain_query(run);
    if (run->statement.analyzes)
        return explain_analyze_table(run);
    Project *project = NULL;
    if (!run->statement.create_offset) {
        project = service_project(run->service);
    } else if (service_lock(run->service, run->err)) {
        project = execution_build_created(run, &(Revision){ 0 });
        service_unlock(run->service);
    }
    bool ok = project && explain_table(run, project);
    project_free(project);
    return ok;
}
