/* Reads the elements of Freshet's own statements: keywords, names, strings and lists of options. */
#include "reader.h"

#include <strings.h>

#include "freshet/catalog/name.h"

bool read_tokens(Arena *arena, const Document *document, SqlTokens *tokens, Error *err)
{
    if (parse_tokens(arena, document->text, tokens, err))
        return true;
    /* The scanner quotes an unterminated token, which is all the rest of the text. */
    char *quotation = strstr(err->message, " at or near ");
    if (quotation)
        *quotation = '\0';
    Span whole = document_span(document);
    return span_locate_error(&whole, err);
}

size_t token_end(const SqlToken *token)
{
    return token->offset + token->text.len;
}

Span span_at_cursor(const DdlReader *reader, const char *text)
{
    size_t offset = reader->at < reader->end ? reader->at->offset : token_end(reader->end - 1);
    return (Span){ .text = text, .document = reader->document, .offset = offset };
}

Span span_between(const DdlReader *reader, size_t from, size_t to)
{
    Bytes text = bytes_of(reader->document->text.data + from, to - from);
    return (Span){ arena_string(reader->arena, text), reader->document, from, NULL };
}

bool next_is(const DdlReader *reader, size_t ahead, const char *text)
{
    return (size_t)(reader->end - reader->at) > ahead && token_is(reader->at + ahead, text);
}

bool next_has_kind(const DdlReader *reader, SqlTokenKind kind)
{
    return reader->at < reader->end && reader->at->kind == kind;
}

bool skip_if(DdlReader *reader, const char *text)
{
    bool found = next_is(reader, 0, text);
    reader->at += found;
    return found;
}

/* Returns how many tokens the first matching choice has, or 0. */
static size_t match_choices(const DdlReader *reader, const char *choices)
{
    const SqlToken *token = reader->at;
    for (const char *word = choices;; word++) {
        size_t len = strcspn(word, " |");
        bool matches = token < reader->end && token->text.len == len &&
                       strncasecmp((const char *)token->text.data, word, len) == 0;
        word += matches ? len : strcspn(word, "|");
        token = matches ? token + 1 : reader->at;
        if (!*word || (matches && *word == '|'))
            return (size_t)(token - reader->at);
    }
}

bool next_are(const DdlReader *reader, const char *choices)
{
    return match_choices(reader, choices) > 0;
}

bool skip_any(DdlReader *reader, const char *choices)
{
    size_t count = match_choices(reader, choices);
    reader->at += count;
    return count > 0;
}

const SqlToken *parentheses_end(const SqlToken *open, const SqlToken *end)
{
    int depth = 0;
    for (const SqlToken *token = open; token < end; token++) {
        depth += token_is(token, "(") - token_is(token, ")");
        if (depth == 0)
            return token + 1;
    }
    return NULL;
}

bool skip_parentheses(DdlReader *reader)
{
    if (!expect(reader, "("))
        return false;
    const SqlToken *end = parentheses_end(reader->at - 1, reader->end);
    reader->at = end ? end : reader->end;
    return end || fail_expected(reader, "\")\"");
}

const SqlToken *list_entry_end(const SqlToken *first, const SqlToken *end)
{
    const SqlToken *token = first;
    for (int depth = 0; token < end && (depth > 0 || !token_is(token, ",")); token++)
        depth += token_is(token, "(") + token_is(token, "[") - token_is(token, ")") -
                 token_is(token, "]");
    return token;
}

bool refuse(const DdlReader *reader, const char *what, const char *hint)
{
    Span place = span_at_cursor(reader, NULL);
    span_error(&place, reader->err, SQLSTATE_FEATURE_NOT_SUPPORTED, "%s", what);
    error_hint(reader->err, "%s", hint);
    return false;
}

bool fail_expected(const DdlReader *reader, const char *what)
{
    Span place = span_at_cursor(reader, NULL);
    span_error(&place, reader->err, SQLSTATE_SYNTAX_ERROR, "syntax error: expected %s", what);
    error_hint(reader->err, "%s", reader->syntax_hint);
    return false;
}

bool expect(DdlReader *reader, const char *text)
{
    return skip_if(reader, text) ||
           fail_expected(reader, arena_printf(reader->arena, "\"%s\"", text));
}

const char *ddl_token_name(Arena *arena, const SqlToken *token, Error *err)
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

bool read_name(DdlReader *reader, Span *name)
{
    if (!next_has_kind(reader, TOKEN_WORD) && !next_has_kind(reader, TOKEN_QUOTED))
        return fail_expected(reader, "a name");
    *name = span_at_cursor(reader, ddl_token_name(reader->arena, reader->at, reader->err));
    reader->at++;
    return name->text || document_locate_error(reader->document, name->offset, reader->err);
}

