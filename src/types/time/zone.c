/* Finds a time zone by name, and its offset from UTC at an instant. */
#include <math.h>
#include <stdlib.h>

#include "freshet/types/datetime.h"
#include "freshet/types/digits.h"
#include "types/scan.h"
#include "zone_internal.h"

enum { LONGEST_NAME = 255, OFFSET_LIMIT_S = 7 * SECONDS_PER_DAY };

/*
 * The common abbreviations in PostgreSQL's default set. Every abbreviation that is also the name of
 * a tzdata file must be listed, because the abbreviation takes precedence: CET has no summer time.
 */
static const struct {
    char word[5];
    int16_t offset_minutes;
} abbreviations[] = {
    { "z", 0 },      { "utc", 0 },    { "gmt", 0 },     { "ut", 0 },      { "uct", 0 },
    { "zulu", 0 },   { "wet", 0 },    { "bst", 60 },    { "cet", 60 },    { "cest", 120 },
    { "met", 60 },   { "mest", 120 }, { "mez", 60 },    { "mesz", 120 },  { "eet", 120 },
    { "eest", 180 }, { "wat", 60 },   { "sast", 120 },  { "eat", 180 },   { "ist", 120 },
    { "idt", 180 },  { "pkt", 300 },  { "npt", 345 },   { "ict", 420 },   { "hkt", 480 },
    { "myt", 480 },  { "pht", 480 },  { "jst", 540 },   { "kst", 540 },   { "awst", 480 },
    { "acst", 570 }, { "acdt", 630 }, { "aest", 600 },  { "aedt", 660 },  { "nzst", 720 },
    { "nzdt", 780 }, { "brt", -180 }, { "brst", -120 }, { "cot", -300 },  { "pet", -300 },
    { "nst", -210 }, { "ndt", -150 }, { "ast", -240 },  { "adt", -180 },  { "est", -300 },
    { "edt", -240 }, { "cst", -360 }, { "cdt", -300 },  { "mst", -420 },  { "mdt", -360 },
    { "pst", -480 }, { "pdt", -420 }, { "akst", -540 }, { "akdt", -480 }, { "hst", -600 }
};

bool zone_abbreviation(Bytes word, int32_t *offset_s)
{
    for (size_t i = 0; i < COUNT_OF(abbreviations); i++) {
        if (text_is(word, abbreviations[i].word)) {
            *offset_s = abbreviations[i].offset_minutes * 60;
            return true;
        }
    }
    return false;
}

void zone_put_offset(Buf *out, int32_t offset_s)
{
    uint64_t seconds = magnitude_of(offset_s);
    buf_put_byte(out, offset_s < 0 ? '-' : '+');
    digits_put(out, seconds / SECONDS_PER_HOUR, 2);
    for (uint64_t unit = 60; unit && seconds % (unit * 60); unit /= 60) {
        buf_put_byte(out, ':');
        digits_put(out, seconds / unit % 60, 2);
    }
}

static const char *upper_case(Arena *arena, const char *name)
{
    char *copy = arena_strdup(arena, name);
    for (char *c = copy; *c; c++)
        *c = (char)(is_letter(*c) ? *c & ~0x20 : *c);
    return copy;
}

/* Loads a zone from a tzdata name, or else from a POSIX rule. */
static bool load_named(Arena *arena, const char *name, Zone *zone)
{
    if (strlen(name) > LONGEST_NAME)
        return false;
    zone->name = upper_case(arena, name);
    Bytes text = zone->rule.standard_name = bytes_str(zone->name);
    if (text_is(text, "utc") || text_is(text, "gmt"))
        return true;
    if (name[0] == ':')
        return zone_file_load(arena, name + 1, zone);
    return zone_file_load(arena, name, zone) || posix_rule_parse(text, &zone->rule);
}

/*
 * Makes a zone with a fixed offset. Its name is the equivalent POSIX rule, such as <+05:30>-05:30.
 */
static bool load_fixed(Arena *arena, double offset_s, Zone *zone)
{
    if (!(fabs(offset_s) < OFFSET_LIMIT_S))
        return false;
    zone->rule.standard_s = (int32_t)offset_s;
    Buf offset = { 0 };
    zone_put_offset(&offset, zone->rule.standard_s);
    const char *east = buf_str(&offset);
    zone->name = arena_printf(arena, "<%s>%c%s", east, east[0] == '+' ? '-' : '+', east + 1);
    zone->rule.standard_name = bytes_of(zone->name + 1, offset.len);
    buf_free(&offset);
    return true;
}

