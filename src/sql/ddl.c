/*
 * CREATE SOURCE and CREATE DYNAMIC TABLE, which PostgreSQL's grammar lacks. This reads only their
 * frame, from PostgreSQL's tokens. The columns and the query become options of the draft, as in a
 * .conf file, and go through the real grammar later.
 */
#include "ddl.h"

#include "freshet/catalog/name.h"

#define SOURCE_FORM "Write CREATE SOURCE name (columns) [WITH (option = 'value', ...)];"
#define TABLE_FORM                                                                                 \
    "Write CREATE DYNAMIC TABLE name [(columns)] [SCHEDULE '...'] [WITH (option = 'value', ...)] " \
    "AS query;"

/* One statement. */
typedef struct Reader {
    Arena *arena;
    const Document *document;
    const Token *at;
    const Token *end;
    const char *form; /* the hint for a syntax error */
    Draft *draft;
    Error *err;
} Reader;

static size_t token_end(const Token *token)
{
    return token->offset + token->text.len;
}

/* The place of the next token, or the spot after the last one. */
static Span here(const Reader *reader, const char *text)
{
    size_t offset = reader->at < reader->end ? reader->at->offset : token_end(reader->end - 1);
    return (Span){ .text = text, .document = reader->document, .offset = offset };
}

static Span span_between(const Reader *reader, size_t from, size_t to)
{
    Bytes text = bytes_of(reader->document->text.data + from, to - from);
    return (Span){ arena_string(reader->arena, text), reader->document, from, NULL };
}

static bool next_is(const Reader *reader, size_t ahead, const char *text)
{
    return (size_t)(reader->end - reader->at) > ahead && token_is(reader->at + ahead, text);
}

static bool next_has_kind(const Reader *reader, TokenKind kind)
{
    return reader->at < reader->end && reader->at->kind == kind;
}

static bool skip_if(Reader *reader, const char *text)
{
    bool found = next_is(reader, 0, text);
    reader->at += found;
    return found;
}

static bool refuse(const Reader *reader, const char *what, const char *hint)
{
    Span place = here(reader, NULL);
    span_error(&place, reader->err, SQLSTATE_FEATURE_NOT_SUPPORTED, "%s", what);
    error_hint(reader->err, "%s", hint);
    return false;
}

static bool expected(const Reader *reader, const char *what)
{
    Span place = here(reader, NULL);
    span_error(&place, reader->err, SQLSTATE_SYNTAX_ERROR, "syntax error: expected %s", what);
    error_hint(reader->err, "%s", reader->form);
    return false;
}

static bool expect(Reader *reader, const char *text)
{
    return skip_if(reader, text) || expected(reader, arena_printf(reader->arena, "\"%s\"", text));
}

const char *ddl_token_name(Arena *arena, const Token *token, Error *err)
{
    const char *rest = arena_string(arena, token->text);
    const char *name = name_take_part(arena, &rest, err);
    if (name && !*rest)
        return name;
    if (name) {
        error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "a name here cannot have Unicode escapes");
        error_hint(err, "Write the characters themselves.");
    }
    err->position = token->offset + 1;
    return NULL;
}

static bool read_name(Reader *reader, Span *name)
{
    if (!next_has_kind(reader, TOKEN_WORD) && !next_has_kind(reader, TOKEN_QUOTED))
        return expected(reader, "a name");
    *name = here(reader, ddl_token_name(reader->arena, reader->at, reader->err));
    reader->at++;
    return name->text || document_blame(reader->document, name->offset, reader->err);
}

static bool read_relation(Reader *reader)
{
    if (next_is(reader, 0, "IF") && next_is(reader, 1, "NOT")) {
        reader->at += 2;
        if (!expect(reader, "EXISTS"))
            return false;
    }
    if (next_is(reader, 0, "AS"))
        return expected(reader, "a name");
    Draft *draft = reader->draft;
    if (!read_name(reader, &draft->place))
        return false;
    Span name = draft->place;
    bool qualified = skip_if(reader, ".");
    if (qualified && !read_name(reader, &name))
        return false;
    draft->name = name_of(reader->arena, qualified ? draft->place.text : NULL, name.text);
    return true;
}

