/* Statements that take a name away, and so concern every table that reads it. */
#include "execution.h"
#include "freshet/catalog/name.h"

static bool reads(Execution *run, const Draft *table, Name name)
{
    if (table->kind != DRAFT_TABLE)
        return false;
    References references;
    Error ignored = { 0 };
    bool found = false;
    if (query_references(&run->arena, draft_option(table, "query")->value.text, &references,
                         &ignored)) {
        for (size_t i = 0; i < references.relation_count; i++)
            found |= name_equal(references.relations[i].name, name);
    }
    error_clear(&ignored);
    return found;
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
    *ARENA_PUSH(&run->arena, change->definitions, change->definition_count) =
        (Stored){ .name = name };
    if (is_table)
        *ARENA_PUSH(&run->arena, change->dropped, change->dropped_count) = name;
    else
        *ARENA_PUSH(&run->arena, revision->dropped_sources, revision->dropped_source_count) = name;
}

/* What a removed file or a definition that no longer fits has left behind can be dropped too. */
static bool add_object(Execution *run, const Project *project, const Object *object,
                       Revision *revision)
{
    const Statement *statement = &run->statement;
    bool published = false;
    if (!project_draft(project, object->name)) {
        if ((statement->any_kind || statement->draft.kind == DRAFT_TABLE) &&
            !admin_find_table(run->service->admin, object->name, &published, run->err))
            return false;
        if (published || definitions_set_aside(run->service, object->name)) {
            remove_definition(run, revision, object->name, published);
            return true;
        }
        if (statement->if_exists) {
            execution_notice(run, "\"%s\" does not exist, skipping", object->name.display);
            return true;
        }
    }
    const Draft *draft = execution_find(run, project, object);
    if (!draft || !definitions_check_unfiled(draft, run->err))
        return false;
    remove_definition(run, revision, object->name, draft->kind == DRAFT_TABLE);
    return true;
}

static bool add_dependants(Execution *run, const Project *project, Revision *revision)
{
    const CatalogChange *change = &revision->catalog;
    size_t named = change->definition_count;
    const Draft *filed = NULL;
    for (size_t i = 0; i < change->definition_count; i++) {
        for (const Draft *draft = project->drafts;
             draft && draft < project->drafts + project->draft_count; draft++) {
            if (is_removed(revision, draft->name) ||
                !reads(run, draft, change->definitions[i].name))
                continue;
            remove_definition(run, revision, draft->name, true);
            filed = filed || draft->place.document->is_statement ? filed : draft;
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
    return !filed || definitions_check_unfiled(filed, run->err);
}

static bool draft_and_apply(Execution *run, const Revision *revision)
{
    Project *project = definitions_draft(run->service, revision, run->err);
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
    return add_dependants(run, project, &revision) && draft_and_apply(run, &revision);
}

static const char *name_anew(void *context, Name relation)
{
    Execution *run = context;
    if (!name_equal(relation, run->statement.draft.name))
        return NULL;
    Buf quoted = { 0 };
    name_quote(run->statement.new_name, &quoted);
    const char *text = arena_string(&run->arena, buf_bytes(&quoted));
    buf_free(&quoted);
    return text;
}

static void put_definition(Execution *run, Revision *revision, Name name, const Draft *draft)
{
    CatalogChange *change = &revision->catalog;
    *ARENA_PUSH(&run->arena, change->definitions, change->definition_count) =
        (Stored){ .name = name, .text = draft ? ddl_print(&run->arena, draft) : NULL };
}

static bool follow_rename(Execution *run, const Draft *reader, Revision *revision)
{
    Draft draft = *reader;
    const char *query = definitions_check_unfiled(reader, run->err)
                            ? query_rename(&run->arena, draft_option(reader, "query")->value.text,
                                           (Renaming){ name_anew, run }, run->err)
                            : NULL;
    if (!query) {
        error_context(run->err, "cannot rename what table \"%s\" reads", reader->name.display);
        return false;
    }
    draft_set_option(&run->arena, &draft, "query", query);
    put_definition(run, revision, draft.name, &draft);
    return true;
}

static bool rename_table(Execution *run, const Project *project)
{
    const Statement *statement = &run->statement;
    const Object *object = &statement->objects[0];
    if (statement->if_exists && !project_draft(project, object->name)) {
        execution_notice(run, "\"%s\" does not exist, skipping", object->name.display);
        return true;
    }
    const Draft *before = execution_find(run, project, object);
    if (!before || !definitions_check_unfiled(before, run->err))
        return false;
    if (before->kind != DRAFT_TABLE)
        return span_error(&object->place, run->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                          "a source cannot be renamed, since its mirror is kept under its name");
    if (project_draft(project, statement->new_name))
        return error_set(run->err, SQLSTATE_DUPLICATE_TABLE, "\"%s\" already exists",
                         statement->new_name.display);

    Revision revision = { .catalog = { .renamed = object->name, .new_name = statement->new_name } };
    Draft draft = *before;
    draft.name = statement->new_name;
    const TableDef *def = &project_table(project, object->name.display, run->err)->def;
    if (def->sink == SINK_KAFKA)
        draft_set_option(&run->arena, &draft, "sink_topic", def->sink_topic);
    put_definition(run, &revision, object->name, NULL);
    put_definition(run, &revision, draft.name, &draft);
    bool ok = true;
    for (size_t i = 0; ok && i < project->draft_count; i++)
        ok = !reads(run, &project->drafts[i], object->name) ||
             follow_rename(run, &project->drafts[i], &revision);
    return ok && draft_and_apply(run, &revision);
}

/* The project is held, since the revision borrows its names and outlasts it. */
static bool take_away(Execution *run, bool (*change)(Execution *, const Project *))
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
    return take_away(run, drop);
}

bool execute_rename(Execution *run)
{
    return take_away(run, rename_table);
}
