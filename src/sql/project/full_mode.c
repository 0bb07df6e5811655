/*
 * Sets up tables in full mode. PostgreSQL runs such a table's query, over copies of the sources and
 * incremental tables that it names. A copy is an ordinary incremental table, `SELECT * FROM x`,
 * that is hidden in freshet_data and published in the same transaction. So the query sees all its
 * inputs at one frontier, and full mode needs no recovery of its own.
 */
#include "columns_read.h"
#include "freshet/base/hash.h"
#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/partitioning.h"
#include "freshet/expr/function.h"
#include "freshet/sql/cast_types.h"
#include "freshet/sql/collate.h"
#include "freshet/sql/query.h"
#include "loader.h"

static bool is_one_of(const char *name, const char *const *list)
{
    while (*list && strcmp(*list, name) != 0)
        list++;
    return *list != NULL;
}

static const Function *find_function(Bytes name)
{
    const Function *function;
    for (size_t i = 0; (function = function_at(i)) && !bytes_equal(bytes_str(function->name), name);
         i++)
        continue;
    return function;
}

/* Whether equal arguments are known to give equal results. A user's function may read anything. */
static bool is_pure(const FunctionUse *call)
{
    static const char *const clock_functions[] = { "now", "transaction_timestamp",
                                                   "statement_timestamp", "age", NULL };
    static const char *const others[] = {
        "row_number",      "rank",       "dense_rank", "percent_rank",
        "cume_dist",       "ntile",      "lag",        "lead",
        "first_value",     "last_value", "nth_value",  "unnest",
        "generate_series", NULL
    };
    static const char *const schemas[] = { "pg_catalog", "freshet", NULL };
    const char *name = call->name;
    return (!call->schema || is_one_of(call->schema, schemas)) &&
           !is_one_of(name, clock_functions) &&
           (find_function(bytes_str(name)) || aggregate_exists(name) || is_one_of(name, others));
}

/* Whether the operator that the error points at is one that Freshet has, for other types. */
static bool is_known_operator(const Error *refusal, const SqlTokens *tokens)
{
    if (!bytes_starts_with(bytes_str(refusal->message), bytes_str("operator")))
        return false;
    for (const SqlToken *token = tokens->items; token < tokens->items + tokens->count; token++) {
        if (token->offset + 1 == refusal->position)
            return token->kind != TOKEN_SYMBOL || token_is(token, "!=") ||
                   find_function(token->text);
    }
    return true;
}

bool full_mode_is_fallback(const Error *refusal, const SqlTokens *tokens, RefreshMode mode)
{
    if (mode == REFRESH_INCREMENTAL)
        return false;
    if (error_is(refusal, SQLSTATE_FEATURE_NOT_SUPPORTED) ||
        error_is(refusal, SQLSTATE_UNDEFINED_OBJECT))
        return true;
    /*
     * The remaining errors are usually mistakes in the query, so most of them fall back only if the
     * user has set refresh_mode = full.
     */
    if (error_is(refusal, SQLSTATE_UNDEFINED_FUNCTION))
        return mode == REFRESH_FULL || !is_known_operator(refusal, tokens);
    return mode == REFRESH_FULL && (error_is(refusal, SQLSTATE_INVALID_DATETIME_FORMAT) ||
                                    error_is(refusal, SQLSTATE_UNUSABLE_COLLATION));
}

bool full_check_order(const ProjectLoader *loader, const PlanNode *plan)
{
    const Project *project = loader->project;
    if (!project->collation_override || !plan_orders_jsonb(plan, false) ||
        collation_same_order(project->collation,
                             collation_of_database(loader->arena, project->target_locale)))
        return true;
    error_fill(loader->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
               "PostgreSQL orders jsonb by the target's default collation, and not by \"%s\"",
               project->collation->name);
    error_hint(loader->err, "Set refresh_mode to auto or incremental.");
    return false;
}

