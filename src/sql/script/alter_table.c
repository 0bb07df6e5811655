/* Reads the statements that add to a table or a domain, into changes that are applied later. */
#include "alter_source.h"
#include "script_internal.h"

#define ALTER_HINT "Make the change in the CREATE statement."

/* Actions that change neither a table's columns nor its key. */
#define OTHER_ACTIONS                                                                              \
    "OWNER TO|CLUSTER ON|ENABLE|DISABLE|FORCE|NO FORCE|REPLICA IDENTITY|VALIDATE|OPTIONS|RESET|"   \
    "SET (|SET TABLESPACE|SET ACCESS|SET WITHOUT|ALTER CONSTRAINT"
#define OTHER_COLUMN_ACTIONS "SET STORAGE|SET STATISTICS|SET COMPRESSION|SET (|RESET|OPTIONS"

/* Reads plain column names in parentheses. */
static bool read_key_columns(DdlReader *reader, KeyColumns *key)
{
    *key = (KeyColumns){ .place = span_at_cursor(reader, NULL) };
    if (!expect(reader, "("))
        return false;
    do {
        if (!read_name(reader, ARENA_PUSH(reader->arena, key->names, key->count)))
            return false;
        skip_any(reader, "ASC|DESC");
        skip_any(reader, "NULLS FIRST|NULLS LAST");
    } while (skip_if(reader, ","));
    if (!skip_if(reader, ")"))
        return fail_expected(reader, "\",\" or \")\"");
    for (; reader->at < reader->end; reader->at++) {
        key->is_deferrable |=
            next_are(reader, "DEFERRABLE|INITIALLY DEFERRED") && !token_is(reader->at - 1, "NOT");
    }
    return true;
}

/* An index on anything but plain columns is left out. */
static void add_index(ScriptStatement *statement, DdlReader *reader, Change change)
{
    if (read_key_columns(reader, &change.key))
        statement_add_change(statement, CHANGE_ADD_INDEX, change);
    error_clear(reader->err);
}

bool read_unique_index(ScriptStatement *statement)
{
    DdlReader index = *statement->reader;
    Change change = { .if_exists = true };
    skip_if(&index, "CONCURRENTLY");
    skip_any(&index, "IF NOT EXISTS");
    if (next_is(&index, 0, "ON"))
        return true;
    if (!read_name(&index, &change.name) || !expect(&index, "ON"))
        return false;
    skip_if(&index, "ONLY");
    if (!read_qualified(&index, &change.object, &change.place))
        return false;
    Span method;
    if (skip_if(&index, "USING") && !read_name(&index, &method))
        return false;
    add_index(statement, &index, change);
    return true;
}

static bool refuse_action(const DdlReader *action)
{
    return refuse(action, "this change of a table is not supported in a file of definitions",
                  ALTER_HINT);
}

static bool read_key_by_index(ScriptStatement *statement, DdlReader *action, Change change)
{
    if (!read_name(action, &change.name))
        return false;
    statement_add_change(statement, CHANGE_KEY_BY_INDEX, change);
    return true;
}

/* A table whose key cannot be read from a dump stays without one. */
static bool read_primary_key(ScriptStatement *statement, DdlReader *action, Change change)
{
    if (skip_any(action, "USING INDEX"))
        return read_key_by_index(statement, action, change);
    if (read_key_columns(action, &change.key))
        statement_add_change(statement, CHANGE_ADD_KEY, change);
    else if (statement->is_dumped)
        error_clear(action->err);
    return !error_is_set(action->err);
}

static bool read_add(ScriptStatement *statement, DdlReader *action, Change change)
{
    if (skip_if(action, "CONSTRAINT") && !read_name(action, &change.name))
        return false;
    if (skip_any(action, "PRIMARY KEY"))
        return read_primary_key(statement, action, change);
    if (!skip_if(action, "UNIQUE"))
        return change.name.text || next_are(action, "CHECK|FOREIGN KEY|EXCLUDE|NOT NULL") ||
               refuse_action(action);
    skip_any(action, "NULLS DISTINCT|NULLS NOT DISTINCT");
    if (change.name.text)
        add_index(statement, action, change);
    return true;
}

