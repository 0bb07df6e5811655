/* What the files on dates, times and intervals share. */
#pragma once

#include "freshet/types/datetime.h"
#include "types/type_class.h"

enum { MOST_TOKENS = 25, MOST_SECOND_PLACES = 6, DAYS_PER_MONTH = 30 };

/* Why some text is not a date, a time or an interval. */
typedef enum Fault {
    FAULT_NONE,
    FAULT_SYNTAX,
    FAULT_FIELD,        /* a field is out of range */
    FAULT_MONTH_OR_DAY, /* the same, and perhaps the two are swapped */
    FAULT_OFFSET,       /* a zone offset is out of range */
    FAULT_REPORTED      /* the Error is already filled */
} Fault;

/* Fills `err` with PostgreSQL's message, and returns false. */
bool fault_report(Fault fault, const TypeInput *in, Error *err);

typedef enum TokenKind {
    TOKEN_NUMBER,   /* 12  12.5  .5 */
    TOKEN_CLOCK,    /* 10:30:00.5 */
    TOKEN_COMPOUND, /* 2024-01-31  jan/31/2024  Europe/Paris  1-2 */
    TOKEN_SIGNED,   /* +05:30  -1.5 */
    TOKEN_WORD      /* january  -infinity */
} TokenKind;

typedef struct Token {
    TokenKind kind;
    int sign;   /* '+', '-' or 0 */
    Bytes text; /* without the sign */
} Token;

typedef struct Tokens {
    Token items[MOST_TOKENS];
    size_t count;
} Tokens;

/* Splits text as PostgreSQL does for these types. False if it is too long or has a stray byte. */
bool tokens_split(const TypeInput *in, Tokens *out);

/* English names, whole or shortened. Months count from 1, and 0 is none. */
int month_of_name(Bytes word);
bool is_weekday_name(Bytes word);

/* A point and the digits after it, if any. False if anything else follows. */
bool fraction_read(Bytes text, double *out);

typedef struct Clock {
    uint64_t hours;
    uint64_t minutes;
    uint64_t seconds;
    int64_t us;
} Clock;

/* h:m, h:m:s[.f] or m:s.f. Two whole numbers are m:s if `minutes_first`. Hours are not checked. */
Fault clock_read(Bytes text, bool minutes_first, Clock *out);

/* hh:mm:ss, and a fraction if there is one. */
void clock_put(Buf *out, uint64_t us);

/* Rounds half away from zero to that many places of a second. False on overflow. */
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

IntervalField interval_least_field(Type type);

/* What intervals are compared by: months of 30 days, days of 24 hours. */
typedef struct IntervalSpan {
    int64_t days;
    int64_t us; /* less than a day, and not negative */
} IntervalSpan;

IntervalSpan interval_span(Interval interval);
