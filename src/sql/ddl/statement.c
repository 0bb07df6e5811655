/*
 * Parses the statements of `freshet sql`. Each has a function that reads what follows its first
 * word.
 */
#include "freshet/sql/statement.h"

#include "freshet/catalog/name.h"
#include "reader.h"
#include "sql/script/alter_source.h"

static bool read_object(DdlReader *reader, Statement *statement)
{
    StatementObject *object =
        ARENA_PUSH(reader->arena, statement->objects, statement->object_count);
    if (!read_qualified(reader, &object->name, &object->place))
        return false;
    statement->raw_def.name = statement->objects[0].name;
    statement->raw_def.place = statement->objects[0].place;
    return true;
}

static bool read_objects(DdlReader *reader, Statement *statement)
{
    do {
        if (!read_object(reader, statement))
            return false;
    } while (skip_if(reader, ","));
    return true;
}

/*
 * Skips DYNAMIC TABLE, SOURCE or TABLE and returns those words, or NULL. TABLE alone can mean
 * either kind.
 */
static const char *skip_kind(DdlReader *reader, Statement *statement)
{
    if (skip_any(reader, "DYNAMIC TABLE")) {
        statement->raw_def.kind = DEF_TABLE;
        return "DYNAMIC TABLE";
    }
    if (skip_if(reader, "SOURCE"))
        return "SOURCE";
    statement->any_kind = true;
    return skip_if(reader, "TABLE") ? "TABLE" : NULL;
}

static bool read_kind(DdlReader *reader, Statement *statement)
{
    const char *kind = skip_kind(reader, statement);
    if (!kind)
        return fail_expected(reader, "DYNAMIC TABLE or SOURCE");
    statement->command = arena_printf(reader->arena, "%s %s", statement->command, kind);
    statement->if_exists = skip_any(reader, "IF EXISTS");
    return true;
}

static Span take_rest(DdlReader *reader)
{
    Span rest = span_between(reader, reader->at->offset, token_end(reader->end - 1));
    reader->at = reader->end;
    return rest;
}

static bool read_create_statement(DdlReader *reader, Statement *statement)
{
    if (at_create_type(reader)) {
        statement->kind = STATEMENT_CREATE_TYPE;
        statement->command = next_is(reader, 0, "TYPE") ? "CREATE TYPE" : "CREATE DOMAIN";
        return read_create_type(reader, &statement->raw_type);
    }
    bool as_table = next_is(reader, next_is(reader, 0, "OR") ? 2 : 0, "TABLE");
    if (!read_create(reader, &statement->on_conflict))
        return false;
    statement->command = statement->raw_def.kind == DEF_TABLE ? "CREATE DYNAMIC TABLE"
                         : as_table                           ? "CREATE TABLE"
                                                              : "CREATE SOURCE";
    return true;
}

static bool read_new_name(DdlReader *reader, Statement *statement)
{
    bool qualified = next_is(reader, 1, ".");
    Span place;
    Name *name = &statement->new_name;
    if (!read_qualified(reader, name, &place))
        return false;
    if (!qualified)
        *name = name_of(reader->arena, statement->raw_def.name.schema, name->name);
    return true;
}

static bool read_alter_type(DdlReader *reader, Statement *statement)
{
    statement->command = "ALTER TYPE";
    reader->syntax_hint = "Write ALTER TYPE name { ADD VALUE [IF NOT EXISTS] 'label' "
                          "[{ BEFORE | AFTER } 'label'] | RENAME VALUE 'old' TO 'new' };";
    if (!read_object(reader, statement))
        return false;
    if (skip_any(reader, "RENAME VALUE")) {
        statement->kind = STATEMENT_RENAME_LABEL;
        return read_string(reader, &statement->key) && expect(reader, "TO") &&
               read_string(reader, &statement->value);
    }
    statement->kind = STATEMENT_ADD_LABEL;
    if (!skip_any(reader, "ADD VALUE"))
        return fail_expected(reader, "ADD VALUE or RENAME VALUE");
    if (skip_any(reader, "IF NOT EXISTS"))
        statement->on_conflict = CONFLICT_SKIP;
    if (!read_string(reader, &statement->value))
        return false;
    statement->is_before = next_is(reader, 0, "BEFORE");
    return !skip_any(reader, "BEFORE|AFTER") || read_string(reader, &statement->key);
}

