/* Implements the functions that make dates, times and intervals from numbers, such as make_date. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "field_zone_args.h"

enum { ZONE_ARG = 6, MAX_OFFSET_HOURS = 15 };

static const char *date_text(FunctionCall *call, int64_t year, const Value *ymd)
{
    return arena_printf(call->arena, "%" PRId64 "-%02d-%02d", year, (int)ymd[1].i, (int)ymd[2].i);
}

static const char *time_text(FunctionCall *call, const Value *hms)
{
    double seconds = hms[2].f;
    return arena_printf(call->arena, "%d:%02d:%s", (int)hms[0].i, (int)hms[1].i,
                        isfinite(seconds) ? arena_printf(call->arena, "%02g", seconds)
                                          : float_special_name(seconds));
}

static bool fail_range(FunctionCall *call, const char *what, const char *text)
{
    return error_set(call->err, SQLSTATE_DATETIME_OVERFLOW, "%s out of range: %s", what, text);
}

/* A negative year is BC. */
static bool date_of(FunctionCall *call, const Value *ymd, int64_t *days)
{
    int64_t year = ymd[0].i;
    CivilDate civil = { year + (year < 0), (int)ymd[1].i, (int)ymd[2].i };
    bool has_year = year != 0 && year != INT32_MIN;
    bool is_result = call->expr->type.id == TYPE_DATE;
    if (is_result && has_year)
        year = civil.year; /* as make_date's messages show it */
    if (!has_year || civil.month < 1 || civil.month > 12 || civil.day < 1 ||
        civil.day > civil_month_length(civil.year, civil.month))
        return fail_range(call, "date field value", date_text(call, year, ymd));
    *days = civil_to_days(civil);
    /*
     * For a date just outside the range, PostgreSQL reports the timestamp as out of range, not the
     * date.
     */
    bool near_range = *days >= civil_to_days((CivilDate){ -4713, 11, 1 }) &&
                      *days < civil_to_days((CivilDate){ 5874898, 6, 1 });
    return (is_result ? date_in_range(*days) : near_range) ||
           fail_range(call, "date", date_text(call, year, ymd));
}

static bool time_of(FunctionCall *call, const Value *hms, int64_t *us)
{
    double seconds_us = rint(hms[2].f * 1e6);
    if (hms[0].i >= 0 && hms[0].i <= 24 && hms[1].i >= 0 && hms[1].i < 60 && seconds_us >= 0 &&
        seconds_us <= US_PER_MINUTE) {
        *us = hms[0].i * US_PER_HOUR + hms[1].i * US_PER_MINUTE + (int64_t)seconds_us;
        if (*us <= US_PER_DAY)
            return true;
    }
    return fail_range(call, "time field value", time_text(call, hms));
}

static bool timestamp_of(FunctionCall *call, const Value *args, int64_t *us)
{
    int64_t days;
    int64_t time_us;
    if (!date_of(call, args, &days) || !time_of(call, args + 3, &time_us))
        return false;
    if (!__builtin_mul_overflow(days, US_PER_DAY, us) &&
        !__builtin_add_overflow(*us, time_us, us) && timestamp_in_range(*us))
        return true;
    return fail_range(call, "timestamp",
                      arena_printf(call->arena, "%s %s", date_text(call, args[0].i, args),
                                   time_text(call, args + 3)));
}

static bool make_date(FunctionCall *call, const Value *args, Value *out)
{
    int64_t days;
    return date_of(call, args, &days) && result_int(out, days);
}

static bool make_time(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us;
    return time_of(call, args, &us) && result_int(out, us);
}

static bool make_timestamp(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us;
    const Zone *zone = call->expr->type.id == TYPE_TIMESTAMPTZ ? call->zone : NULL;
    return timestamp_of(call, args, &us) && result_timestamp(call, out, time_to_utc(zone, us));
}

/* Reads +h, +hhmm or +h:m[:s]. `*whole` tells whether that was all of the text. */
static bool offset_read(const char *text, int64_t *east_s, bool *whole)
{
    char *end;
    int64_t hours = strtoll(text + 1, &end, 10);
    int64_t minutes = 0;
    int64_t seconds = 0;
    if (*end == ':') {
        minutes = strtoll(end + 1, &end, 10);
        if (*end == ':')
            seconds = strtoll(end + 1, &end, 10);
    } else if (!*end && strlen(text) > strlen("+hh")) {
        minutes = hours % 100;
        hours /= 100;
    }
    if (hours < 0 || hours > MAX_OFFSET_HOURS || minutes < 0 || minutes >= 60 || seconds < 0 ||
        seconds >= 60)
        return false;
    *east_s = ((hours * 60 + minutes) * 60 + seconds) * (*text == '-' ? -1 : 1);
    *whole = !*end;
    return true;
}

