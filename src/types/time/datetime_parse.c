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

#include "time_internal.h"
#include "types/scan.h"
#include "zone_internal.h"

typedef enum Part {
    PART_YEAR = 1 << 0,
    PART_MONTH = 1 << 1,
    PART_DAY = 1 << 2,
    PART_TIME = 1 << 3,
    PART_ZONE = 1 << 4,
    PART_ERA = 1 << 5,
    PART_MERIDIEM = 1 << 6,
    PART_WEEKDAY = 1 << 7,
    PART_DATE = PART_YEAR | PART_MONTH | PART_DAY
} Part;

typedef struct Reading {
    const TypeInput *in;
    Error *err;
    Arena scratch; /* for a zone that the text names */
    unsigned seen; /* the DatetimePart flags supplied so far */
    Civil date;
    int day_of_year; /* instead of month and day, if not 0 */
    Clock clock;
    const Zone *zone; /* NULL if `offset_s` applies */
    int32_t offset_s;
    bool short_year;
    bool named_month;
    bool bc;
    bool pm;
    bool after_t; /* the previous token was the T of ISO 8601 */
} Reading;

static bool has(const Reading *r, unsigned parts)
{
    return (r->seen & parts) == parts;
}

static Fault supply(Reading *r, unsigned parts)
{
    if (r->seen & parts)
        return FAULT_SYNTAX;
    r->seen |= parts;
    return FAULT_NONE;
}

static bool time_only(const Reading *r)
{
    return r->in->type.id == TYPE_TIME;
}

static int take_two_digits(Bytes *digits)
{
    return (int)digits_value(take_bytes(digits, 2));
}

static int64_t clock_us(Clock clock)
{
    return (int64_t)((clock.hours * 60 + clock.minutes) * 60 + clock.seconds) * US_PER_SECOND +
           clock.us;
}

static bool clock_exceeds_day(Clock clock)
{
    return clock.hours > 24 || clock.minutes > 59 || clock.seconds > 60 ||
           clock_us(clock) > US_PER_DAY;
}

/* Reads hhmm or hhmmss, with an optional fraction of a second. */
static Fault read_packed_time(Reading *r, Bytes text)
{
    Bytes digits = scan_while(&text, is_digit);
    double fraction = 0;
    if ((digits.len != 4 && digits.len != 6) || (text.len && !fraction_read(text, &fraction)))
        return FAULT_SYNTAX;
    r->clock.hours = (uint64_t)take_two_digits(&digits);
    r->clock.minutes = (uint64_t)take_two_digits(&digits);
    r->clock.seconds = (uint64_t)take_two_digits(&digits);
    r->clock.us = llrint(fraction * US_PER_SECOND);
    return supply(r, PART_TIME);
}

/* Reads yymmdd, or the same with a longer year. */
static Fault read_packed_date(Reading *r, Bytes digits)
{
    r->short_year = digits.len == 6;
    uint64_t year = digits_value(take_bytes(&digits, digits.len - 4));
    if (year > INT32_MAX)
        return FAULT_FIELD;
    r->date.year = (int64_t)year;
    r->date.month = take_two_digits(&digits);
    r->date.day = take_two_digits(&digits);
    return supply(r, PART_DATE);
}

