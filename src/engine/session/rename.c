/* Runs ALTER ... RENAME TO, which also rewrites the queries that read the table. */
#include "execution.h"
#include "freshet/catalog/name.h"

static const char *new_relation_name(void *context, Name relation)
{
    Execution *run = context;
    if (!name_equal(relation, run->statement.raw_def.name))
        return NULL;
    return name_quoted(&run->arena, run->statement.new_name);
}

static bool rewrite_reader(Execution *run, const RawDef *reader, Revision *revision)
{
    RawDef raw_def = *reader;
    const char *query =
        definitions_check_not_from_file(reader, run->err)
            ? query_rename_relations(&run->arena, raw_def_option(reader, "query")->value.text,
                                     (RelationRenaming){ new_relation_name, run }, run->err)
            : NULL;
    if (!query) {
        error_context(run->err, "cannot rename what table \"%s\" reads", reader->name.display);
        return false;
    }
    raw_def_set_option(&run->arena, &raw_def, "query", query);
    execution_add_to_revision(run, revision, raw_def.name, ddl_print(&run->arena, &raw_def));
    return true;
}

static bool rename_table(Execution *run, const Project *project)
{
    const Statement *statement = &run->statement;
    const StatementObject *object = &statement->objects[0];
    if (execution_skip_if_missing(run, project, object))
        return true;
    const RawDef *before = execution_find_changeable(run, project, object);
    if (!before)
        return false;
    if (before->kind != DEF_TABLE)
        return span_error(&object->place, run->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                          "a source cannot be renamed, since its mirror is kept under its name");
    if (project_raw_def(project, statement->new_name))
        return error_set(run->err, SQLSTATE_DUPLICATE_TABLE, "\"%s\" already exists",
                         statement->new_name.display);

    Revision revision = { .catalog = { .renamed = object->name, .new_name = statement->new_name } };
    RawDef raw_def = *before;
    raw_def.name = statement->new_name;
    const TableDef *def = &project_table_named(project, object->name)->def;
    if (def->sink == SINK_KAFKA)
        raw_def_set_option(&run->arena, &raw_def, "sink_topic", def->sink_topic);
    execution_add_to_revision(run, &revision, object->name, NULL);
    execution_add_to_revision(run, &revision, raw_def.name, ddl_print(&run->arena, &raw_def));
    bool ok = true;
    for (size_t i = 0; ok && i < project->raw_def_count; i++)
        ok = !execution_query_reads(run, &project->raw_defs[i], object->name) ||
             rewrite_reader(run, &project->raw_defs[i], &revision);
    return ok && execution_build_and_apply(run, &revision);
}

bool execute_rename(Execution *run)
{
    return execution_change_project(run, rename_table);
}
