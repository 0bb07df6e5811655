/*
 * Computes logarithms and powers of numerics. PostgreSQL chooses the scale of a result from an
 * estimate of its size, so this file makes the same estimates. MPFR then computes the digits,
 * correctly rounded.
 */
#include <math.h>
#include <mpfr.h>
#include <stdlib.h>

#include "numeric_internal.h"

enum {
    MIN_DIGITS = 16,  /* a result has about this many significant digits, or more ... */
    MAX_SCALE = 1000, /* ... within this many places */
    GUARD_DIGITS = 20,
    EXP_LIMIT = 6000 /* e to this power overflows, and its reciprocal is zero */
};

#define LOG10_E 0.434294481903252

static bool result_value(Value value, Value *out)
{
    *out = value;
    return true;
}

static bool result_infinity_if(bool infinite, Value *out)
{
    return result_value(infinite ? numeric_special(NUMERIC_INFINITY) : numeric_small(0, 0), out);
}

static int compare_with(Value value, int64_t unscaled, int scale)
{
    return numeric_compare(value, numeric_small(unscaled, scale));
}

/* Returns the scale for a result of about 10^magnitude, whose arguments have these scales. */
static int result_scale(int magnitude, int first_scale, int second_scale)
{
    return MIN(MAX(MIN_DIGITS - magnitude, MAX(first_scale, second_scale)), MAX_SCALE);
}

/* Multiplies by 10^places. */
static void real_shift(mpfr_t real, int places)
{
    mpz_t unit;
    numeric_load(unit, numeric_small(1, 0), abs(places));
    (places < 0 ? mpfr_div_z : mpfr_mul_z)(real, real, unit, MPFR_RNDN);
    mpz_clear(unit);
}

/*
 * Initialises `real` to a finite value, precise enough for a result of `digits` digits even if
 * all of the value's places cancel, as they do in a logarithm near 1.
 */
static void real_load(mpfr_t real, Value value, int digits)
{
    mpz_t z;
    numeric_load(z, value, 0);
    mpfr_init2(real, (MAX(digits, 0) + value.scale + 3 * GUARD_DIGITS) * 10 / 3);
    mpfr_set_z(real, z, MPFR_RNDN);
    mpz_clear(z);
    real_shift(real, -value.scale);
}

/* MPFR keeps its constants for each thread, and nothing else would free them. */
static void real_clear(mpfr_t real)
{
    mpfr_clear(real);
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
}

/*
 * Rounds half away from zero, and clears `real`. Rounding to the guard digits first restores an
 * exact half, which binary fractions can only come near.
 */
static bool real_store(mpfr_t real, int scale, Arena *arena, Value *out, Error *err)
{
    real_shift(real, scale + GUARD_DIGITS);
    mpfr_round(real, real);
    real_shift(real, -GUARD_DIGITS);
    mpfr_round(real, real);
    mpz_t z;
    mpz_init(z);
    mpfr_get_z(z, real, MPFR_RNDN);
    real_clear(real);
    return numeric_store(z, scale, arena, out, err);
}

/* Splits a finite value into mantissa * 2^exponent, which cannot overflow as a double could. */
static double split(Value value, long *exponent)
{
    mpfr_t real;
    real_load(real, value, 0);
    double mantissa = mpfr_get_d_2exp(exponent, real, MPFR_RNDN);
    real_clear(real);
    return mantissa;
}

static double approximate_value(Value value)
{
    long exponent;
    double mantissa = split(value, &exponent);
    return scalbln(mantissa, exponent);
}

static double approximate_ln(Value value)
{
    long exponent;
    double mantissa = split(value, &exponent);
    return log(fabs(mantissa)) + (double)exponent * M_LN2;
}

/*
 * Estimates the power of ten of a positive value's natural logarithm, from its first two groups of
 * digits.
 */
static int ln_magnitude(Value value, Arena *arena)
{
    Error impossible = { 0 }; /* both results are smaller than the value */
    if (compare_with(value, 9, 1) < 0 || compare_with(value, 11, 1) > 0) {
        int places = 4 - 4 * numeric_leading_group(value).weight;
        numeric_round(value, MIN(places, value.scale), ROUND_TOWARD_ZERO, arena, &value,
                      &impossible);
        return (int)log10(fabs(approximate_ln(value)));
    }
    numeric_subtract(value, numeric_small(1, 0), arena, &value, &impossible);
    NumericLeadingGroup lead = numeric_leading_group(value);
    return lead.group ? 4 * lead.weight + digits_count((uint64_t)lead.group) - 1 : 0;
}

