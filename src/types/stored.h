/*
 * The stored forms of values. Checkpoints hold them, so they cannot change.
 *
 * Both are built from INT, a 64-bit integer in 1 to 9 bytes that sort as the numbers do:
 *
 *   01..08   a negative number, whose last 8..1 bytes follow, most significant first
 *   09..f6   -16..221
 *   f7..fe   a positive number, whose last 1..8 bytes follow
 *
 * and FLOAT, the bits of a double arranged to sort, with one NaN above infinity. No value starts
 * with 00 or ff, even when inverted for a descending key, which leaves those two for NULL.
 *
 *                     exact form                          key form
 *   NULL              00                                  ff, or 00 to sort first
 *   integers, times   INT                                 INT
 *   floats            01 FLOAT                            01 FLOAT, with -0 as 0
 *   text, varchar     INT length, bytes                   01 bytes 00
 *   char              INT length, bytes                   01 bytes without padding 00
 *   any of these, sorted under a collation                01 its key, the bytes as above 00
 *   bytea             INT length, bytes                   01 bytes 00; 00 is 01 01, 01 is 01 02
 *   uuid              INT length, bytes                   01 bytes
 *   json              INT length, bytes                   01 bytes 00
 *   jsonb             INT length, bytes                   see jsonb.c
 *   interval          01, the 16 bytes of Interval        INT days, INT microseconds of the span
 *   numeric, small    INT 4 * scale, INT unscaled         see key.c
 *            large    INT 4 * scale + form, INT length, bytes
 *            other    INT -form
 *   bit, carried      INT length, bytes                   01 bytes 00
 *   inet, cidr        INT length, bytes                   01 size, network, bits, address
 *   citext            INT length, bytes                   01, the key of the text in lower case
 *   enum              INT length, label                   01, for sorting INT position, label 00
 *   arrays            INT length, bytes (see array.c)     01 the elements' keys 00 the shape
 *
 * The exact form leads with what tells equal values apart, so memcmp puts 1.0 before 1.00, -0
 * before 0, and less padding before more.
 */
#pragma once

#include <math.h>

#include "type_class.h"

enum {
    STORED_NULL = 0x00,
    STORED_PRESENT = 0x01,
    STORED_NULL_LAST = 0xff,
    STORED_INT_FIRST = 0x09, /* the first and last bytes that are a whole INT */
    STORED_INT_LAST = 0xf6,
    STORED_INT_ZERO = 0x19
};

#define STORED_SIGN_BIT (UINT64_C(1) << 63)

static inline void stored_put_int(Buf *out, int64_t value)
{
    uint8_t *at = buf_reserve(out, 9);
    if (value >= STORED_INT_FIRST - STORED_INT_ZERO && value <= STORED_INT_LAST - STORED_INT_ZERO) {
        *at = (uint8_t)(value + STORED_INT_ZERO);
        out->len++;
        return;
    }
    int size = 8 - __builtin_clzll((uint64_t)(value < 0 ? ~value : value)) / 8;
    uint64_t bytes = __builtin_bswap64((uint64_t)value << (64 - 8 * size));
    out->len += 1 + (size_t)size;
    *at = (uint8_t)(value < 0 ? STORED_INT_FIRST - size : STORED_INT_LAST + size);
    memcpy(at + 1, &bytes, sizeof bytes);
}

/* Reads the rest of an INT whose first byte has been taken. */
static inline int64_t stored_finish_int(uint8_t first, Bytes *in)
{
    if (first >= STORED_INT_FIRST && first <= STORED_INT_LAST)
        return first - STORED_INT_ZERO;
    bool negative = first < STORED_INT_FIRST;
    size_t omitted = (size_t)(negative ? first - 1 : STORED_INT_LAST + 8 - first) & 7;
    size_t size = 8 - omitted;
    uint64_t bits = 0;
    if (in->len >= sizeof bits) {
        memcpy(&bits, take_bytes(in, size).data, sizeof bits);
        bits = __builtin_bswap64(bits) >> (8 * omitted);
    } else {
        for (size_t i = 0; i < size; i++)
            bits = bits << 8 | take_byte(in);
    }
    return (int64_t)(negative ? bits | ~(UINT64_MAX >> (8 * omitted)) : bits);
}

static inline void stored_put_float(Buf *out, double value)
{
    uint64_t bits = (uint64_t)value_float(isnan(value) ? NAN : value).i;
    buf_put_byte(out, STORED_PRESENT);
    buf_put_be64(out, bits & STORED_SIGN_BIT ? ~bits : bits | STORED_SIGN_BIT);
}

/* Reads a FLOAT whose leading byte 01 has been taken. */
static inline Value stored_finish_float(Bytes *in)
{
    uint64_t bits = take_be64(in);
    return value_int((int64_t)(bits & STORED_SIGN_BIT ? bits ^ STORED_SIGN_BIT : ~bits));
}
