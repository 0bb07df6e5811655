/*
 * Parses dates, times and timestamps as PostgreSQL does with DateStyle "ISO, MDY".
 *
 * Each token supplies some parts of the result, and what a number means depends on the parts seen
 * so far. A part that is supplied twice is an error.
 *
 * Freshet refuses some input that PostgreSQL accepts: now, today, tomorrow and yesterday; Julian
 * days; labelled fields (y2001m02d04); the word "dst"; and the rarer zone abbreviations.
 */
#include <math.h>

#include <stdlib.h>

#include "freshet/types/timetz.h"
#include "time_internal.h"
#include "types/scan.h"
#include "zone_internal.h"

typedef enum DatetimePart {
    PART_YEAR = 1 << 0,
    PART_MONTH = 1 << 1,
    PART_DAY = 1 << 2,
    PART_TIME = 1 << 3,
    PART_ZONE = 1 << 4,
    PART_ERA = 1 << 5,
    PART_MERIDIEM = 1 << 6,
    PART_WEEKDAY = 1 << 7,
    PART_DATE = PART_YEAR | PART_MONTH | PART_DAY
} DatetimePart;

typedef struct DatetimeParser {
    const TypeInput *in;
    Error *err;
    Arena scratch; /* for a zone that the text names */
    unsigned seen; /* the DatetimePart flags supplied so far */
    CivilDate date;
    int day_of_year; /* instead of month and day, if not 0 */
    ClockTime clock;
    const Zone *zone; /* NULL if `offset_s` applies */
    int32_t offset_s;
    bool short_year;
    bool named_month;
    bool bc;
    bool pm;
    bool after_t; /* the previous token was the T of ISO 8601 */
} DatetimeParser;

static bool has(const DatetimeParser *p, unsigned parts)
{
    return (p->seen & parts) == parts;
}

static ParseFailure mark_supplied(DatetimeParser *p, unsigned parts)
{
    if (p->seen & parts)
        return FAILURE_SYNTAX;
    p->seen |= parts;
    return FAILURE_NONE;
}

static bool time_only(const DatetimeParser *p)
{
    return p->in->type.id == TYPE_TIME || p->in->type.id == TYPE_TIMETZ;
}

static int take_two_digits(Bytes *digits)
{
    return (int)digits_value(take_bytes(digits, 2));
}

static int64_t clock_us(ClockTime clock)
{
    return (int64_t)((clock.hours * 60 + clock.minutes) * 60 + clock.seconds) * US_PER_SECOND +
           clock.us;
}

static bool clock_exceeds_day(ClockTime clock)
{
    return clock.hours > 24 || clock.minutes > 59 || clock.seconds > 60 ||
           clock_us(clock) > US_PER_DAY;
}

/* Reads hhmm or hhmmss, with an optional fraction of a second. */
static ParseFailure read_packed_time(DatetimeParser *p, Bytes text)
{
    Bytes digits = scan_while(&text, is_digit);
    double fraction = 0;
    if ((digits.len != 4 && digits.len != 6) || (text.len && !fraction_read(text, &fraction)))
        return FAILURE_SYNTAX;
    p->clock.hours = (uint64_t)take_two_digits(&digits);
    p->clock.minutes = (uint64_t)take_two_digits(&digits);
    p->clock.seconds = (uint64_t)take_two_digits(&digits);
    p->clock.us = llrint(fraction * US_PER_SECOND);
    return mark_supplied(p, PART_TIME);
}

/* Reads yymmdd, or the same with a longer year. */
static ParseFailure read_packed_date(DatetimeParser *p, Bytes digits)
{
    p->short_year = digits.len == 6;
    uint64_t year = digits_value(take_bytes(&digits, digits.len - 4));
    if (year > INT32_MAX)
        return FAILURE_FIELD;
    p->date.year = (int64_t)year;
    p->date.month = take_two_digits(&digits);
    p->date.day = take_two_digits(&digits);
    return mark_supplied(p, PART_DATE);
}

