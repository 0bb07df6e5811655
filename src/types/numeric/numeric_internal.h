/*
 * Declares what the files of the numeric type share. The bytes of a large value are the magnitude
 * of its unscaled integer, most significant first, without leading zeros.
 */
#pragma once

#include <gmp.h>

#include "freshet/types/digits.h"
#include "freshet/types/numeric.h"

enum { NUMERIC_MAX_WHOLE_DIGITS = 131072, NUMERIC_MAX_SCALE = 16383 };

static inline Value numeric_special(NumericForm form)
{
    return (Value){ .form = form };
}

static inline bool numeric_overflow(Error *err)
{
    return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "value overflows numeric format");
}

/* Initialises `z` to the unscaled integer of a finite value, times 10^shift. */
void numeric_load(mpz_t z, Value value, int shift);

/*
 * Stores z / 10^scale as a value, or fails if PostgreSQL could not hold it. Clears `z` either way.
 */
bool numeric_store(mpz_t z, int scale, Arena *arena, Value *out, Error *err);

/* The decimal digits of a finite value's unscaled magnitude. Release them when done. */
typedef struct NumericDigits {
    Bytes text;
    char *heap;
    uint8_t space[UINT64_DIGITS];
} NumericDigits;

void numeric_digits(Value value, NumericDigits *digits);
void numeric_digits_release(NumericDigits *digits);

/*
 * The leading group of a numeric. PostgreSQL stores digits in groups of four, counted from the
 * decimal point, and chooses the scale of some results from the first group.
 */
typedef struct NumericLeadingGroup {
    int weight; /* the power of 10000 of the first group that is not zero */
    int group;  /* its value; both are 0 for zero */
} NumericLeadingGroup;

NumericLeadingGroup numeric_leading_group(Value value);
