/*
 * Converts between day numbers and the proleptic Gregorian calendar. The arithmetic starts each
 * year in March. That puts the leap day last, and the lengths of the months then repeat every five
 * months, which are 153 days.
 */
#include "freshet/types/datetime.h"

enum {
    DAYS_PER_400_YEARS = 146097,
    DAYS_PER_100_YEARS = 36524,
    DAYS_PER_4_YEARS = 1461,
    MARCH_2000 = 60 /* the day that starts a 400-year cycle */
};

#define FIRST_DAY INT64_C(-2451545)          /* 4714-11-24 BC */
#define DATE_END_DAY INT64_C(2145031949)     /* 5874898-01-01 */
#define TIMESTAMP_END_DAY INT64_C(106751983) /* 294277-01-01 */

int64_t civil_to_days(CivilDate civil)
{
    int64_t years = civil.year - 2000 - (civil.month <= 2);
    int months = (civil.month + 9) % 12;
    int64_t leap_days =
        floor_divide(years, 4) - floor_divide(years, 100) + floor_divide(years, 400);
    return MARCH_2000 + 365 * years + leap_days + (153 * months + 2) / 5 + civil.day - 1;
}

CivilDate civil_from_days(int64_t days)
{
    int64_t cycles = floor_divide(days - MARCH_2000, DAYS_PER_400_YEARS);
    int rest = (int)(days - MARCH_2000 - cycles * DAYS_PER_400_YEARS);
    int centuries = MIN(rest / DAYS_PER_100_YEARS, 3);
    rest -= centuries * DAYS_PER_100_YEARS;
    int quads = rest / DAYS_PER_4_YEARS;
    rest %= DAYS_PER_4_YEARS;
    int years = MIN(rest / 365, 3);
    rest -= years * 365;
    int months = (5 * rest + 2) / 153;
    return (CivilDate){
        .year = 2000 + 400 * cycles + 100 * centuries + 4 * quads + years + (months >= 10),
        .month = (months + 2) % 12 + 1,
        .day = rest - (153 * months + 2) / 5 + 1,
    };
}

int civil_month_length(int64_t year, int month)
{
    static const int lengths[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };

    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return lengths[month - 1] + (month == 2 && leap);
}

int date_weekday(int64_t days)
{
    enum { SATURDAY = 6 }; /* 2000-01-01 */
    return (int)((days % 7 + 7 + SATURDAY) % 7);
}

static int days_since_monday(int64_t days)
{
    return (date_weekday(days) + 6) % 7;
}

int64_t iso_year_start(int64_t year)
{
    int64_t in_first_week = civil_to_days((CivilDate){ year, 1, 4 });
    return in_first_week - days_since_monday(in_first_week);
}

IsoDate iso_date_from_days(int64_t days)
{
    int64_t thursday = days - days_since_monday(days) + 3;
    int64_t year = civil_from_days(thursday).year;
    return (IsoDate){ year, (int)((days - iso_year_start(year)) / 7) + 1,
                      days_since_monday(days) + 1 };
}

bool date_in_range(int64_t days)
{
    return days >= FIRST_DAY && days < DATE_END_DAY;
}

bool timestamp_in_range(int64_t us)
{
    return us >= FIRST_DAY * US_PER_DAY && us < TIMESTAMP_END_DAY * US_PER_DAY;
}
