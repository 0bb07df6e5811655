/*
 * Has PostgreSQL parse and type-check the queries of full-mode tables. The sources and dynamic
 * tables that they read need not exist yet, so an empty temporary table stands in for each. CREATE
 * TABLE AS ... WITH NO DATA does not even plan its query, so no function of the user's is called.
 */
#include "probe_internal.h"

#include "freshet/catalog/name.h"
#include "freshet/sql/collate.h"
#include "freshet/sql/full_check.h"
#include "sink/catalog/catalog.h"
#include "sink/destination/full_query.h"
#include "sink/rows/columns.h"
#include "sink/rows/temp_table.h"

typedef struct StandIn {
    Name relation;
    const char *table;
} StandIn;

typedef struct QueryPreparer {
    Pg *pg;
    const Project *project;
    StandIn *stand_ins;
    size_t stand_in_count;
    bool has_catalog;
} QueryPreparer;

static const char *find_stand_in(void *context, Name relation)
{
    const QueryPreparer *preparer = context;
    for (size_t i = 0; i < preparer->stand_in_count; i++) {
        if (name_equal(preparer->stand_ins[i].relation, relation))
            return preparer->stand_ins[i].table;
    }
    return NULL;
}

static const char *add_stand_in(QueryPreparer *preparer, Name relation)
{
    Arena *arena = &preparer->pg->arena;
    const char *table =
        arena_printf(arena, "pg_temp.freshet_stand_in_%zu", preparer->stand_in_count);
    *ARENA_PUSH(arena, preparer->stand_ins, preparer->stand_in_count) =
        (StandIn){ relation, table };
    return table;
}

static bool create_stand_in(QueryPreparer *preparer, Name relation, const Schema *schema,
                            Error *err)
{
    const SourceDef *source = project_source_named(preparer->project, relation);
    StagedTable staged = { .name = add_stand_in(preparer, relation) + strlen("pg_temp."),
                           .schema = schema,
                           .key = source ? source->key : NULL,
                           .key_count = source ? source->key_count : 0,
                           .collation = project_override_name(preparer->project),
                           .is_trial = true };
    return temp_table_stage(preparer->pg, &staged, err);
}

/*
 * Fails if the query may use a column whose collation the target lacks. The copy of that column
 * would get the target's default collation, and sort differently.
 */
static bool check_collations(Pg *pg, const ProjectTable *table, const Schema *schema, Error *err)
{
    for (const Column *column = schema->columns; column < schema->columns + schema->count;
         column++) {
        const Collation *collation = column->type.collation;
        const char *found;
        if (!collation || !strcasestr(table->def.query, column->name))
            continue;
        if (!columns_find_collation(pg, collation, &found, err))
            return false;
        if (!found) {
            error_fill(err, SQLSTATE_UNDEFINED_OBJECT,
                       "the target lacks collation \"%s\" of column \"%s\"", collation->name,
                       column->name);
            error_hint(err, "Install its locale on the target's machine, and run SELECT "
                            "pg_import_system_collations('pg_catalog') there.");
            return false;
        }
    }
    return true;
}

/* A column that the query names must have its own type, and not a stand-in. */
static bool check_types(Pg *pg, const ProjectTable *table, const Schema *schema, Error *err)
{
    const References *references = &table->full->references;
    for (const Column *column = schema->columns; column < schema->columns + schema->count;
         column++) {
        if (!type_is_standard(column->type) && references_name_column(references, column->name) &&
            !target_column_type(pg, column, TYPES_TRIAL, false, err))
            return false;
    }
    return true;
}

/*
 * Checks a relation that is not Freshet's. An id mapping is created only when a table first needs
 * an id, so one that does not exist yet gets a stand-in.
 */
static bool add_external(QueryPreparer *preparer, Name name, Error *err)
{
    Pg *pg = preparer->pg;
    const IdMapping *mapping = project_mapping_named(preparer->project, name);
    if (!PG_RUN(pg,
                "SELECT has_any_column_privilege(oid, 'SELECT') AS may_read FROM pg_class "
                "WHERE oid = to_regclass($1)",
                err, pg_qualified(pg, name.schema, name.name)))
        return false;
    if (pg_rows(pg))
        return pg_bool(pg, 0, "may_read") ||
               error_set(err, SQLSTATE_INSUFFICIENT_PRIVILEGE,
                         "permission denied for relation \"%s\"", name.display);
    if (!mapping)
        return true;
    Column columns[] = { { .name = mapping->value_column, .type = type_of(TYPE_TEXT) },
                         { .name = mapping->id_column, .type = type_of(mapping->id_type) } };
    return create_stand_in(preparer, name, &(Schema){ columns, COUNT_OF(columns) }, err);
}

/*
 * A full-mode input got its stand-in when its own query was prepared. If that failed, its published
 * table is read instead.
 */
static bool add_input(QueryPreparer *preparer, const ProjectTable *reader, Name name, Error *err)
{
    const ProjectTable *table = project_table_named(preparer->project, name);
    const Schema *schema = project_columns(preparer->project, name);
    if (table && table->full)
        return true;
    if (schema && !(check_collations(preparer->pg, reader, schema, err) &&
                    check_types(preparer->pg, reader, schema, err)))
        return false;
    return find_stand_in(preparer, name) || (schema ? create_stand_in(preparer, name, schema, err)
                                                    : add_external(preparer, name, err));
}

