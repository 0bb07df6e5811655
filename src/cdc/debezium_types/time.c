/*
 * Converts dates and times. They come as counts from 1970, in parts, or as Java prints ISO 8601.
 * That is not quite what PostgreSQL reads: years have a sign, and year 0 is 1 BC.
 */
#include <inttypes.h>

#include "freshet/types/datetime.h"
#include "freshet/types/timetz.h"
#include "wire_internal.h"

enum { TEXT_SHOWN_MAX = 64, YEAR_DIGITS_MAX = 9 };

#define HINT_LONG_TIME "Declare a MySQL TIME that can leave 00:00 to 24:00 as interval."

/* The values that the JDBC driver uses for the infinities, in milliseconds. */
#define DRIVER_INFINITY INT64_C(9223372036825200000)
#define DRIVER_MINUS_INFINITY INT64_C(-9223372036832400000)

/* Those values after conversion to 32-bit days. Debezium's releases differ in the first. */
#define DAYS_INFINITY 2146033979
#define DAYS_INFINITY_WRAPPED (-2147472692)
#define DAYS_MINUS_INFINITY (-2147472691)

static bool count_out_of_range(const WireType *wire, int64_t count, Error *err)
{
    static const char *const units[] = { [UNIT_MICROSECONDS] = "microseconds",
                                         [UNIT_MILLISECONDS] = "milliseconds",
                                         [UNIT_NANOSECONDS] = "nanoseconds" };
    error_fill(err, SQLSTATE_DATETIME_OVERFLOW, "%" PRId64 " %s is out of range for type %s", count,
               wire->kind == WIRE_DATE ? "days" : units[wire->unit], type_name(wire->type.id));
    if (!wire->described || wire->type.id != TYPE_TIME)
        return wire_hint(wire, err);
    error_hint(err, HINT_LONG_TIME);
    return false;
}

static bool refuse_unknown_unit(const WireType *wire, Error *err)
{
    error_fill(err, SQLSTATE_DATA_EXCEPTION, "the event has no schema to give the unit of this %s",
               type_name(wire->type.id));
    error_detail(err, "Outside PostgreSQL, the declared type leaves more than one possible.");
    error_hint(err, "Give the unit in column_encodings: milliseconds for up to 3 decimal places "
                    "upstream, microseconds for up to 6, else nanoseconds.");
    return false;
}

/* Rounds half to even, as PostgreSQL rounds a seventh decimal place. */
static int64_t round_nanoseconds(int64_t ns)
{
    int64_t us = floor_divide(ns, 1000);
    int64_t rest = (ns % 1000 + 1000) % 1000;
    return us + (rest > 500 || (rest == 500 && us % 2 != 0));
}

static bool to_microseconds(int64_t count, WireUnit unit, int64_t *us)
{
    if (unit == UNIT_MILLISECONDS)
        return !__builtin_mul_overflow(count, 1000, us);
    *us = unit == UNIT_NANOSECONDS ? round_nanoseconds(count) : count;
    return true;
}

static bool date_of(int64_t days, int64_t *out)
{
    if (days == DAYS_INFINITY || days == DAYS_INFINITY_WRAPPED)
        *out = DATE_INFINITY;
    else if (days == DAYS_MINUS_INFINITY)
        *out = DATE_MINUS_INFINITY;
    else
        return !__builtin_sub_overflow(days, UNIX_EPOCH_DAYS, out) && date_in_range(*out);
    return true;
}

/*
 * Some releases of Debezium send the JDBC driver's infinity unchanged, whatever the unit. Others
 * take it for microseconds and convert it, which wraps around in nanoseconds.
 */
static bool is_driver_infinity(int64_t count, WireUnit unit, int64_t driver_value)
{
    if (unit == UNIT_NANOSECONDS)
        return (uint64_t)count == (uint64_t)driver_value * 1000;
    return count == driver_value || (unit == UNIT_MILLISECONDS && count == driver_value / 1000);
}

static bool timestamp_of(int64_t count, WireUnit unit, int64_t *out)
{
    int64_t us;
    if (count == INT64_MAX || is_driver_infinity(count, unit, DRIVER_INFINITY))
        *out = TIMESTAMP_INFINITY;
    else if (count == INT64_MIN || is_driver_infinity(count, unit, DRIVER_MINUS_INFINITY))
        *out = TIMESTAMP_MINUS_INFINITY;
    else
        return to_microseconds(count, unit, &us) &&
               !__builtin_sub_overflow(us, UNIX_EPOCH_US, out) && timestamp_in_range(*out);
    return true;
}

