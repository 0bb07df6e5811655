/*
 * Implements the functions of time spans: age, date_bin, OVERLAPS, the justify functions and
 * isfinite.
 */
#include "expr/functions/family.h"
#include "freshet/types/zone.h"

enum { DAYS_PER_MONTH = 30 };
enum { JUSTIFY_HOURS = 1, JUSTIFY_DAYS = 2 };

static const Zone *zone_of_first_arg(const FunctionCall *call)
{
    return call_arg_type(call, 0) == TYPE_TIMESTAMPTZ ? call->zone : NULL;
}

/*
 * Returns the local date, and leaves the time of day in `*us`. It does not overflow, even for an
 * infinity.
 */
static CivilDate take_date(const Zone *zone, int64_t *us)
{
    int64_t days = *us / US_PER_DAY;
    int64_t rest_us = *us % US_PER_DAY + zone_offset_at(zone, *us) * US_PER_SECOND;
    *us = floor_modulo(rest_us, US_PER_DAY);
    return civil_from_days(days + floor_divide(rest_us, US_PER_DAY));
}

/*
 * Subtracts field by field. A borrowed month has as many days as the month of the earlier time. As
 * in PostgreSQL 15, infinity counts as the last time that 64 bits can hold.
 */
static bool age(FunctionCall *call, const Value *args, Value *out)
{
    int64_t sign = args[0].i < args[1].i ? -1 : 1;
    int64_t later_us = MAX(args[0].i, args[1].i);
    int64_t earlier_us = MIN(args[0].i, args[1].i);
    if (earlier_us == TIMESTAMP_MINUS_INFINITY)
        return fail_time_range(call->err, "timestamp");
    CivilDate later = take_date(zone_of_first_arg(call), &later_us);
    CivilDate earlier = take_date(zone_of_first_arg(call), &earlier_us);

    int64_t us = later_us - earlier_us;
    int64_t days = later.day - earlier.day - (us < 0);
    int64_t months = (later.year - earlier.year) * 12 + later.month - earlier.month;
    for (; days < 0; months--)
        days += civil_month_length(earlier.year, earlier.month);
    return result_interval_parts(call, out, sign * months, sign * days,
                                 (__int128)sign * floor_modulo(us, US_PER_DAY));
}

static bool date_bin(FunctionCall *call, const Value *args, Value *out)
{
    Interval stride = value_interval(args[0]);
    int64_t us = args[1].i;
    if (!timestamp_is_finite(us))
        return result_int(out, us);
    if (!timestamp_is_finite(args[2].i))
        return fail_time_range(call->err, "origin");
    if (stride.months)
        return error_set(call->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "timestamps cannot be binned into intervals containing months or years");
    int64_t stride_us;
    int64_t since_us;
    if (__builtin_mul_overflow(stride.days, US_PER_DAY, &stride_us) ||
        __builtin_add_overflow(stride_us, stride.us, &stride_us))
        return fail_time_range(call->err, "interval");
    if (stride_us <= 0)
        return error_set(call->err, SQLSTATE_DATETIME_OVERFLOW, "stride must be greater than zero");
    if (__builtin_sub_overflow(us, args[2].i, &since_us))
        return fail_time_range(call->err, "interval");
    if (__builtin_sub_overflow(us, floor_modulo(since_us, stride_us), &us))
        return fail_time_range(call->err, "timestamp");
    return result_timestamp(call, out, us);
}

/* Carries whole units of `small` into `large`, and leaves the two with the same sign. */
static void carry(int64_t *large, int64_t *small, int64_t per_large)
{
    __int128 total = (__int128)*large * per_large + *small;
    *large = (int64_t)(total / per_large);
    *small = (int64_t)(total % per_large);
}

static bool justify(FunctionCall *call, const Value *args, Value *out)
{
    Interval span = value_interval(args[0]);
    int64_t months = span.months;
    int64_t days = span.days;
    if (call->variant == (JUSTIFY_HOURS | JUSTIFY_DAYS)) {
        days += months * DAYS_PER_MONTH;
        months = 0;
    }
    if (call->variant & JUSTIFY_HOURS)
        carry(&days, &span.us, US_PER_DAY);
    if (call->variant & JUSTIFY_DAYS)
        carry(&months, &days, DAYS_PER_MONTH);
    return result_interval_parts(call, out, months, days, span.us);
}

