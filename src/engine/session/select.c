/*
 * SELECT. PostgreSQL always has the last word, so that values look the same however they were had.
 * It is given, in order of preference: the query itself, if that names no source; a query over a
 * dynamic table that covers it; the result of a throw-away build, to sort; or the query over copies
 * of the sources.
 */
#include "adhoc_query.h"
#include "engine/monitor/condition.h"
#include "execution.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/partitioning.h"
#include "freshet/sql/collate.h"
#include "freshet/sql/parse.h"
#include "freshet/sql/query.h"
#include "freshet/sql/view_matching.h"
#include <strings.h>

typedef struct Query {
    Execution *run;
    Project *project;
    AdhocQuery *adhoc;
    ViewMatchQuery question;
    References references;
    const PlanNode *plan;
    Error refusal; /* why there is no plan */

    UserQuery user_query;
    const SourceDef **sources; /* those that it names */
    size_t source_count;
    const char *method; /* for EXPLAIN; NULL if the query went to the target as it is */
    bool builds;
} Query;

static const char *copy_name(const Query *query, size_t index)
{
    return arena_printf(&query->run->arena, "freshet_source_%zu", index);
}

static void find_sources(Query *query)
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

/* A subquery that gives the table's text the project's collation; NULL if none is needed. */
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

static const char *stand_in(void *context, Name relation)
{
    const Query *query = context;
    const Project *project = query->project;
    for (size_t i = 0; i < query->source_count; i++) {
        if (name_equal(query->sources[i]->name, relation))
            return copy_name(query, i);
    }
    const ProjectTable *table = project_table_named(project, relation);
    if (!table)
        return NULL;
    Arena *arena = &query->run->arena;
    bool is_elsewhere = table->def.target_table.name != NULL;
    const char *name = name_quoted(arena, is_elsewhere ? table->def.target_table : relation);
    const char *collated = collated_table(arena, project, table, name);
    return collated ? collated : is_elsewhere ? name : NULL;
}

static bool needs_renaming(Query *query)
{
    for (size_t i = 0; i < query->references.relation_count; i++) {
        if (stand_in(query, query->references.relations[i].name))
            return true;
    }
    return false;
}

/* Apache Cloudberry has this function in pg_catalog. The two schemas' spellings are equally long.
 */
static const char *redirect_schedule_function(Query *query)
{
    char *text = arena_strdup(&query->run->arena, query->question.text);
    for (size_t i = 0; i < query->references.function_count; i++) {
        const FunctionUse *use = &query->references.functions[i];
        if (strcmp(use->name, "pg_get_dynamic_table_schedule") == 0 &&
            strncasecmp(text + use->position - 1, "pg_catalog.", 11) == 0)
            memmove(text + use->position - 1, "   freshet", 10);
    }
    return text;
}

/* A query on nothing but the target's own relations, such as its catalog, is left as it is. */
static bool follows_project(const Query *query)
{
    for (size_t i = 0; i < query->references.relation_count; i++) {
        if (project_raw_def(query->project, query->references.relations[i].name))
            return true;
    }
    return query->references.relation_count == 0;
}

static bool pass_on(Query *query)
{
    Execution *run = query->run;
    const char *text = redirect_schedule_function(query);
    if (follows_project(query) &&
        !(text = query_collate(&run->arena, query->project, text, run->err)))
        return false;
    query->user_query.sql =
        needs_renaming(query)
            ? query_rename_relations(&run->arena, text, (RelationRenaming){ stand_in, query },
                                     run->err)
            : parse_add_aliases(&run->arena, bytes_str(text), run->err);
    return query->user_query.sql != NULL;
}

typedef struct Fitness {
    EngineCall call;
    const Project *project;
    int64_t *lags_ms; /* for each table; -1 if it may not answer */
} Fitness;

static bool step_fitness(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    Fitness *fitness = (Fitness *)call;
    for (size_t i = 0; i < fitness->project->table_count; i++) {
        fitness->lags_ms[i] = -1;
        if (engine->graph->project != fitness->project)
            continue;
        const Table *table = &engine->graph->tables[i];
        const TableDef *def = &table->spec->def;
        Condition now = table_condition(table);
        error_clear(&now.reason);
        if (strcmp(now.state, "running") == 0 && !table->spec->hidden &&
            !table->published.is_outdated && !table->published.is_unpopulated &&
            !table->node.depends_on_time && !table_is_exported(def) &&
            !partitioning_may_differ_from_query(def->partitioning))
            fitness->lags_ms[i] = lag_since_ms(table_behind_since_ms(table));
    }
    return true;
}

