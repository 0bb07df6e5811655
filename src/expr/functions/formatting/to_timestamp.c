/*
 * Implements to_date and to_timestamp, by combining the fields that time_scan.c has read into one
 * time.
 */
#include <stdlib.h>

#include "time_scan.h"

enum { MAX_OFFSET_HOURS = 15 };

typedef struct ResolvedTime {
    ScannedTime scanned;
    const char *text;
    int64_t days;
    int64_t us; /* from midnight */
} ResolvedTime;

static bool fail_field_range(const ResolvedTime *p, Error *err)
{
    return error_set(err, SQLSTATE_DATETIME_OVERFLOW, "date/time field value out of range: \"%s\"",
                     p->text);
}

static bool in_range(int64_t value, int64_t end)
{
    return value >= 0 && value < end;
}

static int64_t given_or(const ScannedTime *r, TimePattern field, int64_t otherwise)
{
    return r->fields[field] ? r->fields[field] : otherwise;
}

static bool resolve_hour(const ScannedTime *r, int64_t *hour, Error *err)
{
    *hour = given_or(r, TIME_HOUR24, r->fields[TIME_SECOND_OF_DAY] / 3600);
    if (!r->has_12_hours)
        return true;
    if (*hour < 1 || *hour > 12)
        return error_set(err, SQLSTATE_INVALID_DATETIME_FORMAT,
                         "hour \"%d\" is invalid for the 12-hour clock", (int)*hour);
    *hour = *hour % 12 + 12 * r->fields[TIME_MERIDIEM];
    return true;
}

static bool resolve_time(ResolvedTime *p, int64_t hour, Error *err)
{
    const ScannedTime *r = &p->scanned;
    int64_t minute = given_or(r, TIME_MINUTE, r->fields[TIME_SECOND_OF_DAY] / 60 % 60);
    int64_t second = given_or(r, TIME_SECOND, r->fields[TIME_SECOND_OF_DAY] % 60);
    int64_t us = r->fields[TIME_MILLISECOND] * 1000 + r->fields[TIME_MICROSECOND];
    if (!in_range(hour, 24) || !in_range(minute, 60) || !in_range(second, 60) ||
        !in_range(us, US_PER_SECOND))
        return fail_field_range(p, err);
    p->us = ((hour * 60 + minute) * 60 + second) * US_PER_SECOND + us;
    if (!in_range(r->fields[TIME_ZONE_HOUR], MAX_OFFSET_HOURS + 1) ||
        !in_range(r->fields[TIME_ZONE_MINUTE], 60))
        return error_set(err, SQLSTATE_INVALID_TIME_ZONE,
                         "time zone displacement out of range: \"%s\"", p->text);
    return true;
}

/* A century counts only if the year has at most two digits. */
static int64_t resolve_year(const ScannedTime *r)
{
    int64_t sign = r->fields[TIME_ERA] ? -1 : 1;
    int64_t year = r->fields[TIME_YEAR];
    int64_t century = sign * r->fields[TIME_CENTURY];
    if (!century || (year && r->year_digits > 2))
        return sign * year + (sign * year < 0);
    if (!year)
        return (century - (century > 0)) * 100 + 1;
    year = year % 100 ? year % 100 : 100;
    return century > 0 ? (century - 1) * 100 + year : (century + 1) * 100 - year + 1;
}

static CivilDate civil_of_iso(int64_t year, int64_t days_into_year)
{
    return civil_from_days(iso_year_start(year) + days_into_year);
}

/*
 * Sets the month and the day from a day of the year, unless they are already above 1. Days beyond
 * the end of the year go to month 13, which the caller refuses.
 */
static void apply_day_of_year(CivilDate *civil, int64_t day)
{
    int month = 1;
    for (; month <= 12 && day > civil_month_length(civil->year, month); month++)
        day -= civil_month_length(civil->year, month);
    if (civil->month <= 1)
        civil->month = month;
    if (civil->day <= 1)
        civil->day = (int)MAX(MIN(day, INT32_MAX), INT32_MIN);
}