static bool read_alter(DdlReader *reader, Statement *statement)
{
    if (skip_if(reader, "TYPE"))
        return read_alter_type(reader, statement);
    if (!read_kind(reader, statement))
        return false;
    if (statement->any_kind)
        skip_if(reader, "ONLY");
    if (!read_object(reader, statement))
        return false;
    if (at_source_change(reader)) {
        if (statement->raw_def.kind == DEF_TABLE)
            return refuse(reader, "a dynamic table has the columns of its query",
                          "Change them with ALTER DYNAMIC TABLE name AS query.");
        statement->kind = STATEMENT_ALTER_COLUMNS;
        statement->any_kind = false;
        return read_source_changes(reader, &statement->changes, &statement->change_count);
    }
    if (skip_if(reader, "AS"))
        return read_query(reader);
    if (skip_if(reader, "SET"))
        return read_options(reader);
    if (skip_if(reader, "RESET")) {
        statement->kind = STATEMENT_RESET;
        return read_options(reader);
    }
    if (skip_if(reader, "RENAME")) {
        statement->kind = STATEMENT_RENAME;
        return expect(reader, "TO") && read_new_name(reader, statement);
    }
    statement->kind = next_is(reader, 0, "SUSPEND") ? STATEMENT_SUSPEND : STATEMENT_RESUME;
    return skip_if(reader, "SUSPEND") || skip_if(reader, "RESUME") ||
           fail_expected(reader, "SET, RESET, AS, RENAME TO, SUSPEND or RESUME");
}

static bool read_partition(DdlReader *reader, Statement *statement)
{
    if (!expect(reader, "(") || !read_name(reader, &statement->key) || !expect(reader, "="))
        return false;
    bool typed = reader->end - reader->at > 1 && next_has_kind(reader, TOKEN_WORD) &&
                 reader->at[1].kind == TOKEN_STRING;
    reader->at += typed;
    return read_value(reader, &statement->value) && expect(reader, ")");
}

static bool read_refresh(DdlReader *reader, Statement *statement)
{
    statement->command = "REFRESH DYNAMIC TABLE";
    statement->raw_def.kind = DEF_TABLE;
    skip_if(reader, "DYNAMIC");
    if (!expect(reader, "TABLE") || !read_object(reader, statement) ||
        (skip_if(reader, "PARTITION") && !read_partition(reader, statement)))
        return false;
    if (next_is(reader, 1, "(") && !(expect(reader, "WITH") && read_options(reader)))
        return false;
    return read_data_clause(reader);
}

static bool read_drop(DdlReader *reader, Statement *statement)
{
    if (at_create_type(reader)) {
        bool is_domain = token_is(reader->at++, "DOMAIN");
        statement->kind = STATEMENT_DROP_TYPE;
        statement->command = is_domain ? "DROP DOMAIN" : "DROP TYPE";
        statement->raw_type.kind = is_domain ? RAW_DOMAIN : RAW_ENUM;
        statement->if_exists = skip_any(reader, "IF EXISTS");
    } else if (!read_kind(reader, statement)) {
        return false;
    }
    if (!read_objects(reader, statement))
        return false;
    statement->cascade = skip_if(reader, "CASCADE");
    if (!statement->cascade)
        skip_if(reader, "RESTRICT");
    return true;
}

/* Reads table.column or schema.table.column. */
static bool read_column(DdlReader *reader, Statement *statement)
{
    statement->any_kind = true;
    DdlReader table = *reader;
    table.end = reader->at + MIN(reader->end - reader->at, next_is(reader, 3, ".") ? 3 : 1);
    if (table.at == table.end)
        return fail_expected(reader, "a name");
    if (!read_object(&table, statement))
        return false;
    reader->at = table.at;
    return expect(reader, ".") && read_name(reader, &statement->key);
}

static bool read_comment(DdlReader *reader, Statement *statement)
{
    if (!expect(reader, "ON"))
        return false;
    bool named = skip_if(reader, "COLUMN")
                     ? read_column(reader, statement)
                     : read_kind(reader, statement) && read_object(reader, statement);
    statement->command = "COMMENT";
    return named && expect(reader, "IS") &&
           (skip_if(reader, "NULL") || read_string(reader, &statement->value));
}

static bool read_grant(DdlReader *reader, Statement *statement)
{
    const SqlToken *first = reader->at;
    while (reader->at < reader->end && !next_is(reader, 0, "ON"))
        reader->at++;
    if (reader->at == first)
        return fail_expected(reader, "a privilege");
    statement->key = span_between(reader, first->offset, token_end(reader->at - 1));
    if (!expect(reader, "ON"))
        return false;
    skip_kind(reader, statement);
    if (!read_objects(reader, statement) ||
        !expect(reader, statement->kind == STATEMENT_GRANT ? "TO" : "FROM"))
        return false;
    if (reader->at == reader->end)
        return fail_expected(reader, "a role");
    statement->value = take_rest(reader);
    return true;
}

