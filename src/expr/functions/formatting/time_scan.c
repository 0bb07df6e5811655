/*
 * Reads the fields of a time from text by a template, as leniently as PostgreSQL does. Spaces
 * around a field are skipped, a literal matches any character, and the text or the template may end
 * early.
 */
#include "time_scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <unicode/utf8.h>

enum { MAX_DIGITS = 6 };

typedef struct TimeScanner {
    const char *at;
    const TemplatePiece *piece;
    const TemplatePiece *end;
    bool exact; /* after FX */
    int ahead;  /* the characters skipped since the last field, minus the template's literals */
    ScannedTime *out;
    Error *err;
} TimeScanner;

static int skip_spaces(TimeScanner *r)
{
    int count = 0;
    for (; isspace((unsigned char)*r->at); r->at++)
        count++;
    return count;
}

static bool is_separator(int c)
{
    return isspace(c) || ispunct(c);
}

static void skip_literal(TimeScanner *r)
{
    if (!r->exact && !r->piece->quoted && is_separator(r->piece->text.data[0])) {
        if (is_separator((unsigned char)*r->at))
            r->at++;
        else
            r->ahead--;
    } else if (!r->exact && r->ahead > 0) {
        r->ahead--;
    } else {
        r->at = next_character(r->at);
    }
}

static bool fail_value(TimeScanner *r, size_t len, const char *text)
{
    return error_set(r->err, SQLSTATE_INVALID_DATETIME_FORMAT,
                     "invalid value \"%.*s\" for \"%.*s\"", (int)len, text,
                     BYTES_ARGS(r->piece->text));
}

static bool set_field(TimeScanner *r, int field, int64_t value)
{
    if (value != (int32_t)value)
        return error_set(r->err, SQLSTATE_DATETIME_OVERFLOW,
                         "value for \"%.*s\" in source string is out of range",
                         BYTES_ARGS(r->piece->text));
    int64_t *slot = &r->out->fields[field];
    if (*slot && *slot != value && field != TIME_QUARTER) /* which is read only to be skipped */
        return error_set(r->err, SQLSTATE_INVALID_DATETIME_FORMAT,
                         "conflicting values for \"%.*s\" field in formatting string",
                         BYTES_ARGS(r->piece->text));
    *slot = value;
    return true;
}

/* A number has a fixed width only if the template has more digits right after it. */
static bool has_fixed_width(const TimeScanner *r)
{
    const TemplatePiece *next = r->piece + 1;
    if (r->piece->unpadded || r->piece->ordinal || next == r->end)
        return false;
    return next->pattern ? next->pattern->digits > 0 : isdigit(next->text.data[0]);
}

static bool read_number(TimeScanner *r, int field, size_t width)
{
    const char *start = r->at;
    skip_spaces(r);
    char front[MAX_DIGITS + 1] = { 0 };
    size_t len = strnlen(r->at, width);
    memcpy(front, r->at, len);
    const char *shown = r->at;
    char *end;
    int64_t value;
    bool partial = false;
    if (!has_fixed_width(r)) {
        value = strtoll(start, &end, 10);
        r->at = end;
    } else if (len < width) {
        return error_set(r->err, SQLSTATE_INVALID_DATETIME_FORMAT,
                         "source string too short for \"%.*s\" formatting field",
                         BYTES_ARGS(r->piece->text));
    } else {
        value = strtoll(front, &end, 10);
        r->at += end - front;
        partial = end > front && *end;
    }
    if (!partial && r->at != start)
        return set_field(r, field, value);
    while (len && U8_IS_TRAIL(shown[len])) /* a message holds whole characters */
        len--;
    return fail_value(r, len, shown);
}

/* Takes the longest word that matches, and sets the field to `first` plus its index. */
static bool read_word(TimeScanner *r, int field, int first)
{
    const char *const *words = time_pattern_words(r->piece->pattern);
    size_t best_len = 0;
    int best = 0;
    for (int i = 0; words[i]; i++) {
        size_t len = strlen(words[i]);
        if (len > best_len && strncasecmp(words[i], r->at, len) == 0) {
            best_len = len;
            best = i;
        }
    }
    if (!best_len)
        return fail_value(r, strcspn(r->at, " \t\n\r\f"), r->at);
    r->at += best_len;
    return set_field(r, field, first + best);
}

/* Reads the digits of a fraction of a second, so "5" as milliseconds is 500. */
static bool read_fraction(TimeScanner *r, int field, int places)
{
    const char *start = r->at;
    if (!read_number(r, field, (size_t)r->piece->pattern->digits))
        return false;
    for (ptrdiff_t len = r->at - start; len < places; len++)
        r->out->fields[field] *= 10;
    return true;
}

/* A year with fewer than four digits is completed to the year nearest to 2020. */
static bool read_year(TimeScanner *r)
{
    const char *start = r->at;
    int digits = r->out->year_digits = r->piece->pattern->digits;
    if (!read_number(r, TIME_YEAR, (size_t)digits))
        return false;
    int64_t *year = &r->out->fields[TIME_YEAR];
    if (digits < 4 && r->at - start < 4)
        *year += *year < 70 ? 2000 : *year < 100 ? 1900 : *year < 520 ? 2000 : 1000;
    return true;
}

