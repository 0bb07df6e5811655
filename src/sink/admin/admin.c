/*
 * Stores definitions and holds, and drops, renames and checks tables. Each call connects, and ends
 * whatever transaction it began.
 */
#include "admin_internal.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "probe_internal.h"
#include "sink/catalog/catalog.h"
#include "sink/destination/indexes_grants.h"
#include "sink/destination/storage.h"

Admin *admin_new(const Config *config, Error *err)
{
    if (!pg_check_conninfo(config->conninfo, err))
        return NULL;
    Admin *admin = MEM_NEW(Admin, 1);
    pg_init(&admin->pg, config->conninfo, config->name, "freshet sql");
    return admin;
}

void admin_free(Admin *admin)
{
    pg_destroy(&admin->pg);
    free(admin);
}

void admin_interrupt(Admin *admin)
{
    pg_interrupt(&admin->pg);
}

/* Disconnects too, since calls are rare and an idle connection might break unnoticed. */
bool admin_finish(Admin *admin, bool ok)
{
    pg_finish(&admin->pg);
    pg_disconnect(&admin->pg);
    return ok;
}

static bool read_definitions(Pg *pg, Arena *arena, StoredDefinition **definitions, size_t *count,
                             Error *err)
{
    bool installed;
    if (!catalog_is_installed(pg, &installed, err))
        return false;
    if (!installed)
        return true;
    if (!PG_RUN(pg,
                "SELECT * FROM freshet.definitions WHERE worker = $1 ORDER BY schema_name, name",
                err, pg->worker))
        return false;
    for (size_t row = 0; row < pg_rows(pg); row++) {
        const char *schema = arena_strdup(arena, pg_text(pg, row, "schema_name"));
        const char *name = arena_strdup(arena, pg_text(pg, row, "name"));
        *ARENA_PUSH(arena, *definitions, *count) =
            (StoredDefinition){ .name = name_of(arena, schema, name),
                                .text = arena_strdup(arena, pg_text(pg, row, "definition")) };
    }
    return true;
}

bool admin_read_definitions(Admin *admin, Arena *arena, StoredDefinition **definitions,
                            size_t *count, Error *err)
{
    Pg *pg = &admin->pg;
    *definitions = NULL;
    *count = 0;
    return admin_finish(admin, pg_connect(pg, err) &&
                                   read_definitions(pg, arena, definitions, count, err));
}

bool admin_read_locale(Admin *admin, Arena *arena, const DatabaseLocale **out, Error *err)
{
    Pg *pg = &admin->pg;
    return admin_finish(admin, pg_connect(pg, err) && locale_read(pg, arena, out, err));
}

bool admin_prepare_queries(Admin *admin, const QueryPreparation *preparation, Error *err)
{
    Pg *pg = &admin->pg;
    const Project *project = preparation->project;
    if (memchr(preparation->chosen, true, project->table_count))
        return admin_finish(admin, pg_connect(pg, err) && volatility_settle(pg, project, err) &&
                                       prepare_queries(pg, preparation, err));
    /* Without an answer the tables only refresh more often, so the target need not be up. */
    Error ignored = { 0 };
    if (volatility_is_open(project))
        admin_finish(admin, pg_connect(pg, &ignored) && volatility_settle(pg, project, &ignored));
    error_clear(&ignored);
    return true;
}

static bool release_hold(Pg *pg, Name name, Error *err)
{
    return PG_RUN(pg, "DELETE FROM freshet.holds WHERE (worker, schema_name, name) = ($1, $2, $3)",
                  err, pg->worker, name.schema, name.name);
}

static bool move_hold(Pg *pg, Name from, Name to, Error *err)
{
    return release_hold(pg, to, err) &&
           PG_RUN(pg,
                  "UPDATE freshet.holds SET schema_name = $4, name = $5 WHERE (worker, "
                  "schema_name, name) = ($1, $2, $3)",
                  err, pg->worker, from.schema, from.name, to.schema, to.name);
}

static bool write_definition(Pg *pg, const StoredDefinition *stored, Error *err)
{
    static const char put[] =
        "INSERT INTO freshet.definitions AS d VALUES ($1, $2, $3, $4, $5) "
        "ON CONFLICT (worker, schema_name, name) DO UPDATE SET definition = $4, problem = $5,"
        "  changed_at = CASE WHEN d.definition = $4 THEN d.changed_at ELSE now() END";
    static const char remove[] =
        "DELETE FROM freshet.definitions WHERE (worker, schema_name, name) = ($1, $2, $3)";
    const Name *name = &stored->name;
    return stored->text ? PG_RUN(pg, put, err, pg->worker, name->schema, name->name, stored->text,
                                 stored->problem)
                        : PG_RUN(pg, remove, err, pg->worker, name->schema, name->name) &&
                              release_hold(pg, *name, err);
}

