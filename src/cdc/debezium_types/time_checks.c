/* Detects a count of time that is in another unit than assumed, or that has wrapped around. */
#include <inttypes.h>

#include "freshet/types/datetime.h"
#include "wire_internal.h"

#define MS_PER_DAY (US_PER_DAY / 1000)
#define NS_PER_SECOND (US_PER_SECOND * 1000)
#define NS_PER_DAY (US_PER_DAY * 1000)

/* Days from 1970. */
#define DAY_4713_BC INT64_C(-2440588)
#define DAY_0001 INT64_C(-719162)
#define DAY_1981 INT64_C(4018)
#define DAY_2100 INT64_C(47482)
#define DAY_2200 INT64_C(84006)
#define DAY_10000 INT64_C(2932897)

/*
 * Milliseconds from 1653 to 2286 are microseconds within 116 days of 1970. Values that people
 * choose on purpose in that range are let through: midnights, and whole seconds or single ticks
 * next to the epoch.
 */
static bool looks_like_milliseconds(int64_t count)
{
    const int64_t limit = INT64_C(10000000000000);
    if (count >= DAY_10000 * MS_PER_DAY)
        return false;
    int64_t day = floor_divide(count, MS_PER_DAY);
    if (day == DAY_0001 || day == DAY_10000 - 1)
        return true;
    if (count <= -limit || count >= limit)
        return false;
    int64_t size = count < 0 ? -count : count;
    return size >= 1000 && size % (size < US_PER_DAY ? US_PER_SECOND : US_PER_DAY) != 0;
}

/* Whether the count is after the year 12,000 in `unit`, but recent in a unit 1,000 times finer. */
static bool looks_like_finer_unit(int64_t count, WireUnit unit)
{
    int64_t finer_per_day = unit == UNIT_MILLISECONDS ? US_PER_DAY : NS_PER_DAY;
    return count >= DAY_1981 * finer_per_day && count < DAY_2200 * finer_per_day;
}

/*
 * Whether the count, as milliseconds, is a whole second from 01:00 on, but as microseconds is a
 * fractional second just after midnight.
 */
static bool time_looks_like_milliseconds(int64_t count)
{
    return count <= MS_PER_DAY && count >= US_PER_HOUR / 1000 && count % 1000 == 0 &&
           count % US_PER_SECOND != 0;
}

static bool refuse_milliseconds(const WireType *wire, int64_t count, Error *err)
{
    bool is_time = wire->type.id == TYPE_TIME;
    const char *type = is_time ? "time" : "timestamp";
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "%" PRId64 " looks like milliseconds, but a plain %s is read as microseconds", count,
               type);
    error_detail(err, "The event has no schema to give the unit. As microseconds, it is %s.",
                 is_time ? "just after midnight" : "close to 1970");
    error_hint(err,
               "Declare the upstream column's precision: %s(3) for milliseconds, or %s(6) if the "
               "value is right. Set time_precision to the connector's time.precision.mode, or give "
               "the unit in column_encodings.",
               type, type);
    return false;
}

bool wire_check_unit(const WireType *wire, int64_t count, Error *err)
{
    TypeId id = wire->type.id;
    if (id == TYPE_TIME && wire->unit_is_assumed && time_looks_like_milliseconds(count))
        return refuse_milliseconds(wire, count, err);
    if (id != TYPE_TIMESTAMP || wire->kind != WIRE_TIMESTAMP || wire->unit == UNIT_NANOSECONDS)
        return true;
    if (wire->unit_is_assumed && looks_like_milliseconds(count))
        return refuse_milliseconds(wire, count, err);
    if (!looks_like_finer_unit(count, wire->unit))
        return true;
    bool is_ms = wire->unit == UNIT_MILLISECONDS;
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "%" PRId64 " looks like %s, but the column is read as %s", count,
               is_ms ? "microseconds" : "nanoseconds", is_ms ? "milliseconds" : "microseconds");
    error_detail(err, "The event has no schema to give the unit. As it is read, the value is after "
                      "the year 12000.");
    return wire_hint(wire, err);
}

/*
 * 64 bits of nanoseconds reach from 1677 to 2262. For other years, older releases of Debezium send
 * the count less a multiple of 2^64. That is no multiple of 100 or 1,000, so a database's own
 * precision tells the multiple: from 4713 BC to 9999, only one makes the count a whole step again.
 */
enum { MIN_WRAPS = -12, MAX_WRAPS = 14 };

/* How far the count, plus that many times 2^64, is into its day. */
static int64_t time_of_day(int64_t count, int wraps)
{
    const int64_t shift = (int64_t)(((unsigned __int128)1 << 64) % NS_PER_DAY);
    int64_t ns = (count % NS_PER_DAY + wraps * shift) % NS_PER_DAY;
    return ns < 0 ? ns + NS_PER_DAY : ns;
}

static bool is_in_years(int64_t count, int wraps, int64_t first_day)
{
    __int128 ns = count + wraps * ((__int128)1 << 64);
    return ns >= (__int128)first_day * NS_PER_DAY && ns < (__int128)DAY_10000 * NS_PER_DAY;
}

/* Midnight, or 23:59:59 with any number of nines. */
static bool is_edge_of_day(int64_t ns)
{
    int64_t left = NS_PER_DAY - ns;
    while (left <= NS_PER_SECOND && left % 10 == 0)
        left /= 10;
    return ns == 0 || left == 1;
}

static bool refuse_wrapped(int64_t count, Error *err)
{
    error_fill(err, SQLSTATE_DATETIME_OVERFLOW,
               "%" PRId64 " nanoseconds has wrapped around: the timestamp is outside the years "
               "1677 to 2262, and the event does not tell what it was",
               count);
    error_hint(err, "Have the connector send it with time.precision.mode=microseconds or "
                    "isostring, and take a new snapshot.");
    return false;
}

/*
 * Without a known precision, the only sign of wrapping is that adding a multiple of 2^64 makes the
 * count round. If that gives the edge of a day, such as 9999-12-31 23:59:59, the multiple is
 * accepted: only one in 10^11 true counts does so by chance. A whole second is weaker evidence. It
 * makes this fail, unless the count as it stands is a time between 1970 and 2100.
 */
static bool count_wraps_by_roundness(int64_t count, int *wraps, Error *err)
{
    bool is_clock_reading = count >= 0 && count < DAY_2100 * NS_PER_DAY, is_ambiguous = false;
    for (*wraps = MIN_WRAPS; *wraps <= MAX_WRAPS; ++*wraps) {
        int64_t ns = time_of_day(count, *wraps);
        if (is_edge_of_day(ns) && is_in_years(count, *wraps, DAY_0001))
            return true;
        is_ambiguous |= !is_clock_reading && ns % NS_PER_SECOND == 0;
    }
    *wraps = 0;
    return !is_ambiguous || refuse_wrapped(count, err);
}

bool wire_count_wraps(const WireType *wire, int64_t count, int *wraps, Error *err)
{
    int64_t step = wire->step_ns;
    /*
     * Wrapping keeps the lowest bits. If those do not suit the step, the column has a finer
     * precision.
     */
    if (step == 0 || count % (step & -step) != 0)
        return count_wraps_by_roundness(count, wraps, err);
    *wraps = 0;
    if (count % step == 0)
        return true;
    for (*wraps = MIN_WRAPS; *wraps <= MAX_WRAPS; ++*wraps) {
        if (time_of_day(count, *wraps) % step == 0 &&
            is_in_years(count, *wraps, step == 1000 ? DAY_4713_BC : DAY_0001))
            return true;
    }
    return refuse_wrapped(count, err);
}
