/* ALTER, COMMENT, GRANT and REVOKE: each edits a definition's options and prints it anew. */
#include <assert.h>
#include <strings.h>

#include "execution.h"
#include "freshet/catalog/furnishing.h"

/* A freshness takes the place of a schedule, and the other way round. */
static bool set_option(Execution *run, Draft *draft, const DraftOption *option, bool reset)
{
    const char *name = option->name.text;
    if (!draft_check_option(draft->kind, &option->name, run->err))
        return false;
    if (reset && (strcmp(name, "query") == 0 || strcmp(name, "columns") == 0))
        return span_error(&option->name, run->err, SQLSTATE_INVALID_PARAMETER,
                          "\"%s\" cannot be reset", name);
    const DraftOption *schedule = draft_option(&run->statement.draft, "schedule");
    const DraftOption *freshness = draft_option(&run->statement.draft, "freshness");
    if (!reset && option == schedule && !freshness)
        draft_set_option(&run->arena, draft, "freshness", NULL);
    if (!reset && option == freshness && !schedule)
        draft_set_option(&run->arena, draft, "schedule", NULL);
    draft_set_option(&run->arena, draft, name, reset ? NULL : option->value.text);
    return true;
}

static bool edit_comment(Execution *run, Draft *draft)
{
    const Statement *statement = &run->statement;
    if (!statement->key.text) {
        draft_set_option(&run->arena, draft, "description", statement->value.text);
        return true;
    }
    const DraftOption *option = draft_option(draft, "column_comments");
    Furnishing list = { 0 };
    if (option && !furnishing_read_comments(&run->arena, option->value.text, &list, run->err))
        return false;
    furnishing_set_comment(&run->arena, &list, statement->key.text, statement->value.text);
    draft_set_option(&run->arena, draft, "column_comments",
                     furnishing_print_comments(&run->arena, &list));
    return true;
}

static bool edit_grants(Execution *run, Draft *draft)
{
    const Statement *statement = &run->statement;
    const char *privileges = statement->key.text;
    if (strcasecmp(privileges, "select") != 0 && strcasecmp(privileges, "all") != 0 &&
        strcasecmp(privileges, "all privileges") != 0)
        return span_error(&statement->key, run->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                          "a dynamic table can only be read, so its one privilege is SELECT");
    const DraftOption *option = draft_option(draft, "grants");
    Furnishing list = { 0 }, named = { 0 };
    if ((option && !furnishing_read_grants(&run->arena, option->value.text, &list, run->err)) ||
        !furnishing_read_grants(&run->arena, statement->value.text, &named, run->err))
        return span_blame(&statement->value, run->err);
    for (size_t i = 0; i < named.reader_count; i++)
        furnishing_set_reader(&run->arena, &list, named.readers[i],
                              statement->kind == STATEMENT_GRANT);
    draft_set_option(&run->arena, draft, "grants", furnishing_print_grants(&run->arena, &list));
    return true;
}

static bool edit(Execution *run, Draft *draft)
{
    Statement *statement = &run->statement;
    if (statement->kind == STATEMENT_ALTER || statement->kind == STATEMENT_RESET) {
        statement->draft.kind = draft->kind;
        bool ok = true;
        for (size_t i = 0; ok && i < statement->draft.option_count; i++)
            ok = set_option(run, draft, &statement->draft.options[i],
                            statement->kind == STATEMENT_RESET);
        return ok;
    }
    if (draft->kind != DRAFT_TABLE)
        return error_set(run->err, SQLSTATE_WRONG_OBJECT_TYPE,
                         "\"%s\" is a source, which has no relation in the target",
                         draft->name.display);
    return (statement->kind == STATEMENT_COMMENT ? edit_comment : edit_grants)(run, draft);
}

/* The text that failed is not the user's, but a query stands in both unchanged. */
static void move_blame(Execution *run, const char *text)
{
    Error *err = run->err;
    if (!err->place || !bytes_starts_with(bytes_str(err->place), bytes_str(TYPED_PATH ":")))
        return;
    const Draft *typed = &run->statement.draft;
    size_t offset = typed->place.offset, failed = err->position - 1;
    for (size_t i = 0; i < typed->option_count; i++) {
        const Span *value = &typed->options[i].value;
        const char *copy = NULL;
        for (const char *at = text; *value->text && (at = strstr(at, value->text)); at++)
            copy = (size_t)(at - text) <= failed + 1 ? at : copy;
        size_t from = copy ? (size_t)(copy - text) : 0;
        if (copy && failed <= from + strlen(value->text))
            offset = failed < from ? value->offset : span_offset(value, failed - from);
    }
    document_blame(&run->document, offset, err);
}

static bool alter(Execution *run, Redefinition *change)
{
    const Statement *statement = &run->statement;
    Revision revision = { 0 };
    for (size_t i = 0; i < statement->object_count; i++) {
        const Object *object = &statement->objects[i];
        if (execution_skips(run, run->service->project, object))
            return true;
        const Draft *before = execution_find_changeable(run, run->service->project, object);
        if (!before)
            return false;
        Draft draft = *before;
        if (!edit(run, &draft))
            return false;
        execution_revise(run, &revision, object->name, ddl_print(&run->arena, &draft));
    }
    assert(revision.catalog.definitions);
    Project *project = definitions_draft(run->service, &revision, run->err);
    if (!definitions_check(run->service, &project, run->err))
        move_blame(run, revision.catalog.definitions[0].text);
    return project && execution_apply(run, &revision, project, change);
}

bool execute_alter(Execution *run)
{
    return execution_redefine(run, alter);
}