/* For a date column that has since become a timestamp. */
static bool midnight_of(int64_t days, int64_t *out)
{
    int64_t date;
    if (!date_of(days, &date))
        return false;
    if (date != DATE_INFINITY && date != DATE_MINUS_INFINITY)
        return !__builtin_mul_overflow(date, US_PER_DAY, out) && timestamp_in_range(*out);
    *out = date > 0 ? TIMESTAMP_INFINITY : TIMESTAMP_MINUS_INFINITY;
    return true;
}

/* The count is not a whole number of microseconds, which may be because it has wrapped. */
static bool read_fractional_microseconds(const WireType *wire, int64_t count, Value *out,
                                         Error *err)
{
    int wraps;
    if (!wire_count_wraps(wire, count, &wraps, err))
        return false;
    __int128 ns = count + wraps * ((__int128)1 << 64);
    /* An even number of microseconds is set aside, so that the rest rounds as the whole would. */
    int64_t rest_ns = (int64_t)(ns % 2000);
    *out = value_int((int64_t)(ns / 2000) * 2 + round_nanoseconds(rest_ns) - UNIX_EPOCH_US);
    return rest_ns % 1000 == 0 || wire_permit_rounding(wire, err);
}

bool wire_read_time_count(const WireType *wire, int64_t count, Arena *arena, Value *out, Error *err)
{
    TypeId id = wire->type.id;
    int64_t result = 0;
    bool fits;
    bool has_extra_nanoseconds = wire->unit == UNIT_NANOSECONDS && count % 1000 != 0 &&
                                 count != INT64_MAX && count != INT64_MIN;
    if (has_extra_nanoseconds && id == TYPE_TIMESTAMP && wire->kind == WIRE_TIMESTAMP)
        return read_fractional_microseconds(wire, count, out, err);
    if (wire->unit == UNIT_UNKNOWN && count != 0)
        return refuse_unknown_unit(wire, err);
    if (!wire->unit_is_given && !wire_check_unit(wire, count, err))
        return false;
    if (id == TYPE_DATE && wire->kind == WIRE_DATE)
        fits = date_of(count, &result);
    else if (id == TYPE_TIMESTAMP && wire->kind == WIRE_TIMESTAMP)
        fits = timestamp_of(count, wire->unit, &result);
    else if (id == TYPE_TIMESTAMP && wire->kind == WIRE_DATE)
        fits = midnight_of(count, &result);
    else if (id == TYPE_TIME && wire->kind == WIRE_TIME)
        fits = to_microseconds(count, wire->unit, &result) && result >= 0 && result <= US_PER_DAY;
    /* MySQL's TIME can be negative or longer than a day, which only an interval holds. */
    else if (id == TYPE_INTERVAL && (wire->kind == WIRE_DURATION || wire->kind == WIRE_TIME))
        fits = to_microseconds(count, wire->unit, &result);
    else
        return wire_refuse(wire, "an integer", err);
    if (!fits)
        return count_out_of_range(wire, count, err);
    *out = id == TYPE_INTERVAL ? value_of_interval(arena, (Interval){ .us = result })
                               : value_int(result);
    return !has_extra_nanoseconds || wire_permit_rounding(wire, err);
}

typedef struct ParsedTime {
    int64_t days;
    int64_t clock_us;
    int64_t offset_us;
    bool rounded;
} ParsedTime;

static bool take_if(Bytes *in, uint8_t wanted)
{
    return in->len && in->data[0] == wanted && take_byte(in);
}

/* Takes up to `max` digits, and returns how many. */
static int take_digits(Bytes *in, int max, int64_t *out)
{
    int count = 0;
    for (*out = 0; count < max && in->len && in->data[0] >= '0' && in->data[0] <= '9'; count++)
        *out = *out * 10 + (take_byte(in) - '0');
    return count;
}

static bool take_pair(Bytes *in, int64_t max, int64_t *out)
{
    return take_digits(in, 2, out) == 2 && *out <= max;
}

static bool take_date(Bytes *in, int64_t *days)
{
    bool negative = !take_if(in, '+') && take_if(in, '-');
    int64_t year, month, day;
    if (take_digits(in, YEAR_DIGITS_MAX, &year) < 4 || !take_if(in, '-') ||
        !take_pair(in, 12, &month) || !take_if(in, '-') || !take_pair(in, 31, &day))
        return false;
    CivilDate civil = { negative ? -year : year, (int)month, (int)day };
    if (month == 0 || day == 0 || day > civil_month_length(civil.year, civil.month))
        return false;
    *days = civil_to_days(civil);
    return true;
}

