/*
 * Implements arithmetic on numerics. Each operation uses 128-bit integers if it can, and otherwise
 * GMP.
 */
#include "numeric_internal.h"
#include "types/type_class.h"

enum {
    SMALL_SHIFT = 18,         /* a small value times 10^18 leaves headroom in 128 bits */
    QUOTIENT_DIGITS = 16,     /* a quotient has at least this many significant digits ... */
    QUOTIENT_MAX_SCALE = 1000 /* ... within this many places */
};

typedef void GmpOperation(mpz_ptr result, mpz_srcptr a, mpz_srcptr b);

static bool result_value(Value value, Value *out)
{
    *out = value;
    return true;
}

static bool result_nan(Value *out)
{
    return result_value(numeric_special(NUMERIC_NAN), out);
}

/* Returns the infinity of that sign, or NaN if `sign` is 0. */
static bool result_infinity(int sign, Value *out)
{
    if (sign == 0)
        return result_nan(out);
    return result_value(numeric_special(sign > 0 ? NUMERIC_INFINITY : NUMERIC_MINUS_INFINITY), out);
}

static bool division_by_zero(Error *err)
{
    return error_set(err, SQLSTATE_DIVISION_BY_ZERO, "division by zero");
}

static bool either_is_nan(Value a, Value b)
{
    return a.form == NUMERIC_NAN || b.form == NUMERIC_NAN;
}

static bool both_finite(Value a, Value b)
{
    return numeric_is_finite(a) && numeric_is_finite(b);
}

/*
 * Computes the unscaled integer times 10^shift. Returns false unless that is sure to fit 127 bits.
 */
static inline bool widen(Value value, int shift, __int128 *out)
{
    if (value.form != NUMERIC_SMALL)
        return false;
    *out = (__int128)value.i * (int64_t)powers_of_ten[MIN(shift, SMALL_SHIFT)];
    if (shift <= SMALL_SHIFT)
        return true;
    if (shift > 2 * SMALL_SHIFT || digits_count(magnitude_of(value.i)) + shift > 37)
        return false;
    *out *= powers_of_ten[shift - SMALL_SHIFT];
    return true;
}

/*
 * Brings both unscaled integers to the larger of the two scales. Returns false if they may not fit.
 */
static inline bool align(Value a, Value b, __int128 *x, __int128 *y)
{
    int scale = MAX(a.scale, b.scale);
    return widen(a, scale - a.scale, x) && widen(b, scale - b.scale, y);
}

/* Initialises `result` to the operation applied to both unscaled integers, at the larger scale. */
static void align_with_gmp(GmpOperation *operation, Value a, Value b, mpz_t result)
{
    int scale = MAX(a.scale, b.scale);
    mpz_t other;
    numeric_load(result, a, scale - a.scale);
    numeric_load(other, b, scale - b.scale);
    operation(result, result, other);
    mpz_clear(other);
}

static bool combine_with_gmp(GmpOperation *operation, Value a, Value b, Arena *arena, Value *out,
                             Error *err)
{
    mpz_t result;
    align_with_gmp(operation, a, b, result);
    return numeric_store(result, MAX(a.scale, b.scale), arena, out, err);
}

/* Whether a quotient that was truncated toward zero must be rounded away from zero. */
static bool rounds_away(Rounding rounding, bool negative, bool half_or_more)
{
    if (rounding == ROUND_HALF_AWAY)
        return half_or_more;
    return rounding == (negative ? ROUND_DOWN : ROUND_UP);
}

static __int128 divide_rounding(__int128 x, __int128 y, Rounding rounding)
{
    bool negative = (x < 0) != (y < 0);
    x = x < 0 ? -x : x;
    y = y < 0 ? -y : y;
    __int128 quotient = x / y;
    __int128 remainder = x - quotient * y;
    quotient += remainder && rounds_away(rounding, negative, remainder >= y - remainder);
    return negative ? -quotient : quotient;
}

/* Divides `x` in place, and clears `y`. */
static void divide_rounding_with_gmp(mpz_t x, mpz_t y, Rounding rounding)
{
    bool negative = mpz_sgn(x) != mpz_sgn(y);
    mpz_t remainder;
    mpz_init(remainder);
    mpz_tdiv_qr(x, remainder, x, y);
    mpz_mul_2exp(remainder, remainder, 1);
    if (mpz_sgn(remainder) && rounds_away(rounding, negative, mpz_cmpabs(remainder, y) >= 0))
        (negative ? mpz_sub_ui : mpz_add_ui)(x, x, 1);
    mpz_clears(remainder, y, NULL);
}

static void drop_places(mpz_t z, int places, Rounding rounding)
{
    mpz_t unit;
    numeric_load(unit, numeric_small(1, 0), places);
    divide_rounding_with_gmp(z, unit, rounding);
}

