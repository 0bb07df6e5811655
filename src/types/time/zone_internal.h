/*
 * Declares the structure of a Zone. Instants are seconds from 2000-01-01 UTC, and offsets are east
 * of UTC.
 */
#pragma once

#include "freshet/types/zone.h"

enum { SECONDS_PER_HOUR = 3600, SECONDS_PER_DAY = 86400 };

/* When the clocks change each year, in the three ways that POSIX has to say it. */
typedef struct YearlyChange {
    enum { CHANGE_ON_WEEKDAY, CHANGE_ON_DAY, CHANGE_ON_DAY_IGNORING_LEAP } kind;
    int month;
    int week; /* 5 is the last */
    int day;
    int32_t time_s; /* in the local time before the change */
} YearlyChange;

typedef struct PosixRule {
    int32_t standard_s;
    int32_t summer_s;
    Bytes standard_name;
    Bytes summer_name;
    bool has_summer;
    YearlyChange summer_start;
    YearlyChange summer_end;
} PosixRule;

typedef struct ZoneTransition {
    int64_t at_s;
    int32_t offset_s;
    Bytes name;
} ZoneTransition;

struct Zone {
    const char *name;
    ZoneTransition first; /* the offset and name before the first transition */
    ZoneTransition *transitions;
    size_t transition_count;
    PosixRule rule; /* applies after the last transition */
    bool counts_leap_seconds;
};

/* The offset at some instant, and when it may next change (INT64_MAX for never). */
typedef struct ZonePeriod {
    int32_t offset_s;
    int64_t end_s;
    Bytes name;
} ZonePeriod;

/* Parses a rule such as "CET-1CEST,M3.5.0,M10.5.0/3". The rule borrows its names from `text`. */
bool posix_rule_parse(Bytes text, PosixRule *out);
ZonePeriod posix_rule_period(const PosixRule *rule, int64_t at_s);

/*
 * Fills `zone` from the system's tzdata. Returns false unless there is a valid file of that name,
 * ignoring case.
 */
bool zone_file_load(Arena *arena, const char *name, Zone *zone);

/* Finds the offset of an abbreviation such as "PST". */
bool zone_abbreviation(Bytes word, int32_t *offset_s);

bool zone_is_fixed(const Zone *zone);

/* Appends an offset as +05, -03:30 or +00:09:21. */
void zone_put_offset(Buf *out, int32_t offset_s);
