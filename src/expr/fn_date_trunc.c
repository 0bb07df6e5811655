/* date_trunc: the start of the hour, week or year that a time falls in. */
#include <ctype.h>
#include <strings.h>

#include "family.h"
#include "freshet/types/zone.h"

/* Only so many letters of a unit's name count. */
enum { UNIT_NAME_LETTERS = 10 };

/* A unit has one of the three lengths, or none if nothing can be truncated to it. */
typedef struct Unit {
    const char *names[6];
    int64_t us;
    int days;
    int months;
    int first_year; /* centuries start in the year 1, but decades in the year 0 */
} Unit;

static const Unit units[] = {
    { { "microseconds", "us", "usec", "usecs", "usecond", "useconds" }, .us = 1 },
    { { "milliseconds", "ms", "msec", "msecs", "msecond", "mseconds" }, .us = 1000 },
    { { "second", "seconds", "s", "sec", "secs" }, .us = US_PER_SECOND },
    { { "minute", "minutes", "m", "min", "mins" }, .us = US_PER_MINUTE },
    { { "hour", "hours", "h", "hr", "hrs" }, .us = US_PER_HOUR },
    { { "day", "days", "d" }, .days = 1 },
    { { "week", "weeks", "w" }, .days = 7 },
    { { "month", "months", "mon", "mons" }, .months = 1 },
    { { "quarter", "qtr" }, .months = 3 },
    { { "year", "years", "y", "yr", "yrs" }, .months = 12 },
    { { "decade", "decades", "dec", "decs" }, .months = 120 },
    { { "century", "centuries", "c", "cent" }, .months = 1200, .first_year = 1 },
    { { "millennium", "millennia", "mil", "mils" }, .months = 12000, .first_year = 1 },
    { .names = { "timezone", "timezone_hour", "timezone_minute" } },
};

/* What the constant arguments name; NULL for one that is not constant or not right. */
typedef struct Prepared {
    const Unit *unit;
    const Zone *zone;
} Prepared;

static const Unit *unit_find(Bytes name)
{
    size_t len = MIN(name.len, (size_t)UNIT_NAME_LETTERS);
    for (const Unit *unit = units; unit < units + COUNT_OF(units); unit++) {
        for (size_t i = 0; i < COUNT_OF(unit->names) && unit->names[i]; i++) {
            if (strnlen(unit->names[i], UNIT_NAME_LETTERS) == len &&
                strncasecmp(unit->names[i], (const char *)name.data, len) == 0)
                return unit;
        }
    }
    return NULL;
}

static bool zone_from_arg(Bytes name, Arena *arena, const Zone **out, Error *err)
{
    return zone_lookup(arena, arena_string(arena, name), out, err);
}

static const void *prepare(const Expr *call, Arena *arena)
{
    Prepared *prepared = ARENA_NEW(arena, Prepared, 1);
    const Value *unit = constant_arg(call, 0);
    if (unit)
        prepared->unit = unit_find(value_bytes(*unit));
    const Value *zone = call->arg_count == 3 ? constant_arg(call, 2) : NULL;
    Error ignored = { 0 };
    if (zone && !zone_from_arg(value_bytes(*zone), arena, &prepared->zone, &ignored))
        prepared->zone = NULL;
    error_clear(&ignored);
    return prepared;
}

/* The zones that a column has named so far in this delta. */
typedef struct SeenZone {
    struct SeenZone *next;
    Bytes name;
    const Zone *zone;
} SeenZone;

static bool zone_of_call(Call *call, Bytes name, const Zone **out)
{
    *out = ((const Prepared *)call->expr->prepared)->zone;
    if (*out)
        return true;
    for (const SeenZone *seen = call->memo; seen; seen = seen->next) {
        if (bytes_equal(seen->name, name)) {
            *out = seen->zone;
            return true;
        }
    }
    if (!zone_from_arg(name, call->arena, out, call->err))
        return false;
    SeenZone *seen = ARENA_NEW(call->arena, SeenZone, 1);
    *seen = (SeenZone){ call->memo, name, *out };
    call->memo = seen;
    return true;
}

static const Unit *unit_of_call(Call *call, Bytes name)
{
    const Unit *unit = ((const Prepared *)call->expr->prepared)->unit;
    if (!unit)
        unit = unit_find(name);
    TypeId type = call->expr->type.id;
    if (unit &&
        (unit->us || unit->months || unit->days == 1 || (unit->days && type != TYPE_INTERVAL)))
        return unit;
    char *lowered = arena_string(call->arena, name);
    for (char *letter = lowered; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    error_fill(call->err, unit ? SQLSTATE_FEATURE_NOT_SUPPORTED : SQLSTATE_INVALID_PARAMETER,
               "unit \"%s\" not %s for type %s", lowered, unit ? "supported" : "recognized",
               type_name(type));
    return NULL;
}

static int64_t first_day(const Unit *unit, int64_t day)
{
    if (unit->days)
        return unit->days == 1 ? day : day - (date_weekday(day) + 6) % 7;
    Civil civil = civil_from_days(day);
    int64_t month = (civil.year - unit->first_year) * 12 + (civil.month - 1);
    month -= floor_modulo(month, unit->months);
    return civil_to_days(
        (Civil){ floor_divide(month, 12) + unit->first_year, (int)floor_modulo(month, 12) + 1, 1 });
}

static bool truncate_timestamp(Call *call, const Value *args, Value *out)
{
    int64_t us = args[1].i;
    if (!timestamp_is_finite(us))
        return result_int(out, us);
    const Zone *zone = call->expr->type.id == TYPE_TIMESTAMPTZ ? call->zone : NULL;
    if (call->expr->arg_count == 3 && !zone_of_call(call, value_bytes(args[2]), &zone))
        return false;
    const Unit *unit = unit_of_call(call, value_bytes(args[0]));
    if (!unit)
        return false;

    /* Below a day the offset from UTC stays, so that a repeated hour remains two hours. */
    int64_t local = time_to_local(zone, us);
    if (unit->us)
        return result_timestamp(call, out, us - floor_modulo(local, unit->us));
    int64_t day = first_day(unit, floor_divide(local, US_PER_DAY));
    return result_timestamp(call, out, time_to_utc(zone, day * US_PER_DAY));
}

static bool truncate_interval(Call *call, const Value *args, Value *out)
{
    const Unit *unit = unit_of_call(call, value_bytes(args[0]));
    if (!unit)
        return false;
    Interval span = value_interval(args[1]);
    span.us = unit->us ? span.us - span.us % unit->us : 0;
    if (unit->months) {
        span.days = 0;
        span.months -= span.months % unit->months;
    }
    *out = value_of_interval(call->arena, span);
    return true;
}

#define OF(type, eval) BINARY("date_trunc", TYPE_TEXT, type, type, eval, .prepare = prepare)

static const Function rows[] = {
    OF(TYPE_TIMESTAMP, truncate_timestamp),
    OF(TYPE_TIMESTAMPTZ, truncate_timestamp),
    OF(TYPE_INTERVAL, truncate_interval),
    { .name = "date_trunc",
      .args = { TYPE_TEXT, TYPE_TIMESTAMPTZ, TYPE_TEXT },
      .result = TYPE_TIMESTAMPTZ,
      .eval = truncate_timestamp,
      .prepare = prepare },
};

const Family date_trunc_family = { rows, COUNT_OF(rows) };
