/*
 * Scans the JSON of events. It checks text against RFC 8259 and points into it, and builds no tree.
 * Numbers stay text, so they lose no digits. Text must be UTF-8.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

enum { JSON_MAX_DEPTH = 64 };

typedef enum JsonTokenKind {
    TOKEN_ABSENT, /* a zeroed token: no such member */
    TOKEN_NULL,
    TOKEN_FALSE,
    TOKEN_TRUE,
    TOKEN_INTEGER,
    TOKEN_NUMBER,         /* with a fraction or an exponent */
    TOKEN_STRING,         /* without escapes */
    TOKEN_ESCAPED_STRING, /* with escapes */
    TOKEN_OBJECT,
    TOKEN_ARRAY
} JsonTokenKind;

/* One valid JSON value. */
typedef struct JsonToken {
    Bytes text; /* with its quotes or brackets */
    JsonTokenKind kind;
} JsonToken;

/* Checks a whole document. The error gives the byte, and the member that it is in. */
bool token_scan_document(Bytes text, JsonToken *out, Error *err);

/* Checks the value that starts at `at`, inside `depth` containers. False if there is none. */
bool token_scan(const uint8_t *at, const uint8_t *end, int depth, JsonToken *out);

/* Steps through the members of an object or the elements of an array. Other tokens have none. */
typedef struct JsonWalk {
    const uint8_t *at;
    const uint8_t *end;
    bool named;
    JsonToken name; /* of the current member */
    JsonToken value;
} JsonWalk;

JsonWalk token_walk(JsonToken container);
bool token_next(JsonWalk *walk);

/* The first member of that name; absent if there is none, or `object` is something else. */
JsonToken token_member(JsonToken object, const char *name);

/* Whether the token is a string that spells `text`. */
bool token_equals(JsonToken token, const char *text);

/* Gives a string's contents, in `arena` if it has escapes. Fails on half a surrogate pair. */
bool token_unescape(JsonToken string, Arena *arena, Bytes *out, Error *err);

/* Gives a string's contents too, but with U+FFFD for half a surrogate pair. */
Bytes token_text(JsonToken string, Arena *arena);

/* A string's contents as a C string, for messages. */
const char *token_label(JsonToken string, Arena *arena);

/* "a string", "an object" and so on, for messages. */
const char *token_describe(JsonToken token);

/* Takes the text of an integer token. False if it does not fit. */
bool parse_json_integer(Bytes text, int64_t *out);

/* False unless the token is an integer that fits. */
static inline bool token_to_int64(JsonToken token, int64_t *out)
{
    return token.kind == TOKEN_INTEGER && parse_json_integer(token.text, out);
}

static inline bool token_is_string(JsonToken token)
{
    return token.kind == TOKEN_STRING || token.kind == TOKEN_ESCAPED_STRING;
}

static inline bool token_is_null_or_absent(JsonToken token)
{
    return token.kind == TOKEN_ABSENT || token.kind == TOKEN_NULL;
}

/* What is between the quotes or brackets. */
static inline Bytes token_inside(JsonToken token)
{
    return bytes_of(token.text.data + 1, token.text.len - 2);
}

static inline bool is_decimal_digit(uint8_t byte)
{
    return (uint8_t)(byte - '0') <= 9;
}

static inline const uint8_t *skip_json_space(const uint8_t *at, const uint8_t *end)
{
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r'))
        at++;
    return at;
}

/* The first byte that a string cannot hold as plain ASCII, or `end`. */
const uint8_t *skip_plain_ascii(const uint8_t *at, const uint8_t *end);
