/*
 * Parses and applies POSIX time zone rules. Users may write one, and every tzdata file ends with
 * one.
 */
#include "freshet/types/datetime.h"
#include "types/scan.h"
#include "zone_internal.h"

enum { MAX_HOURS = 7 * 24 - 1 };

static bool is_in_bare_name(int c)
{
    return !is_digit(c) && c != ',' && c != '-' && c != '+';
}

static bool is_in_quoted_name(int c)
{
    return c != '>';
}

static bool take_name(Bytes *in, bool may_be_empty, Bytes *name)
{
    bool quoted = scan_char(in, '<');
    *name = scan_while(in, quoted ? is_in_quoted_name : is_in_bare_name);
    return (name->len || may_be_empty) && (!quoted || scan_char(in, '>'));
}

static bool take_bounded(Bytes *in, int min, int max, int *out)
{
    Bytes digits = scan_while(in, is_digit);
    uint64_t value = digits_value(digits);
    *out = (int)value;
    return digits.len && value >= (uint64_t)min && value <= (uint64_t)max;
}

/* Takes [+-]h[:m[:s]] as seconds, and multiplies it by `sign`. */
static bool take_duration(Bytes *in, int sign, int32_t *out_s)
{
    int hours;
    int minutes = 0;
    int seconds = 0;
    if (scan_minus(in))
        sign = -sign;
    if (!take_bounded(in, 0, MAX_HOURS, &hours) ||
        (scan_char(in, ':') && !take_bounded(in, 0, 59, &minutes)) ||
        (scan_char(in, ':') && !take_bounded(in, 0, 60, &seconds)))
        return false;
    *out_s = sign * ((hours * 60 + minutes) * 60 + seconds);
    return true;
}

static bool take_change_day(Bytes *in, YearlyChange *change)
{
    if (scan_char(in, 'J') || scan_char(in, 'j')) {
        change->kind = CHANGE_ON_DAY_IGNORING_LEAP;
        return take_bounded(in, 1, 365, &change->day);
    }
    if (scan_char(in, 'M') || scan_char(in, 'm')) {
        change->kind = CHANGE_ON_WEEKDAY;
        return take_bounded(in, 1, 12, &change->month) && scan_char(in, '.') &&
               take_bounded(in, 1, 5, &change->week) && scan_char(in, '.') &&
               take_bounded(in, 0, 6, &change->day);
    }
    change->kind = CHANGE_ON_DAY;
    return take_bounded(in, 0, 365, &change->day);
}

static bool take_change(Bytes *in, YearlyChange *change)
{
    change->time_s = 2 * SECONDS_PER_HOUR;
    return scan_char(in, ',') && take_change_day(in, change) &&
           (!scan_char(in, '/') || take_duration(in, 1, &change->time_s));
}

bool posix_rule_parse(Bytes text, PosixRule *out)
{
    enum { WEST = -1 }; /* the direction in which POSIX counts offsets */

    *out = (PosixRule){ 0 };
    if (!take_name(&text, true, &out->standard_name) ||
        !take_duration(&text, WEST, &out->standard_s))
        return false;
    if (text.len == 0)
        return true;
    out->has_summer = true;
    out->summer_s = out->standard_s + SECONDS_PER_HOUR;
    if (!take_name(&text, false, &out->summer_name) ||
        (text.len && scan_peek(text) != ',' && !take_duration(&text, WEST, &out->summer_s)))
        return false;
    if (text.len == 0) /* PostgreSQL assumes the dates of the United States */
        text = bytes_str(",M3.2.0,M11.1.0");
    return take_change(&text, &out->summer_start) && take_change(&text, &out->summer_end) &&
           text.len == 0;
}

static int64_t change_day(const YearlyChange *change, int64_t year)
{
    enum { MARCH_FIRST = 60 };

    if (change->kind == CHANGE_ON_WEEKDAY) {
        int64_t first = civil_to_days((CivilDate){ year, change->month, 1 });
        int later = (change->day - date_weekday(first) + 7) % 7 + 7 * (change->week - 1);
        return first + (later < civil_month_length(year, change->month) ? later : later - 7);
    }
    if (change->kind == CHANGE_ON_DAY)
        return civil_to_days((CivilDate){ year, 1, 1 }) + change->day;
    if (change->day < MARCH_FIRST)
        return civil_to_days((CivilDate){ year, 1, change->day });
    return civil_to_days((CivilDate){ year, 3, 1 }) + change->day - MARCH_FIRST;
}

static int64_t change_instant(const YearlyChange *change, int64_t year, int32_t offset_before_s)
{
    return change_day(change, year) * SECONDS_PER_DAY + change->time_s - offset_before_s;
}

ZonePeriod posix_rule_period(const PosixRule *rule, int64_t at_s)
{
    ZonePeriod period = { rule->standard_s, INT64_MAX, rule->standard_name };
    if (!rule->has_summer)
        return period;
    /* A change can fall outside its year, by its time or its offset, so try the neighbours too. */
    int64_t this_year = civil_from_days(floor_divide(at_s, SECONDS_PER_DAY)).year;
    int64_t latest_s = INT64_MIN;
    for (int64_t year = this_year - 1; year <= this_year + 1; year++) {
        ZoneTransition changes[] = {
            { change_instant(&rule->summer_start, year, rule->standard_s), rule->summer_s,
              rule->summer_name },
            { change_instant(&rule->summer_end, year, rule->summer_s), rule->standard_s,
              rule->standard_name },
        };
        for (size_t i = 0; i < COUNT_OF(changes); i++) {
            if (changes[i].at_s > at_s) {
                period.end_s = MIN(period.end_s, changes[i].at_s);
            } else if (changes[i].at_s >= latest_s) {
                latest_s = changes[i].at_s;
                period.offset_s = changes[i].offset_s;
                period.name = changes[i].name;
            }
        }
    }
    return period;
}
