/* Declares the helpers for functions that take apart and build text and bytea. */
#pragma once

#include "expr/functions/family.h"
#include "freshet/types/utf8.h"

/* The longest text or bytea that a function makes. PostgreSQL allows 1 GiB. */
enum { TEXT_MAX_BYTES = 64 << 20 };

/*
 * Fails if `len` is above the limit. Call it before making a result that long, or before adding
 * much to one.
 */
bool text_fits(FunctionCall *call, size_t len);

/* Empties the call's scratch buffer, to build a result in. */
static inline Buf *text_begin(FunctionCall *call)
{
    call->scratch.len = 0;
    return &call->scratch;
}

/* Appends to the scratch buffer, within the limit. */
bool text_append(FunctionCall *call, Bytes more);

/* Gives a copy of the scratch buffer as the result. */
bool text_finish(FunctionCall *call, Value *out);

/* Takes one character. Returns empty bytes at the end of the text. */
static inline Bytes text_take_character(Bytes *text)
{
    return take_bytes(text, utf8_prefix(*text, 1).len);
}

static inline bool text_take_prefix(Bytes *text, const char *prefix)
{
    bool found = bytes_starts_with(*text, bytes_str(prefix));
    if (found)
        take_bytes(text, strlen(prefix));
    return found;
}

/* Returns the bytes from offset `from` up to offset `to`. */
static inline Bytes text_slice(Bytes text, size_t from, size_t to)
{
    take_bytes(&text, from);
    return take_bytes(&text, to - from);
}

/* Returns the offset after the character at `at`. At the end of the text, it returns `at` + 1. */
static inline size_t text_after_character(Bytes text, size_t at)
{
    return at + MAX(utf8_prefix(text_slice(text, at, text.len), 1).len, 1);
}

/*
 * Takes the text up to `separator` into `field`, and then the separator. A NULL separator splits
 * the text into characters. Returns whether another field follows.
 */
static inline bool text_take_field(Bytes *rest, Value separator, Bytes *field)
{
    if (separator.null) {
        *field = text_take_character(rest);
        return rest->len > 0;
    }
    const uint8_t *found = separator.len && rest->len
                               ? memmem(rest->data, rest->len, separator.data, separator.len)
                               : NULL;
    *field = take_bytes(rest, found ? (size_t)(found - rest->data) : rest->len);
    take_bytes(rest, found ? separator.len : 0);
    return found != NULL;
}