/* The worker has cancelled its own refreshes, but in a cluster another may be running them. */
static void end_refreshes(Pg *pg, const CatalogChange *change)
{
    for (size_t i = 0; i < change->dropped_count; i++)
        publication_record_end_refresh(pg, change->dropped[i]);
    if (change->renamed.name)
        publication_record_end_refresh(pg, change->renamed);
}

bool admin_commit(Admin *admin, const CatalogChange *change, Error *err)
{
    Pg *pg = &admin->pg;
    if (!pg_connect(pg, err) || !catalog_install(pg, err))
        return admin_finish(admin, false);
    end_refreshes(pg, change);
    bool ok = (!change->renamed.name ||
               catalog_add_schemas(pg, &(TableDef){ .name = change->new_name }, err)) &&
              catalog_begin(pg, err) &&
              (!change->renamed.name || move_hold(pg, change->renamed, change->new_name, err));
    for (size_t i = 0; ok && i < change->definition_count; i++)
        ok = write_definition(pg, &change->definitions[i], err);
    for (size_t i = 0; ok && i < change->dropped_count; i++)
        ok = storage_drop(pg, change->dropped[i], change->cascade, err);
    if (ok && change->renamed.name)
        ok = storage_rename(pg, change->renamed, change->new_name, err);
    return admin_finish(admin, ok && pg_commit(pg, DURABLE_DEFINE, err));
}

/* `owner` is NULL if there is no such table. */
static bool find_owner(Pg *pg, Name table, const char **owner, Error *err)
{
    static const char sql[] = "SELECT worker FROM freshet.dynamic_tables "
                              "WHERE schema_name = $1 AND table_name = $2";
    if (!PG_RUN(pg, sql, err, table.schema, table.name))
        return false;
    *owner = pg_rows(pg) ? pg_text(pg, 0, "worker") : NULL;
    return true;
}

static bool check_owner(Pg *pg, Name table, Error *err)
{
    const char *owner;
    if (!find_owner(pg, table, &owner, err))
        return false;
    if (!owner || strcmp(owner, pg->worker) == 0)
        return true;
    error_fill(err, SQLSTATE_DUPLICATE_TABLE, "dynamic table \"%s\" belongs to the worker \"%s\"",
               table.display, owner);
    error_hint(err, "Drop it there, or choose another name.");
    return false;
}

bool admin_check_table(Admin *admin, const ProjectTable *table, Error *err)
{
    Pg *pg = &admin->pg;
    TargetTable target = target_table_of(table);
    return admin_finish(admin, pg_connect(pg, err) && catalog_install(pg, err) &&
                                   check_owner(pg, table->def.name, err) &&
                                   pg_run(pg, "BEGIN", err) &&
                                   storage_check_change(pg, &target, err) &&
                                   indexes_grants_check(pg, &target, err));
}

bool admin_apply_indexes_grants(Admin *admin, const TableDef *table, Error *err)
{
    Pg *pg = &admin->pg;
    PublicationRecord record;
    return admin_finish(admin, pg_connect(pg, err) && pg_run(pg, "BEGIN", err) &&
                                   publication_record_lock(pg, table->name, &record, err) &&
                                   indexes_grants_apply(pg, table, &record, err) &&
                                   pg_commit(pg, DURABLE_DEFINE, err));
}

bool admin_find_table(Admin *admin, Name table, bool *found, Error *err)
{
    Pg *pg = &admin->pg;
    const char *owner = NULL;
    bool ok = pg_connect(pg, err) && find_owner(pg, table, &owner, err);
    *found = owner && strcmp(owner, pg->worker) == 0;
    return admin_finish(admin, ok);
}

bool admin_set_hold(Admin *admin, Name name, Hold hold, Error *err)
{
    static const char put[] =
        "INSERT INTO freshet.holds VALUES ($1, $2, $3, $4) "
        "ON CONFLICT (worker, schema_name, name) DO UPDATE SET is_stopped = $4";
    Pg *pg = &admin->pg;
    return admin_finish(admin, pg_connect(pg, err) &&
                                   (hold ? PG_RUN(pg, put, err, pg->worker, name.schema, name.name,
                                                  hold == HOLD_STOPPED ? "t" : "f")
                                         : release_hold(pg, name, err)));
}

bool admin_analyze(Admin *admin, const ProjectTable *table, Error *err)
{
    static const char find[] =
        "SELECT coalesce(to_regclass($3), to_regclass('freshet_data.' || "
        "quote_ident(storage_name)))"
        "  AS storage FROM freshet.publications WHERE schema_name = $1 AND table_name = $2";
    Pg *pg = &admin->pg;
    const TableDef *def = &table->def;
    bool ok = pg_connect(pg, err) &&
              PG_RUN(pg, find, err, def->name.schema, def->name.name,
                     def->target_table.name
                         ? pg_qualified(pg, def->target_table.schema, def->target_table.name)
                         : NULL);
    const char *storage = ok && pg_rows(pg) ? pg_text(pg, 0, "storage") : NULL;
    if (storage)
        ok = pg_run(pg, arena_printf(&pg->arena, "ANALYZE %s", storage), err);
    return admin_finish(admin, ok);
}
