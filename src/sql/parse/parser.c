/* Calls libpg_query's scanner and grammar, and corrects their results where they need it. */
#include "freshet/sql/parse.h"

#include <pg_query.h>
#include <pg_query/pg_query.pb-c.h>
#include <strings.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "freshet/types/utf8.h"

/* The placeholder that is inserted for a subquery's missing alias while the grammar runs. */
#define PLACEHOLDER_NAME "(no alias)"
#define PLACEHOLDER "\"" PLACEHOLDER_NAME "\" "

enum {
    PLACEHOLDER_LEN = sizeof PLACEHOLDER - 1,
    MAX_PLACEHOLDERS = 100, /* each costs another run of the grammar */
    PARSER_STACK_BYTES = 1 << 20,
    PARSER_STACK_PER_BYTE = 256
};

/* The tokens of the user's text, and a copy of the text with placeholders, for the grammar. */
typedef struct ParseState {
    SqlTokens tokens;
    Buf patched;
    size_t placeholders[MAX_PLACEHOLDERS]; /* offsets in the user's text, ascending */
    size_t placeholder_count;
    PgQueryParseResult result;
} ParseState;

/* libpg_query counts characters from 1. */
static void copy_error(const PgQueryError *error, Bytes text, Error *err)
{
    error_fill(err, SQLSTATE_SYNTAX_ERROR, "%s", error->message);
    if (error->cursorpos > 0)
        err->position = 1 + utf8_prefix(text, (size_t)error->cursorpos - 1).len;
}

static SqlTokenKind token_kind(const PgQuery__ScanToken *token, uint8_t first)
{
    switch (token->token) {
    case PG_QUERY__TOKEN__IDENT:
        return first == '"' ? TOKEN_QUOTED : TOKEN_WORD;
    case PG_QUERY__TOKEN__UIDENT:
        return TOKEN_QUOTED;
    case PG_QUERY__TOKEN__SCONST:
    case PG_QUERY__TOKEN__USCONST:
    case PG_QUERY__TOKEN__BCONST:
    case PG_QUERY__TOKEN__XCONST:
        return TOKEN_STRING;
    case PG_QUERY__TOKEN__ICONST:
    case PG_QUERY__TOKEN__FCONST:
        return TOKEN_NUMBER;
    default:
        return token->keyword_kind == PG_QUERY__KEYWORD_KIND__NO_KEYWORD ? TOKEN_SYMBOL
                                                                         : TOKEN_WORD;
    }
}

/* The scanner misreports where a U&'...' or U&"..." token ends, so look back from the next. */
static size_t token_end(const PgQuery__ScanResult *scan, size_t index, Bytes text)
{
    const PgQuery__ScanToken *token = scan->tokens[index];
    if (token->token != PG_QUERY__TOKEN__UIDENT && token->token != PG_QUERY__TOKEN__USCONST)
        return (size_t)token->end;
    size_t end = index + 1 < scan->n_tokens ? (size_t)scan->tokens[index + 1]->start : text.len;
    while (text.data[end - 1] != text.data[token->start + 2])
        end--;
    return end;
}

static SqlTokens unpack_tokens(Arena *arena, Bytes text, PgQueryProtobuf packed)
{
    PgQuery__ScanResult *scan =
        pg_query__scan_result__unpack(NULL, packed.len, (const uint8_t *)packed.data);
    SqlTokens tokens = { .items = ARENA_NEW(arena, SqlToken, scan->n_tokens) };
    for (size_t i = 0; i < scan->n_tokens; i++) {
        const PgQuery__ScanToken *token = scan->tokens[i];
        if (token->token == PG_QUERY__TOKEN__SQL_COMMENT ||
            token->token == PG_QUERY__TOKEN__C_COMMENT)
            continue;
        size_t start = (size_t)token->start;
        tokens.items[tokens.count++] = (SqlToken){
            .kind = token_kind(token, text.data[start]),
            .offset = start,
            .text = bytes_of(text.data + start, token_end(scan, i, text) - start),
        };
    }
    pg_query__scan_result__free_unpacked(scan, NULL);
    return tokens;
}

/* The offset of the first byte that is not part of a valid character. */
static size_t first_invalid_byte(Bytes text)
{
    Error ignored = { 0 };
    size_t offset = 0;
    while (offset < text.len) {
        uint8_t lead = text.data[offset];
        size_t len = 1 + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
        if (!utf8_check(bytes_of(text.data + offset, MIN(len, text.len - offset)), &ignored))
            break;
        offset += len;
    }
    error_clear(&ignored);
    return offset;
}

