/* Reads text by a template into fields, which fn_time_parse.c makes a time of. */
#pragma once

#include "time_template.h"

typedef struct Reading {
    /*
     * By the pattern that is the plainest spelling: a month's name is under TIME_MONTH. As in
     * PostgreSQL, a field that is 0 counts as not given. Weekdays count from Sunday, which is 1.
     */
    int64_t fields[TIME_EXACT];
    unsigned calendar; /* PATTERN_GREGORIAN, PATTERN_ISO or 0 */
    bool has_12_hours;
    int year_digits;
    int fraction_digits; /* of an FF pattern, which rounds the result */
    int zone_sign;       /* 0 without an offset */
} Reading;

bool time_read(const Template *template, const char *text, Reading *out, Error *err);
