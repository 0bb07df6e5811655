/*
 * Declares PostgreSQL's numeric type. A value is an unscaled integer and a count of decimal places
 * (the scale), or else NaN or an infinity.
 *
 * An integer that fits 64 bits is held in the Value itself, and computed with in 128 bits. A larger
 * integer is held as bytes, and computed with by GMP. The small form is always used where it fits.
 * Results are allocated in `arena`. The functions fail where PostgreSQL's do, with its messages.
 */
#pragma once

#include "freshet/types/value.h"

typedef enum NumericForm {
    NUMERIC_SMALL, /* i / 10^scale */
    NUMERIC_LARGE_POSITIVE,
    NUMERIC_LARGE_NEGATIVE,
    NUMERIC_NAN,
    NUMERIC_INFINITY,
    NUMERIC_MINUS_INFINITY
} NumericForm;

/* Returns unscaled / 10^scale. `scale` must not be negative. */
static inline Value numeric_small(int64_t unscaled, int scale)
{
    return (Value){ .i = unscaled, .scale = (int16_t)scale };
}

static inline bool numeric_is_finite(Value value)
{
    return value.form < NUMERIC_NAN;
}

Value numeric_from_int128(__int128 unscaled, int scale, Arena *arena);

/*
 * Converts a big-endian two's complement integer, which is how Kafka Connect sends decimals.
 * `scale` may be negative.
 */
bool numeric_from_twos_complement(Bytes unscaled, int scale, Arena *arena, Value *out, Error *err);

/* These convert as the casts do. `type` is TYPE_FLOAT4 or TYPE_FLOAT8. */
Value numeric_from_float(TypeId type, double value, Arena *arena);
bool numeric_to_float(TypeId type, Value value, double *out, Error *err);

/* Rounds half away from zero, and checks the range of `type`, which is an integer type. */
bool numeric_to_int(TypeId type, Value value, int64_t *out, Error *err);

/* Rounds to cents in the same way. */
enum { MONEY_SCALE = 2 };
bool numeric_to_money(Value value, Arena *scratch, int64_t *cents, Error *err);

int numeric_compare(Value a, Value b);
int numeric_sign(Value value); /* 0 for NaN */
Value numeric_negate(Value value, Arena *arena);
bool numeric_add(Value a, Value b, Arena *arena, Value *out, Error *err);
bool numeric_subtract(Value a, Value b, Arena *arena, Value *out, Error *err);
bool numeric_multiply(Value a, Value b, Arena *arena, Value *out, Error *err);
bool numeric_divide(Value a, Value b, Arena *arena, Value *out, Error *err);
bool numeric_modulo(Value a, Value b, Arena *arena, Value *out, Error *err);

typedef enum Rounding { ROUND_HALF_AWAY, ROUND_TOWARD_ZERO, ROUND_DOWN, ROUND_UP } Rounding;

/* Rounds to `scale` decimal places. `scale` may be negative, or more than the value has. */
bool numeric_round(Value value, int scale, Rounding rounding, Arena *arena, Value *out, Error *err);

/* Computes the square root, rounded half up to `scale` places. `scale` must not be negative. */
bool numeric_sqrt(Value value, int scale, Arena *arena, Value *out, Error *err);
int numeric_sqrt_scale(Value value); /* the scale that SQL's sqrt() uses */

/* These choose the scale of their result as PostgreSQL 15 does. */
bool numeric_exp(Value value, Arena *arena, Value *out, Error *err);
bool numeric_ln(Value value, Arena *arena, Value *out, Error *err);
bool numeric_log(Value base, Value value, Arena *arena, Value *out, Error *err);
bool numeric_power(Value base, Value exponent, Arena *arena, Value *out, Error *err);

/* Computes the integer part of a / b. */
bool numeric_divide_whole(Value a, Value b, Arena *arena, Value *out, Error *err);
bool numeric_gcd(Value a, Value b, Arena *arena, Value *out, Error *err);
bool numeric_lcm(Value a, Value b, Arena *arena, Value *out, Error *err);
bool numeric_factorial(int64_t n, Arena *arena, Value *out, Error *err);

/* Returns the fewest decimal places that hold a finite value exactly. */
int numeric_min_scale(Value value);
