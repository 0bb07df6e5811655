/*
 * Decides what becomes of each statement of a .sql file. It is read, passed over or refused.
 *
 * A statement is passed over only if it is of a kind that cannot matter to Freshet. One that was
 * written by hand must also parse. One from pg_dump need not, since it may be newer than the
 * grammar.
 */
#include "freshet/catalog/name.h"
#include "script_internal.h"

#define EDIT_HINT "Edit or remove the CREATE statement."
#define FILE_HINT                                                                                  \
    "A file of definitions holds CREATE SOURCE, CREATE TABLE, CREATE DYNAMIC TABLE, CREATE TYPE "  \
    "and CREATE DOMAIN, or the output of pg_dump --schema-only."

/* The kinds of object that CREATE and ALTER can name without changing any table's rows or form. */
#define OTHER_OBJECTS                                                                              \
    "ACCESS METHOD|AGGREGATE|CAST|CONSTRAINT TRIGGER|CONVERSION|DATABASE|DEFAULT CONVERSION|"      \
    "DEFAULT PRIVILEGES|EVENT TRIGGER|EXTENSION|FOREIGN DATA|FUNCTION|INDEX|LANGUAGE|OPERATOR|"    \
    "POLICY|PROCEDURAL|PROCEDURE|ROLE|ROUTINE|RULE|SEQUENCE|SERVER|STATISTICS|"                    \
    "SUBSCRIPTION|TABLESPACE|TEXT SEARCH|TRANSFORM|TRIGGER|TRUSTED|UNLOGGED SEQUENCE|USER"

/* The settings that pg_dump sets. Others, such as timezone, would be expected to have an effect. */
#define DUMP_SETTINGS                                                                              \
    "check_function_bodies|client_encoding|client_min_messages|default_table_access_method|"       \
    "default_tablespace|default_with_oids|idle_in_transaction_session_timeout|lock_timeout|"       \
    "row_security|standard_conforming_strings|statement_timeout|transaction_timeout|xmloption"

#define DEFINITION_STARTS "CREATE DYNAMIC|CREATE SOURCE|CREATE TABLE"

ScriptRelation *script_add_relation(Script *script)
{
    ScriptRelation *relation = ARENA_PUSH(script->arena, script->relations, script->relation_count);
    *relation = (ScriptRelation){ 0 };
    return relation;
}

void statement_add_change(ScriptStatement *statement, ChangeKind kind, Change change)
{
    Script *script = statement->script;
    change.kind = kind;
    change.is_dumped = statement->is_dumped;
    *ARENA_PUSH(script->arena, script->changes, script->change_count) = change;
}

bool statement_refuse(ScriptStatement *statement, const char *hint)
{
    if (statement->reader->at == statement->reader->end)
        statement->reader->at = statement->first;
    return refuse(statement->reader, "this statement is not supported in a file of definitions",
                  hint);
}

static bool check_grammar(const ScriptStatement *statement)
{
    const DdlReader *reader = statement->reader;
    size_t from = statement->first->offset;
    Bytes text = bytes_of(reader->document->text.data + from, token_end(reader->end - 1) - from);
    json_t *parsed = parse_sql(text, reader->err);
    bool ok = parsed != NULL;
    json_decref(parsed);
    return ok ||
           span_locate_error(&(Span){ .document = reader->document, .offset = from }, reader->err);
}

bool statement_pass_over(ScriptStatement *statement)
{
    DdlReader *reader = statement->reader;
    /* A missing semicolon must not hide the definition that follows. */
    for (; reader->at < reader->end; reader->at++) {
        if (next_are(reader, DEFINITION_STARTS))
            return refuse(reader, "a definition cannot be part of another statement",
                          "End the statement before it with a semicolon.");
    }
    return statement->is_dumped || check_grammar(statement);
}

static bool ignore(ScriptStatement *statement)
{
    statement->has_no_effect = true;
    return statement_pass_over(statement);
}

/* For a statement about the relation that follows ON, which is a mistake if that is Freshet's. */
static bool ignore_about_relation(ScriptStatement *statement)
{
    DdlReader on = *statement->reader;
    while (on.at < on.end && !skip_if(&on, "ON"))
        on.at++;
    if (next_are(&on, "DYNAMIC TABLE"))
        return statement_refuse(statement, TABLE_EXTRAS_HINT);
    if (!ignore(statement))
        return false;
    if (statement->is_dumped)
        return true;
    if (skip_if(&on, "COLUMN") && !next_is(&on, 3, "."))
        on.end = MIN(on.end, on.at + 1);
    skip_any(&on, "TABLE|ONLY");
    Change change = { 0 };
    if (read_qualified(&on, &change.object, &change.place))
        statement_add_change(statement, CHANGE_NOTHING, change);
    error_clear(on.err);
    return true;
}

