/*
 * Decodes base64 (RFC 4648). libcrypto's EVP_DecodeBlock cannot replace this: it accepts white
 * space around the text and "=" in the middle of it, and it lacks the URL-safe alphabet.
 */
#include "base64.h"

enum { SEXTET = 63, NOT_URL_SAFE = 64, NOT_STANDARD = 128 };

/* For each ASCII character: its value, and a bit for each alphabet that lacks it. */
/* clang-format off */
static const uint8_t sextets[128] = {
    255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255,
    255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255,
    255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 126, 255, 190, 255, 127,
     52,  53,  54,  55,  56,  57,  58,  59,  60,  61, 255, 255, 255, 255, 255, 255,
    255,   0,   1,   2,   3,   4,   5,   6,   7,   8,   9,  10,  11,  12,  13,  14,
     15,  16,  17,  18,  19,  20,  21,  22,  23,  24,  25, 255, 255, 255, 255, 191,
    255,  26,  27,  28,  29,  30,  31,  32,  33,  34,  35,  36,  37,  38,  39,  40,
     41,  42,  43,  44,  45,  46,  47,  48,  49,  50,  51, 255, 255, 255, 255, 255,
};
/* clang-format on */

bool base64_decode(Bytes text, bool url_safe, uint8_t *out, size_t *len)
{
    if (text.len % 4 == 0)
        for (int i = 0; i < 2 && text.len && text.data[text.len - 1] == '='; i++)
            text.len--;
    else if (!url_safe || text.len % 4 == 1)
        return false;

    unsigned characters = 0, flags = 0;
    size_t count = 0;
    for (size_t at = 0; at < text.len; at += 4) {
        size_t present = MIN(text.len - at, 4);
        uint32_t group = 0;
        for (size_t i = 0; i < present; i++) {
            uint8_t sextet = sextets[text.data[at + i] & 0x7f];
            characters |= text.data[at + i];
            flags |= sextet;
            group |= (uint32_t)(sextet & SEXTET) << (26 - 6 * i);
        }
        /* Storing all four bytes is safe: each group of four characters gives only three. */
        group = __builtin_bswap32(group);
        if (url_safe && present < 4)
            memcpy(out + count, &group, present - 1);
        else
            memcpy(out + count, &group, sizeof group);
        count += present - 1;
    }
    *len = count;
    return characters < 0x80 && !(flags & (url_safe ? NOT_URL_SAFE : NOT_STANDARD));
}
