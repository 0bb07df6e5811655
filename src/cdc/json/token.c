/* Reads the strings and integers of JSON tokens, whose syntax the scanner has already checked. */
#include "token.h"

enum { LABEL_MAX = 128, UTF8_MAX = 4, LONE_SURROGATE = 0 };

static uint32_t take_code_unit(Bytes *in)
{
    uint32_t unit = 0;
    for (int i = 0; i < 4; i++) {
        uint8_t digit = take_byte(in);
        unit = unit * 16 + (is_decimal_digit(digit) ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return unit;
}

static size_t put_code_point(uint32_t point, uint8_t *out)
{
    static const uint8_t leads[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
    size_t length = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, point >>= 6)
        out[i] = (uint8_t)(0x80 | (point & 0x3f));
    out[0] = (uint8_t)(leads[length] | point);
    return length;
}

static size_t take_unicode_escape(Bytes *in, uint8_t *out)
{
    uint32_t high = take_code_unit(in);
    if (high < 0xd800 || high > 0xdfff)
        return put_code_point(high, out);
    if (high >= 0xdc00 || !bytes_starts_with(*in, bytes_str("\\u")))
        return LONE_SURROGATE;
    Bytes rest = *in;
    take_bytes(&rest, 2);
    uint32_t low = take_code_unit(&rest);
    if (low < 0xdc00 || low > 0xdfff)
        return LONE_SURROGATE;
    *in = rest;
    return put_code_point(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), out);
}

/* Takes one byte or one escape. Returns how many bytes it stands for, or LONE_SURROGATE. */
static inline size_t take_character(Bytes *in, uint8_t *out)
{
    static const uint8_t controls[128] = {
        ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'
    };
    *out = take_byte(in);
    if (*out != '\\')
        return 1;
    uint8_t letter = take_byte(in);
    if (letter == 'u')
        return take_unicode_escape(in, out);
    *out = controls[letter] ? controls[letter] : letter;
    return 1;
}

static bool unescape(JsonToken string, Arena *arena, Bytes *out)
{
    Bytes in = token_inside(string);
    if (string.kind == TOKEN_STRING) {
        *out = in;
        return true;
    }
    uint8_t *text = arena_alloc(arena, in.len);
    size_t len = 0;
    bool is_valid = true;
    while (in.len) {
        size_t length = take_character(&in, text + len);
        is_valid = is_valid && length != LONE_SURROGATE;
        len += length == LONE_SURROGATE ? put_code_point(0xfffd, text + len) : length;
    }
    *out = bytes_of(text, len);
    return is_valid;
}

bool token_unescape(JsonToken string, Arena *arena, Bytes *out, Error *err)
{
    return unescape(string, arena, out) ||
           error_set(err, SQLSTATE_INVALID_CHARACTER,
                     "the string holds half of a UTF-16 surrogate pair");
}

Bytes token_text(JsonToken string, Arena *arena)
{
    Bytes text;
    unescape(string, arena, &text);
    return text;
}

bool token_equals(JsonToken token, const char *text)
{
    Bytes wanted = bytes_str(text);
    if (token.kind != TOKEN_ESCAPED_STRING)
        return token.kind == TOKEN_STRING && bytes_equal(token_inside(token), wanted);
    for (Bytes in = token_inside(token); in.len;) {
        uint8_t character[UTF8_MAX];
        size_t length = take_character(&in, character);
        if (length == LONE_SURROGATE ||
            !bytes_equal(take_bytes(&wanted, length), bytes_of(character, length)))
            return false;
    }
    return wanted.len == 0;
}

JsonToken token_member(JsonToken object, const char *name)
{
    for (JsonWalk walk = token_walk(object); walk.named && token_next(&walk);)
        if (token_equals(walk.name, name))
            return walk.value;
    return (JsonToken){ 0 };
}

/* Escapes stay as they are, which keeps control characters out of logs. */
const char *token_label(JsonToken string, Arena *arena)
{
    Bytes text = token_inside(string);
    if (text.len <= LABEL_MAX)
        return arena_string(arena, text);
    text.len = LABEL_MAX;
    while ((text.data[text.len] & 0xc0) == 0x80)
        text.len--;
    return arena_printf(arena, "%.*s...", BYTES_ARGS(text));
}

const char *token_describe(JsonToken token)
{
    static const char *const words[] = {
        [TOKEN_ABSENT] = "nothing",     [TOKEN_NULL] = "null",
        [TOKEN_FALSE] = "a boolean",    [TOKEN_TRUE] = "a boolean",
        [TOKEN_INTEGER] = "an integer", [TOKEN_NUMBER] = "a fractional number",
        [TOKEN_STRING] = "a string",    [TOKEN_ESCAPED_STRING] = "a string",
        [TOKEN_OBJECT] = "an object",   [TOKEN_ARRAY] = "an array",
    };
    return words[token.kind];
}

/* Adds up eight digits: neighbours, then pairs, then fours. A zero byte counts as the digit 0. */
static uint64_t sum_digits(uint64_t word)
{
    word &= UINT64_C(0x0f0f0f0f0f0f0f0f);
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

/* Loads one to eight bytes into the top of a word. Overlapping loads avoid a loop. */
static uint64_t load_high(const uint8_t *at, size_t len)
{
    if (len < 4)
        return (uint64_t)at[0] << (64 - 8 * len) |
               (uint64_t)at[len / 2] << (56 - (len - 1) / 2 * 8) | (uint64_t)at[len - 1] << 56;
    uint32_t first, last;
    memcpy(&first, at, sizeof first);
    memcpy(&last, at + len - sizeof last, sizeof last);
    return (uint64_t)first << (64 - 8 * len) | (uint64_t)last << 32;
}

bool parse_json_integer(Bytes text, int64_t *out)
{
    bool negative = text.data[0] == '-';
    const uint8_t *at = text.data + negative;
    size_t len = text.len - negative;
    if (len > 19)
        return false;
    size_t head = (len - 1) % 8 + 1;
    uint64_t magnitude = sum_digits(load_high(at, head));
    for (size_t i = head; i < len; i += 8)
        magnitude = magnitude * 100000000 + sum_digits(load_high(at + i, 8));
    *out = (int64_t)(negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + negative;
}