bool read_qualified(DdlReader *reader, Name *out, Span *place)
{
    if (!read_name(reader, place))
        return false;
    Span name = *place;
    bool qualified = skip_if(reader, ".");
    if (qualified && !read_name(reader, &name))
        return false;
    *out = name_of(reader->arena, qualified ? place->text : NULL, name.text);
    return true;
}

/*
 * PostgreSQL's grammar resolves the quoting. If the string has escapes, every position in it maps
 * to its opening quote.
 */
bool read_string(DdlReader *reader, Span *value)
{
    if (!next_has_kind(reader, TOKEN_STRING))
        return fail_expected(reader, "a string in single quotes");
    const SqlToken *token = reader->at;
    const char *select = arena_printf(reader->arena, "SELECT %.*s", BYTES_ARGS(token->text));
    json_t *statements = parse_sql(bytes_str(select), reader->err);
    if (!statements)
        return document_locate_error(reader->document, token->offset, reader->err);
    const json_t *targets =
        json_object_get(node_fields(json_array_get(statements, 0)), "targetList");
    const json_t *constant = json_object_get(node_fields(json_array_get(targets, 0)), "val");
    const json_t *string = json_object_get(node_fields(constant), "sval");
    const char *text = field_text(string, "sval");
    *value = span_at_cursor(reader, string ? arena_strdup(reader->arena, text ? text : "") : NULL);
    json_decref(statements);
    if (!value->text)
        return fail_expected(reader, "a string in single quotes");

    size_t len = strlen(value->text);
    const uint8_t *verbatim = memmem(token->text.data + 1, token->text.len - 1, value->text, len);
    uint32_t *offsets = ARENA_NEW(reader->arena, uint32_t, len + 1);
    for (size_t i = 0; i <= len; i++)
        offsets[i] = (uint32_t)(token->offset + (verbatim ? verbatim - token->text.data + i : 0));
    value->offsets = offsets;
    reader->at++;
    return true;
}

bool read_value(DdlReader *reader, Span *value)
{
    if (next_has_kind(reader, TOKEN_STRING))
        return read_string(reader, value);
    if (next_has_kind(reader, TOKEN_WORD) || next_has_kind(reader, TOKEN_QUOTED))
        return read_name(reader, value);
    size_t from = span_at_cursor(reader, NULL).offset;
    skip_if(reader, "-");
    if (!next_has_kind(reader, TOKEN_NUMBER))
        return fail_expected(reader, "a value");
    *value = span_between(reader, from, token_end(reader->at++));
    return true;
}

/* PostgreSQL has options such as toast.autovacuum_enabled. */
static bool read_option_name(DdlReader *reader, Span *name)
{
    Span part;
    if (!read_name(reader, name))
        return false;
    if (!skip_if(reader, "."))
        return true;
    if (!read_name(reader, &part))
        return false;
    name->text = arena_printf(reader->arena, "%s.%s", name->text, part.text);
    return true;
}

/* Reads a single value, or a list: ARRAY['a', 'b'], ['a', 'b'] or ('a', 'b'). */
static bool read_option_value(DdlReader *reader, const Span *name, Span *value)
{
    size_t bracket = next_is(reader, 0, "ARRAY");
    const char *close = next_is(reader, bracket, "[") ? "]" : next_is(reader, 0, "(") ? ")" : NULL;
    if (!close)
        return read_value(reader, value);
    *value = span_at_cursor(reader, NULL);
    if (!raw_def_takes_list(name->text))
        return span_error(value, reader->err, SQLSTATE_INVALID_PARAMETER, "%s takes a single value",
                          name->text);
    reader->at += bracket + 1;
    Span *entries = NULL;
    size_t count = 0;
    for (bool more = !next_is(reader, 0, close); more; more = skip_if(reader, ",")) {
        if (!read_value(reader, ARENA_PUSH(reader->arena, entries, count)))
            return false;
    }
    return expect(reader, close) &&
           raw_def_join_list(reader->arena, name->text, entries, count, value, reader->err);
}

bool read_options(DdlReader *reader)
{
    const char *syntax_hint = reader->syntax_hint;
    reader->syntax_hint = "Write WITH (option = 'value', ...), with each value in single quotes.";
    if (!expect(reader, "("))
        return false;
    do {
        Span name;
        Span value = span_at_cursor(reader, "true");
        if (!read_option_name(reader, &name))
            return false;
        if (!next_is(reader, 0, ",") && !next_is(reader, 0, ")") &&
            !(expect(reader, "=") && read_option_value(reader, &name, &value)))
            return false;
        raw_def_add_option(reader->arena, reader->raw_def, name, value);
    } while (skip_if(reader, ","));
    if (!skip_if(reader, ")"))
        return fail_expected(reader, "\",\" or \")\"");
    reader->syntax_hint = syntax_hint;
    return true;
}

bool expect_end(const DdlReader *reader)
{
    return reader->at == reader->end || fail_expected(reader, "\";\"");
}