/*
 * Here "+05" means east of Greenwich. AT TIME ZONE reads the same text as a POSIX rule, which means
 * west.
 */
static bool make_timestamp_in_zone(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us;
    if (!timestamp_of(call, args, &us))
        return false;
    const char *name = arena_string(call->arena, value_bytes(args[ZONE_ARG]));
    if (isdigit((unsigned char)*name))
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                         "invalid input syntax for type numeric time zone: \"%s\"", name);
    int64_t east_s = 0;
    bool is_offset = false;
    if ((*name == '+' || *name == '-') && !offset_read(name, &east_s, &is_offset))
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                         "numeric time zone \"%s\" out of range", name);
    if (is_offset)
        return result_timestamp(call, out, us - east_s * US_PER_SECOND);
    const Zone *zone;
    return zone_of_call(call, args[ZONE_ARG], &zone) &&
           result_timestamp(call, out, time_to_utc(zone, us));
}

static bool make_interval(FunctionCall *call, const Value *args, Value *out)
{
    double seconds_us = rint(args[6].f * 1e6);
    if (!(fabs(seconds_us) < 0x1p63))
        return fail_time_range(call->err, "interval");
    __int128 minutes = (__int128)args[4].i * 60 + args[5].i;
    return result_interval_parts(call, out, args[0].i * 12 + args[1].i, args[2].i * 7 + args[3].i,
                                 minutes * US_PER_MINUTE + (int64_t)seconds_us);
}

static bool from_unix_seconds(FunctionCall *call, const Value *args, Value *out)
{
    double seconds = args[0].f;
    if (isnan(seconds))
        return error_set(call->err, SQLSTATE_DATETIME_OVERFLOW, "timestamp cannot be NaN");
    if (isinf(seconds))
        return result_int(out, seconds < 0 ? TIMESTAMP_MINUS_INFINITY : TIMESTAMP_INFINITY);
    double us = rint((seconds - (double)UNIX_EPOCH_US / 1e6) * 1e6);
    if (fabs(us) < 0x1p63 && timestamp_in_range((int64_t)us))
        return result_int(out, (int64_t)us);
    return fail_range(call, "timestamp", arena_printf(call->arena, "\"%g\"", seconds));
}

static const void *prepare_zone(const Expr *call, Arena *arena)
{
    return time_args_prepare(call, arena, false, ZONE_ARG);
}

static const char *const date_names[] = { "year", "month", "day" };
static const char *const time_names[] = { "hour", "min", "sec" };
static const char *const timestamp_names[] = { "year", "month", "mday",    "hour",
                                               "min",  "sec",   "timezone" };
static const char *const interval_names[] = { "years", "months", "weeks", "days",
                                              "hours", "mins",   "secs" };

#define THREE_INTEGERS TYPE_INT4, TYPE_INT4, TYPE_INT4
#define CLOCK TYPE_INT4, TYPE_INT4, TYPE_FLOAT8
#define MAKE(name_, result_, eval_, names, ...)                                                    \
    .name = (name_), .args = { __VA_ARGS__ }, .arg_names = (names), .result = (result_),           \
    .eval = (eval_)

static const Function rows[] = {
    { MAKE("make_date", TYPE_DATE, make_date, date_names, THREE_INTEGERS) },
    { MAKE("make_time", TYPE_TIME, make_time, time_names, CLOCK) },
    { MAKE("make_timestamp", TYPE_TIMESTAMP, make_timestamp, timestamp_names, THREE_INTEGERS,
           CLOCK) },
    { MAKE("make_timestamptz", TYPE_TIMESTAMPTZ, make_timestamp, timestamp_names, THREE_INTEGERS,
           CLOCK) },
    { MAKE("make_timestamptz", TYPE_TIMESTAMPTZ, make_timestamp_in_zone, timestamp_names,
           THREE_INTEGERS, CLOCK, TYPE_TEXT),
      .prepare = prepare_zone },
    { MAKE("make_interval", TYPE_INTERVAL, make_interval, interval_names, TYPE_INT4, THREE_INTEGERS,
           CLOCK),
      .arg_default = "0" },
    UNARY("to_timestamp", TYPE_FLOAT8, TYPE_TIMESTAMPTZ, from_unix_seconds),
};

const FunctionFamily make_time_family = { rows, COUNT_OF(rows) };
