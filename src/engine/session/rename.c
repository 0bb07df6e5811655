/* ALTER ... RENAME TO, which rewrites the queries that read the table. */
#include "execution.h"
#include "freshet/catalog/name.h"

static const char *name_anew(void *context, Name relation)
{
    Execution *run = context;
    if (!name_equal(relation, run->statement.draft.name))
        return NULL;
    return name_quoted(&run->arena, run->statement.new_name);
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
    execution_revise(run, revision, draft.name, ddl_print(&run->arena, &draft));
    return true;
}

static bool rename_table(Execution *run, const Project *project)
{
    const Statement *statement = &run->statement;
    const Object *object = &statement->objects[0];
    if (execution_skips(run, project, object))
        return true;
    const Draft *before = execution_find_changeable(run, project, object);
    if (!before)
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
    const TableDef *def = &project_table_named(project, object->name)->def;
    if (def->sink == SINK_KAFKA)
        draft_set_option(&run->arena, &draft, "sink_topic", def->sink_topic);
    execution_revise(run, &revision, object->name, NULL);
    execution_revise(run, &revision, draft.name, ddl_print(&run->arena, &draft));
    bool ok = true;
    for (size_t i = 0; ok && i < project->draft_count; i++)
        ok = !execution_reads(run, &project->drafts[i], object->name) ||
             follow_rename(run, &project->drafts[i], &revision);
    return ok && execution_draft_and_apply(run, &revision);
}

bool execute_rename(Execution *run)
{
    return execution_take_away(run, rename_table);
}
