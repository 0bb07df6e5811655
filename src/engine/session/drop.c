/*
 * Runs DROP. It also has the steps that DROP shares with RENAME, since both remove a name that
 * other tables may read.
 */
#include "execution.h"
#include "freshet/catalog/name.h"

bool execution_query_reads(Execution *run, const RawDef *table, Name name)
{
    if (table->kind != DEF_TABLE)
        return false;
    const References *references =
        project_table_named(run->service->project, table->name)->references;
    for (size_t i = 0; i < references->relation_count; i++) {
        if (name_equal(references->relations[i].name, name))
            return true;
    }
    return false;
}

static bool is_removed(const Revision *revision, Name name)
{
    for (size_t i = 0; i < revision->catalog.definition_count; i++) {
        if (name_equal(revision->catalog.definitions[i].name, name))
            return true;
    }
    return false;
}

static void remove_definition(Execution *run, Revision *revision, Name name, bool is_table)
{
    CatalogChange *change = &revision->catalog;
    if (is_removed(revision, name))
        return;
    execution_add_to_revision(run, revision, name, NULL);
    if (is_table)
        *ARENA_PUSH(&run->arena, change->dropped, change->dropped_count) = name;
    else
        *ARENA_PUSH(&run->arena, revision->dropped_sources, revision->dropped_source_count) = name;
}

/*
 * DROP also works on names that are not in the project: a table that a removed file has left in the
 * target, or a stored definition that was left out because of an error.
 */
static bool add_object(Execution *run, const Project *project, const StatementObject *object,
                       Revision *revision)
{
    const Statement *statement = &run->statement;
    bool published = false;
    if (!project_raw_def(project, object->name)) {
        if ((statement->any_kind || statement->raw_def.kind == DEF_TABLE) &&
            !admin_find_table(run->service->admin, object->name, &published, run->err))
            return false;
        if (published || definitions_find_left_out(run->service, object->name)) {
            remove_definition(run, revision, object->name, published);
            return true;
        }
    }
    if (execution_skip_if_missing(run, project, object))
        return true;
    const RawDef *raw_def = execution_find_changeable(run, project, object);
    if (!raw_def)
        return false;
    remove_definition(run, revision, object->name, raw_def->kind == DEF_TABLE);
    return true;
}

static bool add_dependants(Execution *run, const Project *project, Revision *revision)
{
    const CatalogChange *change = &revision->catalog;
    size_t named = change->definition_count;
    const RawDef *from_file = NULL;
    for (size_t i = 0; i < change->definition_count; i++) {
        for (const RawDef *raw_def = project->raw_defs;
             raw_def && raw_def < project->raw_defs + project->raw_def_count; raw_def++) {
            if (!execution_query_reads(run, raw_def, change->definitions[i].name) ||
                is_removed(revision, raw_def->name))
                continue;
            remove_definition(run, revision, raw_def->name, true);
            from_file = from_file || raw_def->place.document->is_statement ? from_file : raw_def;
        }
    }
    if (change->definition_count == named)
        return true;

    const char *names = change->definitions[named].name.display;
    for (size_t i = named + 1; i < change->definition_count; i++)
        names = arena_printf(&run->arena, "%s, %s", names, change->definitions[i].name.display);
    if (!run->statement.cascade) {
        error_fill(run->err, SQLSTATE_HAS_DEPENDANTS,
                   "cannot drop \"%s\" because dynamic tables depend on it: %s",
                   change->definitions[0].name.display, names);
        error_hint(run->err, "Use DROP ... CASCADE to drop them too.");
        return false;
    }
    execution_notice(run, "drop cascades to %s", names);
    return !from_file || definitions_check_not_from_file(from_file, run->err);
}

bool execution_build_and_apply(Execution *run, const Revision *revision)
{
    Project *project = definitions_build_revised(run->service, revision, run->err);
    bool ok = project && definitions_apply(run->service, revision, project, run->err);
    project_free(project);
    return ok;
}

static bool drop(Execution *run, const Project *project)
{
    const Statement *statement = &run->statement;
    Revision revision = { .catalog.cascade = statement->cascade };
    bool ok = true;
    for (size_t i = 0; ok && i < statement->object_count; i++)
        ok = add_object(run, project, &statement->objects[i], &revision);
    if (!ok || revision.catalog.definition_count == 0)
        return ok;
    return add_dependants(run, project, &revision) && execution_build_and_apply(run, &revision);
}

/* The old project is retained until the end, because the revision points to names in it. */
bool execution_change_project(Execution *run, bool (*change)(Execution *, const Project *))
{
    if (!service_lock(run->service, run->err))
        return false;
    Project *project = service_project(run->service);
    bool ok = change(run, project);
    project_free(project);
    service_unlock(run->service);
    if (ok)
        service_await_report(run->service);
    return ok;
}

bool execute_drop(Execution *run)
{
    return execution_change_project(run, drop);
}
