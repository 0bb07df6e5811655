/* Declares what the implementations of dates, times and intervals share. */
#pragma once

#include "freshet/types/datetime.h"
#include "types/type_class.h"

enum { MAX_TOKENS = 25, MAX_SECOND_PLACES = 6, DAYS_PER_MONTH = 30 };

/* Why a text could not be parsed as a date, a time or an interval. */
typedef enum ParseFailure {
    FAILURE_NONE,
    FAILURE_SYNTAX,
    FAILURE_FIELD,        /* a field is out of range */
    FAILURE_MONTH_OR_DAY, /* the same, and perhaps the two are swapped */
    FAILURE_OFFSET,       /* a zone offset is out of range */
    FAILURE_REPORTED      /* the Error is already filled */
} ParseFailure;

/* Fills `err` with PostgreSQL's message, and returns false. */
bool parse_failure_report(ParseFailure failure, const TypeInput *in, Error *err);

typedef enum TimeTokenKind {
    TOKEN_NUMBER,   /* 12  12.5  .5 */
    TOKEN_CLOCK,    /* 10:30:00.5 */
    TOKEN_COMPOUND, /* 2024-01-31  jan/31/2024  Europe/Paris  1-2 */
    TOKEN_SIGNED,   /* +05:30  -1.5 */
    TOKEN_WORD      /* january  -infinity */
} TimeTokenKind;

typedef struct TimeToken {
    TimeTokenKind kind;
    int sign;   /* '+', '-' or 0 */
    Bytes text; /* without the sign */
} TimeToken;

typedef struct TimeTokens {
    TimeToken items[MAX_TOKENS];
    size_t count;
} TimeTokens;

/*
 * Splits text into tokens as PostgreSQL does. Returns false if it is too long or has an unexpected
 * byte.
 */
bool tokens_split(const TypeInput *in, TimeTokens *out);

/*
 * These accept English names, whole or abbreviated. month_of_name counts from 1, and returns 0 for
 * no month.
 */
int month_of_name(Bytes word);
bool is_weekday_name(Bytes word);

/* Reads a decimal point and any digits after it. Returns false if anything else follows. */
bool fraction_read(Bytes text, double *out);

typedef struct ClockTime {
    uint64_t hours;
    uint64_t minutes;
    uint64_t seconds;
    int64_t us;
} ClockTime;

/*
 * Reads h:m, h:m:s[.f] or m:s.f. Two whole numbers mean m:s if `minutes_first`. The range of the
 * hours is left to the caller.
 */
ParseFailure clock_read(Bytes text, bool minutes_first, ClockTime *out);

/* Appends hh:mm:ss, and the fraction of a second if there is one. */
void clock_put(Buf *out, uint64_t us);

/* Rounds half away from zero to that many decimal places of a second. Returns false on overflow. */
bool clock_round(int64_t *us, int places);

bool datetime_parse(const TypeInput *in, Value *out, Error *err);
bool interval_parse(const TypeInput *in, Value *out, Error *err);

/* The fields that an interval's typmod lists in its upper half. */
typedef enum IntervalField {
    INTERVAL_MONTH = 1 << 1,
    INTERVAL_YEAR = 1 << 2,
    INTERVAL_DAY = 1 << 3,
    INTERVAL_HOUR = 1 << 10,
    INTERVAL_MINUTE = 1 << 11,
    INTERVAL_SECOND = 1 << 12,
    INTERVAL_ALL_FIELDS = 0x7fff
} IntervalField;

static inline int interval_fields(Type type)
{
    return type.mod < 0 ? INTERVAL_ALL_FIELDS : type.mod >> 16;
}

IntervalField interval_smallest_field(Type type);

/* The length by which intervals are compared, with months of 30 days and days of 24 hours. */
typedef struct IntervalSpan {
    int64_t days;
    int64_t us; /* less than a day, and not negative */
} IntervalSpan;

IntervalSpan interval_span(Interval interval);
