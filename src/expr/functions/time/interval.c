/*
 * Implements arithmetic on intervals. Months, days and microseconds stay separate, because months
 * and days vary in length.
 */
#include <math.h>

#include "expr/functions/family.h"

enum { DAYS_PER_MONTH = 30, SECONDS_PER_DAY = 86400 };

bool interval_from_parts(int64_t months, int64_t days, __int128 us, Interval *out, Error *err)
{
    *out = (Interval){ .us = (int64_t)us, .days = (int32_t)days, .months = (int32_t)months };
    if (out->months != months || out->days != days || out->us != us)
        return fail_time_range(err, "interval");
    return true;
}

bool interval_negate(Interval span, Interval *out, Error *err)
{
    return interval_from_parts(-(int64_t)span.months, -(int64_t)span.days, -(__int128)span.us, out,
                               err);
}

static double round_to_millionths(double f)
{
    return rint(f * 1e6) / 1e6;
}

/*
 * Builds an interval from fractional parts. A fraction of a month becomes days, and a fraction of a
 * day becomes time. Days are never carried up into months.
 */
static bool from_fractions(double months, double days, double us, Interval *out, Error *err)
{
    if (!(months >= -0x1p31 && months < 0x1p31 && days >= -0x1p31 && days < 0x1p31))
        return fail_time_range(err, "interval");
    double month_days = round_to_millionths((months - trunc(months)) * DAYS_PER_MONTH);
    double seconds = round_to_millionths((days - trunc(days) + month_days - trunc(month_days)) *
                                         SECONDS_PER_DAY);
    double carried_days = trunc(seconds / SECONDS_PER_DAY);
    seconds -= carried_days * SECONDS_PER_DAY;
    us = rint(us + seconds * 1e6);
    if (!(us >= -0x1p63 && us < 0x1p63))
        return fail_time_range(err, "interval");
    int64_t whole_days = (int64_t)days + (int64_t)month_days + (int64_t)carried_days;
    return interval_from_parts((int64_t)months, whole_days, (int64_t)us, out, err);
}

bool interval_multiply(Interval span, double factor, Interval *out, Error *err)
{
    return from_fractions(span.months * factor, span.days * factor, (double)span.us * factor, out,
                          err);
}

bool interval_divide(Interval span, double divisor, Interval *out, Error *err)
{
    if (divisor == 0)
        return fail_division_by_zero(err);
    return from_fractions(span.months / divisor, span.days / divisor, (double)span.us / divisor,
                          out, err);
}

static bool result_interval(FunctionCall *call, Value *out, Interval span)
{
    *out = value_of_interval(call->arena, span);
    return true;
}

bool result_interval_parts(FunctionCall *call, Value *out, int64_t months, int64_t days,
                           __int128 us)
{
    Interval span;
    return interval_from_parts(months, days, us, &span, call->err) &&
           result_interval(call, out, span);
}

/* The variant is the sign of the second argument. */
static bool add(FunctionCall *call, const Value *args, Value *out)
{
    Interval a = value_interval(args[0]);
    Interval b = value_interval(args[1]);
    int64_t sign = call->variant;
    return result_interval_parts(call, out, a.months + sign * b.months, a.days + sign * b.days,
                                 a.us + (__int128)sign * b.us);
}

static bool negate(FunctionCall *call, const Value *args, Value *out)
{
    Interval span;
    return interval_negate(value_interval(args[0]), &span, call->err) &&
           result_interval(call, out, span);
}

/* The variant is the index of the interval among the arguments. */
static bool multiply(FunctionCall *call, const Value *args, Value *out)
{
    Interval span = value_interval(args[call->variant]);
    double factor = args[1 - call->variant].f;
    return interval_multiply(span, factor, &span, call->err) && result_interval(call, out, span);
}

static bool divide(FunctionCall *call, const Value *args, Value *out)
{
    Interval span;
    return interval_divide(value_interval(args[0]), args[1].f, &span, call->err) &&
           result_interval(call, out, span);
}

static const Function rows[] = {
    BINARY("+", TYPE_INTERVAL, TYPE_INTERVAL, TYPE_INTERVAL, add, .variant = 1),
    BINARY("-", TYPE_INTERVAL, TYPE_INTERVAL, TYPE_INTERVAL, add, .variant = -1),
    UNARY("-", TYPE_INTERVAL, TYPE_INTERVAL, negate),
    BINARY("*", TYPE_INTERVAL, TYPE_FLOAT8, TYPE_INTERVAL, multiply, .variant = 0),
    BINARY("*", TYPE_FLOAT8, TYPE_INTERVAL, TYPE_INTERVAL, multiply, .variant = 1),
    BINARY("/", TYPE_INTERVAL, TYPE_FLOAT8, TYPE_INTERVAL, divide),
};

const FunctionFamily interval_family = { rows, COUNT_OF(rows) };
