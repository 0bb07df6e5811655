/*
 * Bytes is a pointer and a length that refer to memory owned by someone else. The take_ functions
 * read such memory from front to back, with bounds checks.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

typedef struct Bytes {
    const uint8_t *data; /* may be NULL when len is 0 */
    size_t len;
} Bytes;

/* The arguments for a "%.*s" conversion. */
#define BYTES_ARGS(bytes) (int)(bytes).len, (bytes).data ? (const char *)(bytes).data : ""

static inline Bytes bytes_of(const void *data, size_t len)
{
    return (Bytes){ data, len };
}

static inline Bytes bytes_str(const char *text)
{
    return bytes_of(text, strlen(text));
}

/* Most keys are one or two machine words long. Comparing them inline is faster than memcmp. */
enum { BYTES_WORD = sizeof(uint64_t), BYTES_SHORT = 2 * BYTES_WORD };

static inline uint64_t bytes_word_at(Bytes bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, bytes.data + offset, sizeof word);
    return word;
}

static inline bool bytes_equal(Bytes a, Bytes b)
{
    if (a.len != b.len)
        return false;
    if (a.len >= BYTES_WORD && a.len <= BYTES_SHORT)
        return bytes_word_at(a, 0) == bytes_word_at(b, 0) &&
               bytes_word_at(a, a.len - BYTES_WORD) == bytes_word_at(b, a.len - BYTES_WORD);
    return a.len == 0 || memcmp(a.data, b.data, a.len) == 0;
}

/* Compares as memcmp does. A prefix sorts before the longer strings that start with it. */
static inline int bytes_compare(Bytes a, Bytes b)
{
    size_t shared = MIN(a.len, b.len), same = 0;
    while (same < MIN(shared, BYTES_SHORT) && a.data[same] == b.data[same])
        same++;
    int order = same == shared       ? 0
                : same < BYTES_SHORT ? a.data[same] - b.data[same]
                                     : memcmp(a.data, b.data, shared);
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static inline bool bytes_starts_with(Bytes whole, Bytes prefix)
{
    return whole.len >= prefix.len && bytes_equal(bytes_of(whole.data, prefix.len), prefix);
}

/*
 * Each take_ function removes from the front of `in` what the buf_put_ function of the same name
 * wrote. They only read Freshet's own checksummed formats, so running out of input is a bug. If
 * that happens they return zeros, and do not read past the end.
 */

static inline Bytes take_bytes(Bytes *in, size_t len)
{
    Bytes front = { in->data, MIN(len, in->len) };
    if (front.len) {
        in->data += front.len;
        in->len -= front.len;
    }
    return front;
}

static inline uint8_t take_byte(Bytes *in)
{
    if (in->len == 0)
        return 0;
    in->len--;
    return *in->data++;
}

static inline uint64_t take_varint(Bytes *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = take_byte(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

static inline int64_t take_signed(Bytes *in)
{
    uint64_t zigzag = take_varint(in);
    return (int64_t)((zigzag >> 1) ^ (0 - (zigzag & 1)));
}

static inline Bytes take_sized(Bytes *in)
{
    return take_bytes(in, take_varint(in));
}

static inline uint64_t take_be64(Bytes *in)
{
    uint64_t raw = 0;
    Bytes front = take_bytes(in, sizeof raw);
    if (front.len == sizeof raw)
        memcpy(&raw, front.data, sizeof raw);
    return __builtin_bswap64(raw);
}