static bool check_logarithm(int sign, Error *err)
{
    return sign > 0 || error_set(err, SQLSTATE_INVALID_LOGARITHM, "cannot take logarithm of %s",
                                 sign ? "a negative number" : "zero");
}

static bool ln_to_scale(Value value, int scale, Arena *arena, Value *out, Error *err)
{
    mpfr_t real;
    real_load(real, value, scale);
    mpfr_log(real, real, MPFR_RNDN);
    return real_store(real, scale, arena, out, err);
}

bool numeric_ln(Value value, Arena *arena, Value *out, Error *err)
{
    if (value.form == NUMERIC_NAN || value.form == NUMERIC_INFINITY)
        return result_value(value, out);
    if (!check_logarithm(numeric_sign(value), err))
        return false;
    int scale = result_scale(ln_magnitude(value, arena), value.scale, 0);
    return ln_to_scale(value, scale, arena, out, err);
}

bool numeric_log(Value base, Value value, Arena *arena, Value *out, Error *err)
{
    if (base.form == NUMERIC_NAN || value.form == NUMERIC_NAN)
        return result_value(numeric_special(NUMERIC_NAN), out);
    if (!numeric_is_finite(base) || !numeric_is_finite(value)) {
        if (!check_logarithm(MIN(numeric_sign(base), numeric_sign(value)), err))
            return false;
        return base.form == value.form ? result_value(numeric_special(NUMERIC_NAN), out)
                                       : result_infinity_if(numeric_is_finite(base), out);
    }
    if (!check_logarithm(numeric_sign(base), err) || !check_logarithm(numeric_sign(value), err))
        return false;
    if (compare_with(base, 1, 0) == 0)
        return error_set(err, SQLSTATE_DIVISION_BY_ZERO, "division by zero");

    int magnitude = ln_magnitude(value, arena) - ln_magnitude(base, arena);
    int scale = result_scale(magnitude, base.scale, value.scale);
    mpfr_t real;
    mpfr_t divisor;
    real_load(real, value, magnitude + scale);
    real_load(divisor, base, magnitude + scale);
    mpfr_log(real, real, MPFR_RNDN);
    mpfr_log(divisor, divisor, MPFR_RNDN);
    mpfr_div(real, real, divisor, MPFR_RNDN);
    mpfr_clear(divisor);
    return real_store(real, scale, arena, out, err);
}

/* Handles a result beyond the limits: it fails if `too_large`, and otherwise gives zero. */
static bool result_extreme(bool too_large, int scale, Value *out, Error *err)
{
    return too_large ? numeric_overflow(err) : result_value(numeric_small(0, scale), out);
}

bool numeric_exp(Value value, Arena *arena, Value *out, Error *err)
{
    if (!numeric_is_finite(value))
        return result_value(value.form == NUMERIC_MINUS_INFINITY ? numeric_small(0, 0) : value,
                            out);
    double ln_result = approximate_value(value);
    if (fabs(ln_result) >= EXP_LIMIT)
        return result_extreme(ln_result > 0, MAX_SCALE, out, err);
    int magnitude = (int)(ln_result * LOG10_E);
    int scale = result_scale(magnitude, value.scale, 0);
    mpfr_t real;
    real_load(real, value, magnitude + scale);
    mpfr_exp(real, real, MPFR_RNDN);
    return real_store(real, scale, arena, out, err);
}

/* Raises a positive base to a power. The result is expected to be about 10^magnitude. */
static bool raise_to_scale(Value base, Value exponent, int magnitude, int scale, Arena *arena,
                           Value *out, Error *err)
{
    mpfr_t real;
    mpfr_t power;
    real_load(real, base, magnitude + scale);
    real_load(power, exponent, magnitude + scale);
    mpfr_pow(real, real, power, MPFR_RNDN);
    mpfr_clear(power);
    return real_store(real, scale, arena, out, err);
}