static DatetimePart next_date_part(const DatetimeParser *p, bool long_number, bool named_month)
{
    switch (p->seen & PART_DATE) {
    case 0:
        return long_number ? PART_YEAR : PART_MONTH;
    case PART_YEAR:
        return PART_MONTH;
    case PART_MONTH:
        return long_number && named_month ? PART_YEAR : PART_DAY;
    case PART_YEAR | PART_MONTH:
        return PART_DAY;
    default:
        return PART_YEAR;
    }
}

static ParseFailure read_date_number(DatetimeParser *p, Bytes digits, bool named_month)
{
    uint64_t number = digits_value(digits);
    if (number > INT32_MAX)
        return FAILURE_FIELD;
    if (has(p, PART_DATE))
        return read_packed_time(p, digits);
    if ((p->seen & PART_DATE) == PART_YEAR && digits.len == 3 && number >= 1 && number <= 366) {
        p->day_of_year = (int)number;
        return mark_supplied(p, PART_MONTH | PART_DAY);
    }
    DatetimePart part = next_date_part(p, digits.len > 2, named_month);
    if (part == PART_YEAR) {
        p->date.year = (int64_t)number;
        p->short_year = digits.len <= 2;
    } else {
        *(part == PART_MONTH ? &p->date.month : &p->date.day) = (int)number;
    }
    return mark_supplied(p, part);
}

static bool is_separator(int c)
{
    return !is_alphanumeric(c);
}

/* Takes the next run of letters or digits, and the byte after it, whatever that is. */
static bool take_piece(Bytes *rest, Bytes *piece)
{
    scan_while(rest, is_separator);
    *piece = scan_while(rest, is_digit(scan_peek(*rest)) ? is_digit : is_letter);
    take_byte(rest);
    return piece->len > 0;
}

/*
 * Reads a date that is one token. A month's name is read first, because it decides what the numbers
 * mean.
 */
static ParseFailure read_joined_date(DatetimeParser *p, Bytes text)
{
    bool named_month = false;
    Bytes piece;
    for (Bytes rest = text; rest.len;) {
        if (!take_piece(&rest, &piece))
            return FAILURE_SYNTAX;
        if (is_digit(piece.data[0]))
            continue;
        named_month = true;
        p->date.month = month_of_name(piece);
        if (!p->date.month || mark_supplied(p, PART_MONTH))
            return FAILURE_SYNTAX;
    }
    for (Bytes rest = text; take_piece(&rest, &piece);) {
        ParseFailure failure =
            is_digit(piece.data[0]) ? read_date_number(p, piece, named_month) : FAILURE_NONE;
        if (failure)
            return failure;
    }
    return (p->seen & ~PART_ZONE) == PART_DATE ? FAILURE_NONE : FAILURE_SYNTAX;
}

/* Reads an offset from UTC: h, hhmm, h:m or h:m:s. */
static ParseFailure read_offset(DatetimeParser *p, int sign, Bytes text)
{
    bool packed = text.len > 2;
    uint64_t hours = scan_number(&text);
    uint64_t minutes = 0;
    uint64_t seconds = 0;
    if (scan_char(&text, ':')) {
        minutes = scan_number(&text);
        seconds = scan_char(&text, ':') ? scan_number(&text) : 0;
    } else if (packed && text.len == 0) {
        minutes = hours % 100;
        hours /= 100;
    }
    if (hours > 15 || minutes > 59 || seconds > 59)
        return FAILURE_OFFSET;
    p->offset_s = (int32_t)((hours * 60 + minutes) * 60 + seconds) * (sign == '-' ? -1 : 1);
    return text.len ? FAILURE_SYNTAX : mark_supplied(p, PART_ZONE);
}