static bool read_set(ScriptStatement *statement)
{
    DdlReader *reader = statement->reader;
    if (next_is(reader, 0, "search_path") && !next_is(reader, 2, "public"))
        return statement_refuse(statement, "Write each name with its schema, unless it is public.");
    if (statement->is_dumped || next_are(reader, "search_path|" DUMP_SETTINGS))
        return ignore(statement);
    return statement_refuse(statement, "Use an option of the table, or the worker file.");
}

static bool read_type(ScriptStatement *statement, bool (*read)(DdlReader *, RawType *))
{
    Script *script = statement->script;
    RawType *type = ARENA_PUSH(script->arena, script->types, script->type_count);
    bool ok = read(statement->reader, type);
    type->is_dumped = statement->is_dumped;
    return ok;
}

/* CREATE TYPE with only a name reserves that name for a later statement. */
static bool at_shell_type(const DdlReader *reader)
{
    return next_is(reader, 0, "TYPE") &&
           reader->end - reader->at == (next_is(reader, 2, ".") ? 4 : 2);
}

/* Remembers the name, so that a query that reads it can be told why it cannot. */
static bool read_other_relation(ScriptStatement *statement, const char *obstacle)
{
    ScriptRelation *relation = script_add_relation(statement->script);
    relation->is_dumped = true;
    relation->obstacle = obstacle;
    return read_qualified(statement->reader, &relation->raw_def.name, &relation->raw_def.place) &&
           ignore(statement);
}

static bool read_view(ScriptStatement *statement)
{
    if (!statement->is_dumped) {
        statement->reader->at = statement->first + 1;
        return statement_refuse(statement, TABLE_SYNTAX_HINT);
    }
    /* pg_dump creates a view that is part of a cycle twice, the second time with OR REPLACE. */
    if (token_is(statement->first + 1, "OR"))
        return ignore(statement);
    bool ok = read_other_relation(statement, "is a view, which has no change events");
    Script *script = statement->script;
    script->relations[script->relation_count - 1].remedy =
        "Define a dynamic table of that name with the view's query.";
    return ok;
}

/* pg_dump may write a statement that is newer than this program. */
static bool read_unknown(ScriptStatement *statement, const char *hint)
{
    DdlReader *reader = statement->reader;
    bool may_be_definition = false;
    for (size_t i = 0; i < 2; i++)
        may_be_definition |= next_is(reader, i, "DYNAMIC") || next_is(reader, i, "SOURCE") ||
                             next_is(reader, i, "TABLE");
    if (!statement->is_dumped || may_be_definition)
        return statement_refuse(statement, hint);
    Span place = { .document = reader->document, .offset = statement->first->offset };
    span_notice(&place, "this statement is unknown to Freshet, and is passed over");
    return ignore(statement);
}

/* All that matters of a publication is which topics it gives a partitioned table's changes. */
static bool read_publication(ScriptStatement *statement)
{
    DdlReader rest = *statement->reader;
    statement->script->has_publication = true;
    for (; rest.at < rest.end; rest.at++) {
        statement->script->publishes_via_root |=
            next_is(&rest, 0, "publish_via_partition_root") &&
            !next_are(&rest, "publish_via_partition_root = false");
    }
    return ignore(statement);
}