int numeric_sign(Value value)
{
    static const int signs[] = { [NUMERIC_LARGE_POSITIVE] = 1,
                                 [NUMERIC_LARGE_NEGATIVE] = -1,
                                 [NUMERIC_INFINITY] = 1,
                                 [NUMERIC_MINUS_INFINITY] = -1 };

    return value.form == NUMERIC_SMALL ? THREE_WAY(value.i, 0) : signs[value.form];
}

/* Orders the classes of value: -Infinity, the finite values, Infinity, and then NaN. */
static int rank(Value value)
{
    return numeric_is_finite(value) ? 0 : value.form == NUMERIC_NAN ? 2 : numeric_sign(value);
}

int numeric_compare(Value a, Value b)
{
    __int128 x;
    __int128 y;
    if (align(a, b, &x, &y))
        return THREE_WAY(x, y);
    if (!both_finite(a, b))
        return THREE_WAY(rank(a), rank(b));
    mpz_t difference;
    align_with_gmp(mpz_sub, a, b, difference);
    int order = mpz_sgn(difference);
    mpz_clear(difference);
    return order;
}

Value numeric_negate(Value value, Arena *arena)
{
    static const uint8_t two_to_the_63[8] = { 0x80 };
    static const uint8_t opposites[] = {
        [NUMERIC_LARGE_POSITIVE] = NUMERIC_LARGE_NEGATIVE,
        [NUMERIC_LARGE_NEGATIVE] = NUMERIC_LARGE_POSITIVE,
        [NUMERIC_NAN] = NUMERIC_NAN,
        [NUMERIC_INFINITY] = NUMERIC_MINUS_INFINITY,
        [NUMERIC_MINUS_INFINITY] = NUMERIC_INFINITY,
    };

    if (value.form == NUMERIC_SMALL)
        return numeric_from_int128(-(__int128)value.i, value.scale, arena);
    if (bytes_equal(value_bytes(value), bytes_of(two_to_the_63, sizeof two_to_the_63)))
        return numeric_small(INT64_MIN, value.scale);
    value.form = opposites[value.form];
    return value;
}

bool numeric_add(Value a, Value b, Arena *arena, Value *out, Error *err)
{
    __int128 x;
    __int128 y;
    if (align(a, b, &x, &y))
        return result_value(numeric_from_int128(x + y, MAX(a.scale, b.scale), arena), out);
    if (both_finite(a, b))
        return combine_with_gmp(mpz_add, a, b, arena, out, err);
    return either_is_nan(a, b) ? result_nan(out) : result_infinity(rank(a) + rank(b), out);
}

bool numeric_subtract(Value a, Value b, Arena *arena, Value *out, Error *err)
{
    return numeric_add(a, numeric_negate(b, arena), arena, out, err);
}

bool numeric_multiply(Value a, Value b, Arena *arena, Value *out, Error *err)
{
    int scale = a.scale + b.scale;
    if (a.form == NUMERIC_SMALL && b.form == NUMERIC_SMALL && scale <= NUMERIC_MAX_SCALE)
        return result_value(numeric_from_int128((__int128)a.i * b.i, scale, arena), out);
    if (!both_finite(a, b))
        return result_infinity(numeric_sign(a) * numeric_sign(b), out);
    mpz_t product;
    mpz_t factor;
    numeric_load(product, a, 0);
    numeric_load(factor, b, 0);
    mpz_mul(product, product, factor);
    mpz_clear(factor);
    if (scale > NUMERIC_MAX_SCALE)
        drop_places(product, scale - NUMERIC_MAX_SCALE, ROUND_HALF_AWAY);
    return numeric_store(product, MIN(scale, NUMERIC_MAX_SCALE), arena, out, err);
}

/* PostgreSQL guesses the quotient's size from the leading groups alone. */
static int quotient_scale(Value a, Value b)
{
    NumericLeadingGroup top = numeric_leading_group(a);
    NumericLeadingGroup bottom = numeric_leading_group(b);
    int weight = top.weight - bottom.weight - (top.group <= bottom.group);
    int scale = MAX(QUOTIENT_DIGITS - 4 * weight, MAX(a.scale, b.scale));
    return MIN(scale, QUOTIENT_MAX_SCALE);
}

