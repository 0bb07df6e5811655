/*
 * Runs SELECT. The final rows always come from PostgreSQL, so that values are formatted the same
 * way however they were computed. PostgreSQL is given the first of these that is possible:
 *
 *   1. The query itself, if it names no source.
 *   2. A query over a dynamic table that covers it, if the session's settings allow that.
 *   3. The result of an ad-hoc query over the mirrors, which it only has to sort.
 *   4. The query itself, over temporary copies of the sources.
 */
#include <strings.h>

#include "adhoc_query.h"
#include "engine/monitor/condition.h"
#include "execution.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/partitioning.h"
#include "freshet/sql/collate.h"
#include "freshet/sql/parse.h"
#include "freshet/sql/query.h"
#include "freshet/sql/view_matching.h"

typedef struct SelectQuery {
    Execution *run;
    Project *project;
    AdhocQuery *adhoc;
    ViewMatchQuery match_query;
    References references;
    const PlanNode *plan;
    Error plan_error; /* why `plan` is NULL */

    UserQuery user_query;
    const SourceDef **sources; /* the sources that the query names */
    size_t source_count;
    const char *method; /* for EXPLAIN; NULL if the query went to the target as it is */
    bool is_built_from_mirrors;
} SelectQuery;

static const char *copy_name(const SelectQuery *query, size_t index)
{
    return arena_printf(&query->run->arena, "freshet_source_%zu", index);
}

static void find_sources(SelectQuery *query)
{
    const Project *project = query->project;
    for (const SourceDef *source = project->sources;
         source < project->sources + project->source_count; source++) {
        bool is_named = false;
        for (size_t i = 0; i < query->references.relation_count; i++)
            is_named |= name_equal(query->references.relations[i].name, source->name);
        if (is_named)
            *ARENA_PUSH(&query->run->arena, query->sources, query->source_count) = source;
    }
}

/*
 * Returns a subquery that gives the table's text columns the project's collation; or NULL if none
 * is needed.
 */
static const char *collated_table(Arena *arena, const Project *project, const ProjectTable *table,
                                  const char *relation)
{
    const Schema *schema = &table->plan->schema;
    const char *collation = project_override_name(project), *list = "";
    bool is_needed = false;
    for (size_t i = 0; collation && i < schema->count; i++) {
        Type type = schema->columns[i].type;
        bool is_plain = type_is_collatable(type.id) && !type.collation;
        list = arena_printf(arena, "%s%s%s%s%s", list, i ? ", " : "",
                            name_quoted_part(arena, schema->columns[i].name),
                            is_plain ? " COLLATE " : "",
                            is_plain ? name_quoted_part(arena, collation) : "");
        is_needed |= is_plain;
    }
    return is_needed ? arena_printf(arena, "(SELECT %s FROM %s)", list, relation) : NULL;
}

/*
 * Returns the SQL that the target should read in place of the relation, or NULL if the relation
 * needs no replacement.
 */
static const char *replacement_relation(void *context, Name relation)
{
    const SelectQuery *query = context;
    const Project *project = query->project;
    for (size_t i = 0; i < query->source_count; i++) {
        if (name_equal(query->sources[i]->name, relation))
            return copy_name(query, i);
    }
    const ProjectTable *table = project_table_named(project, relation);
    if (!table)
        return NULL;
    Arena *arena = &query->run->arena;
    bool has_target_table = table->def.target_table.name != NULL;
    const char *name = name_quoted(arena, has_target_table ? table->def.target_table : relation);
    const char *collated = collated_table(arena, project, table, name);
    return collated ? collated : has_target_table ? name : NULL;
}

static bool needs_renaming(SelectQuery *query)
{
    for (size_t i = 0; i < query->references.relation_count; i++) {
        if (replacement_relation(query, query->references.relations[i].name))
            return true;
    }
    return false;
}

/*
 * Apache Cloudberry has pg_get_dynamic_table_schedule in pg_catalog, and Freshet has it in its own
 * schema. The replacement is padded to the same length, so that positions in the query do not move.
 */
static const char *redirect_schedule_function(SelectQuery *query)
{
    char *text = arena_strdup(&query->run->arena, query->match_query.text);
    for (size_t i = 0; i < query->references.function_count; i++) {
        const FunctionUse *use = &query->references.functions[i];
        if (strcmp(use->name, "pg_get_dynamic_table_schedule") == 0 &&
            strncasecmp(text + use->position - 1, "pg_catalog.", 11) == 0)
            memmove(text + use->position - 1, "   freshet", 10);
    }
    return text;
}

/*
 * A query that reads only the target's own relations, such as its catalog, keeps the target's
 * collation.
 */
static bool uses_project_collation(const SelectQuery *query)
{
    for (size_t i = 0; i < query->references.relation_count; i++) {
        if (project_raw_def(query->project, query->references.relations[i].name))
            return true;
    }
    return query->references.relation_count == 0;
}