static const char *create_as(Pg *pg, const char *name, const FullQuery *full, const char *query)
{
    return arena_printf(&pg->arena,
                        "CREATE TEMP TABLE %s %s AS SELECT * FROM (%s\n) query WITH NO DATA", name,
                        full_query_column_list(pg, full), query);
}

static bool run_with_settings(Pg *pg, const ProjectTable *table, const char *sql, Error *err)
{
    if (!full_query_use_settings(pg, table->def.zone, err))
        return false;
    if (pg_run_with(pg, sql, NULL, 0, err))
        return pg_restore_search_path(pg, err);
    pg_add_error_position(pg->result, sql, err);
    return target_types_explain(err);
}

static bool try_table(QueryPreparer *preparer, const ProjectTable *table, const char **sql,
                      Error *err)
{
    Pg *pg = preparer->pg;
    const References *references = &table->full->references;
    for (size_t i = 0; i < references->relation_count; i++) {
        if (!add_input(preparer, table, references->relations[i].name, err))
            return false;
    }
    if (!target_types_provide(pg, table->full->types, TYPES_TRIAL, err))
        return false;
    const char *query = query_collate(&pg->arena, preparer->project, table->def.query, err);
    query = query ? query_rename_relations(&pg->arena, query,
                                           (RelationRenaming){ find_stand_in, preparer }, err)
                  : NULL;
    if (!query)
        return false;
    const char *result = add_stand_in(preparer, table->def.name);
    const char *create = create_as(pg, result, table->full, query);
    if (run_with_settings(pg, table, create, err))
        return target_types_check_result(pg, result, err);
    size_t start = (size_t)(strstr(create, query) - create);
    err->position = err->position > start ? err->position - start : 0;
    *sql = query;
    return false;
}

/* If the definition is at fault, the error gets its place and the transaction stays usable. */
static bool prepare_table(QueryPreparer *preparer, const ProjectTable *table, Error *err)
{
    size_t stand_in_count = preparer->stand_in_count;
    const char *sql = "";
    if (!pg_run(preparer->pg, "SAVEPOINT preparing", err))
        return false;
    if (try_table(preparer, table, &sql, err))
        return pg_run(preparer->pg, "RELEASE preparing", err);
    preparer->stand_in_count = stand_in_count;
    if (!target_error_is_transient(err) && pg_run(preparer->pg, "ROLLBACK TO preparing", err))
        full_locate_error(table, sql, err);
    return false;
}

/*
 * Before a worker's first start the target lacks Freshet's own functions, such as min_by. So after
 * a failure this installs them, uncommitted, and tries again.
 */
static bool prepare_with_catalog(QueryPreparer *preparer, const ProjectTable *table, Error *err)
{
    if (prepare_table(preparer, table, err))
        return true;
    if (preparer->has_catalog || !err->place)
        return false;
    Error failure = { 0 };
    preparer->has_catalog = catalog_install_uncommitted(preparer->pg, &failure);
    if (!preparer->has_catalog) {
        pg_run(preparer->pg, "ROLLBACK TO preparing", err);
        error_clear(&failure);
        return false;
    }
    error_clear(err);
    return prepare_table(preparer, table, err);
}

/*
 * Whether the last worker had the same query, and the query now fails over that worker's copies
 * too. Then it is the target that has changed, and not the definition. A grouping error does not
 * count: the copies are views, which lack the keys that GROUP BY may need.
 */
static bool fails_already(Pg *pg, const ProjectTable *table)
{
    Error failure = { 0 };
    const Name *name = &table->def.name;
    bool fails = PG_RUN(pg,
                        "SELECT FROM freshet.dynamic_tables "
                        "WHERE (schema_name, table_name, definition) = ($1, $2, $3)",
                        &failure, name->schema, name->name, table->def.query) &&
                 pg_rows(pg) &&
                 !run_with_settings(pg, table,
                                    create_as(pg, "freshet_former", table->full, table->full->sql),
                                    &failure) &&
                 !error_is(&failure, SQLSTATE_GROUPING_ERROR);
    fails &= pg_run(pg, "ROLLBACK TO preparing", &failure);
    error_clear(&failure);
    return fails;
}

/* Marks the chosen full-mode tables, and the full-mode tables that those read. */
static const bool *find_needed(Arena *arena, const Project *project, const bool *chosen)
{
    bool *needed = ARENA_NEW(arena, bool, project->table_count);
    for (size_t i = project->table_count; i-- > 0;) {
        const FullQuery *full = project->tables[i].full;
        needed[i] = full && (needed[i] || chosen[i]);
        for (size_t n = 0; needed[i] && n < full->references.relation_count; n++) {
            const ProjectTable *read =
                project_table_named(project, full->references.relations[n].name);
            if (read)
                needed[read - project->tables] = true;
        }
    }
    return needed;
}

bool prepare_queries(Pg *pg, const QueryPreparation *preparation, Error *err)
{
    const Project *project = preparation->project;
    QueryPreparer preparer = { .pg = pg, .project = project };
    const bool *needed = find_needed(&pg->arena, project, preparation->chosen);
    if (!pg_run(pg, "BEGIN", err) || !catalog_is_installed(pg, &preparer.has_catalog, err))
        return false;
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        if (!needed[i] || prepare_with_catalog(&preparer, table, err))
            continue;
        if (!err->place || (preparation->chosen[i] && !(preparation->tolerates_unchanged_failures &&
                                                        fails_already(pg, table))))
            return false;
        error_clear(err);
    }
    return true;
}