bool full_check_relations(const ProjectLoader *loader, const TableDef *def,
                          const References *references, Error *full_mode_reason)
{
    const Project *project = loader->project;
    for (size_t i = 0; i < references->relation_count; i++) {
        const RelationUse *use = &references->relations[i];
        const ProjectTable *read = project_table_named(project, use->name);
        bool defined = project_raw_def(loader->project, use->name) != NULL;
        if (!defined && !table_has_external(def, use->name)) {
            Error *err = loader->err;
            error_fill(err, SQLSTATE_UNDEFINED_TABLE, "relation \"%s\" does not exist",
                       use->name.display);
            err->position = use->position;
            Suggestion nearest = { .typed = use->name.display };
            for (size_t n = 0; n < project->raw_def_count; n++)
                suggestion_offer(&nearest, project->raw_defs[n].name.display);
            if (!suggestion_hint(&nearest, err))
                error_hint(err, "Define it as a source; or, if it is a relation of the target, "
                                "name it in the option \"external\".");
            return false;
        }
        if (!error_is_set(full_mode_reason) && (!defined || (read && read->full))) {
            error_fill(full_mode_reason, SQLSTATE_FEATURE_NOT_SUPPORTED,
                       "\"%s\" is %s, whose changes are not seen", use->name.display,
                       defined ? "a table in full mode" : "a relation of the target");
            full_mode_reason->position = use->position;
        }
    }
    return true;
}

void references_mappings(Arena *arena, const References *references, IdMappings *mappings)
{
    for (size_t i = 0; i < references->function_count; i++) {
        const FunctionUse *use = &references->functions[i];
        const Function *function = find_function(bytes_str(use->name));
        Error ignored = { 0 };
        Name name;
        if (function && (function->flags & FN_ID) && use->second_argument &&
            name_parse(arena, use->second_argument, &name, &ignored))
            id_mappings_add(arena, mappings, name);
        error_clear(&ignored);
    }
}

void full_mode_enable(ProjectLoader *loader, ProjectTable *table, FullQuery *full)
{
    const References *references = &full->references;
    full->varies = references->varies;
    for (size_t i = 0; i < references->relation_count; i++)
        full->varies |= !project_raw_def(loader->project, references->relations[i].name);
    for (size_t i = 0; !full->varies && i < references->function_count; i++) {
        if (!is_pure(&references->functions[i]))
            *ARENA_PUSH(loader->arena, full->unknown_calls, full->unknown_call_count) =
                references->functions[i];
    }
    full->varies |= full->unknown_call_count > 0;
    references_mappings(loader->arena, references, &table->def.mappings);
    full->plan = table->plan;
    full->types = query_cast_types(loader->arena, table->types, table->def.query);
    table->full = full;
    table->plan =
        query_plan(loader->arena, &(QueryInput){ .text = "SELECT WHERE false" }, loader->err);
}

const char *full_copy_prefix(Arena *arena, Name table)
{
    return arena_printf(arena, "copy_%016llx_",
                        (unsigned long long)hash_bytes(bytes_str(table.display), 0));
}

static Name copy_name(Arena *arena, Name table, Name relation)
{
    uint64_t hash = hash_bytes(bytes_str(relation.display), 0);
    return name_of(
        arena, "freshet_data",
        arena_printf(arena, "%s%016llx", full_copy_prefix(arena, table), (unsigned long long)hash));
}

/*
 * Returns the relation of that name if it must be copied. Returns NULL if it is not defined, or is
 * a full-mode table that shows its whole result and so can be read directly.
 */
static const SourceDef *find_copied(const Project *project, Name name)
{
    const ProjectTable *table = project_table_named(project, name);
    if (!table || table->hidden)
        return project_source_named(project, name);
    return table->full && !partitioning_may_differ_from_query(table->def.partitioning)
               ? NULL
               : table->relation;
}

typedef struct CopyNamer {
    ProjectLoader *loader;
    Name table;
} CopyNamer;

/* A copy's name has no schema, so that a temporary table can stand in for it. */
static const char *name_copy(void *context, Name relation)
{
    const CopyNamer *namer = context;
    return find_copied(namer->loader->project, relation)
               ? copy_name(namer->loader->arena, namer->table, relation).name
               : NULL;
}

/* Returns a copy of the plan in which each text column without a collation has `collation`. */
static const PlanNode *collate_columns(Arena *arena, const PlanNode *plan,
                                       const Collation *collation)
{
    PlanNode *node = arena_memdup(arena, plan, sizeof *plan);
    Schema *schema = &node->schema;
    schema->columns = arena_memdup(arena, schema->columns, schema->count * sizeof(Column));
    for (size_t i = 0; i < schema->count; i++) {
        Type *type = &schema->columns[i].type;
        if (type_is_collatable(type->id) && !type->collation)
            type->collation = collation;
    }
    return node;
}