static bool rewrite_for_target(SelectQuery *query)
{
    Execution *run = query->run;
    const char *text = redirect_schedule_function(query);
    if (uses_project_collation(query) &&
        !(text = query_collate(&run->arena, query->project, text, run->err)))
        return false;
    query->user_query.sql =
        needs_renaming(query)
            ? query_rename_relations(&run->arena, text,
                                     (RelationRenaming){ replacement_relation, query }, run->err)
            : parse_add_aliases(&run->arena, bytes_str(text), run->err);
    return query->user_query.sql != NULL;
}

typedef struct TableLagsCall {
    EngineCall call;
    const Project *project;
    int64_t *lags_ms; /* result: each table's lag, or -1 if it cannot be used to answer queries */
} TableLagsCall;

static bool step_table_lags(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    TableLagsCall *lags = (TableLagsCall *)call;
    for (size_t i = 0; i < lags->project->table_count; i++) {
        lags->lags_ms[i] = -1;
        if (engine->graph->project != lags->project)
            continue;
        const Table *table = engine->graph->all_tables[engine->graph->outgoing_count + i];
        const TableDef *def = &table->spec->def;
        Condition condition = table_condition(table);
        error_clear(&condition.reason);
        if (strcmp(condition.state, "running") == 0 && !table->spec->hidden &&
            !table->published.is_outdated && !table->published.is_unpopulated &&
            !table->node.depends_on_time && !table_is_exported(def) &&
            !partitioning_may_differ_from_query(def->partitioning))
            lags->lags_ms[i] = lag_since_ms(table_behind_since_ms(table));
    }
    return true;
}

/*
 * Rewrites the query to read the freshest dynamic table that covers it. If there is none,
 * `user_query.sql` stays NULL.
 */
static bool find_covering_table(SelectQuery *query)
{
    Execution *run = query->run;
    const Project *project = query->project;
    TableLagsCall lags = { { .step = step_table_lags, .stop = &run->cancellation.stop },
                           project,
                           ARENA_NEW(&run->arena, int64_t, project->table_count) };
    if (!service_call(run->service, &lags.call, run->err))
        return false;
    int64_t best_ms = INT64_MAX;
    for (size_t i = 0; i < project->table_count; i++) {
        int64_t lag_ms = lags.lags_ms[i];
        const char *sql =
            lag_ms >= 0 && lag_ms < best_ms
                ? view_match_sql(&run->arena, project, &project->tables[i], &query->match_query)
                : NULL;
        if (!sql)
            continue;
        best_ms = lag_ms;
        query->user_query.sql = sql;
        query->method =
            arena_printf(&run->arena, "Answered from dynamic table %s, which is %lld ms behind",
                         project->tables[i].def.name.display, (long long)lag_ms);
    }
    return true;
}

static bool collate_covering_query(SelectQuery *query)
{
    Execution *run = query->run;
    const char **sql = &query->user_query.sql;
    if (!query->project->collation_override)
        return true;
    *sql = query_collate(&run->arena, query->project, *sql, run->err);
    *sql = *sql
               ? query_rename_relations(&run->arena, *sql,
                                        (RelationRenaming){ replacement_relation, query }, run->err)
               : NULL;
    return *sql != NULL;
}

static void add_staged_table(SelectQuery *query, const char *name, const PlanNode *plan,
                             const SourceDef *keyed)
{
    UserQuery *user_query = &query->user_query;
    adhoc_query_add(query->adhoc, plan, query->match_query.zone);
    *ARENA_PUSH(&query->run->arena, user_query->staged, user_query->staged_count) =
        (StagedTable){ .name = name,
                       .schema = &plan->schema,
                       .key = keyed ? keyed->key : NULL,
                       .key_count = keyed ? keyed->key_count : 0,
                       .collation = project_override_name(query->project) };
}

static bool copy_sources(SelectQuery *query)
{
    Execution *run = query->run;
    for (size_t i = 0; i < query->source_count; i++) {
        const SourceDef *source = query->sources[i];
        QueryInput all = { .text = arena_printf(&run->arena, "SELECT * FROM %s",
                                                name_quoted(&run->arena, source->name)),
                           .sources = source,
                           .source_count = 1,
                           .types = &query->project->types,
                           .collation = query->project->collation };
        const PlanNode *plan = query_plan(adhoc_query_arena(query->adhoc), &all, run->err);
        if (!plan)
            return false;
        add_staged_table(query, copy_name(query, i), plan, source);
    }
    query->method = "PostgreSQL runs the query over copies of its sources";
    return rewrite_for_target(query);
}

