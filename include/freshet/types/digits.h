/* Prints integers in decimal. This is for per-row paths, where printf would be too slow. */
#pragma once

#include "freshet/base/buf.h"

enum { UINT64_DIGITS = 20 };

/* 10 to the power of the index. */
extern const uint64_t powers_of_ten[UINT64_DIGITS];

static inline uint64_t magnitude_of(int64_t value)
{
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

/* Returns the number of decimal digits, which is 0 for the value 0. */
static inline int digits_count(uint64_t value)
{
    int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* 1233 / 4096 is log10(2) */
    return guess + (value >= powers_of_ten[guess]);
}

/* Writes the digits of `value` at the end of `space`, and returns them. */
Bytes digits_format(uint64_t value, uint8_t space[UINT64_DIGITS]);

/* Appends `value`, padded with leading zeros to `width` digits. */
void digits_put(Buf *out, uint64_t value, size_t width);

/* Appends digits / 10^scale without an exponent. A negative scale appends zeros. */
void digits_put_scaled(Buf *out, Bytes digits, int scale);