static ParseFailure read_zone_name(DatetimeParser *p, TimeToken token)
{
    char *name = arena_string(&p->scratch, token.text);
    for (char *c = name; *c; c++)
        *c = (char)to_lower(*c);
    if (zone_lookup(&p->scratch, name, &p->zone, p->err))
        return mark_supplied(p, PART_ZONE);
    return token.kind == TOKEN_WORD ? FAILURE_SYNTAX : FAILURE_REPORTED;
}

/* After the date, a compound token is a zone's name, or a time with an offset such as 103000-08. */
static ParseFailure read_compound(DatetimeParser *p, TimeToken token, bool may_be_date)
{
    if (may_be_date)
        return read_joined_date(p, token.text);
    if (!is_digit(token.text.data[0]))
        return p->after_t ? FAILURE_SYNTAX : read_zone_name(p, token);
    Bytes time = scan_while(&token.text, is_digit);
    if (has(p, PART_TIME) || !scan_char(&token.text, '-'))
        return FAILURE_SYNTAX;
    ParseFailure failure = read_offset(p, '-', token.text);
    return failure ? failure : read_packed_time(p, time);
}

static ParseFailure read_number(DatetimeParser *p, Bytes text)
{
    bool fractional = text_has(text, '.');
    if (p->after_t || time_only(p))
        return read_packed_time(p, text);
    if (fractional)
        return p->seen & PART_DATE ? read_packed_time(p, text) : read_joined_date(p, text);
    if (text.len >= 6 && !(p->seen & PART_DATE && has(p, PART_TIME)))
        return has(p, PART_DATE) ? read_packed_time(p, text) : read_packed_date(p, text);
    return read_date_number(p, text, p->named_month);
}

static ParseFailure read_month_name(DatetimeParser *p, int month)
{
    /* In "8 January", the number turns out to have been the day. */
    DatetimePart part = PART_MONTH;
    if (has(p, PART_MONTH) && !p->named_month && p->date.month >= 1 && p->date.month <= 31) {
        p->date.day = p->date.month;
        part = PART_DAY;
    }
    p->date.month = month;
    p->named_month = true;
    return mark_supplied(p, part);
}

static ParseFailure refuse_relative_time(DatetimeParser *p, Bytes word)
{
    error_fill(p->err, SQLSTATE_FEATURE_NOT_SUPPORTED, "date/time value \"%.*s\" is not supported",
               BYTES_ARGS(word));
    error_detail(p->err, "Its value would depend on when it is read.");
    return FAILURE_REPORTED;
}

static ParseFailure read_word(DatetimeParser *p, TimeToken token)
{
    Bytes word = token.text;
    if (token.sign)
        return FAILURE_SYNTAX;
    if (zone_abbreviation(word, &p->offset_s))
        return mark_supplied(p, PART_ZONE);
    if (text_is(word, "am") || text_is(word, "pm")) {
        p->pm = text_is(word, "pm");
        return mark_supplied(p, PART_MERIDIEM);
    }
    if (text_is(word, "ad") || text_is(word, "bc")) {
        p->bc = text_is(word, "bc");
        return mark_supplied(p, PART_ERA);
    }
    if (text_is(word, "at") || text_is(word, "on"))
        return FAILURE_NONE;
    if (text_is(word, "allballs"))
        return mark_supplied(p, PART_TIME | PART_ZONE);
    if (text_is(word, "now") || text_is(word, "today") || text_is(word, "tomorrow") ||
        text_is(word, "yesterday"))
        return refuse_relative_time(p, word);
    if (month_of_name(word))
        return time_only(p) ? FAILURE_SYNTAX : read_month_name(p, month_of_name(word));
    if (is_weekday_name(word))
        return time_only(p) ? FAILURE_SYNTAX : mark_supplied(p, PART_WEEKDAY);
    return read_zone_name(p, token);
}