/* A period for OVERLAPS. Its start is NULL only if its end is too. */
typedef struct OverlapPeriod {
    Value start;
    Value end;
} OverlapPeriod;

/*
 * Builds a period from the argument at `index` and the next, which is the other end or the length.
 */
static bool period_of(FunctionCall *call, const Value *args, size_t index, OverlapPeriod *out)
{
    Value start = args[index];
    Value end = args[index + 1];
    if (call_arg_type(call, index + 1) == TYPE_INTERVAL && !end.null) {
        Interval length = value_interval(end);
        end = start;
        if (call_arg_type(call, 0) == TYPE_TIME)
            end.i = floor_modulo(start.i % US_PER_DAY + length.us % US_PER_DAY, US_PER_DAY);
        else if (!start.null && !timestamp_add(zone_of_first_arg(call), length, &end.i))
            return fail_time_range(call->err, "timestamp");
    }
    bool reversed = start.null || (!end.null && end.i < start.i);
    *out = reversed ? (OverlapPeriod){ end, start } : (OverlapPeriod){ start, end };
    return true;
}

static bool overlaps(FunctionCall *call, const Value *args, Value *out)
{
    OverlapPeriod a;
    OverlapPeriod b;
    if (!period_of(call, args, 0, &a) || !period_of(call, args, 2, &b))
        return false;
    *out = VALUE_NULL;
    if (a.start.null || b.start.null)
        return true;
    OverlapPeriod first = a.start.i < b.start.i ? a : b;
    OverlapPeriod second = a.start.i < b.start.i ? b : a;
    bool together = a.start.i == b.start.i;
    if (!together && !first.end.null && second.start.i < first.end.i)
        return result_int(out, true);
    return a.end.null || b.end.null || result_int(out, together);
}

static bool is_finite(FunctionCall *call, const Value *args, Value *out)
{
    TypeId type = call_arg_type(call, 0);
    if (type == TYPE_DATE)
        return result_int(out, date_is_finite(args[0].i));
    return result_int(out, type == TYPE_INTERVAL || timestamp_is_finite(args[0].i));
}

#define DATE_BIN(type)                                                                             \
    {                                                                                              \
        .name = "date_bin", .args = { TYPE_INTERVAL, type, type }, .result = (type),               \
        .eval = date_bin                                                                           \
    }
#define OVERLAP(type, first_end, second_end)                                                       \
    {                                                                                              \
        .name = "overlaps", .args = { type, first_end, type, second_end }, .result = TYPE_BOOL,    \
        .eval = overlaps, .nulls = NULLS_ANY_TIME                                                  \
    }
#define OVERLAPS(type)                                                                             \
    OVERLAP(type, type, type), OVERLAP(type, type, TYPE_INTERVAL),                                 \
        OVERLAP(type, TYPE_INTERVAL, type), OVERLAP(type, TYPE_INTERVAL, TYPE_INTERVAL)
#define JUSTIFY(name, what) UNARY(name, TYPE_INTERVAL, TYPE_INTERVAL, justify, .variant = (what))

static const Function rows[] = {
    BINARY("age", TYPE_TIMESTAMP, TYPE_TIMESTAMP, TYPE_INTERVAL, age),
    BINARY("age", TYPE_TIMESTAMPTZ, TYPE_TIMESTAMPTZ, TYPE_INTERVAL, age),
    DATE_BIN(TYPE_TIMESTAMP),
    DATE_BIN(TYPE_TIMESTAMPTZ),
    JUSTIFY("justify_hours", JUSTIFY_HOURS),
    JUSTIFY("justify_days", JUSTIFY_DAYS),
    JUSTIFY("justify_interval", JUSTIFY_HOURS | JUSTIFY_DAYS),
    OVERLAPS(TYPE_TIME),
    OVERLAPS(TYPE_TIMESTAMP),
    OVERLAPS(TYPE_TIMESTAMPTZ),
    UNARY("isfinite", TYPE_DATE, TYPE_BOOL, is_finite),
    UNARY("isfinite", TYPE_TIMESTAMP, TYPE_BOOL, is_finite),
    UNARY("isfinite", TYPE_TIMESTAMPTZ, TYPE_BOOL, is_finite),
    UNARY("isfinite", TYPE_INTERVAL, TYPE_BOOL, is_finite),
};

const FunctionFamily time_span_family = { rows, COUNT_OF(rows) };
