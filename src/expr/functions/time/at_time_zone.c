/* Implements AT TIME ZONE, which the parser turns into timezone(zone, time). */
#include "field_zone_args.h"

static bool gives_utc(const FunctionCall *call)
{
    return call->expr->type.id == TYPE_TIMESTAMPTZ;
}

static bool at_named_zone(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us = args[1].i;
    if (!timestamp_is_finite(us))
        return result_int(out, us);
    const Zone *zone;
    return zone_of_call(call, args[0], &zone) &&
           result_timestamp(call, out,
                            gives_utc(call) ? time_to_utc(zone, us) : time_to_local(zone, us));
}

static bool at_offset(FunctionCall *call, const Value *args, Value *out)
{
    int64_t us = args[1].i;
    if (!timestamp_is_finite(us))
        return result_int(out, us);
    Interval offset = value_interval(args[0]);
    if (offset.months || offset.days) {
        call->scratch.len = 0;
        value_format(type_of(TYPE_INTERVAL), args[0], NULL, &call->scratch);
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                         "interval time zone \"%s\" must not include months or days",
                         buf_str(&call->scratch));
    }
    /* PostgreSQL keeps the whole seconds, in 32 bits. */
    int64_t east_us = (int32_t)(offset.us / US_PER_SECOND) * US_PER_SECOND;
    if (__builtin_add_overflow(us, gives_utc(call) ? -east_us : east_us, &us))
        return fail_time_range(call->err, "timestamp");
    return result_timestamp(call, out, us);
}

static const void *prepare(const Expr *call, Arena *arena)
{
    return time_args_prepare(call, arena, false, 0);
}

#define AT(zone, ...)                                                                              \
    BINARY("timezone", zone, TYPE_TIMESTAMP, TYPE_TIMESTAMPTZ, __VA_ARGS__),                       \
        BINARY("timezone", zone, TYPE_TIMESTAMPTZ, TYPE_TIMESTAMP, __VA_ARGS__),                   \
        BINARY("timezone", zone, TYPE_TIME, TYPE_TIME, NULL, .flags = FN_UNSUPPORTED)

static const Function rows[] = {
    AT(TYPE_TEXT, at_named_zone, .prepare = prepare),
    AT(TYPE_INTERVAL, at_offset),
};

const FunctionFamily time_zone_family = { rows, COUNT_OF(rows) };