/* A column that the query cannot read is left empty, if the target might lack its type. */
static void put_copied_columns(Arena *arena, const ProjectTable *table, const SourceDef *relation,
                               Buf *out)
{
    const Schema *schema = &relation->schema;
    if (schema_is_standard(schema)) {
        buf_put_byte(out, '*');
        return;
    }
    bool *needed = ARENA_NEW(arena, bool, schema->count);
    references_mark_columns(&table->full->references, relation, needed);
    for (size_t i = 0; i < relation->key_count; i++)
        needed[relation->key[i]] = true;
    for (size_t i = 0; i < schema->count; i++) {
        bool is_copied = needed[i] || type_is_standard(schema->columns[i].type);
        buf_printf(out, "%s%s", i ? ", " : "", is_copied ? "" : "NULL AS ");
        name_quote_part(schema->columns[i].name, out);
    }
}

static ProjectTable make_copy(ProjectLoader *loader, const ProjectTable *table,
                              const SourceDef *relation)
{
    Buf query = { 0 };
    buf_put_str(&query, "SELECT ");
    put_copied_columns(loader->arena, table, relation, &query);
    buf_put_str(&query, " FROM ");
    name_quote(relation->name, &query);
    const TableDef *def = &table->def;
    ProjectTable copy = {
        .def = { .name = copy_name(loader->arena, def->name, relation->name),
                 .query = arena_string(loader->arena, buf_bytes(&query)),
                 .downstream = true },
        .hidden = true,
        .references = &table->full->references,
        .types = table->types,
        .memory = table->memory,
    };
    buf_free(&query);
    QueryInput input = { .text = copy.def.query,
                         .sources = relation,
                         .source_count = 1,
                         .types = table->types,
                         .zone = def->zone,
                         .collation = loader->project->collation };
    copy.plan = query_plan(loader->arena, &input, loader->err);
    if (copy.plan && loader->project->collation_override)
        copy.plan = collate_columns(loader->arena, copy.plan, loader->project->collation_override);
    if (copy.plan)
        copy.read_count = plan_reads(loader->arena, copy.plan, &copy.reads);
    return copy;
}

/*
 * A full-mode table with stale or expired partitions is not stored whole anywhere, so its copy runs
 * the table's query again.
 */
static ProjectTable make_full_table_copy(ProjectLoader *loader, const ProjectTable *table,
                                         const ProjectTable *read)
{
    return (ProjectTable){
        .def = { .name = copy_name(loader->arena, table->def.name, read->def.name),
                 .query = read->def.query,
                 .downstream = true,
                 .mappings = read->def.mappings,
                 .zone = read->def.zone },
        .plan = read->plan,
        .full = read->full,
        .full_input_names = read->full_input_names,
        .full_input_count = read->full_input_count,
        .hidden = true,
        .references = &table->full->references,
        .types = table->types,
        .memory = table->memory,
    };
}

static bool has_input(const ProjectTable *table, Name name)
{
    for (size_t i = 0; i < table->full_input_count; i++) {
        if (strcmp(table->full_input_names[i], name.display) == 0)
            return true;
    }
    return false;
}

static bool add_input(ProjectLoader *loader, PlannedTable *planned, Name name)
{
    Arena *arena = loader->arena;
    ProjectTable *table = &planned->table;
    FullQuery *full = (FullQuery *)table->full;
    const SourceDef *relation = find_copied(loader->project, name);
    const ProjectTable *read = project_table_named(loader->project, name);
    Name input = relation ? copy_name(arena, table->def.name, name) : name;
    if (!(relation || (read && read->full)) || has_input(table, input))
        return true;
    *ARENA_PUSH(arena, table->full_input_names, table->full_input_count) = input.display;
    if (!relation)
        return true;
    ProjectTable copy = read && read->full ? make_full_table_copy(loader, table, read)
                                           : make_copy(loader, table, relation);
    *ARENA_PUSH(arena, planned->copies, planned->copy_count) = copy;
    if (relation->key_count && !read)
        *ARENA_PUSH(arena, full->keyed, full->keyed_count) = (KeyedCopy){ input.name, relation };
    return copy.plan != NULL;
}

bool full_mode_add_copies(ProjectLoader *loader, PlannedTable *planned)
{
    const TableDef *def = &planned->table.def;
    FullQuery *full = (FullQuery *)planned->table.full;
    for (size_t i = 0; i < full->references.relation_count; i++) {
        if (!add_input(loader, planned, full->references.relations[i].name))
            return false;
    }
    RelationRenaming renaming = { name_copy, &(CopyNamer){ loader, def->name } };
    const char *query = query_collate(loader->arena, loader->project, def->query, loader->err);
    full->sql = query ? query_rename_relations(loader->arena, query, renaming, loader->err) : NULL;
    return full->sql != NULL;
}