bool parse_tokens(Arena *arena, Bytes text, SqlTokens *out, Error *err)
{
    if (!utf8_check(text, err)) {
        err->position = 1 + first_invalid_byte(text);
        return false;
    }
    PgQueryScanResult result = pg_query_scan(arena_string(arena, text));
    bool ok = result.error == NULL;
    if (ok)
        *out = unpack_tokens(arena, text, result.pbuf);
    else
        copy_error(result.error, text, err);
    pg_query_free_scan_result(result);
    return ok;
}

bool token_is(const SqlToken *token, const char *text)
{
    return token->text.len == strlen(text) &&
           strncasecmp((const char *)token->text.data, text, token->text.len) == 0;
}

/* The index of the first token that starts at or after `offset`. */
static size_t token_at(const SqlTokens *tokens, size_t offset)
{
    size_t low = 0;
    size_t high = tokens->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tokens->items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t original_offset(const ParseState *parse, size_t offset)
{
    for (size_t i = 0; i < parse->placeholder_count && offset > parse->placeholders[i]; i++)
        offset -= MIN(offset - parse->placeholders[i], PLACEHOLDER_LEN);
    return offset;
}

/* Gives an alias to the subquery that opens at `offset`. */
static bool add_placeholder(ParseState *parse, size_t offset)
{
    if (parse->placeholder_count == MAX_PLACEHOLDERS)
        return false;
    int depth = 0;
    for (size_t i = token_at(&parse->tokens, offset); i < parse->tokens.count; i++) {
        const SqlToken *token = &parse->tokens.items[i];
        depth += token_is(token, "(") - token_is(token, ")");
        if (depth > 0 || !token_is(token, ")"))
            continue;
        /*
         * The grammar reports missing aliases from left to right, so all earlier placeholders are
         * before this one.
         */
        size_t at = token->offset + 1 + parse->placeholder_count * PLACEHOLDER_LEN;
        buf_reserve(&parse->patched, PLACEHOLDER_LEN);
        uint8_t *gap = parse->patched.data + at;
        memmove(gap + PLACEHOLDER_LEN, gap, parse->patched.len - at);
        memcpy(gap, PLACEHOLDER, PLACEHOLDER_LEN);
        parse->patched.len += PLACEHOLDER_LEN;
        parse->placeholders[parse->placeholder_count++] = token->offset + 1;
        return true;
    }
    return false;
}

/* AddressSanitizer must be told when a thread changes stacks. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#define LEAVE_STACK __sanitizer_start_switch_fiber
#define ENTER_STACK __sanitizer_finish_switch_fiber
#else
#define LEAVE_STACK(saved, bottom, size) ((void)(saved), (void)(bottom), (void)(size))
#define ENTER_STACK LEAVE_STACK
#endif

/* makecontext passes only ints, so the pointer to the ParseState comes in two halves. */
static void call_grammar(unsigned high, unsigned low)
{
    ParseState *parse =
        (ParseState *)(uintptr_t)((uint64_t)high << 32 | low); // NOLINT(*-int-to-ptr)
    const void *caller_stack = NULL;
    size_t caller_stack_size = 0;
    ENTER_STACK(NULL, &caller_stack, &caller_stack_size);
    parse->result = pg_query_parse(buf_str(&parse->patched));
    LEAVE_STACK(NULL, caller_stack, caller_stack_size);
}

/*
 * libpg_query writes its tree recursively and never checks the stack, while 1+1+1+... nests once
 * for every two bytes. So it runs on a separate stack whose size is in proportion to the text. A
 * new thread would not do: the library uses up one of the process's 1,024 thread-local keys for
 * each thread that calls it.
 */
static bool run_grammar(ParseState *parse, Error *err)
{
    size_t size = PARSER_STACK_BYTES + parse->patched.len * PARSER_STACK_PER_BYTE;
    void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED)
        return error_set(err, SQLSTATE_LIMIT_EXCEEDED, "not enough memory to parse the statement");
    ucontext_t caller, grammar;
    getcontext(&grammar);
    grammar.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
    grammar.uc_link = &caller;
    uint64_t address = (uintptr_t)parse;
    makecontext(&grammar, (void (*)(void))call_grammar, 2, (unsigned)(address >> 32),
                (unsigned)address);

    /* This does the work of swapcontext, about which AddressSanitizer would warn on stderr. */
    void *saved = NULL;
    volatile bool has_run = false;
    getcontext(&caller);
    if (!has_run) {
        has_run = true;
        LEAVE_STACK(&saved, grammar.uc_stack.ss_sp, grammar.uc_stack.ss_size);
        setcontext(&grammar);
    }
    ENTER_STACK(saved, NULL, NULL);
    munmap(grammar.uc_stack.ss_sp, grammar.uc_stack.ss_size);
    return true;
}

static void refuse_nesting(Error *err)
{
    error_fill(err, SQLSTATE_TOO_COMPLEX, "statement is nested too deeply");
}

