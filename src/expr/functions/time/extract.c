/* Implements extract and date_part, which give one field of a time as a numeric and as a float. */
#include <math.h>

#include "field_zone_args.h"
#include "freshet/types/numeric.h"
#include "freshet/types/timetz.h"
#include "freshet/types/zone.h"

enum { SECONDS_PER_DAY = 86400, SECONDS_PER_MONTH = 30 * 86400, SECONDS_PER_YEAR = 31557600 };

static bool is_exact(const FunctionCall *call)
{
    return call->expr->type.id == TYPE_NUMERIC;
}

static bool result_whole(const FunctionCall *call, Value *out, int64_t whole)
{
    *out = is_exact(call) ? numeric_small(whole, 0) : value_float((double)whole);
    return true;
}

static bool is_clock_field(TimeField field)
{
    return (field >= FIELD_MICROSECOND && field <= FIELD_HOUR) || field == FIELD_MINUTE_AS_MM;
}

static int64_t zone_field(TimeField field, int64_t offset_s)
{
    return field == FIELD_ZONE        ? offset_s
           : field == FIELD_ZONE_HOUR ? offset_s / 3600
                                      : offset_s / 60 % 60;
}

static bool is_zone_field(TimeField field)
{
    return field >= FIELD_ZONE && field <= FIELD_ZONE_MINUTE;
}

static bool clock_field(const FunctionCall *call, TimeField field, int64_t us, Value *out)
{
    int64_t of_minute = us % US_PER_MINUTE;
    int64_t seconds = of_minute / US_PER_SECOND;
    double fraction_us = (double)(us % US_PER_SECOND);
    switch (field) {
    case FIELD_MICROSECOND:
        return result_whole(call, out, of_minute);
    case FIELD_MILLISECOND:
        *out = is_exact(call) ? numeric_small(of_minute, 3)
                              : value_float((double)seconds * 1e3 + fraction_us / 1e3);
        return true;
    case FIELD_SECOND:
        *out = is_exact(call) ? numeric_small(of_minute, 6)
                              : value_float((double)seconds + fraction_us / 1e6);
        return true;
    case FIELD_HOUR:
        return result_whole(call, out, us / US_PER_HOUR);
    default:
        return result_whole(call, out, us / US_PER_MINUTE % 60);
    }
}

/*
 * Numbers periods of `years` years, forwards from 1 AD and backwards from 1 BC. There is no period
 * 0.
 */
static int64_t period_of_year(int64_t year, int64_t years)
{
    return floor_divide(year - 1, years) + (year > 0);
}

static int64_t calendar_field(TimeField field, int64_t days)
{
    CivilDate civil = civil_from_days(days);
    switch (field) {
    case FIELD_DAY:
        return civil.day;
    case FIELD_WEEK:
        return iso_date_from_days(days).week;
    case FIELD_MONTH:
        return civil.month;
    case FIELD_QUARTER:
        return (civil.month + 2) / 3;
    case FIELD_YEAR:
        return period_of_year(civil.year, 1);
    case FIELD_DECADE:
        return floor_divide(civil.year, 10);
    case FIELD_CENTURY:
        return period_of_year(civil.year, 100);
    case FIELD_MILLENNIUM:
        return period_of_year(civil.year, 1000);
    case FIELD_WEEKDAY:
        return date_weekday(days);
    case FIELD_ISO_WEEKDAY:
        return iso_date_from_days(days).weekday;
    case FIELD_DAY_OF_YEAR:
        return days - civil_to_days((CivilDate){ civil.year, 1, 0 });
    case FIELD_ISO_YEAR:
        return period_of_year(iso_date_from_days(days).year, 1);
    case FIELD_JULIAN:
        return days + JULIAN_EPOCH_DAYS;
    default:
        return (days + UNIX_EPOCH_DAYS) * SECONDS_PER_DAY;
    }
}

/*
 * For an infinite time, a field that only grows (such as the year) is infinite, and one that cycles
 * is NULL.
 */