/* The freshest of the tables that cover it. Leaves the selection without SQL if there is none. */
static bool find_answer(Query *query)
{
    Execution *run = query->run;
    const Project *project = query->project;
    Fitness fitness = { { .step = step_fitness },
                        project,
                        ARENA_NEW(&run->arena, int64_t, project->table_count) };
    if (!service_call(run->service, &fitness.call, run->err))
        return false;
    int64_t best_ms = INT64_MAX;
    for (size_t i = 0; i < project->table_count; i++) {
        int64_t lag_ms = fitness.lags_ms[i];
        const char *sql =
            lag_ms >= 0 && lag_ms < best_ms
                ? view_match_sql(&run->arena, project, &project->tables[i], &query->question)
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

static bool collate_answer(Query *query)
{
    Execution *run = query->run;
    const char **sql = &query->user_query.sql;
    if (!query->project->collation_override)
        return true;
    *sql = query_collate(&run->arena, query->project, *sql, run->err);
    *sql = *sql ? query_rename_relations(&run->arena, *sql, (RelationRenaming){ stand_in, query },
                                         run->err)
                : NULL;
    return *sql != NULL;
}

static void stage(Query *query, const char *name, const PlanNode *plan, const SourceDef *keyed)
{
    UserQuery *user_query = &query->user_query;
    adhoc_query_add(query->adhoc, plan, query->question.zone);
    *ARENA_PUSH(&query->run->arena, user_query->staged, user_query->staged_count) =
        (StagedTable){ .name = name,
                       .schema = &plan->schema,
                       .key = keyed ? keyed->key : NULL,
                       .key_count = keyed ? keyed->key_count : 0,
                       .collation = project_override_name(query->project) };
}

static bool copy_sources(Query *query)
{
    Execution *run = query->run;
    for (size_t i = 0; i < query->source_count; i++) {
        const SourceDef *source = query->sources[i];
        QueryInput all = { .text = arena_printf(&run->arena, "SELECT * FROM %s",
                                                name_quoted(&run->arena, source->name)),
                           .sources = source,
                           .source_count = 1 };
        const PlanNode *plan = query_plan(adhoc_query_arena(query->adhoc), &all, run->err);
        if (!plan)
            return false;
        stage(query, copy_name(query, i), plan, source);
    }
    query->method = "PostgreSQL runs the query over copies of its sources";
    return pass_on(query);
}

static bool choose_method(Query *query)
{
    Execution *run = query->run;
    if (!query_references(&run->arena, query->question.text, &query->references, run->err))
        return span_locate_error(&run->statement.query, run->err);
    references_mappings(&run->arena, &query->references, &query->user_query.mappings);
    find_sources(query);
    if (query->source_count == 0)
        return pass_on(query);

    QueryInput input = { .text = query->question.text,
                         .sources = query->project->sources,
                         .source_count = query->project->source_count,
                         .zone = query->question.zone,
                         .collation = query->project->collation,
                         .mappings = &(IdMappings){ 0 } };
    query->plan = query_plan(adhoc_query_arena(query->adhoc), &input, &query->refusal);
    query->question.schema = query->plan ? &query->plan->schema : NULL;
    if (run->settings.answer_from_tables && !find_answer(query))
        return false;
    if (query->user_query.sql)
        return collate_answer(query);

    const char *order = query->plan && !query->user_query.mappings.count
                            ? view_match_order_by(&run->arena, &query->question)
                            : NULL;
    if (!order)
        return copy_sources(query);
    stage(query, "freshet_result", query->plan, NULL);
    if (!*order)
        query->user_query.staged[0].collation = NULL; /* the target need not have it */
    query->user_query.sql = arena_printf(&run->arena, "SELECT * FROM freshet_result%s", order);
    query->method = "Built from the mirrors of its sources";
    query->builds = true;
    return true;
}

/* A position in edited text means nothing to the user, but Freshet's planner may know the place. */
static bool select_rows(Query *query, const char *verb)
{
    Execution *run = query->run;
    UserQuery user_query = query->user_query;
    user_query.sql = arena_printf(&run->arena, "%s%s", verb, user_query.sql);
    if (execution_select(run, &user_query))
        return true;
    if (error_is_set(&query->refusal) && error_is(run->err, query->refusal.sqlstate))
        error_move(run->err, &query->refusal);
    else if (strlen(user_query.sql) != strlen(query->question.text))
        run->err->position = 0;
    return run->err->position ? span_locate_error(&run->statement.query, run->err) : false;
}

static bool answer(Query *query)
{
    Execution *run = query->run;
    UserQuery *user_query = &query->user_query;
    /* A mistake should show before any source is copied. */
    if (user_query->staged_count &&
        ((!query->builds && !select_rows(query, "EXPLAIN ")) ||
         !adhoc_query_run(query->adhoc, run->service, run->settings.timeout_ms, run->err)))
        return false;
    for (size_t i = 0; i < user_query->staged_count; i++)
        user_query->staged[i].rows = *adhoc_query_rows(query->adhoc, i);
    return select_rows(query, "");
}

static bool explain(Query *query)
{
    Execution *run = query->run;
    if (!query->builds && !select_rows(query, "EXPLAIN "))
        return false;
    if (query->builds) {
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

static bool run_query(Execution *run, bool (*finish)(Query *))
{
    Query query = { .run = run,
                    .project = service_informed_project(run->service, run->err),
                    .question = { .text = run->statement.query.text, .zone = run->settings.zone } };
    if (!query.project)
        return false;
    query.adhoc = adhoc_query_new(query.project);
    bool ok = choose_method(&query) && finish(&query);
    error_clear(&query.refusal);
    adhoc_query_free(query.adhoc);
    project_free(query.project);
    return ok;
}

bool execute_query(Execution *run)
{
    return run_query(run, answer);
}

bool explain_query(Execution *run)
{
    return run_query(run, explain);
}