static bool choose_method(SelectQuery *query)
{
    Execution *run = query->run;
    if (!query_references(&run->arena, query->match_query.text, &query->references, run->err))
        return span_locate_error(&run->statement.query, run->err);
    references_mappings(&run->arena, &query->references, &query->user_query.mappings);
    query->user_query.types = &query->project->types;
    find_sources(query);
    if (query->source_count == 0)
        return rewrite_for_target(query);

    QueryInput input = { .text = query->match_query.text,
                         .sources = query->project->sources,
                         .source_count = query->project->source_count,
                         .types = &query->project->types,
                         .zone = query->match_query.zone,
                         .collation = query->project->collation,
                         .mappings = &(IdMappings){ 0 } };
    query->plan = query_plan(adhoc_query_arena(query->adhoc), &input, &query->plan_error);
    query->match_query.schema = query->plan ? &query->plan->schema : NULL;
    if (run->settings.answer_from_tables && !find_covering_table(query))
        return false;
    if (query->user_query.sql)
        return collate_covering_query(query);

    const char *order = query->plan && !query->user_query.mappings.count
                            ? view_match_order_by(&run->arena, &query->match_query)
                            : NULL;
    if (!order)
        return copy_sources(query);
    add_staged_table(query, "freshet_result", query->plan, NULL);
    if (!*order)
        query->user_query.staged[0].collation = NULL; /* unused, and the target may lack it */
    query->user_query.sql = arena_printf(&run->arena, "SELECT * FROM freshet_result%s", order);
    query->method = "Built from the mirrors of its sources";
    query->is_built_from_mirrors = true;
    return true;
}

/*
 * Runs the query in the target. An error's position in rewritten text means nothing to the user, so
 * it is dropped. If Freshet's planner found the same error, its report is used, which has the right
 * position.
 */
static bool run_in_target(SelectQuery *query, bool only_explains)
{
    Execution *run = query->run;
    UserQuery user_query = query->user_query;
    user_query.sql =
        arena_printf(&run->arena, "%s%s", only_explains ? "EXPLAIN " : "", user_query.sql);
    if (only_explains ? execution_run_in_target(run, &user_query)
                      : execution_stream_from_target(run, &user_query))
        return true;
    if (error_is_set(&query->plan_error) && error_is(run->err, query->plan_error.sqlstate))
        error_move(run->err, &query->plan_error);
    else if (strlen(user_query.sql) != strlen(query->match_query.text))
        run->err->position = 0;
    return run->err->position ? span_locate_error(&run->statement.query, run->err) : false;
}

static bool fetch_rows(SelectQuery *query)
{
    Execution *run = query->run;
    UserQuery *user_query = &query->user_query;
    /* EXPLAIN finds a mistake in the query before any source is copied. */
    if (user_query->staged_count &&
        ((!query->is_built_from_mirrors && !run_in_target(query, true)) ||
         !adhoc_query_run(query->adhoc, run)))
        return false;
    for (size_t i = 0; i < user_query->staged_count; i++)
        user_query->staged[i].rows = *adhoc_query_rows(query->adhoc, i);
    return run_in_target(query, false);
}

static bool explain(SelectQuery *query)
{
    Execution *run = query->run;
    if (!query->is_built_from_mirrors && !run_in_target(query, true))
        return false;
    if (query->is_built_from_mirrors) {
        Buf text = { 0 };
        plan_explain(query->plan, &text);
        execution_add_column(run, "QUERY PLAN");
        execution_add_lines(run, buf_str(&text));
        buf_free(&text);
    }
    if (query->method)
        json_array_insert_new(json_object_get(run->result, "rows"), 0,
                              json_pack("[s]", query->method));
    return true;
}

/* A file may describe a relation that is no source, such as a view of the upstream database. */
static void explain_unreadable(const SelectQuery *query)
{
    Error reason = { 0 };
    for (size_t i = 0; i < query->references.relation_count; i++) {
        if (!project_check_readable(query->project, query->references.relations[i].name, &reason)) {
            error_move(query->run->err, &reason);
            return;
        }
    }
}

static bool run_query(Execution *run, bool (*finish)(SelectQuery *))
{
    SelectQuery query = { .run = run,
                          .project = service_project_with_locale(run->service, run->err),
                          .match_query = { .text = run->statement.query.text,
                                           .zone = run->settings.zone } };
    if (!query.project)
        return false;
    query.adhoc = adhoc_query_new(query.project);
    bool ok = choose_method(&query) && finish(&query);
    if (!ok && error_is(run->err, SQLSTATE_UNDEFINED_TABLE))
        explain_unreadable(&query);
    error_clear(&query.plan_error);
    adhoc_query_free(query.adhoc);
    project_free(query.project);
    return ok;
}

bool execute_query(Execution *run)
{
    return run_query(run, fetch_rows);
}

bool explain_query(Execution *run)
{
    return run_query(run, explain);
}
