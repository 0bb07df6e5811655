/* Converts bytes to and from hexadecimal text. */
#include "freshet/base/hex.h"

int hex_digit(int character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    character |= 0x20;
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

void hex_encode(Bytes bytes, uint8_t *out)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.len; i++) {
        *out++ = digits[bytes.data[i] >> 4];
        *out++ = digits[bytes.data[i] & 15];
    }
}

void hex_put(Buf *out, Bytes bytes)
{
    hex_encode(bytes, buf_reserve(out, 2 * bytes.len));
    out->len += 2 * bytes.len;
}

bool hex_decode(Bytes text, uint8_t *out, size_t *len)
{
    *len = text.len / 2;
    for (size_t i = 0; i < *len; i++) {
        int high = hex_digit(text.data[2 * i]), low = hex_digit(text.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        out[i] = (uint8_t)(high * 16 + low);
    }
    return text.len % 2 == 0;
}
