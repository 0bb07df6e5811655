/*
 * Declares the proleptic Gregorian calendar, intervals, and the ranges of PostgreSQL's time types.
 */
#pragma once

#include "freshet/types/value.h"

#define US_PER_SECOND INT64_C(1000000)
#define US_PER_MINUTE (60 * US_PER_SECOND)
#define US_PER_HOUR (60 * US_PER_MINUTE)
#define US_PER_DAY (24 * US_PER_HOUR)

/* The time from 1970-01-01 to 2000-01-01, which is day 0 of dates and timestamps. */
#define UNIX_EPOCH_DAYS INT64_C(10957)
#define UNIX_EPOCH_US (UNIX_EPOCH_DAYS * US_PER_DAY)

/* The Julian day of 2000-01-01. */
#define JULIAN_EPOCH_DAYS INT64_C(2451545)

#define DATE_INFINITY INT32_MAX
#define DATE_MINUS_INFINITY INT32_MIN
#define TIMESTAMP_INFINITY INT64_MAX
#define TIMESTAMP_MINUS_INFINITY INT64_MIN

typedef struct CivilDate {
    int64_t year; /* 0 is 1 BC */
    int month;    /* from 1 */
    int day;      /* from 1 */
} CivilDate;

int64_t civil_to_days(CivilDate civil);
CivilDate civil_from_days(int64_t days);
int civil_month_length(int64_t year, int month);
int date_weekday(int64_t days); /* 0 is Sunday */

/* ISO 8601 weeks start on Monday, and belong to the year that has their Thursday. */
typedef struct IsoDate {
    int64_t year;
    int week;    /* from 1 */
    int weekday; /* 1 is Monday */
} IsoDate;

IsoDate iso_date_from_days(int64_t days);
int64_t iso_year_start(int64_t year);

/* Whether a finite value is one that PostgreSQL can hold. */
bool date_in_range(int64_t days);
bool timestamp_in_range(int64_t us);

static inline int64_t floor_divide(int64_t dividend, int64_t positive_divisor)
{
    return dividend / positive_divisor - (dividend % positive_divisor < 0);
}

typedef struct Interval {
    int64_t us;
    int32_t days;
    int32_t months;
} Interval;

static inline Interval value_interval(Value value)
{
    Interval interval;
    memcpy(&interval, value.data, sizeof interval);
    return interval;
}

static inline Value value_of_interval(Arena *arena, Interval interval)
{
    return value_of_bytes(arena_copy(arena, bytes_of(&interval, sizeof interval)));
}
