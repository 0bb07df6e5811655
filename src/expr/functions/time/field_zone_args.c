/*
 * Looks up the field or the time zone that an argument names, and caches the result where it can.
 */
#include "field_zone_args.h"

#include <ctype.h>
#include <strings.h>

#include "freshet/base/hash.h"
#include "freshet/types/zone.h"

/* As in PostgreSQL, only the first ten letters of a field's name are compared. */
enum { FIELD_NAME_LETTERS = 10, ZONE_BUCKETS = 256 };

static const char *const field_names[][6] = {
    [FIELD_MICROSECOND] = { "microseconds", "us", "usec", "usecs", "usecond", "useconds" },
    [FIELD_MILLISECOND] = { "milliseconds", "ms", "msec", "msecs", "msecond", "mseconds" },
    [FIELD_SECOND] = { "second", "seconds", "s", "sec", "secs" },
    [FIELD_MINUTE] = { "minute", "minutes", "m", "min", "mins" },
    [FIELD_HOUR] = { "hour", "hours", "h", "hr", "hrs" },
    [FIELD_DAY] = { "day", "days", "d" },
    [FIELD_WEEK] = { "week", "weeks", "w" },
    [FIELD_MONTH] = { "month", "months", "mon", "mons" },
    [FIELD_QUARTER] = { "quarter", "qtr" },
    [FIELD_YEAR] = { "year", "years", "y", "yr", "yrs" },
    [FIELD_DECADE] = { "decade", "decades", "dec", "decs" },
    [FIELD_CENTURY] = { "century", "centuries", "c", "cent" },
    [FIELD_MILLENNIUM] = { "millennium", "millennia", "mil", "mils" },
    [FIELD_ZONE] = { "timezone" },
    [FIELD_ZONE_HOUR] = { "timezone_hour" },
    [FIELD_ZONE_MINUTE] = { "timezone_minute" },
    [FIELD_MINUTE_AS_MM] = { "mm" },
    [FIELD_WEEKDAY] = { "dow" },
    [FIELD_ISO_WEEKDAY] = { "isodow" },
    [FIELD_DAY_OF_YEAR] = { "doy" },
    [FIELD_ISO_YEAR] = { "isoyear" },
    [FIELD_JULIAN] = { "julian", "j", "jd" },
    [FIELD_EPOCH] = { "epoch" },
    [FIELD_RESERVED] = { "now", "today", "tomorrow", "yesterday", "infinity", "allballs" },
};

/*
 * What the constant arguments name. A member is zero if its argument is not constant or is invalid.
 */
typedef struct PreparedTimeArgs {
    TimeField field;
    const Zone *zone;
} PreparedTimeArgs;

typedef struct CachedZone {
    struct CachedZone *next;
    Bytes name;
    const Zone *zone; /* NULL if there is none of that name */
} CachedZone;

static TimeField field_find(Bytes name)
{
    size_t len = MIN(name.len, (size_t)FIELD_NAME_LETTERS);
    for (size_t field = 0; field < COUNT_OF(field_names); field++) {
        const char *const *names = field_names[field];
        for (size_t i = 0; i < COUNT_OF(field_names[0]) && names[i]; i++) {
            if (strnlen(names[i], FIELD_NAME_LETTERS) == len &&
                strncasecmp(names[i], (const char *)name.data, len) == 0)
                return (TimeField)field;
        }
    }
    return FIELD_UNKNOWN;
}

static const Zone *zone_find(Bytes name, Arena *arena)
{
    const Zone *zone;
    Error ignored = { 0 };
    bool found = zone_lookup(arena, arena_string(arena, name), &zone, &ignored);
    error_clear(&ignored);
    return found ? zone : NULL;
}

const void *time_args_prepare(const Expr *call, Arena *arena, bool has_field, int zone_index)
{
    PreparedTimeArgs *prepared = ARENA_NEW(arena, PreparedTimeArgs, 1);
    const Value *field = has_field ? constant_arg(call, 0) : NULL;
    if (field)
        prepared->field = field_find(value_bytes(*field));
    const Value *zone = zone_index == NO_ZONE_ARG ? NULL : constant_arg(call, (size_t)zone_index);
    if (zone)
        prepared->zone = zone_find(value_bytes(*zone), arena);
    return prepared;
}

TimeField field_of_call(const FunctionCall *call, Value name)
{
    TimeField field = ((const PreparedTimeArgs *)call->expr->prepared)->field;
    return field ? field : field_find(value_bytes(name));
}

bool fail_time_field(FunctionCall *call, Value name, bool known, TypeId type)
{
    char *lowered = arena_string(call->arena, value_bytes(name));
    for (char *letter = lowered; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return error_set(call->err, known ? SQLSTATE_FEATURE_NOT_SUPPORTED : SQLSTATE_INVALID_PARAMETER,
                     "unit \"%s\" not %s for type %s", lowered, known ? "supported" : "recognized",
                     type_name(type));
}

static const Zone *zone_cached(FunctionCall *call, Bytes name)
{
    if (!call->memo)
        call->memo = ARENA_NEW(call->arena, CachedZone *, ZONE_BUCKETS);
    CachedZone **bucket = (CachedZone **)call->memo + hash_bytes(name, 0) % ZONE_BUCKETS;
    for (const CachedZone *cached = *bucket; cached; cached = cached->next) {
        if (bytes_equal(cached->name, name))
            return cached->zone;
    }
    CachedZone *cached = ARENA_NEW(call->arena, CachedZone, 1);
    *cached = (CachedZone){ *bucket, name, zone_find(name, call->arena) };
    *bucket = cached;
    return cached->zone;
}

bool zone_of_call(FunctionCall *call, Value name, const Zone **out)
{
    *out = ((const PreparedTimeArgs *)call->expr->prepared)->zone;
    if (!*out)
        *out = zone_cached(call, value_bytes(name));
    return *out || error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                             "time zone \"%.*s\" not recognized", BYTES_ARGS(value_bytes(name)));
}
