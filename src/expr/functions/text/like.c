/*
 * Implements LIKE and ILIKE. After a mismatch, only the most recent % has to be retried with more
 * text, because it can match whatever an earlier % could have. So the cost is at most the product
 * of the two lengths.
 */
#include <unicode/utf8.h>

#include "expr/functions/family.h"
#include "freshet/types/collation.h"

enum { NEGATED = 1, ANY_CASE = 2, BYTEWISE = 4 };

typedef enum LikeResult { NO_MATCH, MATCH, DANGLING_ESCAPE, STOPPED } LikeResult;

static Bytes take_character(Bytes *text, bool bytewise)
{
    size_t len = 1;
    while (!bytewise && len < text->len && U8_IS_TRAIL(text->data[len]))
        len++;
    return take_bytes(text, len);
}

/*
 * Takes a run of % and _, and a character of text for each _. Returns false if the text is too
 * short.
 */
static bool take_wildcards(Bytes *text, Bytes *pattern, bool bytewise)
{
    while (pattern->len && (pattern->data[0] == '%' || pattern->data[0] == '_')) {
        if (take_byte(pattern) == '_' && take_character(text, bytewise).len == 0)
            return false;
    }
    return true;
}

/*
 * Advances `text` to where `pattern`, which begins with a literal, could match. Returns false if
 * nowhere.
 */
static bool seek_literal(Bytes *text, Bytes pattern)
{
    uint8_t first = pattern.data[pattern.data[0] == '\\'];
    const uint8_t *found = text->len ? memchr(text->data, first, text->len) : NULL;
    if (found)
        take_bytes(text, (size_t)(found - text->data));
    return found != NULL;
}

static bool is_dangling(Bytes pattern)
{
    return pattern.len == 1 && pattern.data[0] == '\\';
}

/* Takes a _ or one literal byte from the pattern, and says whether the text had it. */
static bool take_match(Bytes *text, Bytes *pattern, bool bytewise)
{
    uint8_t want = take_byte(pattern);
    if (want == '_')
        return take_character(text, bytewise).len > 0;
    return take_byte(text) == (want == '\\' ? take_byte(pattern) : want);
}

/* As in PostgreSQL, an escape at the end is an error only if the matching gets that far. */
static LikeResult match(FunctionCall *call, Bytes text, Bytes pattern)
{
    bool bytewise = call->variant & BYTEWISE;
    Bytes retry_text = { 0 };
    Bytes retry_pattern = { 0 };
    while (text.len) {
        if (is_dangling(pattern))
            return DANGLING_ESCAPE;
        if (pattern.len && pattern.data[0] == '%') {
            if (!take_wildcards(&text, &pattern, bytewise))
                return NO_MATCH;
            if (pattern.len == 0)
                return MATCH;
            if (is_dangling(pattern))
                return DANGLING_ESCAPE;
            retry_text = text;
            retry_pattern = pattern;
        } else if (pattern.len && take_match(&text, &pattern, bytewise)) {
            continue;
        } else {
            if (retry_pattern.len && !function_count_work(call, retry_pattern.len - pattern.len))
                return STOPPED;
            take_byte(&retry_text);
        }
        if (retry_pattern.len == 0 || !seek_literal(&retry_text, retry_pattern))
            return NO_MATCH;
        text = retry_text;
        pattern = retry_pattern;
    }
    while (pattern.len && pattern.data[0] == '%')
        take_byte(&pattern);
    return pattern.len ? NO_MATCH : MATCH;
}

static const void *lower_pattern(const Expr *call, Arena *arena)
{
    const Value *pattern = constant_arg(call, 1);
    if (!pattern || !(call->function->variant & ANY_CASE))
        return NULL;
    Bytes *lowered = ARENA_NEW(arena, Bytes, 1);
    *lowered = collation_lower(call->collation, value_bytes(*pattern), arena);
    return lowered;
}

static bool like(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    Bytes pattern = value_bytes(args[1]);
    if (call->variant & ANY_CASE) {
        const Bytes *lowered = call->expr->prepared;
        text = collation_lower(call->expr->collation, text, call->arena);
        pattern = lowered ? *lowered : collation_lower(call->expr->collation, pattern, call->arena);
    }
    LikeResult outcome = match(call, text, pattern);
    if (outcome == STOPPED)
        return false;
    if (outcome == DANGLING_ESCAPE)
        return error_set(call->err, SQLSTATE_INVALID_ESCAPE,
                         "LIKE pattern must not end with escape character");
    return result_int(out, (outcome == MATCH) != (call->variant & NEGATED));
}

/* Rewrites a pattern with an ESCAPE clause into one whose escape is the backslash. */
static bool like_escape(FunctionCall *call, const Value *args, Value *out)
{
    bool bytewise = call->variant & BYTEWISE;
    Bytes pattern = value_bytes(args[0]);
    Bytes excess = value_bytes(args[1]);
    Bytes escape = take_character(&excess, bytewise);
    if (excess.len) {
        error_fill(call->err, SQLSTATE_INVALID_ESCAPE, "invalid escape string");
        error_hint(call->err, "Escape string must be empty or one character.");
        return false;
    }
    if (bytes_equal(escape, bytes_str("\\")))
        return result_bytes(out, pattern);

    uint8_t *rewritten = arena_alloc(call->arena, 2 * pattern.len);
    size_t len = 0;
    for (bool escaped = false; pattern.len;) {
        Bytes character = take_character(&pattern, bytewise);
        bool escapes = !escaped && bytes_equal(character, escape);
        if (escapes || (!escaped && character.data[0] == '\\'))
            rewritten[len++] = '\\';
        if (!escapes) {
            memcpy(rewritten + len, character.data, character.len);
            len += character.len;
        }
        escaped = escapes;
    }
    return result_bytes(out, bytes_of(rewritten, len));
}

#define LIKE_ROW(name, subject, pattern, how)                                                      \
    BINARY(name, subject, pattern, TYPE_BOOL, like, .variant = (how), .prepare = lower_pattern,    \
           .flags = (how)&ANY_CASE ? FN_CASE : 0)
#define LIKE(name, subject, pattern, how)                                                          \
    LIKE_ROW(name, subject, pattern, how), LIKE_ROW("!" name, subject, pattern, (how) | NEGATED)

static const Function rows[] = {
    LIKE("~~", TYPE_TEXT, TYPE_TEXT, 0),
    LIKE("~~", TYPE_BPCHAR, TYPE_TEXT, 0),
    LIKE("~~", TYPE_BYTEA, TYPE_BYTEA, BYTEWISE),
    LIKE("~~*", TYPE_TEXT, TYPE_TEXT, ANY_CASE),
    LIKE("~~*", TYPE_BPCHAR, TYPE_TEXT, ANY_CASE),
    LIKE("~~", TYPE_CITEXT, TYPE_CITEXT, ANY_CASE),
    LIKE("~~", TYPE_CITEXT, TYPE_TEXT, ANY_CASE),
    LIKE("~~*", TYPE_CITEXT, TYPE_CITEXT, ANY_CASE),
    LIKE("~~*", TYPE_CITEXT, TYPE_TEXT, ANY_CASE),
    BINARY("like_escape", TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, like_escape),
    BINARY("like_escape", TYPE_BYTEA, TYPE_BYTEA, TYPE_BYTEA, like_escape, .variant = BYTEWISE),
};

const FunctionFamily like_family = { rows, COUNT_OF(rows) };