/* If the exponent fits an integer, PostgreSQL's scale does not depend on the size of the result. */
static bool raise_to_integer(Value base, int64_t exponent, Arena *arena, Value *out, Error *err)
{
    int scale = result_scale(0, base.scale, 0);
    if (exponent == 0 || numeric_sign(base) == 0)
        return numeric_round(numeric_small(exponent == 0, 0), scale, ROUND_DOWN, arena, out, err);
    double magnitude = (double)exponent * approximate_ln(base) * LOG10_E;
    if (magnitude > NUMERIC_MAX_WHOLE_DIGITS + 1 || magnitude < -scale - 2)
        return result_extreme(magnitude > 0, scale, out, err);
    return raise_to_scale(base, numeric_small(exponent, 0), (int)magnitude, scale, arena, out, err);
}

/* The size of the result is judged from eight digits of the base's logarithm. */
static bool raise_to_any(Value base, Value exponent, Arena *arena, Value *out, Error *err)
{
    if (numeric_sign(base) == 0)
        return result_value(numeric_small(0, MIN_DIGITS), out);
    int places = MIN(8 - ln_magnitude(base, arena), NUMERIC_MAX_SCALE);
    Value estimate;
    if (!ln_to_scale(base, places, arena, &estimate, err) ||
        !numeric_multiply(estimate, exponent, arena, &estimate, err) ||
        !numeric_round(estimate, places, ROUND_HALF_AWAY, arena, &estimate, err))
        return false;
    double ln_result = approximate_value(estimate);
    if (fabs(ln_result) >= EXP_LIMIT)
        return result_extreme(ln_result > 0, MAX_SCALE, out, err);
    int magnitude = (int)(ln_result * LOG10_E);
    int scale = result_scale(magnitude, base.scale, exponent.scale);
    return raise_to_scale(base, exponent, magnitude, scale, arena, out, err);
}

static bool is_multiple(Value value, int64_t divisor, Arena *arena)
{
    Error impossible = { 0 }; /* the divisor is not zero */
    numeric_modulo(value, numeric_small(divisor, 0), arena, &value, &impossible);
    return numeric_sign(value) == 0; /* also for the NaN that an infinity leaves */
}

/* Raises a base that is not negative. */
static bool raise_unsigned(Value base, Value exponent, Arena *arena, Value *out, Error *err)
{
    if (!numeric_is_finite(base) || !numeric_is_finite(exponent)) {
        int growth = compare_with(base, 1, 0) * numeric_sign(exponent);
        return growth ? result_infinity_if(growth > 0, out)
                      : result_value(numeric_small(1, 0), out);
    }
    int64_t whole;
    if (is_multiple(exponent, 1, arena) && compare_with(exponent, INT32_MIN, 0) >= 0 &&
        compare_with(exponent, INT32_MAX, 0) <= 0)
        return numeric_to_int(TYPE_INT4, exponent, &whole, err) &&
               raise_to_integer(base, whole, arena, out, err);
    return raise_to_any(base, exponent, arena, out, err);
}

bool numeric_power(Value base, Value exponent, Arena *arena, Value *out, Error *err)
{
    if (base.form == NUMERIC_NAN || exponent.form == NUMERIC_NAN) {
        bool one = compare_with(base, 1, 0) == 0 || compare_with(exponent, 0, 0) == 0;
        return result_value(one ? numeric_small(1, 0) : numeric_special(NUMERIC_NAN), out);
    }
    if (numeric_sign(base) == 0 && numeric_sign(exponent) < 0)
        return error_set(err, SQLSTATE_INVALID_POWER,
                         "zero raised to a negative power is undefined");
    if (numeric_sign(base) >= 0)
        return raise_unsigned(base, exponent, arena, out, err);
    if (!is_multiple(exponent, 1, arena))
        return error_set(err, SQLSTATE_INVALID_POWER,
                         "a negative number raised to a non-integer power yields a complex result");
    if (!raise_unsigned(numeric_negate(base, arena), exponent, arena, out, err))
        return false;
    return is_multiple(exponent, 2, arena) || result_value(numeric_negate(*out, arena), out);
}

int numeric_sqrt_scale(Value value)
{
    int weight = numeric_is_finite(value) ? numeric_leading_group(value).weight : 0;
    return result_scale(2 * weight + 1, value.scale, 0);
}