static bool take_clock(Bytes *in, ParsedTime *parsed)
{
    int64_t hours, minutes, seconds = 0, ns = 0;
    if (!take_pair(in, 24, &hours) || !take_if(in, ':') || !take_pair(in, 59, &minutes) ||
        (take_if(in, ':') && !take_pair(in, 59, &seconds)))
        return false;
    if (take_if(in, '.')) {
        int places = take_digits(in, 9, &ns);
        if (places == 0)
            return false;
        for (; places < 9; places++)
            ns *= 10;
    }
    parsed->rounded = ns % 1000 != 0;
    parsed->clock_us = hours * US_PER_HOUR + minutes * US_PER_MINUTE + seconds * US_PER_SECOND +
                       round_nanoseconds(ns);
    return parsed->clock_us <= US_PER_DAY;
}

static bool take_offset(Bytes *in, int64_t *us)
{
    if (take_if(in, 'Z'))
        return true;
    bool negative = take_if(in, '-');
    int64_t hours, minutes = 0, seconds = 0;
    if ((!negative && !take_if(in, '+')) || !take_pair(in, 18, &hours))
        return false;
    if ((take_if(in, ':') || in->len) && !take_pair(in, 59, &minutes))
        return false;
    if (take_if(in, ':') && !take_pair(in, 59, &seconds))
        return false;
    *us = ((hours * 60 + minutes) * 60 + seconds) * (negative ? -US_PER_SECOND : US_PER_SECOND);
    return true;
}

/* A timestamp with an offset, read into a column without a zone, is its reading in UTC. */
static bool parse_iso_time(TypeId id, Bytes in, ParsedTime *parsed)
{
    bool is_timestamp = id == TYPE_TIMESTAMP || id == TYPE_TIMESTAMPTZ;
    if (id != TYPE_TIME && !take_date(&in, &parsed->days))
        return false;
    if (is_timestamp && !take_if(&in, 'T') && !take_if(&in, ' '))
        return false;
    if (id != TYPE_DATE && !take_clock(&in, parsed))
        return false;
    if ((in.len || id == TYPE_TIMESTAMPTZ) && !take_offset(&in, &parsed->offset_us))
        return false;
    return in.len == 0 && (is_timestamp || parsed->offset_us == 0);
}

/* In text, the infinities appear as the distant dates that the driver's values stand for. */
static bool value_of_parsed_time(TypeId id, ParsedTime parsed, int64_t *out)
{
    if (id == TYPE_TIMETZ) {
        TimeTz time = { parsed.clock_us, (int32_t)(parsed.offset_us / US_PER_SECOND) };
        *out = value_of_timetz(time).i;
        return true;
    }
    if (id == TYPE_DATE)
        return date_of(parsed.days + UNIX_EPOCH_DAYS, out);
    if (id == TYPE_TIME) {
        *out = parsed.clock_us - parsed.offset_us;
        if (parsed.offset_us)
            *out -= floor_divide(*out, US_PER_DAY) * US_PER_DAY;
        return true;
    }
    __int128 us = (__int128)parsed.days * US_PER_DAY + parsed.clock_us - parsed.offset_us;
    __int128 unix_ms = (us + UNIX_EPOCH_US) / 1000;
    if (unix_ms == DRIVER_INFINITY || unix_ms == DRIVER_MINUS_INFINITY)
        return timestamp_of((int64_t)unix_ms, UNIT_MILLISECONDS, out);
    *out = (int64_t)us;
    return *out == us && timestamp_in_range(*out);
}

static bool is_printable(Bytes text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ')
            return false;
    return text.len <= TEXT_SHOWN_MAX;
}

static bool has_seventh_place(Bytes text)
{
    while (text.len && take_byte(&text) != '.')
        continue;
    int64_t digits;
    take_digits(&text, 6, &digits);
    return take_digits(&text, 12, &digits) && digits;
}

bool wire_read_time_text(const WireType *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    TypeId id = wire->type.id;
    if (id == TYPE_INTERVAL && bytes_starts_with(text, bytes_str("P")))
        return value_parse(type_of(id), text, NULL, arena, out, err) &&
               (!has_seventh_place(text) || wire_permit_rounding(wire, err));
    ParsedTime parsed = { 0 };
    if (id != TYPE_INTERVAL && parse_iso_time(id, text, &parsed)) {
        *out = value_int(0);
        if (parsed.rounded && !wire_permit_rounding(wire, err))
            return false;
        return value_of_parsed_time(id, parsed, &out->i) ||
               error_set(err, SQLSTATE_DATETIME_OVERFLOW, "\"%.*s\" is out of range for type %s",
                         BYTES_ARGS(text), type_name(id));
    }
    if (bytes_equal(text, bytes_str("infinity")) || bytes_equal(text, bytes_str("-infinity")))
        return value_parse(type_of(id), text, NULL, arena, out, err);
    error_fill(err, SQLSTATE_INVALID_DATETIME_FORMAT, "the string is not an ISO 8601 %s",
               type_name(id));
    if (is_printable(text))
        error_detail(err, "It is \"%.*s\".", BYTES_ARGS(text));
    return false;
}

