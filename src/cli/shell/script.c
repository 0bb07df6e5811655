/*
 * Splits a script at its semicolons. No statement that Freshet accepts has a semicolon inside
 * brackets, so brackets are not counted.
 */
#include "script.h"

#include "freshet/sql/parse.h"

/* Returns the tokens before the first lexical error, so that the statements before it still run. */
static SqlTokens scan(Arena *arena, Bytes text, Error *scan_error, size_t *scanned)
{
    SqlTokens tokens = { 0 };
    Error err = { 0 };
    while (!parse_tokens(arena, text, &tokens, &err)) {
        text.len = err.position ? MIN(err.position, text.len) - 1 : 0;
        if (!error_is_set(scan_error))
            error_move(scan_error, &err);
    }
    error_clear(&err);
    *scanned = text.len;
    return tokens;
}

static ScriptItem item_of(Arena *arena, Bytes text, size_t from, size_t to)
{
    return (ScriptItem){ from, arena_string(arena, bytes_of(text.data + from, to - from)) };
}

static size_t end_of_line(Bytes text, size_t at)
{
    while (at < text.len && text.data[at] != '\n' && text.data[at] != '\r')
        at++;
    return at;
}

Script script_split(Arena *arena, Bytes text)
{
    Script script = { 0 };
    size_t scanned;
    SqlTokens tokens = scan(arena, text, &script.scan_error, &scanned);
    const SqlToken *first = NULL;
    size_t taken = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        const SqlToken *token = &tokens.items[i];
        if (token->offset < taken)
            continue;
        if (token_is(token, ";")) {
            if (first)
                *ARENA_PUSH(arena, script.items, script.count) =
                    item_of(arena, text, first->offset, token[-1].offset + token[-1].text.len);
            first = NULL;
        } else if (!first && token_is(token, "\\")) {
            taken = end_of_line(text, token->offset);
            *ARENA_PUSH(arena, script.items, script.count) =
                item_of(arena, text, token->offset, taken);
        } else if (!first) {
            first = token;
        }
    }
    if (first || error_is_set(&script.scan_error))
        script.rest = item_of(arena, text, first ? first->offset : scanned, text.len);
    script.is_unterminated =
        script.scan_error.message &&
        bytes_starts_with(bytes_str(script.scan_error.message), bytes_str("unterminated"));
    return script;
}
