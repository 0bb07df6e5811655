/* Declares the patterns that a template for dates and times can contain. */
#pragma once

#include "template.h"

typedef enum TimePattern {
    TIME_HOUR12,
    TIME_HOUR24,
    TIME_MINUTE,
    TIME_SECOND,
    TIME_SECOND_OF_DAY,
    TIME_MILLISECOND,
    TIME_MICROSECOND,
    TIME_FRACTION,
    TIME_MERIDIEM,
    TIME_ZONE_NAME,
    TIME_ZONE_OFFSET,
    TIME_ZONE_HOUR,
    TIME_ZONE_MINUTE,
    TIME_ERA,
    TIME_CENTURY,
    TIME_YEAR,
    TIME_YEAR_WITH_COMMA,
    TIME_QUARTER,
    TIME_MONTH,
    TIME_MONTH_NAME,
    TIME_MONTH_ROMAN,
    TIME_WEEK,
    TIME_WEEK_OF_MONTH,
    TIME_DAY,
    TIME_DAY_OF_YEAR,
    TIME_WEEKDAY,
    TIME_WEEKDAY_NAME,
    TIME_JULIAN,
    TIME_EXACT /* FX */
} TimePattern;

extern const TemplateSyntax time_syntax;
const void *time_template_prepare(const Expr *call, Arena *arena);

/*
 * Returns the words that a pattern chooses among, starting at January, Sunday, AM or AD. The list
 * ends with NULL.
 */
const char *const *time_pattern_words(const TemplatePattern *pattern);