static bool infinite_field(const FunctionCall *call, TimeField field, bool negative, Value *out)
{
    if (field < FIELD_ISO_YEAR && (field < FIELD_YEAR || field > FIELD_MILLENNIUM))
        *out = VALUE_NULL;
    else if (is_exact(call))
        *out = (Value){ .form = negative ? NUMERIC_MINUS_INFINITY : NUMERIC_INFINITY };
    else
        *out = value_float(negative ? -INFINITY : INFINITY);
    return true;
}

static bool julian_day(FunctionCall *call, int64_t days, int64_t us, Value *out)
{
    days += JULIAN_EPOCH_DAYS;
    if (is_exact(call))
        return numeric_divide(numeric_small(us, 0), numeric_small(US_PER_DAY, 0), call->arena, out,
                              call->err) &&
               numeric_add(numeric_small(days, 0), *out, call->arena, out, call->err);
    int64_t whole_seconds = us / US_PER_SECOND;
    double seconds = (double)whole_seconds + (double)(us % US_PER_SECOND) / 1e6;
    return result_float(out, (double)days + seconds / SECONDS_PER_DAY);
}

static bool timestamp_epoch(FunctionCall *call, int64_t us, Value *out)
{
    if (us < INT64_MAX - UNIX_EPOCH_US) {
        us += UNIX_EPOCH_US;
        *out = is_exact(call) ? numeric_small(us, 6) : value_float((double)us / 1e6);
        return true;
    }
    if (!is_exact(call))
        return result_float(out, ((double)us + (double)UNIX_EPOCH_US) / 1e6);
    /* In the last thirty years of the range PostgreSQL divides, and so loses some digits. */
    Value since = numeric_from_int128((__int128)us + UNIX_EPOCH_US, 0, call->arena);
    return numeric_divide(since, numeric_small(US_PER_SECOND, 0), call->arena, out, call->err) &&
           numeric_round(*out, 6, ROUND_HALF_AWAY, call->arena, out, call->err);
}

static bool timestamp_field(FunctionCall *call, Value name, TypeId type, int64_t us, Value *out)
{
    TimeField field = field_of_call(call, name);
    if (!field || field == FIELD_RESERVED)
        return fail_time_field(call, name, field, type);
    if (!timestamp_is_finite(us))
        return infinite_field(call, field, us < 0, out);
    if (field == FIELD_EPOCH)
        return timestamp_epoch(call, us, out);

    int64_t offset_s = type == TYPE_TIMESTAMPTZ ? zone_offset_at(call->zone, us) : 0;
    if (is_zone_field(field)) {
        if (type != TYPE_TIMESTAMPTZ)
            return fail_time_field(call, name, true, type);
        return result_whole(call, out, zone_field(field, offset_s));
    }
    us += offset_s * US_PER_SECOND;
    if (is_clock_field(field))
        return clock_field(call, field, floor_modulo(us, US_PER_DAY), out);
    int64_t days = floor_divide(us, US_PER_DAY);
    if (field == FIELD_JULIAN)
        return julian_day(call, days, floor_modulo(us, US_PER_DAY), out);
    return result_whole(call, out, calendar_field(field, days));
}

static bool of_timestamp(FunctionCall *call, const Value *args, Value *out)
{
    return timestamp_field(call, args[0], call_arg_type(call, 1), args[1].i, out);
}

/*
 * date_part treats a date as a timestamp at midnight, so it accepts fields such as the hour.
 * extract does not.
 */
static bool of_date(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us;
    if (!is_exact(call))
        return date_to_midnight(args[1].i, NULL, &us, call->err) &&
               timestamp_field(call, args[0], TYPE_TIMESTAMP, us, out);
    TimeField field = field_of_call(call, args[0]);
    if (!field || field == FIELD_RESERVED || is_clock_field(field) || is_zone_field(field))
        return fail_time_field(call, args[0], field, TYPE_DATE);
    if (!date_is_finite(args[1].i))
        return infinite_field(call, field, args[1].i < 0, out);
    return result_whole(call, out, calendar_field(field, args[1].i));
}

