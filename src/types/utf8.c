/* Validates, measures, reads and writes UTF-8. */
#include "freshet/types/utf8.h"

#include <unicode/utf8.h>

/* Returns the length of a sequence, according to its first byte. */
static size_t sequence_length(uint8_t first)
{
    return first < 0xc0 || first >= 0xf8 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
}

/* Reports the sequence at the start of `text`. PostgreSQL shows as many bytes as it announces. */
static bool fail_invalid_sequence(Bytes text, Error *err)
{
    Bytes sequence = take_bytes(&text, sequence_length(text.data[0]));
    Buf shown = { 0 };
    for (size_t i = 0; i < sequence.len; i++)
        buf_printf(&shown, " 0x%02x", sequence.data[i]);
    error_fill(err, SQLSTATE_INVALID_CHARACTER, "invalid byte sequence for encoding \"UTF8\":%s",
               buf_str(&shown));
    buf_free(&shown);
    return false;
}

/* Whether eight bytes are all ASCII other than NUL. Subtracting 1 from a NUL sets its top bit. */
static bool word_is_plain(uint64_t word)
{
    return ((word | (word - 0x0101010101010101U)) & 0x8080808080808080U) == 0;
}

/*
 * ICU's U8_NEXT decides what is valid. ASCII is skipped eight bytes at a time first, because every
 * text value of every event is checked: U8_NEXT alone takes 2.5 times as long on 36 bytes of ASCII,
 * and u_strFromUTF8 five times as long.
 */
bool utf8_check(Bytes text, Error *err)
{
    for (size_t at = 0; at < text.len;) {
        if (text.len - at >= BYTES_WORD && word_is_plain(bytes_word_at(text, at))) {
            at += BYTES_WORD;
            continue;
        }
        size_t start = at;
        UChar32 code_point; /* negative if the sequence is malformed */
        U8_NEXT(text.data, at, text.len, code_point);
        if (code_point <= 0)
            return fail_invalid_sequence(bytes_of(text.data + start, text.len - start), err);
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
        count -= U8_IS_TRAIL(text.data[at]);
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
    buf_reserve(out, U8_MAX_LENGTH);
    U8_APPEND_UNSAFE(out->data, out->len, code_point);
}
