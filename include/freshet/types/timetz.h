/*
 * The values of time with time zone. They sort by the time in UTC, which does not wrap around at
 * midnight, and then by the offset, east first. A Value holds one integer that sorts like that.
 */
#pragma once

#include "freshet/types/datetime.h"

typedef struct TimeTz {
    int64_t us;       /* the local time, from midnight */
    int32_t offset_s; /* east of UTC */
} TimeTz;

#define TIMETZ_OFFSETS (INT64_C(1) << 21) /* more than the seconds from any offset to another */

static inline Value value_of_timetz(TimeTz time)
{
    int64_t utc_us = time.us - time.offset_s * US_PER_SECOND;
    return value_int(utc_us * TIMETZ_OFFSETS + (TIMETZ_OFFSETS / 2 - time.offset_s));
}

static inline TimeTz value_timetz(Value value)
{
    int64_t utc_us = floor_divide(value.i, TIMETZ_OFFSETS);
    int32_t offset_s = (int32_t)(TIMETZ_OFFSETS / 2 - (value.i - utc_us * TIMETZ_OFFSETS));
    return (TimeTz){ utc_us + offset_s * US_PER_SECOND, offset_s };
}
