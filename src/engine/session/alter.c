/*
 * Runs ALTER, COMMENT, GRANT and REVOKE. Each edits a definition's options, and stores the
 * definition as newly printed text.
 */
#include <assert.h>
#include <strings.h>

#include "execution.h"
#include "freshet/catalog/table_extras.h"

/*
 * Setting `freshness` removes `schedule`, and the other way round, unless the statement sets both.
 */
static bool set_option(Execution *run, RawDef *raw_def, const RawOption *option, bool reset)
{
    const char *name = option->name.text;
    if (!raw_def_check_option(raw_def->kind, &option->name, run->err))
        return false;
    if (reset && (strcmp(name, "query") == 0 || strcmp(name, "columns") == 0))
        return span_error(&option->name, run->err, SQLSTATE_INVALID_PARAMETER,
                          "\"%s\" cannot be reset", name);
    const RawOption *schedule = raw_def_option(&run->statement.raw_def, "schedule");
    const RawOption *freshness = raw_def_option(&run->statement.raw_def, "freshness");
    if (!reset && option == schedule && !freshness)
        raw_def_set_option(&run->arena, raw_def, "freshness", NULL);
    if (!reset && option == freshness && !schedule)
        raw_def_set_option(&run->arena, raw_def, "schedule", NULL);
    raw_def_set_option(&run->arena, raw_def, name, reset ? NULL : option->value.text);
    return true;
}

static bool edit_comment(Execution *run, RawDef *raw_def)
{
    const Statement *statement = &run->statement;
    if (!statement->key.text) {
        raw_def_set_option(&run->arena, raw_def, "description", statement->value.text);
        return true;
    }
    const RawOption *option = raw_def_option(raw_def, "column_comments");
    TableExtras list = { 0 };
    if (option && !table_extras_parse_comments(&run->arena, option->value.text, &list, run->err))
        return false;
    table_extras_set_comment(&run->arena, &list, statement->key.text, statement->value.text);
    raw_def_set_option(&run->arena, raw_def, "column_comments",
                       table_extras_print_comments(&run->arena, &list));
    return true;
}

static bool edit_grants(Execution *run, RawDef *raw_def)
{
    const Statement *statement = &run->statement;
    const char *privileges = statement->key.text;
    if (strcasecmp(privileges, "select") != 0 && strcasecmp(privileges, "all") != 0 &&
        strcasecmp(privileges, "all privileges") != 0)
        return span_error(&statement->key, run->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                          "a dynamic table can only be read, so its one privilege is SELECT");
    const RawOption *option = raw_def_option(raw_def, "grants");
    TableExtras list = { 0 }, named = { 0 };
    if ((option && !table_extras_parse_grants(&run->arena, option->value.text, &list, run->err)) ||
        !table_extras_parse_grants(&run->arena, statement->value.text, &named, run->err))
        return span_locate_error(&statement->value, run->err);
    for (size_t i = 0; i < named.grantee_count; i++)
        table_extras_set_grant(&run->arena, &list, named.grantees[i],
                               statement->kind == STATEMENT_GRANT);
    raw_def_set_option(&run->arena, raw_def, "grants",
                       table_extras_print_grants(&run->arena, &list));
    return true;
}

static bool edit(Execution *run, RawDef *raw_def)
{
    Statement *statement = &run->statement;
    if (statement->kind == STATEMENT_ALTER || statement->kind == STATEMENT_RESET) {
        statement->raw_def.kind = raw_def->kind;
        bool ok = true;
        for (size_t i = 0; ok && i < statement->raw_def.option_count; i++)
            ok = set_option(run, raw_def, &statement->raw_def.options[i],
                            statement->kind == STATEMENT_RESET);
        return ok;
    }
    if (raw_def->kind != DEF_TABLE)
        return error_set(run->err, SQLSTATE_WRONG_OBJECT_TYPE,
                         "\"%s\" is a source, which has no relation in the target",
                         raw_def->name.display);
    return (statement->kind == STATEMENT_COMMENT ? edit_comment : edit_grants)(run, raw_def);
}

void execution_relocate_error(Execution *run, const char *text)
{
    Error *err = run->err;
    if (!err->place ||
        !bytes_starts_with(bytes_str(err->place), bytes_str(CURRENT_STATEMENT_PATH ":")))
        return;
    const RawDef *written = &run->statement.raw_def;
    size_t offset = written->place.offset, failed = err->position - 1;
    for (size_t i = 0; i < written->option_count; i++) {
        const Span *value = &written->options[i].value;
        const char *copy = NULL;
        for (const char *at = text; *value->text && (at = strstr(at, value->text)); at++)
            copy = (size_t)(at - text) <= failed + 1 ? at : copy;
        size_t from = copy ? (size_t)(copy - text) : 0;
        if (copy && failed <= from + strlen(value->text))
            offset = failed < from ? value->offset : span_offset(value, failed - from);
    }
    document_locate_error(&run->document, offset, err);
}

static bool alter(Execution *run, Redefinition *change)
{
    const Statement *statement = &run->statement;
    Revision revision = { 0 };
    for (size_t i = 0; i < statement->object_count; i++) {
        const StatementObject *object = &statement->objects[i];
        if (execution_skip_if_missing(run, run->service->project, object))
            return true;
        const RawDef *before = execution_find_changeable(run, run->service->project, object);
        if (!before)
            return false;
        RawDef raw_def = *before;
        if (!edit(run, &raw_def))
            return false;
        execution_add_to_revision(run, &revision, object->name, ddl_print(&run->arena, &raw_def));
    }
    assert(revision.catalog.definitions);
    Project *project = definitions_build_revised(run->service, &revision, run->err);
    if (!definitions_check_queries(run->service, &project, run->err))
        execution_relocate_error(run, revision.catalog.definitions[0].text);
    return project && execution_apply(run, &revision, project, change);
}

bool execute_alter(Execution *run)
{
    return execution_redefine(run, alter);
}
