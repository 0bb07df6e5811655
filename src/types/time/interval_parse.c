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

typedef enum IntervalUnit {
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
} IntervalUnit;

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

typedef struct IntervalTotal {
    int64_t us;
    int32_t days;
    int32_t months;
    int32_t years;
    bool overflowed;
} IntervalTotal;

/* A number split at its decimal point. The two parts have the same sign. */
typedef struct IntervalAmount {
    int64_t whole;
    double fraction;
} IntervalAmount;

static void add_us(IntervalTotal *total, int64_t count, int64_t size)
{
    total->overflowed |= __builtin_mul_overflow(count, size, &count) ||
                         __builtin_add_overflow(total->us, count, &total->us);
}

static void add_to(IntervalTotal *total, int32_t *field, int64_t count, int64_t size)
{
    int32_t product;
    total->overflowed |= __builtin_mul_overflow(count, size, &product) ||
                         __builtin_add_overflow(*field, product, field);
}

/* Rounds half toward zero. */
static void add_fractional_us(IntervalTotal *total, double us)
{
    double whole = trunc(us);
    add_us(total, (int64_t)whole + (us - whole > 0.5) - (us - whole < -0.5), 1);
}

static void add_fractional_days(IntervalTotal *total, double days)
{
    add_to(total, &total->days, (int64_t)days, 1);
    add_fractional_us(total, (days - trunc(days)) * (double)US_PER_DAY);
}

static void add_amount(IntervalTotal *total, IntervalAmount amount, IntervalUnit unit)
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

static void negate(IntervalTotal *total)
{
    IntervalTotal negated = { .overflowed = total->overflowed };
    add_us(&negated, total->us, -1);
    add_to(&negated, &negated.days, total->days, -1);
    add_to(&negated, &negated.months, total->months, -1);
    add_to(&negated, &negated.years, total->years, -1);
    *total = negated;
}

static IntervalUnit find_unit(Bytes word)
{
    word.len = MIN(word.len, UNIT_LETTERS);
    for (IntervalUnit unit = 0; unit < UNIT_NONE; unit++) {
        for (size_t i = 0; i < COUNT_OF(units[unit].names) && units[unit].names[i]; i++) {
            if (text_is(word, units[unit].names[i]))
                return unit;
        }
    }
    return UNIT_NONE;
}