static bool read_analyze(DdlReader *reader, Statement *statement)
{
    statement->any_kind = true;
    skip_if(reader, "VERBOSE");
    return reader->at == reader->end || read_objects(reader, statement);
}

/* A setting's name may have dots in it, as the settings of extensions do. */
static bool read_setting(DdlReader *reader, Statement *statement)
{
    if (skip_any(reader, "TIME ZONE")) {
        statement->key = span_at_cursor(reader, "timezone");
        return true;
    }
    Span part;
    bool ok = read_name(reader, &statement->key);
    while (ok && skip_if(reader, ".") && (ok = read_name(reader, &part)))
        statement->key.text = arena_printf(reader->arena, "%s.%s", statement->key.text, part.text);
    return ok;
}

static bool read_set(DdlReader *reader, Statement *statement)
{
    skip_if(reader, "SESSION");
    bool needs_equals = !next_is(reader, 0, "TIME");
    if (!read_setting(reader, statement) ||
        (needs_equals && !skip_if(reader, "TO") && !expect(reader, "=")))
        return false;
    return skip_if(reader, "DEFAULT") || read_value(reader, &statement->value);
}

static bool read_show(DdlReader *reader, Statement *statement)
{
    if (skip_any(reader, "DYNAMIC TABLES") || skip_if(reader, "TABLES")) {
        statement->kind = STATEMENT_SHOW_TABLES;
    } else if (skip_if(reader, "SOURCES")) {
        statement->kind = STATEMENT_SHOW_SOURCES;
    } else if (skip_if(reader, "CREATE")) {
        statement->kind = STATEMENT_SHOW_CREATE;
        skip_kind(reader, statement);
        return read_object(reader, statement);
    }
    return statement->kind != STATEMENT_SHOW || read_setting(reader, statement);
}

static bool at_query(const DdlReader *reader)
{
    return next_is(reader, 0, "SELECT") || next_is(reader, 0, "WITH") ||
           next_is(reader, 0, "VALUES") || next_is(reader, 0, "TABLE") || next_is(reader, 0, "(");
}

/* There are no estimates to show and nothing more to be verbose about, so only ANALYZE counts. */
static void read_explain_options(DdlReader *reader, Statement *statement)
{
    DdlReader inner = *reader;
    bool listed = skip_if(&inner, "(") && !at_query(&inner);
    for (bool more = listed || !at_query(reader); more && reader->at < reader->end;) {
        if (skip_if(reader, "ANALYZE") || skip_if(reader, "ANALYSE"))
            statement->analyzes = !listed || !(skip_if(reader, "FALSE") || skip_if(reader, "OFF") ||
                                               skip_if(reader, "0"));
        else
            more = listed ? !token_is(reader->at++, ")") : skip_if(reader, "VERBOSE");
    }
}

static bool read_explain(DdlReader *reader, Statement *statement)
{
    read_explain_options(reader, statement);
    if (statement->analyzes &&
        (at_query(reader) || next_is(reader, 0, "CREATE") || next_is(reader, 0, "REFRESH")))
        return refuse(reader, "EXPLAIN ANALYZE is supported only for a running table",
                      "Write EXPLAIN ANALYZE DYNAMIC TABLE name, or remove ANALYZE.");
    if (at_query(reader)) {
        statement->query = take_rest(reader);
        return true;
    }
    if (skip_if(reader, "CREATE")) {
        statement->create_offset = reader->at[-1].offset;
        return read_create(reader, &statement->on_conflict);
    }
    skip_if(reader, "REFRESH");
    skip_any(reader, "DYNAMIC TABLE");
    statement->raw_def.kind = DEF_TABLE;
    return read_object(reader, statement);
}

static bool refuse_row_change(DdlReader *reader, Statement *statement)
{
    reader->at--;
    return refuse(reader,
                  arena_printf(reader->arena, "%s is not supported: rows come only from Kafka",
                               statement->command),
                  UPSTREAM_HINT);
}

static bool refuse_transaction(DdlReader *reader, Statement *statement)
{
    (void)statement;
    reader->at--;
    return refuse(
        reader, "transactions are not supported",
        "Remove the statement: each of the others takes effect by itself, or not at all.");
}

typedef struct StatementSyntax {
    const char *word;
    StatementKind kind;
    bool (*read)(DdlReader *reader, Statement *statement);
    const char *syntax_hint;
} StatementSyntax;

