/* Reads text by a template into separate fields, which to_timestamp.c then combines into a time. */
#pragma once

#include "time_template.h"

typedef struct ScannedTime {
    /*
     * The fields, indexed by their simplest pattern: a month's name is stored under TIME_MONTH. As
     * in PostgreSQL, a field that is 0 counts as not given. Weekdays count from Sunday, which is 1.
     */
    int64_t fields[TIME_EXACT];
    unsigned calendar; /* PATTERN_GREGORIAN, PATTERN_ISO or 0 */
    bool has_12_hours;
    int year_digits;
    int fraction_digits; /* of an FF pattern, which rounds the result */
    int zone_sign;       /* 0 without an offset */
} ScannedTime;

bool time_scan(const Template *template, const char *text, ScannedTime *out, Error *err);
