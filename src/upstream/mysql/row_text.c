/*
 * Defines the text of a row that is hashed, both in SQL and in C. Each value is followed by a
 * comma, and NULL is empty. A value that may hold any bytes has its length and a colon before it.
 * If it is long, its digest stands for it, because CONCAT fails beyond max_allowed_packet.
 */
#include <float.h>
#include <math.h>
#include <openssl/evp.h>

#include "freshet/base/hex.h"
#include "freshet/types/datetime.h"
#include "mysql_driver.h"

enum { SHORT_VALUE_BYTES = 255 };

/*
 * MySQL's own text for a double can lack digits, so a float is written as a whole mantissa and a
 * power of two. Adding 0.3 keeps round numbers away from where two logarithms could round apart.
 */
#define FLOAT_EXPONENT "CAST(LEAST(FLOOR(LOG2(ABS(@)) + 0.3e0), 1023) AS SIGNED)"
#define FLOAT_TEXT                                                                                 \
    "IF(@ = 0, '0', CONCAT(CAST(@ / POW(2, " FLOAT_EXPONENT                                        \
    ") * POW(2, 53) AS SIGNED), 'p', " FLOAT_EXPONENT "))"

static bool is_free_form(TypeId id)
{
    return id > TYPE_NUMERIC && (id < TYPE_DATE || id > TYPE_INTERVAL);
}

const char *mysql_hashed_sql(Arena *arena, Type type, const char *value)
{
    if (type.id == TYPE_FLOAT4 || type.id == TYPE_FLOAT8)
        return sql_fill(arena, FLOAT_TEXT, value);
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

/* See FLOAT_TEXT. */
static void format_double(double value, Buf *out)
{
    if (value == 0 || !isfinite(value)) {
        buf_printf(out, "%g", fabs(value));
        return;
    }
    int exponent = MIN((int)floor(log2(fabs(value)) + 0.3), DBL_MAX_EXP - 1);
    buf_printf(out, "%.0fp%d", ldexp(value, DBL_MANT_DIG - exponent), exponent);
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
