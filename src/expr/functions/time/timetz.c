/* Implements arithmetic on time with time zone, and its casts. */
#include "freshet/types/timetz.h"

#include "expr/functions/family.h"
#include "freshet/types/zone.h"

/* The variant is the sign of the interval, whose days and months are ignored. */
static bool move(FunctionCall *call, const Value *args, Value *out)
{
    bool time_first = call_arg_type(call, 0) == TYPE_TIMETZ;
    TimeTz time = value_timetz(args[!time_first]);
    int64_t distance_us = value_interval(args[time_first]).us % US_PER_DAY;
    time.us = floor_modulo(time.us + call->variant * distance_us, US_PER_DAY);
    *out = value_of_timetz(time);
    return true;
}

static bool on_date(FunctionCall *call, const Value *args, Value *out)
{
    bool time_first = call_arg_type(call, 0) == TYPE_TIMETZ;
    TimeTz time = value_timetz(args[!time_first]);
    int64_t days = args[time_first].i;
    if (!date_is_finite(days))
        return result_int(out, days < 0 ? TIMESTAMP_MINUS_INFINITY : TIMESTAMP_INFINITY);
    __int128 us = (__int128)days * US_PER_DAY + time.us - time.offset_s * US_PER_SECOND;
    if (us != (int64_t)us || !timestamp_in_range((int64_t)us))
        return error_set(call->err, SQLSTATE_DATETIME_OVERFLOW, "date out of range for timestamp");
    return result_int(out, (int64_t)us);
}

static const Function rows[] = {
    BINARY("+", TYPE_TIMETZ, TYPE_INTERVAL, TYPE_TIMETZ, move, .variant = 1),
    BINARY("+", TYPE_INTERVAL, TYPE_TIMETZ, TYPE_TIMETZ, move, .variant = 1),
    BINARY("-", TYPE_TIMETZ, TYPE_INTERVAL, TYPE_TIMETZ, move, .variant = -1),
    BINARY("+", TYPE_DATE, TYPE_TIMETZ, TYPE_TIMESTAMPTZ, on_date),
    BINARY("+", TYPE_TIMETZ, TYPE_DATE, TYPE_TIMESTAMPTZ, on_date),
};

const FunctionFamily timetz_family = { rows, COUNT_OF(rows) };

bool cast_timetz_to_time(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, value_timetz(args[0]).us);
}

bool cast_timestamp_to_timetz(FunctionCall *call, const Value *args, Value *out)
{
    if (!timestamp_is_finite(args[0].i))
        return result_null(out);
    int32_t offset_s = zone_offset_at(call->zone, args[0].i);
    int64_t local_us = floor_modulo(args[0].i + offset_s * US_PER_SECOND, US_PER_DAY);
    *out = value_of_timetz((TimeTz){ local_us, offset_s });
    return true;
}