static bool resolve_date(ResolvedTime *p, Error *err)
{
    const ScannedTime *r = &p->scanned;
    const int64_t *fields = r->fields;
    bool is_iso = r->calendar == PATTERN_ISO;
    CivilDate civil = { resolve_year(r), 1, 1 };
    if (fields[TIME_JULIAN])
        civil = civil_from_days(fields[TIME_JULIAN] - JULIAN_EPOCH_DAYS);
    int64_t day_of_year = fields[TIME_DAY_OF_YEAR];
    if (fields[TIME_WEEK] && is_iso) {
        int64_t weekday = given_or(r, TIME_WEEKDAY, 2);
        civil =
            civil_of_iso(civil.year, (fields[TIME_WEEK] - 1) * 7 + (weekday > 1 ? weekday - 2 : 6));
    } else if (fields[TIME_WEEK]) {
        day_of_year = (fields[TIME_WEEK] - 1) * 7 + 1;
    }
    int64_t day = fields[TIME_WEEK_OF_MONTH] ? (fields[TIME_WEEK_OF_MONTH] - 1) * 7 + 1
                                             : given_or(r, TIME_DAY, civil.day);
    civil.day = (int)MAX(MIN(day, INT32_MAX), INT32_MIN);
    civil.month = (int)given_or(r, TIME_MONTH, civil.month);
    if (day_of_year && (civil.month <= 1 || civil.day <= 1)) {
        if (!civil.year && !fields[TIME_ERA])
            return error_set(err, SQLSTATE_INVALID_DATETIME_FORMAT,
                             "cannot calculate day of year without year information");
        if (is_iso)
            civil = civil_of_iso(civil.year, day_of_year - 1);
        else
            apply_day_of_year(&civil, day_of_year);
    }
    /* Without a year, a day that its month lacks runs into the next month. */
    bool has_year = fields[TIME_YEAR] || fields[TIME_CENTURY] || fields[TIME_JULIAN];
    if (civil.month < 1 || civil.month > 12 || civil.day < 1 ||
        civil.day > (has_year ? civil_month_length(civil.year, civil.month) : 31))
        return fail_field_range(p, err);
    p->days = civil_to_days(civil);
    return true;
}

static bool parse(FunctionCall *call, const Value *args, ResolvedTime *p)
{
    p->text = arena_string(call->arena, value_bytes(args[0]));
    int64_t hour;
    return time_scan(template_of_call(&time_syntax, call, args[1]), p->text, &p->scanned,
                     call->err) &&
           resolve_hour(&p->scanned, &hour, call->err) && resolve_date(p, call->err) &&
           resolve_time(p, hour, call->err);
}

static bool to_date(FunctionCall *call, const Value *args, Value *out)
{
    ResolvedTime p;
    if (!parse(call, args, &p))
        return false;
    if (!date_in_range(p.days))
        return error_set(call->err, SQLSTATE_DATETIME_OVERFLOW, "date out of range: \"%s\"",
                         p.text);
    return result_int(out, p.days);
}

static bool to_timestamp(FunctionCall *call, const Value *args, Value *out)
{
    ResolvedTime p;
    if (!parse(call, args, &p))
        return false;
    if (llabs(p.days) > INT64_MAX / US_PER_DAY - 8) /* room for any offset */
        return fail_time_range(call->err, "timestamp");
    const ScannedTime *r = &p.scanned;
    int64_t us = p.days * US_PER_DAY + p.us;
    int64_t minutes = r->fields[TIME_ZONE_HOUR] * 60 + r->fields[TIME_ZONE_MINUTE];
    us = r->zone_sign ? us - r->zone_sign * minutes * US_PER_MINUTE : time_to_utc(call->zone, us);
    Type rounded = { .id = TYPE_TIMESTAMPTZ, .mod = r->fraction_digits };
    return result_timestamp(call, out, us) &&
           (!r->fraction_digits || value_apply_typmod(rounded, true, call->arena, out, call->err));
}

static const Function rows[] = {
    BINARY("to_date", TYPE_TEXT, TYPE_TEXT, TYPE_DATE, to_date, .prepare = time_template_prepare),
    BINARY("to_timestamp", TYPE_TEXT, TYPE_TEXT, TYPE_TIMESTAMPTZ, to_timestamp,
           .prepare = time_template_prepare),
};

const FunctionFamily time_parse_family = { rows, COUNT_OF(rows) };
