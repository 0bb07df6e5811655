/* Scans ASCII from the front of a text. Unlike <ctype.h>, these functions ignore the locale. */
#pragma once

#include "freshet/base/bytes.h"

static inline bool is_digit(int c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(int c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool is_alphanumeric(int c)
{
    return is_digit(c) || is_letter(c);
}

static inline bool is_space(int c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline int to_lower(int c)
{
    return is_letter(c) ? c | 0x20 : c;
}

/* Returns the next byte without taking it, or 0 at the end. */
static inline int scan_peek(Bytes in)
{
    return in.len ? in.data[0] : 0;
}

static inline bool scan_char(Bytes *in, int c)
{
    return in->len && in->data[0] == c && take_byte(in);
}

static inline Bytes scan_while(Bytes *in, bool (*belongs)(int c))
{
    size_t len = 0;
    while (len < in->len && belongs(in->data[len]))
        len++;
    return take_bytes(in, len);
}

/* Takes an optional sign, and tells whether it was a minus. */
static inline bool scan_minus(Bytes *in)
{
    return !scan_char(in, '+') && scan_char(in, '-');
}

/* Returns the value of a run of digits, or UINT64_MAX if it is larger. */
static inline uint64_t digits_value(Bytes digits)
{
    uint64_t value = 0;
    for (size_t i = 0; i < digits.len; i++) {
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digits.data[i] - '0', &value))
            return UINT64_MAX;
    }
    return value;
}

static inline uint64_t scan_number(Bytes *in)
{
    return digits_value(scan_while(in, is_digit));
}

static inline Bytes text_trim(Bytes text)
{
    scan_while(&text, is_space);
    while (text.len && is_space(text.data[text.len - 1]))
        text.len--;
    return text;
}

static inline bool text_has(Bytes text, int c)
{
    return text.len && memchr(text.data, c, text.len);
}

/* Whether `text` is a prefix of `word`, and whether it is all of `word`. Both ignore case. */
static inline bool text_abbreviates(Bytes text, const char *word)
{
    for (size_t i = 0; i < text.len; i++) {
        if (!word[i] || to_lower(text.data[i]) != to_lower(word[i]))
            return false;
    }
    return true;
}

static inline bool text_is(Bytes text, const char *word)
{
    return text_abbreviates(text, word) && word[text.len] == '\0';
}