static bool read_create_statement(ScriptStatement *statement)
{
    DdlReader *reader = statement->reader;
    const SqlToken *after_create = reader->at;
    skip_any(reader, "OR REPLACE");
    if (next_are(reader, "DYNAMIC|SOURCE")) {
        OnConflict ignored;
        reader->at = after_create;
        reader->raw_def = &script_add_relation(statement->script)->raw_def;
        return read_create(reader, &ignored);
    }
    if (skip_any(reader, "TABLE|UNLOGGED TABLE"))
        return read_upstream_table(statement);
    if (at_shell_type(reader) && statement->is_dumped)
        return ignore(statement);
    if (at_create_type(reader))
        return read_type(statement, read_create_type);
    if (skip_if(reader, "COLLATION"))
        return read_type(statement, read_create_collation);
    if (skip_any(reader, "VIEW|RECURSIVE VIEW|MATERIALIZED VIEW|UNLOGGED MATERIALIZED VIEW"))
        return read_view(statement);
    if (skip_any(reader, "FOREIGN TABLE"))
        return read_other_relation(statement, "is a foreign table, which has no change events");
    if (skip_any(reader, "UNIQUE INDEX"))
        return read_unique_index(statement) && ignore_about_relation(statement);
    if (next_is(reader, 0, "INDEX"))
        return ignore_about_relation(statement);
    if (next_is(reader, 0, "PUBLICATION"))
        return read_publication(statement);
    if (next_are(reader, "SCHEMA|" OTHER_OBJECTS))
        return ignore(statement);
    return read_unknown(statement, FILE_HINT);
}

static bool changes_only_owner(const DdlReader *reader)
{
    return reader->end - reader->at > 3 && token_is(reader->end - 3, "OWNER") &&
           token_is(reader->end - 2, "TO");
}

static bool read_alter_statement(ScriptStatement *statement)
{
    DdlReader *reader = statement->reader;
    if (skip_if(reader, "TABLE"))
        return read_alter_table(statement);
    if (skip_if(reader, "SOURCE"))
        return read_alter_source(statement);
    if (next_is(reader, 0, "PUBLICATION"))
        return read_publication(statement);
    if (next_are(reader, OTHER_OBJECTS) || changes_only_owner(reader))
        return ignore(statement);
    if (skip_if(reader, "DOMAIN"))
        return read_alter_domain(statement);
    if (statement->is_dumped && next_are(reader, "VIEW|MATERIALIZED VIEW|FOREIGN TABLE"))
        return ignore(statement);
    if (next_are(reader, "TYPE|SCHEMA|COLLATION"))
        return statement_refuse(statement, EDIT_HINT);
    return read_unknown(statement, EDIT_HINT);
}

static bool read_statement(ScriptStatement *statement)
{
    static const struct {
        const char *words;
        const char *hint;
    } refusals[] = {
        { "INSERT|UPDATE|DELETE|TRUNCATE|COPY", UPSTREAM_HINT },
        { "DROP", EDIT_HINT },
        { "SELECT|WITH|VALUES", TABLE_SYNTAX_HINT },
        { "REFRESH", "Run it with freshet sql. A table also refreshes by itself." },
    };
    DdlReader *reader = statement->reader;
    if (skip_if(reader, "CREATE"))
        return read_create_statement(statement);
    if (skip_if(reader, "ALTER"))
        return read_alter_statement(statement);
    if (skip_if(reader, "SET"))
        return read_set(statement);
    if (next_are(reader, "COMMENT ON|GRANT|REVOKE"))
        return ignore_about_relation(statement);
    if (next_are(reader, "SECURITY LABEL|BEGIN|COMMIT") ||
        (statement->is_dumped && next_are(reader, "DROP|RESET|SELECT pg_catalog .|SELECT * FROM "
                                                  "pg_catalog .|REFRESH MATERIALIZED")))
        return ignore(statement);
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (next_are(reader, refusals[i].words))
            return statement_refuse(statement, refusals[i].hint);
    }
    return statement_refuse(statement, FILE_HINT);
}

bool script_read(Script *script, const Document *document, Error *err)
{
    Arena scratch = { 0 };
    Splitter splitter;
    DdlReader reader = { .arena = script->arena, .document = document, .err = err };
    Span first_ignored = { .document = document };
    size_t ignored_count = 0;
    bool ok = splitter_open(&splitter, &scratch, document, err);
    while (ok && splitter_next(&splitter, &reader)) {
        size_t offset = reader.at->offset;
        ScriptStatement statement = {
            .reader = &reader,
            .first = reader.at,
            .script = script,
            .is_dumped = offset >= splitter.dump_start && offset < splitter.dump_end,
        };
        reader.syntax_hint = FILE_HINT;
        ok = read_statement(&statement);
        if (statement.has_no_effect && !statement.is_dumped && ignored_count++ == 0)
            first_ignored.offset = offset;
    }
    if (ok && ignored_count == 1)
        span_notice(&first_ignored, "this statement has no effect in Freshet");
    else if (ok && ignored_count)
        span_notice(&first_ignored, "this statement and %zu more have no effect in Freshet",
                    ignored_count - 1);
    arena_free(&scratch);
    return ok;
}
