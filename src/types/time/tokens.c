/*
 * Splits the text of dates, times and intervals into tokens, and reads and writes the parts that
 * they share.
 */
#include "time_internal.h"

#include <math.h>
#include <stdlib.h>

#include "freshet/types/digits.h"
#include "types/scan.h"

/* PostgreSQL's limits on the total length of the tokens, counting a terminator after each. */
enum { DATE_MAX_BYTES = 129, TIMESTAMP_MAX_BYTES = 153, INTERVAL_MAX_BYTES = 256 };

bool parse_failure_report(ParseFailure failure, const TypeInput *in, Error *err)
{
    TypeId id = in->type.id;
    if (failure == FAILURE_SYNTAX) {
        error_fill(
            err, SQLSTATE_INVALID_DATETIME_FORMAT, "invalid input syntax for type %s: \"%.*s\"",
            id == TYPE_TIMESTAMPTZ || id == TYPE_TIMETZ ? type_name(id) : type_classes[id]->name,
            BYTES_ARGS(in->text));
    } else if (failure == FAILURE_OFFSET) {
        error_fill(err, SQLSTATE_INVALID_TIME_ZONE, "time zone displacement out of range: \"%.*s\"",
                   BYTES_ARGS(in->text));
    } else if (failure != FAILURE_REPORTED) {
        bool interval = id == TYPE_INTERVAL;
        error_fill(err, interval ? SQLSTATE_INTERVAL_OVERFLOW : SQLSTATE_DATETIME_OVERFLOW,
                   "%s field value out of range: \"%.*s\"", interval ? "interval" : "date/time",
                   BYTES_ARGS(in->text));
        if (failure == FAILURE_MONTH_OR_DAY)
            error_hint(err, "Write the date as year-month-day or month/day/year.");
    }
    return false;
}

static bool is_date_separator(int c)
{
    return c == '-' || c == '/' || c == '.';
}

static bool is_in_clock(int c)
{
    return is_digit(c) || c == ':' || c == '.';
}

static bool is_in_signed(int c)
{
    return is_in_clock(c) || c == '-';
}

static bool is_in_name(int c)
{
    return is_alphanumeric(c) || is_date_separator(c) || c == '+' || c == '_' || c == ':';
}

static bool is_ignored(int c)
{
    return is_space(c) ||
           (c > ' ' && c < 0x7f && !is_alphanumeric(c) && c != '+' && c != '-' && c != '.');
}

static TimeTokenKind scan_from_digit(Bytes *rest)
{
    scan_while(rest, is_digit);
    int separator = scan_peek(*rest);
    if (separator == ':') {
        scan_while(rest, is_in_clock);
        return TOKEN_CLOCK;
    }
    if (!is_date_separator(separator))
        return TOKEN_NUMBER;
    take_byte(rest);
    bool numeric = scan_while(rest, is_digit).len > 0;
    if (numeric && scan_peek(*rest) != separator)
        return separator == '.' ? TOKEN_NUMBER : TOKEN_COMPOUND;
    do
        scan_while(rest, numeric ? is_digit : is_alphanumeric);
    while (scan_char(rest, separator));
    return TOKEN_COMPOUND;
}

static const char *const month_names[] = { "january",   "february", "march",    "april",
                                           "may",       "june",     "july",     "august",
                                           "september", "october",  "november", "december" };
static const char *const weekday_names[] = { "sunday",   "monday", "tuesday",  "wednesday",
                                             "thursday", "friday", "saturday", "tues",
                                             "weds",     "thur",   "thurs" };

/*
 * Returns the position of `word` among the names, from 1, or 0. A name's first three letters match
 * too.
 */
static int find_name(Bytes word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (word.len == 3 ? text_abbreviates(word, names[i]) : text_is(word, names[i]))
            return (int)i + 1;
    }
    return 0;
}

int month_of_name(Bytes word)
{
    return text_is(word, "sept") ? 9 : find_name(word, month_names, COUNT_OF(month_names));
}

bool is_weekday_name(Bytes word)
{
    return find_name(word, weekday_names, COUNT_OF(weekday_names)) != 0;
}

/*
 * A digit or a plus sign ends these words. After any other word it continues a zone name, as in
 * EST5EDT.
 */
static bool is_keyword(Bytes word)
{
    static const char *const words[] = { "t",      "j",        "y",        "m",        "d",
                                         "h",      "mm",       "s",        "am",       "pm",
                                         "ad",     "bc",       "at",       "on",       "jd",
                                         "julian", "dow",      "doy",      "isodow",   "isoyear",
                                         "dst",    "allballs", "epoch",    "infinity", "now",
                                         "today",  "tomorrow", "yesterday" };

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (text_is(word, words[i]))
            return true;
    }
    return month_of_name(word) || is_weekday_name(word);
}