static bool in_range(const TimeParts *parts, TimePart part, int64_t min, int64_t max)
{
    return parts->values[part] >= min && parts->values[part] <= max;
}

/* The time of day in microseconds. The type is wide enough for any parts. */
static __int128 clock_of(const TimeParts *parts)
{
    const int64_t *values = parts->values;
    return (__int128)values[PART_HOUR] * US_PER_HOUR +
           (__int128)values[PART_MINUTE] * US_PER_MINUTE +
           (__int128)values[PART_SECOND] * US_PER_SECOND + round_nanoseconds(values[PART_NANOS]);
}

static bool value_of_duration(TypeId id, const TimeParts *parts, Arena *arena, Value *out)
{
    __int128 months = (__int128)parts->values[PART_YEAR] * 12 + parts->values[PART_MONTH];
    __int128 us = clock_of(parts);
    Interval interval = { (int64_t)us, (int32_t)parts->values[PART_DAY], (int32_t)months };
    if (interval.us != us || interval.days != parts->values[PART_DAY] || interval.months != months)
        return false;
    *out = id == TYPE_TIME ? value_int(interval.us) : value_of_interval(arena, interval);
    return id != TYPE_TIME || (!interval.months && !interval.days && us >= 0 && us <= US_PER_DAY);
}

static bool parsed_time_of_parts(TypeId id, const TimeParts *parts, ParsedTime *parsed)
{
    const int64_t *values = parts->values;
    if (!in_range(parts, PART_HOUR, 0, 24) || !in_range(parts, PART_MINUTE, 0, 59) ||
        !in_range(parts, PART_SECOND, 0, 59) || !in_range(parts, PART_NANOS, 0, 999999999) ||
        !in_range(parts, PART_OFFSET, -18 * 3600L, 18 * 3600L) || clock_of(parts) > US_PER_DAY)
        return false;
    *parsed = (ParsedTime){ .clock_us = (int64_t)clock_of(parts),
                            .offset_us = values[PART_OFFSET] * US_PER_SECOND };
    if (id == TYPE_TIME || id == TYPE_TIMETZ)
        return true;
    if (!in_range(parts, PART_YEAR, -999999999, 999999999) || !in_range(parts, PART_MONTH, 1, 12) ||
        !in_range(parts, PART_DAY, 1,
                  civil_month_length(values[PART_YEAR], (int)values[PART_MONTH])))
        return false;
    parsed->days = civil_to_days(
        (CivilDate){ values[PART_YEAR], (int)values[PART_MONTH], (int)values[PART_DAY] });
    return true;
}

static bool parts_suit(TypeId id, const TimeParts *parts)
{
    bool has_date = parts->present & 1U << PART_YEAR, has_clock = parts->present & 1U << PART_HOUR;
    if (parts->is_duration || id == TYPE_INTERVAL)
        return parts->is_duration && (id == TYPE_INTERVAL || id == TYPE_TIME);
    if (id == TYPE_TIMETZ)
        return !has_date && has_clock && parts->present & 1U << PART_OFFSET;
    if (id == TYPE_TIME || id == TYPE_DATE)
        return has_date == (id == TYPE_DATE) && has_clock == (id == TYPE_TIME);
    return has_date && (id == TYPE_TIMESTAMP || parts->present & 1U << PART_OFFSET);
}

bool wire_read_time_parts(const WireType *wire, const TimeParts *parts, Arena *arena, Value *out,
                          Error *err)
{
    TypeId id = wire->type.id;
    if (parts->infinity)
        return wire_read_time_text(wire, bytes_str(parts->infinity > 0 ? "infinity" : "-infinity"),
                                   arena, out, err);
    if (!parts_suit(id, parts))
        return wire_refuse(wire, "this object", err);
    if (parts->values[PART_NANOS] % 1000 != 0 && !wire_permit_rounding(wire, err))
        return false;
    ParsedTime parsed;
    *out = value_int(0);
    if (parts->is_duration
            ? value_of_duration(id, parts, arena, out)
            : parsed_time_of_parts(id, parts, &parsed) && value_of_parsed_time(id, parsed, &out->i))
        return true;
    error_fill(err, SQLSTATE_DATETIME_OVERFLOW, "its parts are out of range for type %s",
               type_name(id));
    if (parts->is_duration && id == TYPE_TIME)
        error_hint(err, HINT_LONG_TIME);
    return false;
}