/* clang-format off */
static const StatementSyntax statement_syntaxes[] = {
    { "CREATE", STATEMENT_CREATE, read_create_statement, TABLE_SYNTAX_HINT },
    { "ALTER", STATEMENT_ALTER, read_alter,
      "Write ALTER DYNAMIC TABLE name { SET (option = 'value', ...) | RESET (option, ...) | "
      "AS query | RENAME TO new | SUSPEND | RESUME }, or ALTER SOURCE name "
      "{ ADD | DROP | RENAME } COLUMN ...;" },
    { "REFRESH", STATEMENT_REFRESH, read_refresh,
      "Write REFRESH DYNAMIC TABLE name [PARTITION (column = 'value')] "
      "[WITH (refresh_mode = 'full')] [WITH [NO] DATA];" },
    { "DROP", STATEMENT_DROP, read_drop,
      "Write DROP { DYNAMIC TABLE | SOURCE | TYPE | DOMAIN } [IF EXISTS] name [CASCADE];" },
    { "COMMENT", STATEMENT_COMMENT, read_comment,
      "Write COMMENT ON { DYNAMIC TABLE name | COLUMN name.column } IS 'text';" },
    { "GRANT", STATEMENT_GRANT, read_grant, "Write GRANT SELECT ON name TO role;" },
    { "REVOKE", STATEMENT_REVOKE, read_grant, "Write REVOKE SELECT ON name FROM role;" },
    { "ANALYZE", STATEMENT_ANALYZE, read_analyze, "Write ANALYZE name;" },
    { "SHOW", STATEMENT_SHOW, read_show,
      "Write SHOW { DYNAMIC TABLES | SOURCES | CREATE DYNAMIC TABLE name | setting | ALL };" },
    { "SET", STATEMENT_SET, read_set, "Write SET setting = value;" },
    { "RESET", STATEMENT_SET, read_setting, "Write RESET setting;" },
    { "EXPLAIN", STATEMENT_EXPLAIN, read_explain,
      "Write EXPLAIN { query | [ANALYZE] DYNAMIC TABLE name | CREATE DYNAMIC TABLE ... };" },
    { "INSERT", .read = refuse_row_change },
    { "UPDATE", .read = refuse_row_change },
    { "DELETE", .read = refuse_row_change },
    { "MERGE", .read = refuse_row_change },
    { "TRUNCATE", .read = refuse_row_change },
    { "COPY", .read = refuse_row_change },
    { "BEGIN", .read = refuse_transaction },
    { "START", .read = refuse_transaction },
    { "COMMIT", .read = refuse_transaction },
    { "ROLLBACK", .read = refuse_transaction },
};
/* clang-format on */

static bool read_statement(DdlReader *reader, Statement *statement)
{
    if (at_query(reader)) {
        *statement =
            (Statement){ .kind = STATEMENT_QUERY, .command = "SELECT", .query = take_rest(reader) };
        return true;
    }
    for (const StatementSyntax *syntax = statement_syntaxes;
         syntax < statement_syntaxes + COUNT_OF(statement_syntaxes); syntax++) {
        if (skip_if(reader, syntax->word)) {
            statement->kind = syntax->kind;
            statement->command = syntax->word;
            reader->syntax_hint = syntax->syntax_hint;
            return syntax->read(reader, statement) && expect_end(reader);
        }
    }
    reader->syntax_hint =
        "Freshet runs CREATE, ALTER, REFRESH, DROP, COMMENT, GRANT, REVOKE, ANALYZE, "
        "SHOW, SET, EXPLAIN and SELECT.";
    return fail_expected(reader, "a statement");
}

bool statement_parse(Arena *arena, const Document *document, Statement *out, Error *err)
{
    *out = (Statement){ .command = "" };
    SqlTokens tokens;
    if (!read_tokens(arena, document, &tokens, err))
        return false;
    while (tokens.count && token_is(&tokens.items[tokens.count - 1], ";"))
        tokens.count--;
    if (tokens.count == 0)
        return true;
    DdlReader reader = { .arena = arena,
                         .document = document,
                         .at = tokens.items,
                         .end = tokens.items + tokens.count,
                         .raw_def = &out->raw_def,
                         .err = err };
    for (DdlReader rest = reader; rest.at < rest.end; rest.at++) {
        if (next_is(&rest, 0, ";"))
            return refuse(&rest, "there is more than one statement", "Send them one at a time.");
    }
    return read_statement(&reader, out);
}