static TimeTokenKind scan_from_letter(Bytes *rest)
{
    Bytes word = scan_while(rest, is_letter);
    int next = scan_peek(*rest);
    if (!is_date_separator(next) && ((next != '+' && !is_digit(next)) || is_keyword(word)))
        return TOKEN_WORD;
    scan_while(rest, is_in_name);
    return TOKEN_COMPOUND;
}

static bool scan_token(Bytes *rest, TimeToken *token)
{
    int first = scan_peek(*rest);
    *token = (TimeToken){ .kind = TOKEN_NUMBER };
    if (first == '+' || first == '-') {
        token->sign = take_byte(rest);
        scan_while(rest, is_space);
        bool numeric = is_digit(scan_peek(*rest));
        token->kind = numeric ? TOKEN_SIGNED : TOKEN_WORD;
        token->text = scan_while(rest, numeric ? is_in_signed : is_letter);
        return token->text.len > 0;
    }
    Bytes start = *rest;
    if (is_digit(first))
        token->kind = scan_from_digit(rest);
    else if (is_letter(first))
        token->kind = scan_from_letter(rest);
    else if (scan_char(rest, '.'))
        scan_while(rest, is_digit);
    token->text = bytes_of(start.data, start.len - rest->len);
    return token->text.len > 0;
}

bool tokens_split(const TypeInput *in, TimeTokens *out)
{
    TypeId id = in->type.id;
    size_t max_bytes = id == TYPE_INTERVAL ? INTERVAL_MAX_BYTES
                       : id == TYPE_DATE || id == TYPE_TIME || id == TYPE_TIMETZ
                           ? DATE_MAX_BYTES
                           : TIMESTAMP_MAX_BYTES;
    size_t used = 0;
    Bytes rest = in->text;
    out->count = 0;
    for (scan_while(&rest, is_ignored); rest.len; scan_while(&rest, is_ignored)) {
        TimeToken token;
        if (out->count == MAX_TOKENS || !scan_token(&rest, &token))
            return false;
        used += (token.sign != 0) + token.text.len + 1;
        out->items[out->count++] = token;
    }
    return used <= max_bytes;
}

bool fraction_read(Bytes text, double *out)
{
    enum { EXACT_DIGITS = 15 }; /* up to here, one division rounds as strtod would */

    if (!scan_char(&text, '.'))
        return false;
    Bytes digits = scan_while(&text, is_digit);
    if (text.len || digits.len >= INTERVAL_MAX_BYTES)
        return false;
    if (digits.len <= EXACT_DIGITS) {
        *out = (double)digits_value(digits) / (double)powers_of_ten[digits.len];
        return true;
    }
    char copy[INTERVAL_MAX_BYTES + 1] = ".";
    memcpy(copy + 1, digits.data, digits.len);
    *out = strtod(copy, NULL);
    return true;
}

ParseFailure clock_read(Bytes text, bool minutes_first, ClockTime *out)
{
    *out = (ClockTime){ .hours = scan_number(&text) };
    if (out->hours > INT64_MAX)
        return FAILURE_FIELD;
    if (!scan_char(&text, ':'))
        return FAILURE_SYNTAX;
    out->minutes = scan_number(&text);
    if (scan_char(&text, ':'))
        out->seconds = scan_number(&text);
    else if (text.len || minutes_first)
        *out = (ClockTime){ .minutes = out->hours, .seconds = out->minutes };
    double fraction = 0;
    if (text.len && !fraction_read(text, &fraction))
        return FAILURE_SYNTAX;
    out->us = llrint(fraction * US_PER_SECOND);
    return out->minutes > 59 || out->seconds > 60 ? FAILURE_FIELD : FAILURE_NONE;
}

void clock_put(Buf *out, uint64_t us)
{
    digits_put(out, us / US_PER_HOUR, 2);
    buf_put_byte(out, ':');
    digits_put(out, us / US_PER_MINUTE % 60, 2);
    buf_put_byte(out, ':');
    digits_put(out, us / US_PER_SECOND % 60, 2);
    if (us % US_PER_SECOND == 0)
        return;
    buf_put_byte(out, '.');
    digits_put(out, us % US_PER_SECOND, MAX_SECOND_PLACES);
    while (out->data[out->len - 1] == '0')
        out->len--;
}

bool clock_round(int64_t *us, int places)
{
    int64_t unit = (int64_t)powers_of_ten[MAX_SECOND_PLACES - places];
    int64_t pushed;
    if (__builtin_add_overflow(*us, *us < 0 ? -unit / 2 : unit / 2, &pushed))
        return false;
    *us = pushed - pushed % unit;
    return true;
}