static bool interval_epoch(FunctionCall *call, Interval span, Value *out)
{
    int64_t years = span.months / 12;
    int64_t parts_s[] = { years * SECONDS_PER_YEAR, (int64_t)(span.months % 12) * SECONDS_PER_MONTH,
                          (int64_t)span.days * SECONDS_PER_DAY };
    __int128 exact_us = span.us;
    double seconds = (double)span.us / 1e6;
    for (size_t i = 0; i < COUNT_OF(parts_s); i++) {
        exact_us += (__int128)parts_s[i] * US_PER_SECOND;
        seconds += (double)parts_s[i];
    }
    *out = is_exact(call) ? numeric_from_int128(exact_us, 6, call->arena) : value_float(seconds);
    return true;
}

/*
 * Extracts from an interval or a time. A time is treated as an interval since midnight that has no
 * days or months.
 */
static bool of_span(FunctionCall *call, const Value *args, Value *out)
{
    static const int months_in[] = {
        [FIELD_YEAR] = 12, [FIELD_DECADE] = 120, [FIELD_CENTURY] = 1200, [FIELD_MILLENNIUM] = 12000
    };
    TypeId type = call_arg_type(call, 1);
    Interval span = type == TYPE_TIME ? (Interval){ .us = args[1].i } : value_interval(args[1]);
    TimeField field = field_of_call(call, args[0]);
    if (is_clock_field(field))
        return clock_field(call, field, span.us, out);
    if (field == FIELD_EPOCH)
        return interval_epoch(call, span, out);
    if (type == TYPE_TIME || !field || field == FIELD_WEEK || field > FIELD_MILLENNIUM)
        return fail_time_field(call, args[0], field && field != FIELD_RESERVED, type);
    return result_whole(call, out,
                        field == FIELD_DAY       ? span.days
                        : field == FIELD_MONTH   ? span.months % 12
                        : field == FIELD_QUARTER ? span.months % 12 / 3 + 1
                                                 : span.months / months_in[field]);
}

static bool of_timetz(FunctionCall *call, const Value *args, Value *out)
{
    TimeTz time = value_timetz(args[1]);
    TimeField field = field_of_call(call, args[0]);
    if (is_clock_field(field))
        return clock_field(call, field, time.us, out);
    if (field == FIELD_EPOCH && !is_exact(call))
        return result_float(out, (double)time.us / 1e6 - time.offset_s);
    if (field == FIELD_EPOCH)
        return interval_epoch(call, (Interval){ .us = time.us - time.offset_s * US_PER_SECOND },
                              out);
    if (!is_zone_field(field))
        return fail_time_field(call, args[0], field && field != FIELD_RESERVED, TYPE_TIMETZ);
    return result_whole(call, out, zone_field(field, time.offset_s));
}

static const void *prepare(const Expr *call, Arena *arena)
{
    return time_args_prepare(call, arena, true, NO_ZONE_ARG);
}

#define OF(type, eval, nulls_)                                                                     \
    BINARY("extract", TYPE_TEXT, type, TYPE_NUMERIC, eval, .prepare = prepare, .nulls = (nulls_)), \
        BINARY("date_part", TYPE_TEXT, type, TYPE_FLOAT8, eval, .prepare = prepare,                \
               .nulls = (nulls_))

static const Function rows[] = {
    OF(TYPE_DATE, of_date, NULLS_STRICT_OR_MORE),
    OF(TYPE_TIME, of_span, NULLS_STRICT),
    OF(TYPE_TIMETZ, of_timetz, NULLS_STRICT),
    OF(TYPE_TIMESTAMP, of_timestamp, NULLS_STRICT_OR_MORE),
    OF(TYPE_TIMESTAMPTZ, of_timestamp, NULLS_STRICT_OR_MORE),
    OF(TYPE_INTERVAL, of_span, NULLS_STRICT),
};

const FunctionFamily extract_family = { rows, COUNT_OF(rows) };
