/*
 * Defines the text of a row that is hashed, both in SQL and in C. Each value is followed by a
 * comma, and NULL is empty. A value that may hold any bytes has its length and a colon before it.
 * If it is long, its digest stands for it, because CONCAT fails beyond max_allowed_packet.
 */
#include <float.h>
#include <math.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

#include "freshet/base/hex.h"
#include "freshet/types/datetime.h"
#include "mysql_driver.h"

enum { SHORT_VALUE_BYTES = 255, PLAIN_DIGITS_MAX = 15 };

static bool is_free_form(TypeId id)
{
    return id > TYPE_NUMERIC && (id < TYPE_DATE || id > TYPE_INTERVAL);
}

const char *mysql_hashed_sql(Arena *arena, Type type, const char *value)
{
    if (!is_free_form(type.id))
        return value;
    return sql_fill(arena,
                    arena_printf(arena,
                                 "CONCAT(LENGTH(@), ':', IF(LENGTH(@) > %d, CAST(SHA2(@, 256) AS "
                                 "BINARY), CAST(@ AS BINARY)))",
                                 SHORT_VALUE_BYTES),
                    value);
}

const char *mysql_hash_sql(Arena *arena, const char *const *hashed, size_t count)
{
    Buf list = { 0 };
    for (size_t i = 0; i < count; i++)
        buf_printf(&list, "%sIFNULL(CONCAT(%s), ''), ','", i ? ", " : "", hashed[i]);
    const char *sql =
        arena_printf(arena, "CAST(CONV(LEFT(SHA2(CONCAT(%s), 256), %d), 16, 10) AS UNSIGNED)",
                     buf_str(&list), ROW_HASH_BITS / 4);
    buf_free(&list);
    return sql;
}

static void put_zeros(int count, Buf *out)
{
    for (; count > 0; count--)
        buf_put_byte(out, '0');
}

/* As MySQL prints a double: the shortest digits, with an exponent only far from 1. */
static void format_double(double value, Buf *out)
{
    char text[32], digits[DBL_DECIMAL_DIG + 1];
    int places = fabs(value) < DBL_MIN ? 0 : DBL_DIG - 1, count = 0;
    do
        snprintf(text, sizeof text, "%.*e", places, fabs(value));
    while (strtod(text, NULL) != fabs(value) && ++places < DBL_DECIMAL_DIG);
    const char *at = text;
    for (; *at && *at != 'e'; at++) {
        if (*at != '.')
            digits[count++] = *at;
    }
    while (count > 1 && digits[count - 1] == '0')
        count--;
    int point = *at ? (int)strtol(at + 1, NULL, 10) + 1 : count;
    buf_put_str(out, value < 0 ? "-" : "");
    if (point <= -PLAIN_DIGITS_MAX || (point > PLAIN_DIGITS_MAX && point >= count)) {
        buf_printf(out, "%.1s%s%.*se%d", digits, count > 1 ? "." : "", count - 1, digits + 1,
                   point - 1);
    } else if (point <= 0) {
        buf_put_str(out, "0.");
        put_zeros(-point, out);
        buf_printf(out, "%.*s", count, digits);
    } else {
        buf_printf(out, "%.*s", MIN(point, count), digits);
        put_zeros(point - count, out);
        if (count > point)
            buf_printf(out, ".%.*s", count - point, digits + point);
    }
}

static void format_date(int64_t days, Buf *out)
{
    CivilDate date = civil_from_days(days);
    buf_printf(out, "%04lld-%02d-%02d", (long long)date.year, date.month, date.day);
}

static void format_clock(int64_t us, Buf *out)
{
    unsigned long long size = us < 0 ? 0 - (uint64_t)us : (uint64_t)us;
    buf_printf(out, "%s%02llu:%02llu:%02llu.%06llu", us < 0 ? "-" : "", size / US_PER_HOUR,
               size / US_PER_MINUTE % 60, size / US_PER_SECOND % 60, size % US_PER_SECOND);
}

/* Removes `filler` from the end of `out`, but nothing before `start`. */
static void trim_end(Buf *out, size_t start, uint8_t filler)
{
    while (out->len > start && out->data[out->len - 1] == filler)
        out->len--;
}

void mysql_format_value(Type type, Value value, Buf *out)
{
    size_t start = out->len;
    switch (type.id) {
    case TYPE_BOOL:
        buf_put_byte(out, value.i ? '1' : '0');
        break;
    case TYPE_FLOAT4:
    case TYPE_FLOAT8:
        format_double(value.f, out);
        break;
    case TYPE_BYTEA:
        buf_put_bytes(out, value_bytes(value));
        break;
    case TYPE_DATE:
        format_date(value.i, out);
        break;
    case TYPE_TIME:
        format_clock(value.i, out);
        break;
    case TYPE_INTERVAL:
        format_clock(value_interval(value).us, out);
        break;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        format_date(floor_divide(value.i, US_PER_DAY), out);
        buf_put_byte(out, ' ');
        format_clock((value.i % US_PER_DAY + US_PER_DAY) % US_PER_DAY, out);
        break;
    default:
        value_format(type, value, NULL, out);
    }
    if (type.id == TYPE_BPCHAR)
        trim_end(out, start, ' ');
    if (type.id == TYPE_NUMERIC && value.scale > 0) {
        trim_end(out, start, '0');
        trim_end(out, start, '.');
    }
}

static void put_free_form(Bytes text, Buf *out)
{
    buf_printf(out, "%zu:", text.len);
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned len;
    if (text.len <= SHORT_VALUE_BYTES)
        buf_put_bytes(out, text);
    else if (EVP_Digest(text.data, text.len, digest, &len, EVP_sha256(), NULL))
        hex_put(out, bytes_of(digest, len));
}

void mysql_format_row(const Schema *schema, const Value *row, Buf *out)
{
    Buf field = { 0 };
    for (size_t i = 0; i < schema->count; i++) {
        Type type = schema->columns[i].type;
        field.len = 0;
        if (!row[i].null)
            mysql_format_value(type, row[i], is_free_form(type.id) ? &field : out);
        if (!row[i].null && is_free_form(type.id))
            put_free_form(buf_bytes(&field), out);
        buf_put_byte(out, ',');
    }
    buf_free(&field);
}