/* Returns the unit of a last number that has none. */
static IntervalUnit default_unit(Type type)
{
    switch (interval_smallest_field(type)) {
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
typedef struct IntervalParser {
    IntervalTotal total;
    IntervalUnit unit; /* of the next number */
    unsigned supplied; /* a bit for each IntervalUnit, which may appear only once */
    bool minutes_first;
    bool ago;
} IntervalParser;

static ParseFailure mark_supplied(IntervalParser *p, unsigned unit_bits)
{
    if (p->total.overflowed)
        return FAILURE_FIELD;
    if (p->supplied & unit_bits)
        return FAILURE_SYNTAX;
    p->supplied |= unit_bits;
    return FAILURE_NONE;
}

static ParseFailure read_clock(IntervalParser *p, TimeToken token)
{
    ClockTime clock;
    ParseFailure failure = clock_read(token.text, p->minutes_first, &clock);
    if (!failure) {
        /*
         * As in PostgreSQL, this overwrites any time carried over from a fraction of a day later in
         * the text.
         */
        p->total.us = (int64_t)(clock.minutes * 60 + clock.seconds) * US_PER_SECOND + clock.us;
        add_us(&p->total, (int64_t)clock.hours, US_PER_HOUR);
        failure = p->total.overflowed ? FAILURE_FIELD : FAILURE_NONE;
    }
    if (failure)
        return token.sign ? FAILURE_SYNTAX : failure;
    if (token.sign == '-')
        p->total.us = -p->total.us;
    p->unit = UNIT_DAY;
    return mark_supplied(p, CLOCK_UNITS);
}

/* Reads a number such as 3 or 1.5, or years and months written as 1-6. */
static ParseFailure read_number(IntervalParser *p, TimeToken token)
{
    bool negative = token.sign == '-';
    Bytes rest = token.text;
    uint64_t whole = scan_number(&rest);
    IntervalAmount amount = { 0 };
    if (whole > (uint64_t)INT64_MAX + negative)
        return FAILURE_FIELD;
    if (scan_char(&rest, '-')) {
        uint64_t months = scan_number(&rest);
        if (months > 11)
            return FAILURE_FIELD;
        if (rest.len)
            return FAILURE_SYNTAX;
        whole = MIN(whole, INT32_MAX) * 12 + months;
        p->unit = UNIT_MONTH;
    } else if (rest.len && !fraction_read(rest, &amount.fraction)) {
        return FAILURE_SYNTAX;
    }
    IntervalUnit unit = p->unit;
    if (unit == UNIT_NONE)
        return FAILURE_SYNTAX;
    amount.whole = (int64_t)(negative ? 0 - whole : whole);
    amount.fraction = negative ? -amount.fraction : amount.fraction;
    add_amount(&p->total, amount, unit);
    if (unit == UNIT_HOUR)
        p->unit = UNIT_DAY;
    return mark_supplied(p,
                         unit == UNIT_SECOND && amount.fraction != 0 ? SECOND_UNITS : 1U << unit);
}

static ParseFailure read_token(IntervalParser *p, TimeToken token)
{
    if (token.kind == TOKEN_CLOCK || (token.kind == TOKEN_SIGNED && text_has(token.text, ':')))
        return read_clock(p, token);
    if (token.kind != TOKEN_WORD)
        return read_number(p, token);
    bool ago = text_is(token.text, "ago");
    p->ago |= ago;
    p->unit = find_unit(token.text);
    return token.sign || (p->unit == UNIT_NONE && !ago) ? FAILURE_SYNTAX : FAILURE_NONE;
}

static ParseFailure read_words(const TypeInput *in, IntervalTotal *total)
{
    TimeTokens tokens;
    if (!tokens_split(in, &tokens))
        return FAILURE_SYNTAX;
    IntervalParser parser = {
        .unit = default_unit(in->type),
        .minutes_first = interval_fields(in->type) == (INTERVAL_MINUTE | INTERVAL_SECOND),
    };
    for (size_t i = tokens.count; i-- > 0;) {
        ParseFailure failure = read_token(&parser, tokens.items[i]);
        if (failure)
            return failure;
    }
    if (parser.ago)
        negate(&parser.total);
    *total = parser.total;
    return parser.supplied ? FAILURE_NONE : FAILURE_SYNTAX;
}

/* The syntax of one half of an ISO 8601 duration: the date before the T, or the time after it. */
typedef struct IsoSyntax {
    const char *letters;
    IntervalUnit
        units[4];      /* the unit of each letter; the first three are also the positional fields */
    char separator;    /* between positional fields */
    size_t packed_len; /* the number of digits when they have no separators */
    char end;
} IsoSyntax;

static const IsoSyntax iso_date = {
    "YMDW", { UNIT_YEAR, UNIT_MONTH, UNIT_DAY, UNIT_WEEK }, '-', 8, 'T'
};
static const IsoSyntax iso_time = { "HMS", { UNIT_HOUR, UNIT_MINUTE, UNIT_SECOND }, ':', 6, '\0' };

static ParseFailure take_iso_amount(const char **at, IntervalAmount *out)
{
    if (!is_digit(**at) && **at != '-' && **at != '.')
        return FAILURE_SYNTAX;
    char *end;
    errno = 0;
    double number = strtod(*at, &end);
    if (end == *at || errno)
        return FAILURE_SYNTAX;
    if (!(fabs(number) <= 1e15))
        return FAILURE_FIELD;
    *at = end;
    *out = (IntervalAmount){ (int64_t)number, number - trunc(number) };
    return FAILURE_NONE;
}

static bool ends_section(const IsoSyntax *syntax, char c)
{
    return c == '\0' || c == syntax->end;
}

/*
 * Reads 0001-02-03 or 04:05:06, of which the later fields are optional. `amount` is the first
 * field.
 */
static ParseFailure read_iso_positions(const IsoSyntax *syntax, const char **at,
                                       IntervalAmount amount, IntervalTotal *total)
{
    for (size_t i = 0;; i++) {
        add_amount(total, amount, syntax->units[i]);
        if (ends_section(syntax, **at))
            return FAILURE_NONE;
        if (i == 2 || *(*at)++ != syntax->separator)
            return FAILURE_SYNTAX;
        ParseFailure failure = take_iso_amount(at, &amount);
        if (failure)
            return failure;
    }
}

/* Adds 00010203 or 040506. PostgreSQL treats a fraction after the time as one of a microsecond. */
static void add_iso_packed(const IsoSyntax *syntax, IntervalAmount amount, IntervalTotal *total)
{
    add_amount(total, (IntervalAmount){ .whole = amount.whole / 10000 }, syntax->units[0]);
    add_amount(total, (IntervalAmount){ .whole = amount.whole / 100 % 100 }, syntax->units[1]);
    add_amount(total, (IntervalAmount){ .whole = amount.whole % 100 }, syntax->units[2]);
    add_amount(total, (IntervalAmount){ .fraction = amount.fraction },
               syntax == &iso_date ? UNIT_DAY : UNIT_MICROSECOND);
}

static ParseFailure read_iso_section(const IsoSyntax *syntax, const char **at, IntervalTotal *total)
{
    for (bool first = true; !ends_section(syntax, **at) && !total->overflowed; first = false) {
        size_t digits = strspn(*at + (**at == '-'), "0123456789");
        IntervalAmount amount;
        ParseFailure failure = take_iso_amount(at, &amount);
        if (failure)
            return failure;
        const char *letter = **at ? strchr(syntax->letters, **at) : NULL;
        if (letter) {
            add_amount(total, amount, syntax->units[letter - syntax->letters]);
            ++*at;
        } else if (!first) {
            return FAILURE_SYNTAX;
        } else if (digits == syntax->packed_len && ends_section(syntax, **at)) {
            add_iso_packed(syntax, amount, total);
        } else {
            return read_iso_positions(syntax, at, amount, total);
        }
    }
    return FAILURE_NONE;
}

static ParseFailure read_iso(const TypeInput *in, IntervalTotal *total)
{
    const char *at = arena_string(in->arena, in->text) + 1;
    ParseFailure failure = read_iso_section(&iso_date, &at, total);
    if (!failure && *at == 'T') {
        at++;
        failure = read_iso_section(&iso_time, &at, total);
    }
    return failure;
}

bool interval_parse(const TypeInput *in, Value *out, Error *err)
{
    IntervalTotal total = { 0 };
    bool iso = in->text.len > 1 && in->text.data[0] == 'P';
    ParseFailure failure = iso ? read_iso(in, &total) : read_words(in, &total);
    if (failure || total.overflowed)
        return parse_failure_report(failure ? failure : FAILURE_FIELD, in, err);
    Interval interval = { .us = total.us, .days = total.days };
    if (__builtin_add_overflow((int64_t)total.years * 12, total.months, &interval.months))
        return error_set(err, SQLSTATE_DATETIME_OVERFLOW, "interval out of range");
    *out = value_of_interval(in->arena, interval);
    return true;
}