static bool read_year_with_comma(TimeScanner *r)
{
    char *end;
    int64_t thousands = strtoll(r->at, &end, 10);
    if (end > r->at && *end == ',') {
        r->at = end + 1;
        skip_spaces(r);
        char rest[4] = { 0 };
        memcpy(rest, r->at, strnlen(r->at, sizeof rest - 1));
        int64_t years = strtoll(rest, &end, 10);
        r->at += end - rest;
        r->out->year_digits = 4;
        if (end > rest)
            return set_field(r, TIME_YEAR,
                             thousands == (int32_t)thousands ? thousands * 1000 + years
                                                             : thousands);
    }
    return error_set(r->err, SQLSTATE_INVALID_DATETIME_FORMAT,
                     "invalid input string for \"Y,YYY\"");
}

/* A minus may already have been skipped as a separator. */
static bool read_zone_hour(TimeScanner *r)
{
    bool minus = r->ahead > 0 && r->at[-1] == '-';
    if (*r->at && strchr("+- ", *r->at))
        minus = *r->at++ == '-';
    r->out->zone_sign = minus ? -1 : 1;
    return read_number(r, TIME_ZONE_HOUR, 2);
}

static bool read_weekday(TimeScanner *r)
{
    const TemplatePattern *pattern = r->piece->pattern;
    if (!(pattern->digits ? read_number(r, TIME_WEEKDAY, 1) : read_word(r, TIME_WEEKDAY, 0)))
        return false;
    int64_t *weekday = &r->out->fields[TIME_WEEKDAY];
    if (!(pattern->flags & PATTERN_GREGORIAN))
        *weekday = *weekday >= 7 ? 1 : *weekday + 1;
    return true;
}

static bool read_field(TimeScanner *r)
{
    const TemplatePattern *pattern = r->piece->pattern;
    switch (pattern->id) {
    case TIME_EXACT:
        r->exact = true;
        return true;
    case TIME_MERIDIEM:
        r->out->has_12_hours = true;
        return read_word(r, TIME_MERIDIEM, 0);
    case TIME_HOUR12:
        r->out->has_12_hours = true;
        return read_number(r, TIME_HOUR24, 2);
    case TIME_MILLISECOND:
        return read_fraction(r, TIME_MILLISECOND, 3);
    case TIME_FRACTION:
        r->out->fraction_digits = pattern->digits;
        return read_fraction(r, TIME_MICROSECOND, 6);
    case TIME_MICROSECOND:
        return read_fraction(r, TIME_MICROSECOND, 6);
    case TIME_ZONE_NAME:
    case TIME_ZONE_OFFSET:
        return error_set(r->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "formatting field \"%.*s\" is only supported in to_char",
                         BYTES_ARGS(r->piece->text));
    case TIME_ZONE_HOUR:
        return read_zone_hour(r);
    case TIME_ZONE_MINUTE:
        r->out->zone_sign = r->out->zone_sign ? r->out->zone_sign : 1;
        return read_number(r, TIME_ZONE_MINUTE, 2);
    case TIME_ERA:
        return read_word(r, TIME_ERA, 0);
    case TIME_YEAR:
        return read_year(r);
    case TIME_YEAR_WITH_COMMA:
        return read_year_with_comma(r);
    case TIME_MONTH_NAME:
    case TIME_MONTH_ROMAN:
        return read_word(r, TIME_MONTH, 1);
    case TIME_WEEKDAY:
    case TIME_WEEKDAY_NAME:
        return read_weekday(r);
    default:
        return read_number(r, pattern->id, (size_t)pattern->digits);
    }
}

static bool read_pattern(TimeScanner *r)
{
    const TemplatePattern *pattern = r->piece->pattern;
    r->out->calendar |= pattern->flags & (PATTERN_GREGORIAN | PATTERN_ISO);
    if (r->out->calendar == (PATTERN_GREGORIAN | PATTERN_ISO))
        return error_set(r->err, SQLSTATE_INVALID_DATETIME_FORMAT,
                         "invalid combination of date conventions");
    if (!read_field(r))
        return false;
    if (r->piece->ordinal && pattern->digits && pattern->id != TIME_ZONE_MINUTE)
        r->at = next_character(next_character(r->at));
    if (!r->exact)
        r->ahead = skip_spaces(r);
    return true;
}

bool time_scan(const Template *template, const char *text, ScannedTime *out, Error *err)
{
    *out = (ScannedTime){ 0 };
    TimeScanner r = { .at = text, .out = out, .err = err };
    for (size_t i = 0; i < template->count && *r.at; i++) {
        r.piece = &template->pieces[i];
        r.end = template->pieces + template->count;
        const TemplatePattern *pattern = r.piece->pattern;
        if (!r.exact && (pattern ? pattern->id != TIME_EXACT : i == 0))
            r.ahead += skip_spaces(&r);
        if (!pattern)
            skip_literal(&r);
        else if (!read_pattern(&r))
            return false;
    }
    return true;
}
