/*
 * Parses intervals as PostgreSQL does with IntervalStyle "postgres". It accepts PostgreSQL's own
 * style ("1 year 2 mons 03:00"), the SQL standard's ("1-2 3 4:05:06") and ISO 8601 ("P1Y2MT3H",
 * "P0001-02-00T03:00:00").
 *
 * The fraction of a field is carried into the smaller fields in floating point, so the order of
 * those operations affects the result.
 */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "time_internal.h"
#include "types/scan.h"

typedef enum Unit {
    UNIT_MICROSECOND,
    UNIT_MILLISECOND,
    UNIT_SECOND,
    UNIT_MINUTE,
    UNIT_HOUR,
    UNIT_DAY,
    UNIT_WEEK,
    UNIT_MONTH,
    UNIT_YEAR,
    UNIT_DECADE,
    UNIT_CENTURY,
    UNIT_MILLENNIUM,
    UNIT_NONE
} Unit;

enum {
    SECOND_UNITS = (1 << UNIT_MINUTE) - 1,
    CLOCK_UNITS = (1 << UNIT_DAY) - 1,
    UNIT_LETTERS = 10 /* PostgreSQL looks no further into a unit's name */
};

static const struct {
    int64_t size; /* in microseconds, days, months or years */
    const char *names[6];
} units[UNIT_NONE] = {
    [UNIT_MICROSECOND] = { 1, { "us", "usec", "usecs", "usecond", "useconds", "microsecon" } },
    [UNIT_MILLISECOND] = { 1000, { "ms", "msec", "msecs", "msecond", "mseconds", "millisecon" } },
    [UNIT_SECOND] = { US_PER_SECOND, { "s", "sec", "secs", "second", "seconds" } },
    [UNIT_MINUTE] = { US_PER_MINUTE, { "m", "min", "mins", "minute", "minutes" } },
    [UNIT_HOUR] = { US_PER_HOUR, { "h", "hr", "hrs", "hour", "hours" } },
    [UNIT_DAY] = { 1, { "d", "day", "days" } },
    [UNIT_WEEK] = { 7, { "w", "week", "weeks" } },
    [UNIT_MONTH] = { 1, { "mon", "mons", "month", "months" } },
    [UNIT_YEAR] = { 1, { "y", "yr", "yrs", "year", "years" } },
    [UNIT_DECADE] = { 10, { "dec", "decs", "decade", "decades" } },
    [UNIT_CENTURY] = { 100, { "c", "cent", "century", "centuries" } },
    [UNIT_MILLENNIUM] = { 1000, { "mil", "mils", "millennia", "millennium" } },
};

typedef struct Total {
    int64_t us;
    int32_t days;
    int32_t months;
    int32_t years;
    bool overflowed;
} Total;

/* A number split at its decimal point. The two parts have the same sign. */
typedef struct Amount {
    int64_t whole;
    double fraction;
} Amount;

static void add_us(Total *total, int64_t count, int64_t size)
{
    total->overflowed |= __builtin_mul_overflow(count, size, &count) ||
                         __builtin_add_overflow(total->us, count, &total->us);
}

static void add_to(Total *total, int32_t *field, int64_t count, int64_t size)
{
    int32_t product;
    total->overflowed |= __builtin_mul_overflow(count, size, &product) ||
                         __builtin_add_overflow(*field, product, field);
}

/* Rounds half toward zero. */
static void add_fractional_us(Total *total, double us)
{
    double whole = trunc(us);
    add_us(total, (int64_t)whole + (us - whole > 0.5) - (us - whole < -0.5), 1);
}

static void add_fractional_days(Total *total, double days)
{
    add_to(total, &total->days, (int64_t)days, 1);
    add_fractional_us(total, (days - trunc(days)) * (double)US_PER_DAY);
}

static void add_amount(Total *total, Amount amount, Unit unit)
{
    int64_t size = units[unit].size;
    double part = amount.fraction * (double)size;
    if (unit < UNIT_DAY) {
        add_us(total, amount.whole, size);
        add_fractional_us(total, part);
    } else if (unit < UNIT_MONTH) {
        add_to(total, &total->days, amount.whole, size);
        add_fractional_days(total, part);
    } else if (unit == UNIT_MONTH) {
        add_to(total, &total->months, amount.whole, size);
        add_fractional_days(total, part * DAYS_PER_MONTH);
    } else {
        add_to(total, &total->years, amount.whole, size);
        add_to(total, &total->months, llrint(part * 12), 1);
    }
}

static void negate(Total *total)
{
    Total negated = { .overflowed = total->overflowed };
    add_us(&negated, total->us, -1);
    add_to(&negated, &negated.days, total->days, -1);
    add_to(&negated, &negated.months, total->months, -1);
    add_to(&negated, &negated.years, total->years, -1);
    *total = negated;
}