static bool read_alter_column(ScriptStatement *statement, DdlReader *action, Change change)
{
    skip_if(action, "COLUMN");
    if (!read_name(action, &change.name))
        return false;
    if (skip_any(action, "SET DEFAULT")) {
        if (action->at == action->end)
            return fail_expected(action, "an expression");
        change.text = span_between(action, action->at->offset, token_end(action->end - 1));
        statement_add_change(statement, CHANGE_SET_DEFAULT, change);
        return true;
    }
    if (next_are(action, "SET NOT NULL|ADD GENERATED")) {
        statement_add_change(statement, CHANGE_SET_NOT_NULL, change);
        return true;
    }
    return next_are(action, OTHER_COLUMN_ACTIONS) ||
           (statement->is_dumped && next_are(action, "DROP DEFAULT|DROP IDENTITY")) ||
           refuse_action(action);
}

static bool read_action(ScriptStatement *statement, DdlReader *action, Change change)
{
    if (skip_if(action, "ADD"))
        return read_add(statement, action, change);
    if (skip_any(action, "REPLICA IDENTITY USING INDEX"))
        return read_key_by_index(statement, action, change);
    if (skip_any(action, "REPLICA IDENTITY FULL")) {
        statement_add_change(statement, CHANGE_FULL_IDENTITY, change);
        return true;
    }
    if (skip_any(action, "ATTACH PARTITION")) {
        if (!read_qualified(action, &change.partition, &change.name))
            return false;
        change.is_default = next_is(action, 0, "DEFAULT");
        statement_add_change(statement, CHANGE_ATTACH, change);
        return true;
    }
    /* pg_dump --clean drops constraints before it creates anything. */
    if (statement->is_dumped && next_are(action, "DROP CONSTRAINT"))
        return true;
    if (next_are(action, OTHER_ACTIONS)) {
        if (!statement->is_dumped)
            statement_add_change(statement, CHANGE_NOTHING, change);
        return true;
    }
    return skip_if(action, "ALTER") ? read_alter_column(statement, action, change)
                                    : refuse_action(action);
}

bool read_alter_table(ScriptStatement *statement)
{
    DdlReader rest = *statement->reader;
    rest.syntax_hint = "Write ALTER TABLE name ADD PRIMARY KEY (column, ...);";
    Change change = { .if_exists = skip_any(&rest, "IF EXISTS") };
    skip_if(&rest, "ONLY");
    if (!read_qualified(&rest, &change.object, &change.place))
        return false;
    do {
        DdlReader action = rest;
        rest.at = action.end = list_entry_end(rest.at, rest.end);
        if (!read_action(statement, &action, change))
            return false;
    } while (skip_if(&rest, ","));
    return statement_pass_over(statement);
}

bool read_alter_source(ScriptStatement *statement)
{
    DdlReader *reader = statement->reader;
    Change change = { .if_exists = skip_any(reader, "IF EXISTS") };
    SourceChange *actions = NULL;
    size_t count = 0;
    if (!read_qualified(reader, &change.object, &change.place))
        return false;
    if (!at_source_change(reader))
        return statement_refuse(statement, ALTER_HINT);
    if (!read_source_changes(reader, &actions, &count))
        return false;
    for (change.columns = actions; change.columns < actions + count; change.columns++)
        statement_add_change(statement, CHANGE_COLUMNS, change);
    return true;
}

/* pg_dump adds a CHECK in this way if it has not been validated. */
bool read_alter_domain(ScriptStatement *statement)
{
    DdlReader *reader = statement->reader;
    Change change = { 0 };
    if (!read_qualified(reader, &change.object, &change.place))
        return false;
    if (statement->is_dumped && next_are(reader, "DROP CONSTRAINT"))
        return statement_pass_over(statement);
    if (!skip_if(reader, "ADD"))
        return statement_refuse(statement, ALTER_HINT);
    if (skip_if(reader, "CONSTRAINT") && !read_name(reader, &change.name))
        return false;
    size_t from = span_at_cursor(reader, NULL).offset;
    if (!skip_if(reader, "CHECK"))
        return statement_refuse(statement, ALTER_HINT);
    if (!skip_parentheses(reader))
        return false;
    change.text = span_between(reader, from, token_end(reader->at - 1));
    statement_add_change(statement, CHANGE_ADD_CHECK, change);
    return statement_pass_over(statement);
}
