/* Defines the interval type. interval_parse.c parses its text. */
#include "freshet/types/digits.h"
#include "time_internal.h"

enum { ANY_PRECISION = 0xffff }; /* in the typmod's lower half */

static const struct {
    int fields;
    const char *words;
} field_ranges[] = {
    { INTERVAL_ALL_FIELDS, "" },
    { INTERVAL_YEAR, " year" },
    { INTERVAL_MONTH, " month" },
    { INTERVAL_DAY, " day" },
    { INTERVAL_HOUR, " hour" },
    { INTERVAL_MINUTE, " minute" },
    { INTERVAL_SECOND, " second" },
    { INTERVAL_YEAR | INTERVAL_MONTH, " year to month" },
    { INTERVAL_DAY | INTERVAL_HOUR, " day to hour" },
    { INTERVAL_DAY | INTERVAL_HOUR | INTERVAL_MINUTE, " day to minute" },
    { INTERVAL_DAY | INTERVAL_HOUR | INTERVAL_MINUTE | INTERVAL_SECOND, " day to second" },
    { INTERVAL_HOUR | INTERVAL_MINUTE, " hour to minute" },
    { INTERVAL_HOUR | INTERVAL_MINUTE | INTERVAL_SECOND, " hour to second" },
    { INTERVAL_MINUTE | INTERVAL_SECOND, " minute to second" },
};

static const char *range_words(int fields)
{
    for (size_t i = 0; i < COUNT_OF(field_ranges); i++) {
        if (field_ranges[i].fields == fields)
            return field_ranges[i].words;
    }
    return NULL;
}

IntervalField interval_smallest_field(Type type)
{
    static const IntervalField smallest_first[] = { INTERVAL_SECOND, INTERVAL_MINUTE, INTERVAL_HOUR,
                                                    INTERVAL_DAY, INTERVAL_MONTH };

    for (size_t i = 0; i < COUNT_OF(smallest_first); i++) {
        if (interval_fields(type) & smallest_first[i])
            return smallest_first[i];
    }
    return INTERVAL_YEAR;
}

IntervalSpan interval_span(Interval interval)
{
    int64_t days = (int64_t)interval.months * DAYS_PER_MONTH + interval.days;
    return (IntervalSpan){ .days = days + floor_divide(interval.us, US_PER_DAY),
                           .us = (interval.us % US_PER_DAY + US_PER_DAY) % US_PER_DAY };
}

static int interval_compare(Value a, Value b)
{
    IntervalSpan x = interval_span(value_interval(a));
    IntervalSpan y = interval_span(value_interval(b));
    return x.days != y.days ? THREE_WAY(x.days, y.days) : THREE_WAY(x.us, y.us);
}

/*
 * Appends the space and sign before a part. A plus sign is shown only after a negative part.
 * `previous` is the amount of the part before, or 0 for the first.
 */
static void start_part(Buf *out, int64_t amount, int64_t previous)
{
    if (previous != 0)
        buf_put_byte(out, ' ');
    if (amount < 0 || previous < 0)
        buf_put_byte(out, amount < 0 ? '-' : '+');
}

static void interval_format(Type type, Value value, const Zone *zone, Buf *out)
{
    static const char *const units[] = { " year", " mon", " day" };

    (void)type, (void)zone;
    Interval interval = value_interval(value);
    int64_t amounts[] = { interval.months / 12, interval.months % 12, interval.days };
    int64_t previous = 0;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (amounts[i] == 0)
            continue;
        start_part(out, amounts[i], previous);
        digits_put(out, magnitude_of(amounts[i]), 1);
        buf_put_str(out, units[i]);
        if (amounts[i] != 1)
            buf_put_byte(out, 's');
        previous = amounts[i];
    }
    if (interval.us != 0 || previous == 0) {
        start_part(out, interval.us, previous);
        clock_put(out, magnitude_of(interval.us));
    }
}

static void interval_send(Type type, Value value, Buf *out)
{
    (void)type;
    Interval interval = value_interval(value);
    buf_put_be64(out, (uint64_t)interval.us);
    buf_put_be32(out, (uint32_t)interval.days);
    buf_put_be32(out, (uint32_t)interval.months);
}

/*
 * The parser gives the set of fields as the first modifier, and optionally a precision as the
 * second.
 */
static bool interval_parse_typmod(Type *type, const int32_t *mods, size_t count, Error *err)
{
    if (count > 2 || !range_words(mods[0]))
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "invalid INTERVAL type modifier");
    if (count == 2 && mods[1] < 0)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "INTERVAL(%d) precision must not be negative", mods[1]);
    if (count == 2)
        type->mod = mods[0] << 16 | MIN(mods[1], MAX_SECOND_PLACES);
    else if (mods[0] != INTERVAL_ALL_FIELDS)
        type->mod = mods[0] << 16 | ANY_PRECISION;
    return true;
}

static void interval_format_name(Type type, Buf *out)
{
    buf_printf(out, "interval%s", range_words(interval_fields(type)));
    if ((type.mod & ANY_PRECISION) != ANY_PRECISION)
        buf_printf(out, "(%d)", type.mod & ANY_PRECISION);
}

/* Drops the fields smaller than `smallest`. Fields larger than the declared range are kept. */
static Interval truncate_to(Interval interval, IntervalField smallest)
{
    switch (smallest) {
    case INTERVAL_YEAR:
        return (Interval){ .months = interval.months / 12 * 12 };
    case INTERVAL_MONTH:
        return (Interval){ .months = interval.months };
    case INTERVAL_DAY:
        interval.us = 0;
        break;
    case INTERVAL_HOUR:
        interval.us -= interval.us % US_PER_HOUR;
        break;
    case INTERVAL_MINUTE:
        interval.us -= interval.us % US_PER_MINUTE;
        break;
    default:
        break;
    }
    return interval;
}

static bool interval_apply_typmod(Type type, bool explicit_cast, Arena *arena, Value *value,
                                  Error *err)
{
    (void)explicit_cast;
    Interval interval = truncate_to(value_interval(*value), interval_smallest_field(type));
    int places = type.mod & ANY_PRECISION;
    if (places != ANY_PRECISION && !clock_round(&interval.us, places))
        return error_set(err, SQLSTATE_DATETIME_OVERFLOW, "interval out of range");
    *value = value_of_interval(arena, interval);
    return true;
}

const TypeClass interval_class = {
    .name = "interval",
    .sql_name = "interval",
    .oid = 1186,
    .storage = STORAGE_INTERVAL,
    .parse = interval_parse,
    .format = interval_format,
    .send = interval_send,
    .compare = interval_compare,
    .has_multiple_representations = class_always,
    .parse_typmod = interval_parse_typmod,
    .format_name = interval_format_name,
    .apply_typmod = interval_apply_typmod,
};
