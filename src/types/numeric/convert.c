/*
 * Converts numerics between their representations: machine integers, bytes, GMP integers and
 * digits.
 */
#include "numeric_internal.h"

#include "freshet/base/memory.h"
#include "freshet/types/datetime.h"

static void shift_left(mpz_t z, int places)
{
    if (places == 0 || mpz_sgn(z) == 0)
        return;
    mpz_t power;
    mpz_init(power);
    mpz_ui_pow_ui(power, 10, (unsigned long)places);
    mpz_mul(z, z, power);
    mpz_clear(power);
}

void numeric_load(mpz_t z, Value value, int shift)
{
    mpz_init(z);
    if (value.form == NUMERIC_SMALL)
        mpz_set_si(z, value.i);
    else
        mpz_import(z, value.len, 1, 1, 0, 0, value.data);
    if (value.form == NUMERIC_LARGE_NEGATIVE)
        mpz_neg(z, z);
    shift_left(z, shift);
}

static Value large_value(bool negative, Bytes magnitude, int scale)
{
    Value value = value_of_bytes(magnitude);
    value.scale = (int16_t)scale;
    value.form = negative ? NUMERIC_LARGE_NEGATIVE : NUMERIC_LARGE_POSITIVE;
    return value;
}

static bool within_limits(const mpz_t z, int scale)
{
    if (scale > NUMERIC_MAX_SCALE)
        return false;
    if (mpz_sgn(z) == 0)
        return true;
    int64_t allowed = (int64_t)NUMERIC_MAX_WHOLE_DIGITS + scale;
    int64_t estimate = (int64_t)mpz_sizeinbase(z, 10); /* exact, or one too many */
    if (estimate != allowed + 1)
        return estimate <= allowed;
    mpz_t limit;
    numeric_load(limit, numeric_small(1, 0), (int)allowed);
    bool below = mpz_cmpabs(z, limit) < 0;
    mpz_clear(limit);
    return below;
}

bool numeric_store(mpz_t z, int scale, Arena *arena, Value *out, Error *err)
{
    if (!within_limits(z, scale)) {
        mpz_clear(z);
        return numeric_overflow(err);
    }
    if (scale < 0 && mpz_sgn(z) != 0)
        shift_left(z, -scale);
    scale = MAX(scale, 0);
    if (mpz_fits_slong_p(z)) {
        *out = numeric_small(mpz_get_si(z), scale);
    } else {
        size_t len = (mpz_sizeinbase(z, 2) + 7) / 8;
        void *magnitude = mpz_export(arena_alloc(arena, len), NULL, 1, 1, 0, 0, z);
        *out = large_value(mpz_sgn(z) < 0, bytes_of(magnitude, len), scale);
    }
    mpz_clear(z);
    return true;
}

Value numeric_from_int128(__int128 unscaled, int scale, Arena *arena)
{
    if (unscaled == (int64_t)unscaled)
        return numeric_small((int64_t)unscaled, scale);
    unsigned __int128 rest =
        unscaled < 0 ? 0 - (unsigned __int128)unscaled : (unsigned __int128)unscaled;
    uint8_t *end = (uint8_t *)arena_alloc(arena, sizeof rest) + sizeof rest;
    uint8_t *start = end;
    for (; rest; rest >>= 8)
        *--start = (uint8_t)rest;
    return large_value(unscaled < 0, bytes_of(start, (size_t)(end - start)), scale);
}

bool numeric_from_twos_complement(Bytes unscaled, int scale, Arena *arena, Value *out, Error *err)
{
    bool negative = unscaled.len && unscaled.data[0] >= 0x80;
    if (unscaled.len <= sizeof(__int128) && scale >= 0 && scale <= NUMERIC_MAX_SCALE) {
        unsigned __int128 bits = negative ? ~(unsigned __int128)0 : 0;
        for (size_t i = 0; i < unscaled.len; i++)
            bits = bits << 8 | unscaled.data[i];
        *out = numeric_from_int128((__int128)bits, scale, arena);
        return true;
    }
    mpz_t z;
    mpz_init(z);
    mpz_import(z, unscaled.len, 1, 1, 0, 0, unscaled.data);
    if (negative) /* the remainder of a ceiling division is z - 2^bits */
        mpz_cdiv_r_2exp(z, z, 8 * unscaled.len);
    return numeric_store(z, scale, arena, out, err);
}

void numeric_digits(Value value, NumericDigits *digits)
{
    digits->heap = NULL;
    if (value.form == NUMERIC_SMALL) {
        digits->text = digits_format(magnitude_of(value.i), digits->space);
        return;
    }
    mpz_t z;
    numeric_load(z, value, 0);
    mpz_abs(z, z);
    digits->heap = mpz_get_str(mem_alloc(mpz_sizeinbase(z, 10) + 2), 10, z);
    digits->text = bytes_str(digits->heap);
    mpz_clear(z);
}

void numeric_digits_release(NumericDigits *digits)
{
    free(digits->heap);
}

NumericLeadingGroup numeric_leading_group(Value value)
{
    NumericLeadingGroup lead = { 0 };
    if (numeric_sign(value) == 0)
        return lead;
    NumericDigits digits;
    numeric_digits(value, &digits);
    int exponent = (int)digits.text.len - 1 - value.scale;
    lead.weight = (int)floor_divide(exponent, 4);
    for (int place = exponent; place >= 4 * lead.weight; place--)
        lead.group = lead.group * 10 + (digits.text.len ? take_byte(&digits.text) - '0' : 0);
    numeric_digits_release(&digits);
    return lead;
}