/* The grammar resolves the quoting. A string with escapes points at its quote throughout. */
static bool read_string(Reader *reader, Span *value)
{
    if (!next_has_kind(reader, TOKEN_STRING))
        return expected(reader, "a string in single quotes");
    const Token *token = reader->at;
    const char *select = arena_printf(reader->arena, "SELECT %.*s", BYTES_ARGS(token->text));
    json_t *statements = parse_sql(bytes_str(select), reader->err);
    if (!statements)
        return document_blame(reader->document, token->offset, reader->err);
    const json_t *targets =
        json_object_get(node_fields(json_array_get(statements, 0)), "targetList");
    const json_t *constant = json_object_get(node_fields(json_array_get(targets, 0)), "val");
    const json_t *string = json_object_get(node_fields(constant), "sval");
    const char *text = field_text(string, "sval");
    *value = here(reader, string ? arena_strdup(reader->arena, text ? text : "") : NULL);
    json_decref(statements);
    if (!value->text)
        return expected(reader, "a string in single quotes");

    size_t len = strlen(value->text);
    const uint8_t *verbatim = memmem(token->text.data + 1, token->text.len - 1, value->text, len);
    uint32_t *offsets = ARENA_NEW(reader->arena, uint32_t, len + 1);
    for (size_t i = 0; i <= len; i++)
        offsets[i] = (uint32_t)(token->offset + (verbatim ? verbatim - token->text.data + i : 0));
    value->offsets = offsets;
    reader->at++;
    return true;
}

static bool read_value(Reader *reader, Span *value)
{
    if (next_has_kind(reader, TOKEN_STRING))
        return read_string(reader, value);
    if (next_has_kind(reader, TOKEN_WORD) || next_has_kind(reader, TOKEN_QUOTED))
        return read_name(reader, value);
    size_t from = here(reader, NULL).offset;
    skip_if(reader, "-");
    if (!next_has_kind(reader, TOKEN_NUMBER))
        return expected(reader, "a value");
    *value = span_between(reader, from, token_end(reader->at++));
    return true;
}

/* As in PostgreSQL, a name alone means true. */
static bool read_options(Reader *reader)
{
    const char *form = reader->form;
    reader->form = "Write WITH (option = 'value', ...), with each value in single quotes.";
    if (!expect(reader, "("))
        return false;
    do {
        Span name;
        Span value = here(reader, "true");
        if (!read_name(reader, &name))
            return false;
        if (!next_is(reader, 0, ",") && !next_is(reader, 0, ")") &&
            !(expect(reader, "=") && read_value(reader, &value)))
            return false;
        draft_add_option(reader->arena, reader->draft, name, value);
    } while (skip_if(reader, ","));
    if (!skip_if(reader, ")"))
        return expected(reader, "\",\" or \")\"");
    reader->form = form;
    return true;
}

static bool at_distribution(const Reader *reader)
{
    return next_is(reader, 0, "DISTRIBUTED") && next_is(reader, 1, "BY");
}

/* Fails if the next clause is a valid one that this version lacks. */
static bool check_clause(const Reader *reader)
{
    const char *hint = "Remove the clause.";
    if (at_distribution(reader))
        return refuse(reader, "DISTRIBUTED BY is not supported in this version", hint);
    if (next_is(reader, next_is(reader, 0, "LOGICAL"), "PARTITION"))
        return refuse(reader, "PARTITION BY is not supported in this version", hint);
    return true;
}

static bool check_end(const Reader *reader)
{
    return reader->at == reader->end || (check_clause(reader) && expected(reader, "\";\""));
}

static bool read_source(Reader *reader)
{
    reader->form = SOURCE_FORM;
    reader->draft->kind = DRAFT_SOURCE;
    if (!read_relation(reader))
        return false;
    if (next_is(reader, 0, "AS"))
        return refuse(reader, "a source cannot have a query", TABLE_FORM);
    Span name = here(reader, "columns");
    if (!expect(reader, "("))
        return false;
    for (int depth = 1; depth > 0; reader->at++) {
        if (reader->at == reader->end)
            return expected(reader, "\")\"");
        depth += token_is(reader->at, "(") - token_is(reader->at, ")");
    }
    draft_add_option(reader->arena, reader->draft, name,
                     span_between(reader, name.offset + 1, reader->at[-1].offset));
    return (!skip_if(reader, "WITH") || read_options(reader)) && check_end(reader);
}

static bool read_column_name(Reader *reader)
{
    Draft *draft = reader->draft;
    Span name;
    if (!read_name(reader, &name))
        return false;
    if (draft->column_name_count == DDL_MAX_COLUMNS)
        return span_error(&name, reader->err, SQLSTATE_LIMIT_EXCEEDED,
                          "a table can have at most %d columns", DDL_MAX_COLUMNS);
    for (size_t i = 0; i < draft->column_name_count; i++) {
        if (strcmp(draft->column_names[i].text, name.text) == 0)
            return span_error(&name, reader->err, SQLSTATE_DUPLICATE_COLUMN,
                              "column \"%s\" specified more than once", name.text);
    }
    *ARENA_PUSH(reader->arena, draft->column_names, draft->column_name_count) = name;
    return true;
}

static bool read_column_names(Reader *reader)
{
    do {
        if (!read_column_name(reader))
            return false;
    } while (skip_if(reader, ","));
    return skip_if(reader, ")") || expected(reader, "\",\" or \")\"");
}

