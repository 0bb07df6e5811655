/*
 * Defines the types real and double precision.
 *
 * A value is printed as the shortest decimal that lies strictly between the midpoints to the
 * neighbouring floats. If there are several, the nearest is chosen. Libraries for this also accept
 * a midpoint itself, so they print 1e+23 where PostgreSQL prints 9.999999999999999e+22.
 */
#include <errno.h>
#include <float.h>
#include <gmp.h>
#include <math.h>
#include <stdlib.h>

#include "freshet/types/digits.h"
#include "scan.h"
#include "type_class.h"

typedef struct ScaledInteger {
    uint64_t floor;
    bool exact;
} ScaledInteger;

static ScaledInteger scale_with_gmp(uint64_t n, int power_of_2, int power_of_10)
{
    mpz_t top;
    mpz_t bottom;
    mpz_inits(top, bottom, NULL);
    mpz_ui_pow_ui(top, 10, MAX(power_of_10, 0));
    mpz_mul_ui(top, top, n);
    mpz_mul_2exp(top, top, MAX(power_of_2, 0));
    mpz_ui_pow_ui(bottom, 10, MAX(-power_of_10, 0));
    mpz_mul_2exp(bottom, bottom, MAX(-power_of_2, 0));
    mpz_tdiv_qr(top, bottom, top, bottom);
    ScaledInteger scaled = { mpz_get_ui(top), mpz_sgn(bottom) == 0 };
    mpz_clears(top, bottom, NULL);
    return scaled;
}

/* Computes n * 2^twos * 10^tens. `n` has at most 55 bits, and the result must fit 64 bits. */
static ScaledInteger scale(uint64_t n, int power_of_2, int power_of_10)
{
    enum { MAX_POWER_OF_5 = 31 }; /* 5^31 has 72 bits */
    if (power_of_10 < 0 || power_of_10 > MAX_POWER_OF_5)
        return scale_with_gmp(n, power_of_2, power_of_10);
    int half = power_of_10 / 2;
    unsigned __int128 product = n;
    product *= powers_of_ten[half] >> half;
    product *= powers_of_ten[power_of_10 - half] >> (power_of_10 - half);
    int shift = power_of_2 + power_of_10;
    if (shift >= 0)
        return (ScaledInteger){ (uint64_t)(product << shift), true };
    return (ScaledInteger){ (uint64_t)(product >> -shift), product >> -shift << -shift == product };
}

/* Returns d and sets `exponent` so that d * 10^exponent stands for a positive, finite value. */
static uint64_t shortest_decimal(double value, int mantissa_bits, int min_exponent, int *exponent)
{
    int top = MAX(ilogb(value) + 1, min_exponent);
    uint64_t mantissa = (uint64_t)ldexp(value, mantissa_bits - top);
    bool closer_below = mantissa == UINT64_C(1) << (mantissa_bits - 1) && top > min_exponent;

    /* Count in quarters of the last place, each scaled to between 10 and 100. */
    int power_of_2 = top - mantissa_bits - 2;
    *exponent = (int)floor(power_of_2 * (M_LN2 / M_LN10)) - 1;
    ScaledInteger middle = scale(4 * mantissa, power_of_2, -*exponent);
    ScaledInteger upper = scale(4 * mantissa + 2, power_of_2, -*exponent);
    uint64_t too_low = scale(4 * mantissa - (closer_below ? 1 : 2), power_of_2, -*exponent).floor;
    uint64_t highest = upper.floor - upper.exact;

    uint64_t unit = 1;
    for (; highest / 10 > too_low / 10; highest /= 10, too_low /= 10) {
        unit *= 10;
        ++*exponent;
    }
    uint64_t digits = middle.floor / unit;
    uint64_t dropped = middle.floor % unit;
    bool tie = middle.exact && dropped == unit / 2;
    return digits + (digits == too_low || (tie ? digits % 2 : dropped >= unit / 2));
}

static void put_positive(Buf *out, double value, bool single)
{
    int exponent;
    uint64_t decimal = single ? shortest_decimal(value, FLT_MANT_DIG, FLT_MIN_EXP, &exponent)
                              : shortest_decimal(value, DBL_MANT_DIG, DBL_MIN_EXP, &exponent);
    uint8_t space[UINT64_DIGITS];
    Bytes digits = digits_format(decimal, space);
    int leading = exponent + (int)digits.len - 1;
    if (leading >= -4 && leading < (single ? FLT_DIG : DBL_DIG)) {
        digits_put_scaled(out, digits, -exponent);
        return;
    }
    digits_put_scaled(out, digits, (int)digits.len - 1);
    buf_put_str(out, leading < 0 ? "e-" : "e+");
    digits_put(out, magnitude_of(leading), 2);
}

static void float_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)zone;
    if (isnan(value.f)) {
        buf_put_str(out, "NaN");
        return;
    }
    if (signbit(value.f))
        buf_put_byte(out, '-');
    if (isinf(value.f))
        buf_put_str(out, "Infinity");
    else if (value.f == 0)
        buf_put_byte(out, '0');
    else
        put_positive(out, fabs(value.f), type.id == TYPE_FLOAT4);
}

static bool float_parse(const TypeInput *in, Value *out, Error *err)
{
    bool single = in->type.id == TYPE_FLOAT4;
    const char *start = arena_string(in->arena, text_trim(in->text));
    char *end;
    errno = 0;
    double value = single ? strtof(start, &end) : strtod(start, &end);
    if (errno == ERANGE && (value == 0 || isinf(value))) {
        Bytes shown = single ? in->text : bytes_of(start, (size_t)(end - start));
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "\"%.*s\" is out of range for type %s",
                         BYTES_ARGS(shown), type_name(in->type.id));
    }
    if (end == start || *end)
        return class_bad_syntax(in, err);
    *out = value_float(value);
    return true;
}

static void float4_send(Type type, Value value, Buf *out)
{
    (void)type;
    float single = (float)value.f;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    buf_put_be32(out, bits);
}

/* NaN equals itself, and is above everything else. */
static int float_compare(Value a, Value b)
{
    if (isnan(a.f) || isnan(b.f))
        return (isnan(a.f) != 0) - (isnan(b.f) != 0);
    return THREE_WAY(a.f, b.f);
}

const TypeClass float4_class = {
    .name = "float4",
    .sql_name = "real",
    .oid = 700,
    .storage = STORAGE_FLOAT,
    .parse = float_parse,
    .format = float_format,
    .send = float4_send,
    .compare = float_compare,
    .has_multiple_representations = class_always,
};

const TypeClass float8_class = {
    .name = "float8",
    .sql_name = "double precision",
    .oid = 701,
    .storage = STORAGE_FLOAT,
    .parse = float_parse,
    .format = float_format,
    .send = class_send_int64,
    .compare = float_compare,
    .has_multiple_representations = class_always,
};
