/* Runs CREATE SOURCE and CREATE DYNAMIC TABLE. */
#include "execution.h"

Project *execution_build_created(Execution *run, Revision *revision)
{
    const Statement *statement = &run->statement;
    const RawDef *raw_def = &statement->raw_def;
    const RawDef *before = project_raw_def(run->service->project, raw_def->name);
    if (project_raw_type(run->service->project, raw_def->name) && !before) {
        span_error(&raw_def->place, run->err, SQLSTATE_DUPLICATE_OBJECT,
                   "type \"%s\" already exists", raw_def->name.display);
        return NULL;
    }
    if (before && statement->on_conflict != CONFLICT_REPLACE) {
        span_error(&raw_def->place, run->err, SQLSTATE_DUPLICATE_TABLE, "\"%s\" already exists",
                   raw_def->name.display);
        if (!before->place.document->is_statement)
            error_detail(run->err, "It is defined by the file %s.", before->place.document->path);
        else
            error_hint(run->err, "Use CREATE OR REPLACE to change it.");
        return NULL;
    }
    if (before && (!execution_find(run, run->service->project,
                                   &(StatementObject){ raw_def->name, raw_def->place }) ||
                   (statement->kind == STATEMENT_CREATE &&
                    !definitions_check_not_from_file(before, run->err))))
        return NULL;

    /* A leading EXPLAIN is replaced with spaces, so that the positions of errors stay the same. */
    char *text = arena_string(&run->arena, run->document.text);
    for (size_t i = 0; i < statement->create_offset; i++)
        text[i] = text[i] == '\n' ? '\n' : ' ';
    execution_add_to_revision(run, revision, raw_def->name, text);
    Project *project = definitions_build_revised(run->service, revision, run->err);
    return definitions_check_queries(run->service, &project, run->err) ? project : NULL;
}

static void add_statement_notices(Execution *run, const Project *project)
{
    for (size_t i = 0; i < project->notices.count; i++) {
        const char *notice = project->notices.list[i];
        if (bytes_starts_with(bytes_str(notice), bytes_str(CURRENT_STATEMENT_PATH ":")))
            execution_notice(run, "%s", strstr(notice, "notice: ") + strlen("notice: "));
    }
}

static bool create(Execution *run, Redefinition *change)
{
    const Statement *statement = &run->statement;
    if (statement->on_conflict == CONFLICT_SKIP &&
        project_raw_def(run->service->project, statement->raw_def.name)) {
        execution_notice(run, "\"%s\" already exists, skipping", statement->raw_def.name.display);
        return true;
    }
    Revision revision = { 0 };
    Project *project = execution_build_created(run, &revision);
    if (project)
        add_statement_notices(run, project);
    return project && execution_apply(run, &revision, project, change);
}

bool execute_create(Execution *run)
{
    return execution_redefine(run, create);
}
