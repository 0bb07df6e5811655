/*
 * Parses one field of the CSV file as PostgreSQL would. Numbers and dates may also be written as
 * spreadsheets write them.
 */
#include <strings.h>

#include "expect_internal.h"
#include "freshet/types/numeric.h"

#define DIGITS "0123456789"

static Bytes trim(Bytes text)
{
    while (text.len && (text.data[0] == ' ' || text.data[0] == '\t'))
        take_byte(&text);
    while (text.len && (text.data[text.len - 1] == ' ' || text.data[text.len - 1] == '\t'))
        text.len--;
    return text;
}

bool expect_means_null(Bytes text)
{
    text = trim(text);
    return text.len == 0 || bytes_equal(text, bytes_str("\\N")) ||
           (text.len == strlen("null") && strncasecmp((const char *)text.data, "null", 4) == 0);
}

/* The length of the thousands separator that `text` begins with, or 0. */
static size_t thousands_mark(const char *text, Notation notation)
{
    const char *const marks[] = {
        notation & NOTATION_DECIMAL_COMMA ? "." : ",", " ", "'", "\u00a0", "\u202f", "\u2019",
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        size_t len = strlen(marks[i]);
        if (strncmp(text, marks[i], len) == 0 && strspn(text + len, DIGITS) == 3)
            return len;
    }
    return 0;
}

/* Rewrites a number as PostgreSQL reads it. NULL if it has a point that the notation rules out. */
static const char *plain_number(const char *text, Notation notation, Arena *arena)
{
    char *plain = arena_alloc(arena, strlen(text) + 1), *end = plain;
    size_t sign = strncmp(text, "\u2212", 3) == 0 ? 3 : *text == '-';
    if (sign)
        *end++ = '-';
    text += sign;
    size_t digits = strspn(text, DIGITS);
    bool may_group = digits >= 1 && digits <= 3 && *text != '0';
    for (size_t mark = 0; digits; digits = mark ? 3 : 0) {
        end = mempcpy(end, text, digits);
        mark = may_group ? thousands_mark(text + digits, notation) : 0;
        text += digits + mark;
    }
    memcpy(end, text, strlen(text) + 1);
    if (!(notation & NOTATION_DECIMAL_COMMA))
        return plain;
    if (strchr(end, '.'))
        return NULL;
    if (*end == ',')
        *end = '.';
    return plain;
}

/* An integer may be written 12.0 or 1.2E+03. */
static bool parse_number(Type type, const char *text, Arena *arena, Value *out, Error *err)
{
    if (value_parse(type, bytes_str(text), NULL, arena, out, err))
        return true;
    Value exact;
    Error ignored = { 0 };
    bool is_whole =
        type.id <= TYPE_INT8 &&
        value_parse(type_of(TYPE_NUMERIC), bytes_str(text), NULL, arena, &exact, &ignored) &&
        numeric_is_finite(exact) && numeric_min_scale(exact) <= 0;
    *out = value_int(0);
    is_whole = is_whole && numeric_to_int(type.id, exact, &out->i, &ignored);
    error_clear(&ignored);
    if (is_whole)
        error_clear(err);
    return is_whole;
}

static bool read_number(Type type, const char *text, Notation notation, Arena *arena, Value *out,
                        Error *err)
{
    const char *plain = plain_number(text, notation, arena);
    if (plain && parse_number(type, plain, arena, out, err))
        return true;
    error_fill(err, SQLSTATE_INVALID_TEXT, "\"%s\" is not a number of type %s", text,
               type_name(type.id));
    error_hint(err, "Write plain numbers such as -1234.5, with one decimal mark in the whole file "
                    "and no unit. Remove rows of units or totals.");
    return false;
}

/* Turns 31/01/2024 into 01/31/2024, whatever follows. NULL if the text does not begin like that. */
static const char *swap_day_and_month(const char *text, Arena *arena)
{
    int first = (int)strspn(text, DIGITS);
    char mark = text[first];
    if (first < 1 || first > 2 || !mark || !strchr("/.-", mark))
        return NULL;
    const char *rest = text + first + 1;
    int second = (int)strspn(rest, DIGITS);
    if (second < 1 || second > 2 || rest[second] != mark)
        return NULL;
    return arena_printf(arena, "%.*s/%.*s/%s", second, rest, first, text, rest + second + 1);
}

static bool read_date(const ExpectFile *file, Type type, const char *text, Notation notation,
                      Value *out, Error *err)
{
    const char *swapped =
        notation & NOTATION_DAY_FIRST ? swap_day_and_month(text, file->arena) : NULL;
    if (value_parse(type, bytes_str(swapped ? swapped : text), file->table->def.zone, file->arena,
                    out, err))
        return true;
    bool is_serial = !text[strspn(text, DIGITS ".,")] && strspn(text, DIGITS) == 5;
    error_fill(err, SQLSTATE_INVALID_DATETIME_FORMAT,
               is_serial
                   ? "\"%s\" is a spreadsheet's serial number, not a %s"
                   : "\"%s\" is not a %s, or has day and month in another order than the rest",
               text, type_name(type.id));
    error_hint(err, "Write dates as year-month-day, such as 2024-01-31.");
    return false;
}

static bool is_number(Type type)
{
    return type.id >= TYPE_INT2 && type.id <= TYPE_NUMERIC;
}

static bool has_date(Type type)
{
    return type.id == TYPE_DATE || type.id == TYPE_TIMESTAMP || type.id == TYPE_TIMESTAMPTZ;
}

Notation expect_notation_of(Type type, Bytes field, Arena *arena)
{
    const char *text = (const char *)trim(field).data;
    if (is_number(type) && strpbrk(text, ",."))
        return NOTATION_DECIMAL_COMMA;
    return has_date(type) && swap_day_and_month(text, arena) ? NOTATION_DAY_FIRST : 0;
}

bool expect_parse_value(const ExpectFile *file, Type type, Bytes field, Notation notation,
                        Value *out, Error *err)
{
    Arena *arena = file->arena;
    const Zone *zone = file->table->def.zone;
    type.mod = -1;
    /* A label that the enum lacks is a difference from the result, and no mistake in the file. */
    if (type.id == TYPE_ENUM)
        type = type_of(TYPE_TEXT);
    if ((type.id >= TYPE_TEXT && type.id <= TYPE_BYTEA) ||
        (type.id >= TYPE_BIT && type.id <= TYPE_CARRIED))
        return value_parse(type, field, zone, arena, out, err);
    bool is_json = type.id == TYPE_JSON || type.id == TYPE_JSONB;
    const char *text = arena_string(arena, trim(field));
    if (expect_means_null(field) && !(is_json && strcmp(text, "null") == 0)) {
        *out = VALUE_NULL;
        return true;
    }
    if (is_number(type))
        return read_number(type, text, notation, arena, out, err);
    if (has_date(type))
        return read_date(file, type, text, notation, out, err);
    return value_parse(type, is_json ? field : bytes_str(text), zone, arena, out, err);
}
