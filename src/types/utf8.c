/* Checking, measuring and writing UTF-8. */
#include "freshet/types/utf8.h"

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The length that a first byte announces. */
static size_t sequence_length(uint8_t first)
{
    return first < 0xc0 || first >= 0xf8 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
}

static bool sequence_is_valid(Bytes sequence)
{
    static const uint32_t least[] = { 0, 1, 0x80, 0x800, 0x10000 };

    size_t len = sequence.len;
    if (len != sequence_length(sequence.data[0]) || (len == 1 && sequence.data[0] >= 0x80))
        return false;
    for (size_t i = 1; i < len; i++) {
        if (!is_continuation(sequence.data[i]))
            return false;
    }
    uint32_t code = utf8_take(&sequence);
    return code >= least[len] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

static bool refuse(Bytes sequence, Error *err)
{
    Buf shown = { 0 };
    for (size_t i = 0; i < sequence.len; i++)
        buf_printf(&shown, " 0x%02x", sequence.data[i]);
    error_fill(err, SQLSTATE_INVALID_CHARACTER, "invalid byte sequence for encoding \"UTF8\":%s",
               buf_str(&shown));
    buf_free(&shown);
    return false;
}

/* Whether eight bytes are all ASCII other than NUL, which would borrow in the subtraction. */
static bool word_is_plain(uint64_t word)
{
    return ((word | (word - 0x0101010101010101U)) & 0x8080808080808080U) == 0;
}

bool utf8_check(Bytes text, Error *err)
{
    for (size_t at = 0; at < text.len;) {
        size_t left = text.len - at;
        if (left >= BYTES_WORD && word_is_plain(bytes_word_at(text, at))) {
            at += BYTES_WORD;
        } else if (text.data[at] > 0 && text.data[at] < 0x80) {
            at++;
        } else {
            Bytes sequence = bytes_of(text.data + at, MIN(sequence_length(text.data[at]), left));
            if (!sequence_is_valid(sequence))
                return refuse(sequence, err);
            at += sequence.len;
        }
    }
    return true;
}

size_t utf8_length(Bytes text)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t count = text.len, at = 0;
    for (; at + BYTES_WORD <= text.len; at += BYTES_WORD) {
        uint64_t word = bytes_word_at(text, at);
        uint64_t continuations = word >> 7 & ~word >> 6 & ones;
        count -= continuations * ones >> 56; /* the sum of its bytes */
    }
    for (; at < text.len; at++)
        count -= is_continuation(text.data[at]);
    return count;
}

Bytes utf8_prefix(Bytes text, size_t characters)
{
    if (characters >= text.len)
        return text;
    size_t len = 0;
    for (; characters && len < text.len; characters--)
        len += sequence_length(text.data[len]);
    return take_bytes(&text, len);
}

uint32_t utf8_take(Bytes *text)
{
    uint8_t first = take_byte(text);
    size_t len = sequence_length(first);
    uint32_t code = len == 1 ? first : first & (0x7fU >> len);
    while (--len)
        code = code << 6 | (take_byte(text) & 0x3f);
    return code;
}

void utf8_put(Buf *out, uint32_t code_point)
{
    static const uint8_t first_marks[] = { 0, 0xc0, 0xe0, 0xf0 };

    int following = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buf_put_byte(out, (uint8_t)(first_marks[following] | code_point >> 6 * following));
    while (following--)
        buf_put_byte(out, 0x80 | (code_point >> 6 * following & 0x3f));
}
