/* Implements + and - for dates, times and timestamps. */
#include "expr/functions/family.h"
#include "freshet/types/zone.h"

/* The variants: time + amount, time - amount, and amount + time. */
enum { FORWARD, BACKWARD, AMOUNT_FIRST };

int64_t time_to_local(const Zone *zone, int64_t utc_us)
{
    return utc_us + zone_offset_at(zone, utc_us) * US_PER_SECOND;
}

int64_t time_to_utc(const Zone *zone, int64_t local_us)
{
    return local_us - zone_offset_of_local(zone, local_us) * US_PER_SECOND;
}

bool result_timestamp(FunctionCall *call, Value *out, int64_t us)
{
    return timestamp_in_range(us) ? result_int(out, us) : fail_time_range(call->err, "timestamp");
}

bool date_to_midnight(int64_t days, const Zone *zone, int64_t *us, Error *err)
{
    if (!date_is_finite(days)) {
        *us = days < 0 ? TIMESTAMP_MINUS_INFINITY : TIMESTAMP_INFINITY;
        return true;
    }
    if (!__builtin_mul_overflow(days, US_PER_DAY, us) && timestamp_in_range(*us)) {
        *us = time_to_utc(zone, *us);
        if (timestamp_in_range(*us))
            return true;
    }
    return error_set(err, SQLSTATE_DATETIME_OVERFLOW, "date out of range for timestamp");
}

static int64_t point_of(const FunctionCall *call, const Value *args)
{
    return args[call->variant == AMOUNT_FIRST].i;
}

static Value amount_of(const FunctionCall *call, const Value *args)
{
    return args[call->variant != AMOUNT_FIRST];
}

/* The 31st becomes the last day of a shorter month. */
static int64_t add_months(int64_t days, int32_t months)
{
    CivilDate civil = civil_from_days(days);
    int64_t month = civil.year * 12 + (civil.month - 1) + months;
    civil.year = floor_divide(month, 12);
    civil.month = (int)floor_modulo(month, 12) + 1;
    civil.day = MIN(civil.day, civil_month_length(civil.year, civil.month));
    return civil_to_days(civil);
}

/*
 * Adds months and days, and keeps the local time of day. Returns false if the result is out of
 * range.
 */
static bool move_on_calendar(const Zone *zone, int32_t months, int32_t days, int64_t *us)
{
    int64_t local = time_to_local(zone, *us);
    int64_t day = floor_divide(local, US_PER_DAY);
    day = (months ? add_months(day, months) : day) + days;
    __int128 moved = (__int128)day * US_PER_DAY + floor_modulo(local, US_PER_DAY);
    if (moved < INT64_MIN + 2 * US_PER_DAY || moved > INT64_MAX - 2 * US_PER_DAY)
        return false;
    *us = time_to_utc(zone, (int64_t)moved);
    return timestamp_in_range(*us);
}

bool timestamp_add(const Zone *zone, Interval span, int64_t *us)
{
    return !timestamp_is_finite(*us) ||
           ((!span.months || move_on_calendar(zone, span.months, 0, us)) &&
            (!span.days || move_on_calendar(zone, 0, span.days, us)) &&
            !__builtin_add_overflow(*us, span.us, us) && timestamp_in_range(*us));
}

static bool move_by_interval(FunctionCall *call, int64_t us, Interval span, Value *out)
{
    if (call->variant == BACKWARD && timestamp_is_finite(us) &&
        !interval_negate(span, &span, call->err))
        return false;
    const Zone *zone = call->expr->type.id == TYPE_TIMESTAMPTZ ? call->zone : NULL;
    return timestamp_add(zone, span, &us) ? result_int(out, us)
                                          : fail_time_range(call->err, "timestamp");
}

static bool move_timestamp(FunctionCall *call, const Value *args, Value *out)
{
    return move_by_interval(call, point_of(call, args), value_interval(amount_of(call, args)), out);
}

