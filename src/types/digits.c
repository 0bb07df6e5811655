/* Prints integers in decimal. */
#include "freshet/types/digits.h"

const uint64_t powers_of_ten[UINT64_DIGITS] = { 1U,
                                                10U,
                                                100U,
                                                1000U,
                                                10000U,
                                                100000U,
                                                1000000U,
                                                10000000U,
                                                100000000U,
                                                1000000000U,
                                                10000000000U,
                                                100000000000U,
                                                1000000000000U,
                                                10000000000000U,
                                                100000000000000U,
                                                1000000000000000U,
                                                10000000000000000U,
                                                100000000000000000U,
                                                1000000000000000000U,
                                                10000000000000000000U };

static void put_zeros(Buf *out, size_t count)
{
    memset(buf_reserve(out, count), '0', count);
    out->len += count;
}

Bytes digits_format(uint64_t value, uint8_t space[UINT64_DIGITS])
{
    size_t start = UINT64_DIGITS;
    do {
        space[--start] = (uint8_t)('0' + value % 10);
        value /= 10;
    } while (value);
    return bytes_of(space + start, UINT64_DIGITS - start);
}

void digits_put(Buf *out, uint64_t value, size_t width)
{
    uint8_t space[UINT64_DIGITS];
    Bytes digits = digits_format(value, space);
    if (digits.len < width)
        put_zeros(out, width - digits.len);
    buf_put_bytes(out, digits);
}

void digits_put_scaled(Buf *out, Bytes digits, int scale)
{
    if (scale <= 0) {
        buf_put_bytes(out, digits);
        put_zeros(out, (size_t)-scale);
        return;
    }
    size_t places = (size_t)scale;
    buf_put_bytes(out,
                  digits.len > places ? take_bytes(&digits, digits.len - places) : bytes_str("0"));
    buf_put_byte(out, '.');
    put_zeros(out, places - digits.len);
    buf_put_bytes(out, digits);
}