static Part next_date_part(const Reading *r, bool long_number, bool named_month)
{
    switch (r->seen & PART_DATE) {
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

static Fault read_date_number(Reading *r, Bytes digits, bool named_month)
{
    uint64_t number = digits_value(digits);
    if (number > INT32_MAX)
        return FAULT_FIELD;
    if (has(r, PART_DATE))
        return read_packed_time(r, digits);
    if ((r->seen & PART_DATE) == PART_YEAR && digits.len == 3 && number >= 1 && number <= 366) {
        r->day_of_year = (int)number;
        return supply(r, PART_MONTH | PART_DAY);
    }
    Part part = next_date_part(r, digits.len > 2, named_month);
    if (part == PART_YEAR) {
        r->date.year = (int64_t)number;
        r->short_year = digits.len <= 2;
    } else {
        *(part == PART_MONTH ? &r->date.month : &r->date.day) = (int)number;
    }
    return supply(r, part);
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
static Fault read_joined_date(Reading *r, Bytes text)
{
    bool named_month = false;
    Bytes piece;
    for (Bytes rest = text; rest.len;) {
        if (!take_piece(&rest, &piece))
            return FAULT_SYNTAX;
        if (is_digit(piece.data[0]))
            continue;
        named_month = true;
        r->date.month = month_of_name(piece);
        if (!r->date.month || supply(r, PART_MONTH))
            return FAULT_SYNTAX;
    }
    for (Bytes rest = text; take_piece(&rest, &piece);) {
        Fault fault =
            is_digit(piece.data[0]) ? read_date_number(r, piece, named_month) : FAULT_NONE;
        if (fault)
            return fault;
    }
    return (r->seen & ~PART_ZONE) == PART_DATE ? FAULT_NONE : FAULT_SYNTAX;
}

/* Reads an offset from UTC: h, hhmm, h:m or h:m:s. */
static Fault read_offset(Reading *r, int sign, Bytes text)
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
        return FAULT_OFFSET;
    r->offset_s = (int32_t)((hours * 60 + minutes) * 60 + seconds) * (sign == '-' ? -1 : 1);
    return text.len ? FAULT_SYNTAX : supply(r, PART_ZONE);
}

static Fault read_zone_name(Reading *r, Token token)
{
    char *name = arena_string(&r->scratch, token.text);
    for (char *c = name; *c; c++)
        *c = (char)to_lower(*c);
    if (zone_lookup(&r->scratch, name, &r->zone, r->err))
        return supply(r, PART_ZONE);
    return token.kind == TOKEN_WORD ? FAULT_SYNTAX : FAULT_REPORTED;
}

/* After the date, a compound token is a zone's name, or a time with an offset such as 103000-08. */
static Fault read_compound(Reading *r, Token token, bool may_be_date)
{
    if (may_be_date)
        return read_joined_date(r, token.text);
    if (!is_digit(token.text.data[0]))
        return r->after_t ? FAULT_SYNTAX : read_zone_name(r, token);
    Bytes time = scan_while(&token.text, is_digit);
    if (has(r, PART_TIME) || !scan_char(&token.text, '-'))
        return FAULT_SYNTAX;
    Fault fault = read_offset(r, '-', token.text);
    return fault ? fault : read_packed_time(r, time);
}

static Fault read_number(Reading *r, Bytes text)
{
    bool fractional = text_has(text, '.');
    if (r->after_t || time_only(r))
        return read_packed_time(r, text);
    if (fractional)
        return r->seen & PART_DATE ? read_packed_time(r, text) : read_joined_date(r, text);
    if (text.len >= 6 && !(r->seen & PART_DATE && has(r, PART_TIME)))
        return has(r, PART_DATE) ? read_packed_time(r, text) : read_packed_date(r, text);
    return read_date_number(r, text, r->named_month);
}

static Fault read_month_name(Reading *r, int month)
{
    /* In "8 January", the number turns out to have been the day. */
    Part part = PART_MONTH;
    if (has(r, PART_MONTH) && !r->named_month && r->date.month >= 1 && r->date.month <= 31) {
        r->date.day = r->date.month;
        part = PART_DAY;
    }
    r->date.month = month;
    r->named_month = true;
    return supply(r, part);
}

static Fault refuse_moving_time(Reading *r, Bytes word)
{
    error_fill(r->err, SQLSTATE_FEATURE_NOT_SUPPORTED, "date/time value \"%.*s\" is not supported",
               BYTES_ARGS(word));
    error_detail(r->err, "Its value would depend on when it is read.");
    return FAULT_REPORTED;
}

static Fault read_word(Reading *r, Token token)
{
    Bytes word = token.text;
    if (token.sign)
        return FAULT_SYNTAX;
    if (zone_abbreviation(word, &r->offset_s))
        return supply(r, PART_ZONE);
    if (text_is(word, "am") || text_is(word, "pm")) {
        r->pm = text_is(word, "pm");
        return supply(r, PART_MERIDIEM);
    }
    if (text_is(word, "ad") || text_is(word, "bc")) {
        r->bc = text_is(word, "bc");
        return supply(r, PART_ERA);
    }
    if (text_is(word, "at") || text_is(word, "on"))
        return FAULT_NONE;
    if (text_is(word, "allballs"))
        return supply(r, PART_TIME | PART_ZONE);
    if (text_is(word, "now") || text_is(word, "today") || text_is(word, "tomorrow") ||
        text_is(word, "yesterday"))
        return refuse_moving_time(r, word);
    if (month_of_name(word))
        return time_only(r) ? FAULT_SYNTAX : read_month_name(r, month_of_name(word));
    if (is_weekday_name(word))
        return time_only(r) ? FAULT_SYNTAX : supply(r, PART_WEEKDAY);
    return read_zone_name(r, token);
}

static Fault read_clock(Reading *r, Bytes text)
{
    Fault fault = clock_read(text, false, &r->clock);
    if (fault)
        return fault;
    bool too_late = time_only(r) ? r->clock.hours > INT32_MAX : clock_exceeds_day(r->clock);
    return too_late ? FAULT_FIELD : supply(r, PART_TIME);
}

static bool ends_in_compound(const Tokens *tokens)
{
    return tokens->items[tokens->count - 1].kind == TOKEN_COMPOUND;
}

/* A time may start with a date, which says what offset a named zone has. */
static bool may_be_date(const Reading *r, const Tokens *tokens, size_t i)
{
    if (!time_only(r))
        return !r->after_t && !has(r, PART_MONTH | PART_DAY);
    return i == 0 && tokens->count > 1 &&
           (tokens->items[1].kind == TOKEN_CLOCK || ends_in_compound(tokens));
}

static Fault read_token(Reading *r, const Tokens *tokens, size_t i)
{
    Token token = tokens->items[i];
    switch (token.kind) {
    case TOKEN_NUMBER:
        if (time_only(r) && text_has(token.text, '.') && i == 0 && ends_in_compound(tokens))
            return read_joined_date(r, token.text);
        return read_number(r, token.text);
    case TOKEN_CLOCK:
        return read_clock(r, token.text);
    case TOKEN_COMPOUND:
        return read_compound(r, token, may_be_date(r, tokens, i));
    case TOKEN_SIGNED:
        return read_offset(r, token.sign, token.text);
    case TOKEN_WORD:
        break;
    }
    return read_word(r, token);
}

/* Whether this is the T of ISO 8601, between a date and what may be a time. */
static bool announces_time(const Reading *r, const Tokens *tokens, size_t i)
{
    if (i + 1 == tokens->count || tokens->items[i].sign || !text_is(tokens->items[i].text, "t"))
        return false;
    TokenKind next = tokens->items[i + 1].kind;
    return next != TOKEN_SIGNED && next != TOKEN_WORD && (time_only(r) || has(r, PART_DATE));
}

static Fault read_tokens(Reading *r, const Tokens *tokens)
{
    for (size_t i = 0; i < tokens->count; i++) {
        bool is_t = announces_time(r, tokens, i);
        Fault fault = is_t ? FAULT_NONE : read_token(r, tokens, i);
        if (fault)
            return fault;
        r->after_t = is_t && !time_only(r);
    }
    return FAULT_NONE;
}

static Fault settle_date(Reading *r)
{
    Civil *date = &r->date;
    if (r->short_year && !r->bc)
        date->year += date->year < 70 ? 2000 : 1900;
    if (has(r, PART_YEAR) && date->year == 0)
        return FAULT_FIELD;
    if (r->bc)
        date->year = 1 - date->year;
    if (r->day_of_year)
        *date = civil_from_days(civil_to_days((Civil){ date->year, 1, r->day_of_year }));
    if ((has(r, PART_MONTH) && (date->month < 1 || date->month > 12)) ||
        (has(r, PART_DAY) && (date->day < 1 || date->day > 31)))
        return FAULT_MONTH_OR_DAY;
    if (has(r, PART_DATE) && date->day > civil_month_length(date->year, date->month))
        return FAULT_FIELD;
    return FAULT_NONE;
}

static Fault settle(Reading *r)
{
    Fault fault = settle_date(r);
    if (fault)
        return fault;
    if (has(r, PART_MERIDIEM)) {
        if (r->clock.hours > 12)
            return FAULT_FIELD;
        r->clock.hours = r->clock.hours % 12 + (r->pm ? 12 : 0);
    }
    if (!time_only(r))
        return has(r, PART_DATE) ? FAULT_NONE : FAULT_SYNTAX;
    if (clock_exceeds_day(r->clock))
        return FAULT_FIELD;
    bool needs_date = r->zone && !zone_is_fixed(r->zone);
    return has(r, needs_date ? PART_TIME | PART_DATE : PART_TIME) ? FAULT_NONE : FAULT_SYNTAX;
}

static bool to_timestamp(const Reading *r, int64_t *us)
{
    int64_t days = civil_to_days(r->date);
    if (__builtin_mul_overflow(days, US_PER_DAY, us) ||
        __builtin_add_overflow(*us, clock_us(r->clock), us))
        return false;
    if (r->in->type.id == TYPE_TIMESTAMPTZ) {
        const Zone *zone = has(r, PART_ZONE) ? r->zone : r->in->zone;
        int32_t offset_s = zone ? zone_offset_of_local(zone, *us) : r->offset_s;
        if (__builtin_sub_overflow(*us, offset_s * US_PER_SECOND, us))
            return false;
    }
    return timestamp_in_range(*us);
}

static bool to_value(const Reading *r, Value *out)
{
    bool date = r->in->type.id == TYPE_DATE;
    *out = value_int(date ? civil_to_days(r->date) : clock_us(r->clock));
    if (time_only(r) || (date ? date_in_range(out->i) : to_timestamp(r, &out->i)))
        return true;
    return error_set(r->err, SQLSTATE_DATETIME_OVERFLOW, "%s out of range: \"%.*s\"",
                     date ? "date" : "timestamp", BYTES_ARGS(r->in->text));
}

static bool read_special(TypeId id, Token token, Value *out)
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
    Tokens tokens;
    if (!tokens_split(in, &tokens))
        return fault_report(FAULT_SYNTAX, in, err);
    if (tokens.count == 1 && in->type.id != TYPE_TIME &&
        read_special(in->type.id, tokens.items[0], out))
        return true;
    Reading reading = { .in = in, .err = err };
    Fault fault = read_tokens(&reading, &tokens);
    if (!fault)
        fault = settle(&reading);
    bool ok = fault ? fault_report(fault, in, err) : to_value(&reading, out);
    arena_free(&reading.scratch);
    return ok;
}