static bool read_table_clause(Reader *reader)
{
    Span name = here(reader, "schedule");
    Span value;
    if (skip_if(reader, "WITH"))
        return read_options(reader);
    if (!skip_if(reader, "SCHEDULE"))
        return check_clause(reader) && expected(reader, "\"AS\"");
    if (!read_string(reader, &value))
        return false;
    draft_add_option(reader->arena, reader->draft, name, value);
    return true;
}

/* The clauses after a query. WITH DATA could also open a common table expression named "data". */
static bool at_query_end(const Reader *reader)
{
    Reader rest = *reader;
    if (skip_if(&rest, "WITH")) {
        skip_if(&rest, "NO");
        if (!skip_if(&rest, "DATA"))
            return false;
    }
    return rest.at == rest.end || at_distribution(&rest);
}

static bool read_query(Reader *reader)
{
    Span name = here(reader, "query");
    if (at_query_end(reader))
        return expected(reader, "a query");
    for (; !at_query_end(reader); reader->at++) {
        bool next_statement = next_is(reader, 0, "CREATE") &&
                              (next_is(reader, 1, "DYNAMIC") || next_is(reader, 1, "SOURCE") ||
                               next_is(reader, 1, "TABLE"));
        if (next_statement)
            return expected(reader, "\";\"");
    }
    draft_add_option(reader->arena, reader->draft, name,
                     span_between(reader, name.offset, token_end(reader->at - 1)));
    if (next_is(reader, 1, "NO"))
        return refuse(reader, "WITH NO DATA is not supported in this version",
                      "Remove the clause: a table fills as soon as it has caught up.");
    if (skip_if(reader, "WITH"))
        skip_if(reader, "DATA");
    return check_end(reader);
}

static bool read_table(Reader *reader)
{
    reader->form = TABLE_FORM;
    reader->draft->kind = DRAFT_TABLE;
    if (!expect(reader, "DYNAMIC") || !expect(reader, "TABLE") || !read_relation(reader) ||
        (skip_if(reader, "(") && !read_column_names(reader)))
        return false;
    while (!skip_if(reader, "AS")) {
        if (!read_table_clause(reader))
            return false;
    }
    return read_query(reader);
}

static const char *hint_for_statement(const Reader *reader)
{
    static const struct {
        const char *words[5];
        const char *hint;
    } hints[] = {
        { { "INSERT", "UPDATE", "DELETE", "TRUNCATE", "COPY" },
          "Run it on the upstream database: its changes arrive through the source's topic." },
        { { "ALTER", "DROP" },
          "Edit or remove the CREATE statement. A source's PRIMARY KEY goes among its columns." },
        { { "SELECT", "WITH", "VALUES" }, TABLE_FORM },
        { { "REFRESH" }, "A table refreshes by itself, by its freshness or its schedule." },
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        for (size_t j = 0; j < COUNT_OF(hints[i].words) && hints[i].words[j]; j++) {
            if (next_is(reader, 0, hints[i].words[j]))
                return hints[i].hint;
        }
    }
    if (next_is(reader, 0, "VIEW") || next_is(reader, 0, "MATERIALIZED"))
        return TABLE_FORM;
    return "A file of definitions holds CREATE SOURCE, CREATE TABLE and CREATE DYNAMIC TABLE.";
}

static bool read_statement(Reader *reader)
{
    if (skip_if(reader, "CREATE")) {
        if (skip_if(reader, "SOURCE") || skip_if(reader, "TABLE"))
            return read_source(reader);
        reader->form = TABLE_FORM;
        if (skip_if(reader, "OR"))
            return expect(reader, "REPLACE") && read_table(reader);
        if (next_is(reader, 0, "DYNAMIC"))
            return read_table(reader);
    }
    return refuse(reader, "this statement is not supported in a file of definitions",
                  hint_for_statement(reader));
}

bool ddl_parse(Arena *arena, const Document *document, Draft **drafts, size_t *count, Error *err)
{
    Span whole = document_span(document);
    Tokens tokens;
    *drafts = NULL;
    *count = 0;
    if (!parse_tokens(arena, document->text, &tokens, err)) {
        /* The scanner quotes an unterminated token, which is all the rest of the file. */
        char *quotation = strstr(err->message, " at or near ");
        if (quotation)
            *quotation = '\0';
        return span_blame(&whole, err);
    }
    for (size_t first = 0, end = 0; first < tokens.count; first = ++end) {
        while (end < tokens.count && !token_is(&tokens.items[end], ";"))
            end++;
        if (end == first)
            continue;
        Reader reader = { .arena = arena,
                          .document = document,
                          .at = tokens.items + first,
                          .end = tokens.items + end,
                          .draft = ARENA_PUSH(arena, *drafts, *count),
                          .err = err };
        *reader.draft = (Draft){ 0 };
        if (!read_statement(&reader))
            return false;
    }
    return true;
}