static ParseFailure read_clock(DatetimeParser *p, Bytes text)
{
    ParseFailure failure = clock_read(text, false, &p->clock);
    if (failure)
        return failure;
    bool too_late = time_only(p) ? p->clock.hours > INT32_MAX : clock_exceeds_day(p->clock);
    return too_late ? FAILURE_FIELD : mark_supplied(p, PART_TIME);
}

static bool ends_in_compound(const TimeTokens *tokens)
{
    return tokens->items[tokens->count - 1].kind == TOKEN_COMPOUND;
}

/* A time may start with a date, which says what offset a named zone has. */
static bool may_be_date(const DatetimeParser *p, const TimeTokens *tokens, size_t i)
{
    if (!time_only(p))
        return !p->after_t && !has(p, PART_MONTH | PART_DAY);
    return i == 0 && tokens->count > 1 &&
           (tokens->items[1].kind == TOKEN_CLOCK || ends_in_compound(tokens));
}

static ParseFailure read_token(DatetimeParser *p, const TimeTokens *tokens, size_t i)
{
    TimeToken token = tokens->items[i];
    switch (token.kind) {
    case TOKEN_NUMBER:
        if (time_only(p) && text_has(token.text, '.') && i == 0 && ends_in_compound(tokens))
            return read_joined_date(p, token.text);
        return read_number(p, token.text);
    case TOKEN_CLOCK:
        return read_clock(p, token.text);
    case TOKEN_COMPOUND:
        return read_compound(p, token, may_be_date(p, tokens, i));
    case TOKEN_SIGNED:
        return read_offset(p, token.sign, token.text);
    case TOKEN_WORD:
        break;
    }
    return read_word(p, token);
}

/* Whether this is the T of ISO 8601, between a date and what may be a time. */
static bool is_time_separator(const DatetimeParser *p, const TimeTokens *tokens, size_t i)
{
    if (i + 1 == tokens->count || tokens->items[i].sign || !text_is(tokens->items[i].text, "t"))
        return false;
    TimeTokenKind next = tokens->items[i + 1].kind;
    return next != TOKEN_SIGNED && next != TOKEN_WORD && (time_only(p) || has(p, PART_DATE));
}

static ParseFailure read_tokens(DatetimeParser *p, const TimeTokens *tokens)
{
    for (size_t i = 0; i < tokens->count; i++) {
        bool is_t = is_time_separator(p, tokens, i);
        ParseFailure failure = is_t ? FAILURE_NONE : read_token(p, tokens, i);
        if (failure)
            return failure;
        p->after_t = is_t && !time_only(p);
    }
    return FAILURE_NONE;
}

static ParseFailure validate_date(DatetimeParser *p)
{
    CivilDate *date = &p->date;
    if (p->short_year && !p->bc)
        date->year += date->year < 70 ? 2000 : 1900;
    if (has(p, PART_YEAR) && date->year == 0)
        return FAILURE_FIELD;
    if (p->bc)
        date->year = 1 - date->year;
    if (p->day_of_year)
        *date = civil_from_days(civil_to_days((CivilDate){ date->year, 1, p->day_of_year }));
    if ((has(p, PART_MONTH) && (date->month < 1 || date->month > 12)) ||
        (has(p, PART_DAY) && (date->day < 1 || date->day > 31)))
        return FAILURE_MONTH_OR_DAY;
    if (has(p, PART_DATE) && date->day > civil_month_length(date->year, date->month))
        return FAILURE_FIELD;
    return FAILURE_NONE;
}

static ParseFailure validate_parts(DatetimeParser *p)
{
    ParseFailure failure = validate_date(p);
    if (failure)
        return failure;
    if (has(p, PART_MERIDIEM)) {
        if (p->clock.hours > 12)
            return FAILURE_FIELD;
        p->clock.hours = p->clock.hours % 12 + (p->pm ? 12 : 0);
    }
    if (!time_only(p))
        return has(p, PART_DATE) ? FAILURE_NONE : FAILURE_SYNTAX;
    if (clock_exceeds_day(p->clock))
        return FAILURE_FIELD;
    bool needs_date = p->zone && !zone_is_fixed(p->zone);
    return has(p, needs_date ? PART_TIME | PART_DATE : PART_TIME) ? FAILURE_NONE : FAILURE_SYNTAX;
}