/* Loads a zone written as "interval '05:30'". `text` is what follows the first word. */
static bool load_interval(Arena *arena, Bytes text, Zone *zone, Error *err)
{
    scan_while(&text, is_space);
    if (!scan_char(&text, '\'') || text.len == 0 || text.data[--text.len] != '\'' ||
        text_has(text, '\''))
        return false;
    Value value;
    if (!value_parse(type_of(TYPE_INTERVAL), text, NULL, arena, &value, err))
        return false;
    Interval interval = value_interval(value);
    return !interval.months && !interval.days &&
           load_fixed(arena, (double)interval.us / US_PER_SECOND, zone);
}

static bool load_setting(Arena *arena, const char *name, Zone *zone, Error *err)
{
    Bytes rest = bytes_str(name);
    if (text_is(take_bytes(&rest, strlen("interval")), "interval"))
        return load_interval(arena, rest, zone, err);
    char *end;
    double hours = strtod(name, &end);
    if (end != name && *end == '\0')
        return load_fixed(arena, hours * SECONDS_PER_HOUR, zone);
    if (!load_named(arena, name, zone))
        return false;
    /*
     * PostgreSQL assumes leap seconds, and refuses the zone, if its offset in 2000 is not whole
     * minutes.
     */
    return !zone->counts_leap_seconds && zone_offset_at(zone, 0) % 60 == 0;
}

bool zone_load(Arena *arena, const char *name, const Zone **out, Error *err)
{
    Zone *zone = ARENA_NEW(arena, Zone, 1);
    if (!load_setting(arena, name, zone, err)) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER,
                   "invalid value for parameter \"TimeZone\": \"%s\"", name);
        error_hint(err, "Use UTC, or a name from the system's tzdata such as Europe/Paris.");
        return false;
    }
    *out = zone;
    return true;
}

bool zone_lookup(Arena *arena, const char *name, const Zone **out, Error *err)
{
    Zone *zone = ARENA_NEW(arena, Zone, 1);
    if (zone_abbreviation(bytes_str(name), &zone->rule.standard_s))
        zone->rule.standard_name = bytes_str(zone->name = upper_case(arena, name));
    else if (!load_named(arena, name, zone) || zone->counts_leap_seconds)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "time zone \"%s\" not recognized", name);
    *out = zone;
    return true;
}

const char *zone_name(const Zone *zone)
{
    return zone ? zone->name : "UTC";
}

bool zone_is_fixed(const Zone *zone)
{
    return zone->transition_count == 0 && !zone->rule.has_summer;
}

static ZonePeriod period_at(const Zone *zone, int64_t at_s)
{
    size_t passed = 0;
    for (size_t end = zone->transition_count; passed < end;) {
        size_t middle = (passed + end) / 2;
        if (zone->transitions[middle].at_s <= at_s)
            passed = middle + 1;
        else
            end = middle;
    }
    if (passed == zone->transition_count)
        return posix_rule_period(&zone->rule, at_s);
    const ZoneTransition *last = passed ? &zone->transitions[passed - 1] : &zone->first;
    return (ZonePeriod){ last->offset_s, zone->transitions[passed].at_s, last->name };
}

Bytes zone_abbreviation_at(const Zone *zone, int64_t utc_us)
{
    return zone ? period_at(zone, floor_divide(utc_us, US_PER_SECOND)).name : bytes_str("UTC");
}

int32_t zone_offset_at(const Zone *zone, int64_t utc_us)
{
    return zone ? period_at(zone, floor_divide(utc_us, US_PER_SECOND)).offset_s : 0;
}

/*
 * Looks at the first change of offset since one day before the local time. The new offset applies
 * if it puts the time at or after the change. So a local time that was skipped gets the old offset,
 * and one that was repeated gets the new.
 */
int32_t zone_offset_of_local(const Zone *zone, int64_t local_us)
{
    if (!zone)
        return 0;
    int64_t local_s = floor_divide(local_us, US_PER_SECOND);
    ZonePeriod before = period_at(zone, local_s - SECONDS_PER_DAY);
    if (before.end_s > local_s + 2 * OFFSET_LIMIT_S)
        return before.offset_s;
    int32_t after_s = period_at(zone, before.end_s).offset_s;
    return local_s - after_s >= before.end_s ? after_s : before.offset_s;
}