static Unit find_unit(Bytes word)
{
    word.len = MIN(word.len, UNIT_LETTERS);
    for (Unit unit = 0; unit < UNIT_NONE; unit++) {
        for (size_t i = 0; i < COUNT_OF(units[unit].names) && units[unit].names[i]; i++) {
            if (text_is(word, units[unit].names[i]))
                return unit;
        }
    }
    return UNIT_NONE;
}

/* Returns the unit of a last number that has none. */
static Unit default_unit(Type type)
{
    switch (interval_least_field(type)) {
    case INTERVAL_YEAR:
        return UNIT_YEAR;
    case INTERVAL_MONTH:
        return UNIT_MONTH;
    case INTERVAL_DAY:
        return UNIT_DAY;
    case INTERVAL_HOUR:
        return UNIT_HOUR;
    case INTERVAL_MINUTE:
        return UNIT_MINUTE;
    default:
        return UNIT_SECOND;
    }
}

/* The tokens are read backwards, so that a unit is known before its number. */
typedef struct Reading {
    Total total;
    Unit unit;         /* of the next number */
    unsigned supplied; /* a bit for each Unit, which may appear only once */
    bool minutes_first;
    bool ago;
} Reading;

static Fault supply(Reading *r, unsigned unit_bits)
{
    if (r->total.overflowed)
        return FAULT_FIELD;
    if (r->supplied & unit_bits)
        return FAULT_SYNTAX;
    r->supplied |= unit_bits;
    return FAULT_NONE;
}

static Fault read_clock(Reading *r, Token token)
{
    Clock clock;
    Fault fault = clock_read(token.text, r->minutes_first, &clock);
    if (!fault) {
        /*
         * As in PostgreSQL, this overwrites any time carried over from a fraction of a day later in
         * the text.
         */
        r->total.us = (int64_t)(clock.minutes * 60 + clock.seconds) * US_PER_SECOND + clock.us;
        add_us(&r->total, (int64_t)clock.hours, US_PER_HOUR);
        fault = r->total.overflowed ? FAULT_FIELD : FAULT_NONE;
    }
    if (fault)
        return token.sign ? FAULT_SYNTAX : fault;
    if (token.sign == '-')
        r->total.us = -r->total.us;
    r->unit = UNIT_DAY;
    return supply(r, CLOCK_UNITS);
}

/* Reads a number such as 3 or 1.5, or years and months written as 1-6. */
static Fault read_number(Reading *r, Token token)
{
    bool negative = token.sign == '-';
    Bytes rest = token.text;
    uint64_t whole = scan_number(&rest);
    Amount amount = { 0 };
    if (whole > (uint64_t)INT64_MAX + negative)
        return FAULT_FIELD;
    if (scan_char(&rest, '-')) {
        uint64_t months = scan_number(&rest);
        if (months > 11)
            return FAULT_FIELD;
        if (rest.len)
            return FAULT_SYNTAX;
        whole = MIN(whole, INT32_MAX) * 12 + months;
        r->unit = UNIT_MONTH;
    } else if (rest.len && !fraction_read(rest, &amount.fraction)) {
        return FAULT_SYNTAX;
    }
    Unit unit = r->unit;
    if (unit == UNIT_NONE)
        return FAULT_SYNTAX;
    amount.whole = (int64_t)(negative ? 0 - whole : whole);
    amount.fraction = negative ? -amount.fraction : amount.fraction;
    add_amount(&r->total, amount, unit);
    if (unit == UNIT_HOUR)
        r->unit = UNIT_DAY;
    return supply(r, unit == UNIT_SECOND && amount.fraction != 0 ? SECOND_UNITS : 1U << unit);
}

static Fault read_token(Reading *r, Token token)
{
    if (token.kind == TOKEN_CLOCK || (token.kind == TOKEN_SIGNED && text_has(token.text, ':')))
        return read_clock(r, token);
    if (token.kind != TOKEN_WORD)
        return read_number(r, token);
    bool ago = text_is(token.text, "ago");
    r->ago |= ago;
    r->unit = find_unit(token.text);
    return token.sign || (r->unit == UNIT_NONE && !ago) ? FAULT_SYNTAX : FAULT_NONE;
}

static Fault read_words(const TypeInput *in, Total *total)
{
    Tokens tokens;
    if (!tokens_split(in, &tokens))
        return FAULT_SYNTAX;
    Reading reading = {
        .unit = default_unit(in->type),
        .minutes_first = interval_fields(in->type) == (INTERVAL_MINUTE | INTERVAL_SECOND),
    };
    for (size_t i = tokens.count; i-- > 0;) {
        Fault fault = read_token(&reading, tokens.items[i]);
        if (fault)
            return fault;
    }
    if (reading.ago)
        negate(&reading.total);
    *total = reading.total;
    return reading.supplied ? FAULT_NONE : FAULT_SYNTAX;
}