static bool to_timestamp(const DatetimeParser *p, int64_t *us)
{
    int64_t days = civil_to_days(p->date);
    if (__builtin_mul_overflow(days, US_PER_DAY, us) ||
        __builtin_add_overflow(*us, clock_us(p->clock), us))
        return false;
    if (p->in->type.id == TYPE_TIMESTAMPTZ) {
        const Zone *zone = has(p, PART_ZONE) ? p->zone : p->in->zone;
        int32_t offset_s = zone ? zone_offset_of_local(zone, *us) : p->offset_s;
        if (__builtin_sub_overflow(*us, offset_s * US_PER_SECOND, us))
            return false;
    }
    return timestamp_in_range(*us);
}

static bool to_timetz(const DatetimeParser *p, Value *out)
{
    TimeTz time = { clock_us(p->clock), p->offset_s };
    const Zone *zone = has(p, PART_ZONE) ? p->zone : p->in->zone;
    if (zone && !zone_is_fixed(zone) && !has(p, PART_DATE))
        return error_set(p->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "the time \"%.*s\" has no offset, and that of the time zone varies",
                         BYTES_ARGS(p->in->text));
    int64_t local_us = 0;
    if (has(p, PART_DATE) && !to_timestamp(p, &local_us))
        return parse_failure_report(FAILURE_FIELD, p->in, p->err);
    if (zone)
        time.offset_s = zone_offset_of_local(zone, local_us);
    if (abs(time.offset_s) >= 16 * 3600)
        return parse_failure_report(FAILURE_OFFSET, p->in, p->err);
    *out = value_of_timetz(time);
    return true;
}

static bool to_value(const DatetimeParser *p, Value *out)
{
    if (p->in->type.id == TYPE_TIMETZ)
        return to_timetz(p, out);
    bool date = p->in->type.id == TYPE_DATE;
    *out = value_int(date ? civil_to_days(p->date) : clock_us(p->clock));
    if (time_only(p) || (date ? date_in_range(out->i) : to_timestamp(p, &out->i)))
        return true;
    return error_set(p->err, SQLSTATE_DATETIME_OVERFLOW, "%s out of range: \"%.*s\"",
                     date ? "date" : "timestamp", BYTES_ARGS(p->in->text));
}

static bool read_special(TypeId id, TimeToken token, Value *out)
{
    bool date = id == TYPE_DATE;
    if (!token.sign && text_is(token.text, "epoch"))
        *out = value_int(date ? -UNIX_EPOCH_DAYS : -UNIX_EPOCH_US);
    else if (!token.sign && text_is(token.text, "infinity"))
        *out = value_int(date ? DATE_INFINITY : TIMESTAMP_INFINITY);
    else if (token.sign == '-' && text_is(token.text, "infinity"))
        *out = value_int(date ? DATE_MINUS_INFINITY : TIMESTAMP_MINUS_INFINITY);
    else
        return false;
    return true;
}

bool datetime_parse(const TypeInput *in, Value *out, Error *err)
{
    TimeTokens tokens;
    if (!tokens_split(in, &tokens))
        return parse_failure_report(FAILURE_SYNTAX, in, err);
    if (tokens.count == 1 && in->type.id != TYPE_TIME && in->type.id != TYPE_TIMETZ &&
        read_special(in->type.id, tokens.items[0], out))
        return true;
    DatetimeParser parser = { .in = in, .err = err };
    ParseFailure failure = read_tokens(&parser, &tokens);
    if (!failure)
        failure = validate_parts(&parser);
    bool ok = failure ? parse_failure_report(failure, in, err) : to_value(&parser, out);
    arena_free(&parser.scratch);
    return ok;
}