static json_t *load_tree(const char *json, Error *err)
{
    json_error_t problem;
    json_t *tree = json_loads(json, 0, &problem);
    if (!tree && json_error_code(&problem) == json_error_stack_overflow)
        refuse_nesting(err);
    else if (!tree)
        error_fill(err, SQLSTATE_SYNTAX_ERROR, "cannot read the statement: %s", problem.text);
    return tree;
}

static json_t *read_tree(ParseState *parse, Error *err)
{
    while (run_grammar(parse, err)) {
        json_t *tree = NULL;
        if (parse->result.error)
            copy_error(parse->result.error, buf_bytes(&parse->patched), err);
        else
            tree = load_tree(parse->result.parse_tree, err);
        pg_query_free_parse_result(parse->result);
        if (tree || !err->position)
            return tree;
        err->position = 1 + original_offset(parse, err->position - 1);
        if (bytes_starts_with(bytes_str(err->message), bytes_str("memory exhausted")))
            refuse_nesting(err); /* the grammar's own stack is full */
        if (!strstr(err->message, " in FROM must have an alias") ||
            !add_placeholder(parse, err->position - 1))
            break;
        error_clear(err);
    }
    return NULL;
}

/* libpg_query omits a negative integer as if it were zero. Its digits follow the sign. */
static void restore_negative(const ParseState *parse, json_t *constant)
{
    json_t *integer = json_object_get(constant, "ival");
    size_t position = field_position(constant);
    if (!integer || json_object_size(integer) > 0 || !position)
        return;
    const SqlToken *token = parse->tokens.items + token_at(&parse->tokens, position - 1);
    const SqlToken *end = parse->tokens.items + parse->tokens.count;
    if (token == end || !token_is(token, "-"))
        return;
    while (token < end && token->kind != TOKEN_NUMBER)
        token++;
    json_int_t value = 0;
    for (size_t i = 0; token < end && i < token->text.len; i++)
        value = value * 10 - (token->text.data[i] - '0');
    json_object_set_new(integer, "ival", json_integer(value));
}

/* Removes the placeholder aliases from the tree, and restores negative integers. */
static void correct_tree(const ParseState *parse, json_t *json)
{
    for (size_t i = 0; i < json_array_size(json); i++)
        correct_tree(parse, json_array_get(json, i));
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        const char *key = json_object_iter_key(at);
        json_t *value = json_object_iter_value(at);
        correct_tree(parse, value);
        if (strcmp(key, "location") == 0 && json_integer_value(value) > 0)
            json_integer_set(value, original_offset(parse, json_integer_value(value)));
        else if (strcmp(key, "A_Const") == 0)
            restore_negative(parse, value);
        else if (strcmp(key, "RangeSubselect") == 0 &&
                 field_is(json_object_get(value, "alias"), "aliasname", PLACEHOLDER_NAME))
            json_object_del(value, "alias");
    }
}

static json_t *list_statements(const json_t *tree)
{
    const json_t *wrapped = json_object_get(tree, "stmts");
    json_t *statements = json_array();
    for (size_t i = 0; i < json_array_size(wrapped); i++)
        json_array_append(statements, json_object_get(json_array_get(wrapped, i), "stmt"));
    return statements;
}

json_t *parse_sql(Bytes text, Error *err)
{
    if (text.len > SQL_MAX_BYTES) {
        error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "statement is longer than %d bytes",
                   SQL_MAX_BYTES);
        return NULL;
    }
    Arena arena = { 0 };
    ParseState parse = { 0 };
    buf_put_bytes(&parse.patched, text);
    json_t *tree = parse_tokens(&arena, text, &parse.tokens, err) ? read_tree(&parse, err) : NULL;
    json_t *statements = tree ? list_statements(tree) : NULL;
    correct_tree(&parse, statements);
    json_decref(tree);
    buf_free(&parse.patched);
    arena_free(&arena);
    return statements;
}

const char *parse_add_aliases(Arena *arena, Bytes text, Error *err)
{
    ParseState parse = { 0 };
    buf_put_bytes(&parse.patched, text);
    json_t *tree = parse_tokens(arena, text, &parse.tokens, err) ? read_tree(&parse, err) : NULL;
    Buf *out = &parse.patched;
    size_t copied = out->len = 0;
    for (size_t i = 0; i < parse.placeholder_count; copied = parse.placeholders[i++]) {
        buf_put(out, text.data + copied, parse.placeholders[i] - copied);
        buf_printf(out, " AS \"subquery %zu\" ", i + 1);
    }
    buf_put(out, text.data + copied, text.len - copied);
    const char *aliased = tree ? arena_string(arena, buf_bytes(out)) : NULL;
    json_decref(tree);
    buf_free(out);
    return aliased;
}