static bool date_plus_interval(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us;
    return date_to_midnight(point_of(call, args), NULL, &us, call->err) &&
           move_by_interval(call, us, value_interval(amount_of(call, args)), out);
}

static bool date_plus_time(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us;
    return date_to_midnight(point_of(call, args), NULL, &us, call->err) &&
           move_by_interval(call, us, (Interval){ .us = amount_of(call, args).i }, out);
}

static bool move_date(FunctionCall *call, const Value *args, Value *out)
{
    int64_t days = point_of(call, args);
    if (!date_is_finite(days))
        return result_int(out, days);
    days += call->variant == BACKWARD ? -amount_of(call, args).i : amount_of(call, args).i;
    return date_in_range(days) ? result_int(out, days) : fail_time_range(call->err, "date");
}

static bool move_time(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us = value_interval(amount_of(call, args)).us % US_PER_DAY;
    us = point_of(call, args) + (call->variant == BACKWARD ? -us : us);
    return result_int(out, floor_modulo(us, US_PER_DAY));
}

static bool subtract_dates(FunctionCall *call, const Value *args, Value *out)
{
    if (!date_is_finite(args[0].i) || !date_is_finite(args[1].i))
        return error_set(call->err, SQLSTATE_DATETIME_OVERFLOW, "cannot subtract infinite dates");
    return result_int(out, args[0].i - args[1].i);
}

static bool subtract_times(FunctionCall *call, const Value *args, Value *out)
{
    *out = value_of_interval(call->arena, (Interval){ .us = args[0].i - args[1].i });
    return true;
}

static bool subtract_timestamps(FunctionCall *call, const Value *args, Value *out)
{
    if (!timestamp_is_finite(args[0].i) || !timestamp_is_finite(args[1].i))
        return error_set(call->err, SQLSTATE_DATETIME_OVERFLOW,
                         "cannot subtract infinite timestamps");
    int64_t us;
    if (__builtin_sub_overflow(args[0].i, args[1].i, &us))
        return fail_time_range(call->err, "interval");
    Interval span = { .us = us % US_PER_DAY, .days = (int32_t)(us / US_PER_DAY) };
    *out = value_of_interval(call->arena, span);
    return true;
}

#define PLUS(point, amount, result, eval)                                                          \
    BINARY("+", point, amount, result, eval, .variant = FORWARD),                                  \
        BINARY("+", amount, point, result, eval, .variant = AMOUNT_FIRST)

#define PLUS_MINUS(point, amount, result, eval)                                                    \
    PLUS(point, amount, result, eval), BINARY("-", point, amount, result, eval, .variant = BACKWARD)

static const Function rows[] = {
    PLUS_MINUS(TYPE_DATE, TYPE_INT4, TYPE_DATE, move_date),
    PLUS_MINUS(TYPE_DATE, TYPE_INTERVAL, TYPE_TIMESTAMP, date_plus_interval),
    PLUS(TYPE_DATE, TYPE_TIME, TYPE_TIMESTAMP, date_plus_time),
    PLUS_MINUS(TYPE_TIME, TYPE_INTERVAL, TYPE_TIME, move_time),
    PLUS_MINUS(TYPE_TIMESTAMP, TYPE_INTERVAL, TYPE_TIMESTAMP, move_timestamp),
    PLUS_MINUS(TYPE_TIMESTAMPTZ, TYPE_INTERVAL, TYPE_TIMESTAMPTZ, move_timestamp),
    BINARY("-", TYPE_DATE, TYPE_DATE, TYPE_INT4, subtract_dates),
    BINARY("-", TYPE_TIME, TYPE_TIME, TYPE_INTERVAL, subtract_times),
    BINARY("-", TYPE_TIMESTAMP, TYPE_TIMESTAMP, TYPE_INTERVAL, subtract_timestamps),
    BINARY("-", TYPE_TIMESTAMPTZ, TYPE_TIMESTAMPTZ, TYPE_INTERVAL, subtract_timestamps),
};

const FunctionFamily datetime_family = { rows, COUNT_OF(rows) };
