/* Defines the json type. It also validates JSON text, and scans text that has been validated. */
#include "freshet/types/json.h"

#include <unicode/utf16.h>

#include "freshet/base/hex.h"
#include "freshet/types/utf8.h"
#include "json_internal.h"
#include "types/scan.h"
#include "types/type_class.h"

/* What follows the backslash in a short escape, and what each stands for. */
static const char escape_letters[] = "\"\\bfnrt/";
static const char escape_meanings[] = "\"\\\b\f\n\r\t/";

static bool is_json_space(int c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static bool is_plain_in_string(int c)
{
    return c >= ' ' && c != '"' && c != '\\';
}

static bool is_in_word(int c)
{
    return is_alphanumeric(c) || c == '+' || c == '-' || c == '.';
}

/* Takes "\uXXXX". */
static bool scan_code_unit(Bytes *in, uint32_t *unit)
{
    *unit = 0;
    if (!scan_char(in, '\\') || !scan_char(in, 'u'))
        return false;
    for (int i = 0; i < 4; i++) {
        int digit = hex_digit(take_byte(in));
        if (digit < 0)
            return false;
        *unit = 16 * *unit + (uint32_t)digit;
    }
    return true;
}

/*
 * Takes an escape such as "\n" and returns its character. Otherwise it takes nothing and returns
 * 0.
 */
static uint8_t scan_short_escape(Bytes *in)
{
    const char *letter =
        in->len < 2 ? NULL : memchr(escape_letters, in->data[1], sizeof escape_letters - 1);
    if (!letter)
        return 0;
    take_bytes(in, 2);
    return (uint8_t)escape_meanings[letter - escape_letters];
}

typedef struct JsonChecker {
    Bytes text;
    Bytes rest;
    bool decodable;
    Error *err;
} JsonChecker;

static bool fail_expecting(JsonChecker *c, const char *expected)
{
    error_fill(c->err, SQLSTATE_INVALID_TEXT, "invalid input syntax for type json");
    if (c->rest.len)
        error_detail(c->err, "Expected %s at byte %zu.", expected, c->text.len - c->rest.len + 1);
    else
        error_detail(c->err, "Expected %s, but the text ends.", expected);
    return false;
}

static bool check_escape(JsonChecker *c)
{
    if (scan_short_escape(&c->rest))
        return true;
    Bytes after = c->rest;
    uint32_t unit;
    if (!scan_code_unit(&after, &unit))
        return fail_expecting(c, "a valid escape");
    if (c->decodable && unit == 0) {
        error_fill(c->err, SQLSTATE_UNTRANSLATABLE_CHARACTER,
                   "unsupported Unicode escape sequence");
        error_detail(c->err, "\\u0000 cannot be converted to text.");
        return false;
    }
    if (c->decodable && (U16_IS_LEAD(unit) ? !scan_code_unit(&after, &unit) || !U16_IS_TRAIL(unit)
                                           : U16_IS_TRAIL(unit)))
        return fail_expecting(c, "a whole surrogate pair");
    c->rest = after;
    return true;
}

/* Checks the rest of a string, after its opening quote. */
static bool check_string(JsonChecker *c)
{
    for (;;) {
        scan_while(&c->rest, is_plain_in_string);
        if (scan_char(&c->rest, '"'))
            return true;
        if (scan_peek(c->rest) != '\\')
            return fail_expecting(c, c->rest.len ? "an escape for the control character"
                                                 : "a closing quote");
        if (!check_escape(c))
            return false;
    }
}

static bool is_number(Bytes word)
{
    scan_char(&word, '-');
    if (!scan_char(&word, '0') && !scan_while(&word, is_digit).len)
        return false;
    if (scan_char(&word, '.') && !scan_while(&word, is_digit).len)
        return false;
    if (!scan_char(&word, 'e') && !scan_char(&word, 'E'))
        return word.len == 0;
    scan_minus(&word);
    return scan_while(&word, is_digit).len && word.len == 0;
}

static bool check_word(JsonChecker *c)
{
    Bytes after = c->rest;
    Bytes word = scan_while(&after, is_in_word);
    if (!is_number(word) && !bytes_equal(word, bytes_str("true")) &&
        !bytes_equal(word, bytes_str("false")) && !bytes_equal(word, bytes_str("null")))
        return fail_expecting(c, "a JSON value");
    c->rest = after;
    return true;
}

static bool accept_punctuation(JsonChecker *c, int mark)
{
    scan_while(&c->rest, is_json_space);
    return scan_char(&c->rest, mark);
}

static bool check_key(JsonChecker *c)
{
    if (!accept_punctuation(c, '"'))
        return fail_expecting(c, "a string");
    return check_string(c) && (accept_punctuation(c, ':') || fail_expecting(c, "\":\""));
}

static bool check_value(JsonChecker *c, int depth)
{
    if (accept_punctuation(c, '"'))
        return check_string(c);
    bool object = scan_char(&c->rest, '{');
    if (!object && !scan_char(&c->rest, '['))
        return check_word(c);
    if (depth == JSON_MAX_NESTING)
        return json_fail_nesting(c->err);
    int closer = object ? '}' : ']';
    if (accept_punctuation(c, closer))
        return true;
    do {
        if ((object && !check_key(c)) || !check_value(c, depth + 1))
            return false;
    } while (accept_punctuation(c, ','));
    return accept_punctuation(c, closer) ||
           fail_expecting(c, object ? "\",\" or \"}\"" : "\",\" or \"]\"");
}

bool json_text_check(Bytes text, bool decodable, Error *err)
{
    JsonChecker c = { .text = text, .rest = text, .decodable = decodable, .err = err };
    if (text.len > JSON_MAX_BYTES)
        return json_fail_size(err);
    if (!check_value(&c, 0))
        return false;
    scan_while(&c.rest, is_json_space);
    return c.rest.len == 0 || fail_expecting(&c, "the end of the text");
}

JsonbKind json_text_kind(Bytes text)
{
    scan_while(&text, is_json_space);
    switch (scan_peek(text)) {
    case '{':
        return JSONB_OBJECT;
    case '[':
        return JSONB_ARRAY;
    case '"':
        return JSONB_STRING;
    case 'n':
        return JSONB_NULL;
    case 't':
    case 'f':
        return JSONB_BOOLEAN;
    default:
        return JSONB_NUMBER;
    }
}

Bytes json_text_take_token(Bytes *text)
{
    scan_while(text, is_json_space);
    if (is_in_word(scan_peek(*text)))
        return scan_while(text, is_in_word);
    size_t len = 1;
    if (scan_peek(*text) == '"') {
        while (text->data[len] != '"')
            len += text->data[len] == '\\' ? 2 : 1;
        len++;
    }
    return take_bytes(text, len);
}

static Bytes take_value(Bytes *text)
{
    scan_while(text, is_json_space);
    Bytes start = *text;
    int depth = 0;
    do {
        int first = scan_peek(json_text_take_token(text));
        depth += (first == '[' || first == '{') - (first == ']' || first == '}');
    } while (depth > 0);
    return bytes_of(start.data, start.len - text->len);
}

JsonTextWalk json_text_walk(Bytes container)
{
    bool object = scan_peek(json_text_take_token(&container)) == '{';
    return (JsonTextWalk){ .rest = container, .object = object };
}

bool json_text_next(JsonTextWalk *walk)
{
    scan_while(&walk->rest, is_json_space);
    if (scan_peek(walk->rest) == (walk->object ? '}' : ']'))
        return false;
    scan_char(&walk->rest, ',');
    if (walk->object) {
        walk->key = json_text_take_token(&walk->rest);
        json_text_take_token(&walk->rest);
    }
    walk->value = take_value(&walk->rest);
    return true;
}

size_t json_text_count(Bytes container)
{
    size_t count = 0;
    for (JsonTextWalk walk = json_text_walk(container); json_text_next(&walk);)
        count++;
    return count;
}

static uint32_t take_escape(Bytes *in)
{
    uint32_t unit = scan_short_escape(in);
    if (unit == 0)
        scan_code_unit(in, &unit);
    if (!U16_IS_LEAD(unit))
        return unit;
    uint32_t low;
    scan_code_unit(in, &low);
    return (uint32_t)U16_GET_SUPPLEMENTARY(unit, low);
}

Bytes json_text_unquote(Bytes token, Arena *arena)
{
    Bytes rest = bytes_of(token.data + 1, token.len - 2);
    if (!text_has(rest, '\\'))
        return rest;
    Buf text = { 0 };
    while (rest.len) {
        buf_put_bytes(&text, scan_while(&rest, is_plain_in_string));
        if (rest.len)
            utf8_put(&text, take_escape(&rest));
    }
    Bytes contents = arena_copy(arena, buf_bytes(&text));
    buf_free(&text);
    return contents;
}

void json_text_quote(Bytes text, Buf *out)
{
    buf_put_byte(out, '"');
    for (;;) {
        buf_put_bytes(out, scan_while(&text, is_plain_in_string));
        if (text.len == 0)
            break;
        uint8_t c = take_byte(&text);
        const char *meaning = memchr(escape_meanings, c, sizeof escape_meanings - 1);
        if (meaning)
            buf_put(out, (char[]){ '\\', escape_letters[meaning - escape_meanings] }, 2);
        else
            buf_printf(out, "\\u%04x", c);
    }
    buf_put_byte(out, '"');
}

static bool json_parse(const TypeInput *in, Value *out, Error *err)
{
    if (!json_text_check(in->text, false, err))
        return false;
    *out = value_of_bytes(arena_copy(in->arena, in->text));
    return true;
}

static void json_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)zone;
    class_send_bytes(type, value, out);
}

const TypeClass json_class = {
    .name = "json",
    .sql_name = "json",
    .oid = 114,
    .storage = STORAGE_TEXT,
    .incomparable = true,
    .parse = json_parse,
    .format = json_format,
    .send = class_send_bytes,
    .compare = class_compare_bytes,
};