bool numeric_divide(Value a, Value b, Arena *arena, Value *out, Error *err)
{
    if (either_is_nan(a, b))
        return result_nan(out);
    if (numeric_sign(b) == 0)
        return division_by_zero(err);
    if (!numeric_is_finite(b))
        return numeric_is_finite(a) ? result_value(numeric_small(0, 0), out) : result_nan(out);
    if (!numeric_is_finite(a))
        return result_infinity(numeric_sign(a) * numeric_sign(b), out);

    int scale = quotient_scale(a, b);
    int shift = scale + b.scale - a.scale;
    __int128 x;
    __int128 y;
    if (widen(a, MAX(shift, 0), &x) && widen(b, MAX(-shift, 0), &y))
        return result_value(
            numeric_from_int128(divide_rounding(x, y, ROUND_HALF_AWAY), scale, arena), out);
    mpz_t quotient;
    mpz_t divisor;
    numeric_load(quotient, a, MAX(shift, 0));
    numeric_load(divisor, b, MAX(-shift, 0));
    divide_rounding_with_gmp(quotient, divisor, ROUND_HALF_AWAY);
    return numeric_store(quotient, scale, arena, out, err);
}

bool numeric_modulo(Value a, Value b, Arena *arena, Value *out, Error *err)
{
    if (either_is_nan(a, b))
        return result_nan(out);
    if (numeric_sign(b) == 0)
        return division_by_zero(err);
    if (!both_finite(a, b))
        return numeric_is_finite(a) ? result_value(a, out) : result_nan(out);
    __int128 x;
    __int128 y;
    if (align(a, b, &x, &y))
        return result_value(numeric_from_int128(x % y, MAX(a.scale, b.scale), arena), out);
    return combine_with_gmp(mpz_tdiv_r, a, b, arena, out, err);
}

bool numeric_round(Value value, int scale, Rounding rounding, Arena *arena, Value *out, Error *err)
{
    if (!numeric_is_finite(value) || scale == value.scale)
        return result_value(value, out);
    scale = MIN(MAX(scale, -NUMERIC_MAX_WHOLE_DIGITS - 1), NUMERIC_MAX_SCALE);
    int added = MAX(scale - value.scale, 0);
    int dropped = MAX(value.scale - scale, 0);
    __int128 x;
    if (dropped <= SMALL_SHIFT && widen(value, added, &x)) {
        x = divide_rounding(x, powers_of_ten[dropped], rounding) * powers_of_ten[MAX(-scale, 0)];
        return result_value(numeric_from_int128(x, MAX(scale, 0), arena), out);
    }
    mpz_t z;
    numeric_load(z, value, added);
    drop_places(z, dropped, rounding);
    return numeric_store(z, scale, arena, out, err);
}

/* The integer part of twice the root is odd exactly when the root must be rounded up. */
bool numeric_sqrt(Value value, int scale, Arena *arena, Value *out, Error *err)
{
    if (numeric_sign(value) < 0)
        return error_set(err, SQLSTATE_INVALID_POWER,
                         "cannot take square root of a negative number");
    if (!numeric_is_finite(value))
        return result_value(value, out);
    int shift = 2 * scale - value.scale;
    mpz_t z;
    numeric_load(z, value, MAX(shift, 0));
    mpz_mul_2exp(z, z, 2);
    drop_places(z, MAX(-shift, 0), ROUND_TOWARD_ZERO);
    mpz_sqrt(z, z);
    mpz_cdiv_q_2exp(z, z, 1);
    return numeric_store(z, scale, arena, out, err);
}

bool numeric_divide_whole(Value a, Value b, Arena *arena, Value *out, Error *err)
{
    if (!both_finite(a, b) || numeric_sign(b) == 0)
        return numeric_divide(a, b, arena, out, err);
    mpz_t quotient;
    align_with_gmp(mpz_tdiv_q, a, b, quotient);
    return numeric_store(quotient, 0, arena, out, err);
}

bool numeric_gcd(Value a, Value b, Arena *arena, Value *out, Error *err)
{
    return both_finite(a, b) ? combine_with_gmp(mpz_gcd, a, b, arena, out, err) : result_nan(out);
}

bool numeric_lcm(Value a, Value b, Arena *arena, Value *out, Error *err)
{
    return both_finite(a, b) ? combine_with_gmp(mpz_lcm, a, b, arena, out, err) : result_nan(out);
}

bool numeric_factorial(int64_t n, Arena *arena, Value *out, Error *err)
{
    enum { LARGEST = 32177 };

    if (n < 0)
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE,
                         "factorial of a negative number is undefined");
    if (n > LARGEST)
        return numeric_overflow(err);
    mpz_t z;
    mpz_init(z);
    mpz_fac_ui(z, (unsigned long)n);
    return numeric_store(z, 0, arena, out, err);
}

int numeric_min_scale(Value value)
{
    if (numeric_sign(value) == 0)
        return 0;
    NumericDigits digits;
    numeric_digits(value, &digits);
    int scale = value.scale;
    while (scale && digits.text.data[--digits.text.len] == '0')
        scale--;
    numeric_digits_release(&digits);
    return scale;
}
