/* Lists the patterns that to_char writes for a time, and that to_date and to_timestamp read. */
#include "time_template.h"

#define NAME (PATTERN_CAPITALIZES | PATTERN_NEEDS_DATE)

static const TemplatePattern patterns[] = {
    { "A.D.", TIME_ERA, 0, PATTERN_NEEDS_DATE },
    { "A.M.", TIME_MERIDIEM, 0, 0 },
    { "AD", TIME_ERA, 0, PATTERN_NEEDS_DATE },
    { "AM", TIME_MERIDIEM, 0, 0 },
    { "B.C.", TIME_ERA, 0, PATTERN_NEEDS_DATE },
    { "BC", TIME_ERA, 0, PATTERN_NEEDS_DATE },
    { "CC", TIME_CENTURY, 2, 0 },
    { "DAY", TIME_WEEKDAY_NAME, 0, NAME },
    { "DDD", TIME_DAY_OF_YEAR, 3, PATTERN_GREGORIAN },
    { "DD", TIME_DAY, 2, PATTERN_GREGORIAN },
    { "DY", TIME_WEEKDAY_NAME, 0, NAME },
    { "D", TIME_WEEKDAY, 1, PATTERN_GREGORIAN | PATTERN_NEEDS_DATE },
    { "FF1", TIME_FRACTION, 1, 0 },
    { "FF2", TIME_FRACTION, 2, 0 },
    { "FF3", TIME_FRACTION, 3, 0 },
    { "FF4", TIME_FRACTION, 4, 0 },
    { "FF5", TIME_FRACTION, 5, 0 },
    { "FF6", TIME_FRACTION, 6, 0 },
    { "FX", TIME_EXACT, 0, 0 },
    { "HH24", TIME_HOUR24, 2, 0 },
    { "HH12", TIME_HOUR12, 2, 0 },
    { "HH", TIME_HOUR12, 2, 0 },
    { "IDDD", TIME_DAY_OF_YEAR, 3, PATTERN_ISO },
    { "ID", TIME_WEEKDAY, 1, PATTERN_ISO | PATTERN_NEEDS_DATE },
    { "IW", TIME_WEEK, 2, PATTERN_ISO },
    { "IYYY", TIME_YEAR, 4, PATTERN_ISO },
    { "IYY", TIME_YEAR, 3, PATTERN_ISO },
    { "IY", TIME_YEAR, 2, PATTERN_ISO },
    { "I", TIME_YEAR, 1, PATTERN_ISO },
    { "J", TIME_JULIAN, 1, 0 },
    { "MI", TIME_MINUTE, 2, 0 },
    { "MM", TIME_MONTH, 2, PATTERN_GREGORIAN },
    { "MONTH", TIME_MONTH_NAME, 0, PATTERN_GREGORIAN | NAME },
    { "MON", TIME_MONTH_NAME, 0, PATTERN_GREGORIAN | NAME },
    { "MS", TIME_MILLISECOND, 3, 0 },
    { "OF", TIME_ZONE_OFFSET, 0, PATTERN_NEEDS_DATE },
    { "P.M.", TIME_MERIDIEM, 0, 0 },
    { "PM", TIME_MERIDIEM, 0, 0 },
    { "Q", TIME_QUARTER, 1, 0 },
    { "RM", TIME_MONTH_ROMAN, 0, PATTERN_GREGORIAN },
    { "SSSSS", TIME_SECOND_OF_DAY, 5, 0 },
    { "SSSS", TIME_SECOND_OF_DAY, 4, 0 },
    { "SS", TIME_SECOND, 2, 0 },
    { "TZH", TIME_ZONE_HOUR, 0, PATTERN_NEEDS_DATE },
    { "TZM", TIME_ZONE_MINUTE, 2, PATTERN_NEEDS_DATE },
    { "TZ", TIME_ZONE_NAME, 0, PATTERN_NEEDS_DATE },
    { "US", TIME_MICROSECOND, 6, 0 },
    { "WW", TIME_WEEK, 2, PATTERN_GREGORIAN },
    { "W", TIME_WEEK_OF_MONTH, 1, PATTERN_GREGORIAN },
    { "Y,YYY", TIME_YEAR_WITH_COMMA, 4, PATTERN_GREGORIAN },
    { "YYYY", TIME_YEAR, 4, PATTERN_GREGORIAN },
    { "YYY", TIME_YEAR, 3, PATTERN_GREGORIAN },
    { "YY", TIME_YEAR, 2, PATTERN_GREGORIAN },
    { "Y", TIME_YEAR, 1, PATTERN_GREGORIAN },
};

const TemplateSyntax time_syntax = { patterns, COUNT_OF(patterns), .has_modifiers = true };

const void *time_template_prepare(const Expr *call, Arena *arena)
{
    return template_prepare(&time_syntax, call, arena);
}

const char *const *time_pattern_words(const TemplatePattern *pattern)
{
    /* Each table has the long forms, and then the short forms. */
    static const char *const months[][13] = {
        { "January", "February", "March", "April", "May", "June", "July", "August", "September",
          "October", "November", "December" },
        { "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec" }
    };
    static const char *const weekdays[][8] = {
        { "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday" },
        { "Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat" }
    };
    static const char *const meridiems[][3] = { { "A.M.", "P.M." }, { "AM", "PM" } };
    static const char *const eras[][3] = { { "A.D.", "B.C." }, { "AD", "BC" } };
    static const char *const numerals[13] = { "I",   "II",   "III", "IV", "V",  "VI",
                                              "VII", "VIII", "IX",  "X",  "XI", "XII" };
    size_t len = strlen(pattern->name);
    switch (pattern->id) {
    case TIME_MONTH_NAME:
        return months[len == 3];
    case TIME_WEEKDAY_NAME:
        return weekdays[len == 2];
    case TIME_MERIDIEM:
        return meridiems[len == 2];
    case TIME_ERA:
        return eras[len == 2];
    default:
        return numerals;
    }
}
