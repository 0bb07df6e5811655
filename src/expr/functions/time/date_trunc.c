/*
 * Implements date_trunc, which gives the start of the hour, week, year or other unit that a time
 * falls in.
 */
#include "field_zone_args.h"

/* The length of a unit. Exactly one of `us`, `days` and `months` is set. */
typedef struct TruncationUnit {
    int64_t us;
    int days;
    int months;
    int first_year; /* centuries start in the year 1, but decades in the year 0 */
} TruncationUnit;

static const TruncationUnit units[] = {
    [FIELD_MICROSECOND] = { .us = 1 },
    [FIELD_MILLISECOND] = { .us = 1000 },
    [FIELD_SECOND] = { .us = US_PER_SECOND },
    [FIELD_MINUTE] = { .us = US_PER_MINUTE },
    [FIELD_HOUR] = { .us = US_PER_HOUR },
    [FIELD_DAY] = { .days = 1 },
    [FIELD_WEEK] = { .days = 7 },
    [FIELD_MONTH] = { .months = 1 },
    [FIELD_QUARTER] = { .months = 3 },
    [FIELD_YEAR] = { .months = 12 },
    [FIELD_DECADE] = { .months = 120 },
    [FIELD_CENTURY] = { .months = 1200, .first_year = 1 },
    [FIELD_MILLENNIUM] = { .months = 12000, .first_year = 1 },
};

static const void *prepare(const Expr *call, Arena *arena)
{
    return time_args_prepare(call, arena, true, call->arg_count == 3 ? 2 : NO_ZONE_ARG);
}

static const TruncationUnit *unit_of_call(FunctionCall *call, Value name)
{
    TimeField field = field_of_call(call, name);
    TypeId type = call->expr->type.id;
    if (field && field < COUNT_OF(units) && (field != FIELD_WEEK || type != TYPE_INTERVAL))
        return &units[field];
    fail_time_field(call, name, field && field <= FIELD_ZONE_MINUTE, type);
    return NULL;
}

static int64_t first_day(const TruncationUnit *unit, int64_t day)
{
    if (unit->days)
        return unit->days == 1 ? day : day - (date_weekday(day) + 6) % 7;
    CivilDate civil = civil_from_days(day);
    int64_t month = (civil.year - unit->first_year) * 12 + (civil.month - 1);
    month -= floor_modulo(month, unit->months);
    return civil_to_days((CivilDate){ floor_divide(month, 12) + unit->first_year,
                                      (int)floor_modulo(month, 12) + 1, 1 });
}

static bool truncate_timestamp(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us = args[1].i;
    if (!timestamp_is_finite(us))
        return result_int(out, us);
    const Zone *zone = call->expr->type.id == TYPE_TIMESTAMPTZ ? call->zone : NULL;
    if (call->expr->arg_count == 3 && !zone_of_call(call, args[2], &zone))
        return false;
    const TruncationUnit *unit = unit_of_call(call, args[0]);
    if (!unit)
        return false;

    /*
     * Units shorter than a day keep the offset from UTC, so an hour that is repeated when the
     * clocks go back remains two different hours.
     */
    int64_t local = time_to_local(zone, us);
    if (unit->us)
        return result_timestamp(call, out, us - floor_modulo(local, unit->us));
    int64_t day = first_day(unit, floor_divide(local, US_PER_DAY));
    return result_timestamp(call, out, time_to_utc(zone, day * US_PER_DAY));
}

static bool truncate_interval(FunctionCall *call, const Value *args, Value *out)
{
    const TruncationUnit *unit = unit_of_call(call, args[0]);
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

const FunctionFamily date_trunc_family = { rows, COUNT_OF(rows) };