/* The syntax of one half of an ISO 8601 duration: the date before the T, or the time after it. */
typedef struct IsoHalf {
    const char *letters;
    Unit units[4];     /* the unit of each letter; the first three are also the positional fields */
    char separator;    /* between positional fields */
    size_t packed_len; /* the number of digits when they have no separators */
    char end;
} IsoHalf;

static const IsoHalf iso_date = {
    "YMDW", { UNIT_YEAR, UNIT_MONTH, UNIT_DAY, UNIT_WEEK }, '-', 8, 'T'
};
static const IsoHalf iso_time = { "HMS", { UNIT_HOUR, UNIT_MINUTE, UNIT_SECOND }, ':', 6, '\0' };

static Fault take_iso_amount(const char **at, Amount *out)
{
    if (!is_digit(**at) && **at != '-' && **at != '.')
        return FAULT_SYNTAX;
    char *end;
    errno = 0;
    double number = strtod(*at, &end);
    if (end == *at || errno)
        return FAULT_SYNTAX;
    if (!(fabs(number) <= 1e15))
        return FAULT_FIELD;
    *at = end;
    *out = (Amount){ (int64_t)number, number - trunc(number) };
    return FAULT_NONE;
}

static bool ends_half(const IsoHalf *half, char c)
{
    return c == '\0' || c == half->end;
}

/*
 * Reads 0001-02-03 or 04:05:06, of which the later fields are optional. `amount` is the first
 * field.
 */
static Fault read_iso_positions(const IsoHalf *half, const char **at, Amount amount, Total *total)
{
    for (size_t i = 0;; i++) {
        add_amount(total, amount, half->units[i]);
        if (ends_half(half, **at))
            return FAULT_NONE;
        if (i == 2 || *(*at)++ != half->separator)
            return FAULT_SYNTAX;
        Fault fault = take_iso_amount(at, &amount);
        if (fault)
            return fault;
    }
}

/* Adds 00010203 or 040506. PostgreSQL treats a fraction after the time as one of a microsecond. */
static void add_iso_packed(const IsoHalf *half, Amount amount, Total *total)
{
    add_amount(total, (Amount){ .whole = amount.whole / 10000 }, half->units[0]);
    add_amount(total, (Amount){ .whole = amount.whole / 100 % 100 }, half->units[1]);
    add_amount(total, (Amount){ .whole = amount.whole % 100 }, half->units[2]);
    add_amount(total, (Amount){ .fraction = amount.fraction },
               half == &iso_date ? UNIT_DAY : UNIT_MICROSECOND);
}

static Fault read_iso_half(const IsoHalf *half, const char **at, Total *total)
{
    for (bool first = true; !ends_half(half, **at) && !total->overflowed; first = false) {
        size_t digits = strspn(*at + (**at == '-'), "0123456789");
        Amount amount;
        Fault fault = take_iso_amount(at, &amount);
        if (fault)
            return fault;
        const char *letter = **at ? strchr(half->letters, **at) : NULL;
        if (letter) {
            add_amount(total, amount, half->units[letter - half->letters]);
            ++*at;
        } else if (!first) {
            return FAULT_SYNTAX;
        } else if (digits == half->packed_len && ends_half(half, **at)) {
            add_iso_packed(half, amount, total);
        } else {
            return read_iso_positions(half, at, amount, total);
        }
    }
    return FAULT_NONE;
}

static Fault read_iso(const TypeInput *in, Total *total)
{
    const char *at = arena_string(in->arena, in->text) + 1;
    Fault fault = read_iso_half(&iso_date, &at, total);
    if (!fault && *at == 'T') {
        at++;
        fault = read_iso_half(&iso_time, &at, total);
    }
    return fault;
}

bool interval_parse(const TypeInput *in, Value *out, Error *err)
{
    Total total = { 0 };
    bool iso = in->text.len > 1 && in->text.data[0] == 'P';
    Fault fault = iso ? read_iso(in, &total) : read_words(in, &total);
    if (fault || total.overflowed)
        return fault_report(fault ? fault : FAULT_FIELD, in, err);
    Interval interval = { .us = total.us, .days = total.days };
    if (__builtin_add_overflow((int64_t)total.years * 12, total.months, &interval.months))
        return error_set(err, SQLSTATE_DATETIME_OVERFLOW, "interval out of range");
    *out = value_of_interval(in->arena, interval);
    return true;
}
