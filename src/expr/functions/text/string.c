/*
 * Implements the functions that cut, search, pad and replace in text and bytea. Positions in text
 * count characters, but searches compare bytes, because in UTF-8 one character never matches the
 * middle of another. A result that is part of an argument borrows from it.
 */
#include <unicode/utf8.h>

#include "text_internal.h"

enum { LEFT = 1, RIGHT = 2 };

static bool is_binary(const FunctionCall *call)
{
    return call_arg_type(call, 0) == TYPE_BYTEA;
}

static int64_t length_of(const FunctionCall *call, Bytes text)
{
    return (int64_t)(is_binary(call) ? text.len : utf8_length(text));
}

/* Takes up to `count` characters, or bytes of a bytea; none if it is negative. */
static Bytes take_units(const FunctionCall *call, Bytes *text, int64_t count)
{
    size_t wanted = (size_t)MAX(count, 0);
    return take_bytes(text, is_binary(call) ? wanted : utf8_prefix(*text, wanted).len);
}

/* Takes what precedes the first `needle`, and the needle. If there is none, takes everything. */
static bool take_until(Bytes *text, Bytes needle, Bytes *before)
{
    const uint8_t *found =
        text->len && needle.len ? memmem(text->data, text->len, needle.data, needle.len) : NULL;
    *before = take_bytes(text, found ? (size_t)(found - text->data) : text->len);
    take_bytes(text, needle.len);
    return found != NULL;
}

static bool fail_negative_length(FunctionCall *call)
{
    return error_set(call->err, SQLSTATE_SUBSTRING_ERROR, "negative substring length not allowed");
}

static bool substring(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    int64_t skipped = args[1].i - 1;
    take_units(call, &text, skipped);
    if (call->expr->arg_count == 2)
        return result_bytes(out, text);
    if (args[2].i < 0)
        return fail_negative_length(call);
    return result_bytes(out, take_units(call, &text, args[2].i + MIN(skipped, 0)));
}

static bool left(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    int64_t kept = args[1].i < 0 ? length_of(call, text) + args[1].i : args[1].i;
    return result_bytes(out, take_units(call, &text, kept));
}

static bool right(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    take_units(call, &text, args[1].i < 0 ? -args[1].i : length_of(call, text) - args[1].i);
    return result_bytes(out, text);
}

static bool overlay(FunctionCall *call, const Value *args, Value *out)
{
    Bytes head = value_bytes(args[0]);
    Bytes tail = head;
    Bytes placed = value_bytes(args[1]);
    int64_t start = args[2].i;
    int64_t end = start + (call->expr->arg_count == 4 ? args[3].i : length_of(call, placed));
    if (start < 1)
        return fail_negative_length(call);
    if (end > INT32_MAX)
        return fail_integer_range(call->err, TYPE_INT4);
    take_units(call, &tail, end - 1);
    text_begin(call);
    return text_append(call, take_units(call, &head, start - 1)) && text_append(call, placed) &&
           text_append(call, tail) && text_finish(call, out);
}

static bool position(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    Bytes before = { 0 };
    bool found = args[1].len == 0 || take_until(&text, value_bytes(args[1]), &before);
    return result_int(out, found ? length_of(call, before) + 1 : 0);
}

static bool starts_with(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, bytes_starts_with(value_bytes(args[0]), value_bytes(args[1])));
}

static bool split_part(FunctionCall *call, const Value *args, Value *out)
{
    Bytes separator = value_bytes(args[1]);
    Bytes part = { 0 };
    int64_t wanted = args[2].i;
    if (wanted == 0)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "field position must not be zero");
    if (wanted < 0) {
        wanted += 2;
        for (Bytes rest = value_bytes(args[0]); take_until(&rest, separator, &part);)
            wanted++;
    }
    Bytes rest = value_bytes(args[0]);
    for (bool more = true; more && wanted > 0;) {
        more = take_until(&rest, separator, &part);
        if (--wanted == 0)
            return result_bytes(out, part);
    }
    return result_bytes(out, bytes_str(""));
}

static Bytes last_character(Bytes text)
{
    size_t start = text.len - 1;
    while (start && U8_IS_TRAIL(text.data[start]))
        start--;
    return text_slice(text, start, text.len);
}

static bool contains(Bytes text, Bytes needle)
{
    Bytes before;
    return take_until(&text, needle, &before);
}

static bool trim(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    Bytes unwanted = call->expr->arg_count == 2 ? value_bytes(args[1]) : bytes_str(" ");
    for (Bytes rest = text; call->variant & LEFT; text = rest) {
        if (!contains(unwanted, take_units(call, &rest, 1)))
            break;
        if (!function_count_work(call, unwanted.len))
            return false;
    }
    while ((call->variant & RIGHT) && text.len) {
        Bytes last =
            is_binary(call) ? text_slice(text, text.len - 1, text.len) : last_character(text);
        if (!contains(unwanted, last))
            break;
        if (!function_count_work(call, unwanted.len))
            return false;
        text.len -= last.len;
    }
    return result_bytes(out, text);
}

/* Fills `len` bytes with copies of `unit`, doubling what is there each time. */
static void fill(uint8_t *to, size_t len, Bytes unit)
{
    if (len == 0)
        return;
    size_t done = MIN(unit.len, len);
    memcpy(to, unit.data, done);
    for (; done < len; done *= 2)
        memcpy(to + done, to, MIN(done, len - done));
}

static bool pad(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    Bytes filler = call->expr->arg_count == 3 ? value_bytes(args[2]) : bytes_str(" ");
    int64_t missing = args[1].i - length_of(call, text);
    size_t period = utf8_length(filler);
    if (missing <= 0 || period == 0)
        return result_bytes(out, take_units(call, &text, args[1].i));
    size_t padding =
        (size_t)missing / period * filler.len + utf8_prefix(filler, (size_t)missing % period).len;
    if (!text_fits(call, text.len + padding))
        return false;
    uint8_t *padded = arena_alloc(call->arena, text.len + padding);
    fill(padded + (call->variant == LEFT ? 0 : text.len), padding, filler);
    fill(padded + (call->variant == LEFT ? padding : 0), text.len, text);
    return result_bytes(out, bytes_of(padded, text.len + padding));
}

static bool repeat(FunctionCall *call, const Value *args, Value *out)
{
    size_t len = args[0].len * (size_t)MAX(args[1].i, 0);
    if (!text_fits(call, len))
        return false;
    uint8_t *repeated = arena_alloc(call->arena, len);
    fill(repeated, len, value_bytes(args[0]));
    return result_bytes(out, bytes_of(repeated, len));
}

static bool reverse(FunctionCall *call, const Value *args, Value *out)
{
    uint8_t *reversed = arena_alloc(call->arena, args[0].len);
    for (Bytes text = value_bytes(args[0]); text.len;) {
        Bytes character = text_take_character(&text);
        memcpy(reversed + text.len, character.data, character.len);
    }
    return result_bytes(out, bytes_of(reversed, args[0].len));
}

static bool replace(FunctionCall *call, const Value *args, Value *out)
{
    Bytes rest = value_bytes(args[0]);
    Bytes before;
    text_begin(call);
    while (take_until(&rest, value_bytes(args[1]), &before)) {
        if (!text_append(call, before) || !text_append(call, value_bytes(args[2])))
            return false;
    }
    if (before.len == args[0].len)
        return result_bytes(out, before);
    return text_append(call, before) && text_finish(call, out);
}

static bool translate(FunctionCall *call, const Value *args, Value *out)
{
    Buf *translated = text_begin(call);
    for (Bytes text = value_bytes(args[0]); text.len;) {
        Bytes character = text_take_character(&text);
        Bytes from = value_bytes(args[1]);
        Bytes to = value_bytes(args[2]);
        Bytes before;
        if (take_until(&from, character, &before)) {
            take_units(call, &to, length_of(call, before));
            character = text_take_character(&to);
        }
        buf_put_bytes(translated, character);
        if (!function_count_work(call, before.len + 1))
            return false;
    }
    return text_finish(call, out);
}

#define TRIMS(name, sides)                                                                         \
    UNARY(name, TYPE_TEXT, TYPE_TEXT, trim, .variant = (sides)),                                   \
        BINARY(name, TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, trim, .variant = (sides)),                   \
        BINARY(name, TYPE_BYTEA, TYPE_BYTEA, TYPE_BYTEA, trim, .variant = (sides))

#define PADS(name, side)                                                                           \
    BINARY(name, TYPE_TEXT, TYPE_INT4, TYPE_TEXT, pad, .variant = (side)),                         \
        TERNARY(name, TYPE_TEXT, TYPE_INT4, TYPE_TEXT, TYPE_TEXT, pad, .variant = (side))

#define SUBSTRINGS(name, type)                                                                     \
    BINARY(name, type, TYPE_INT4, type, substring),                                                \
        TERNARY(name, type, TYPE_INT4, TYPE_INT4, type, substring)

#define TEXT_OR_BYTEA(type)                                                                        \
    SUBSTRINGS("substr", type), SUBSTRINGS("substring", type),                                     \
        BINARY("position", type, type, TYPE_INT4, position),                                       \
        TERNARY("overlay", type, type, TYPE_INT4, type, overlay),                                  \
    {                                                                                              \
        .name = "overlay", .args = { type, type, TYPE_INT4, TYPE_INT4 }, .result = (type),         \
        .eval = overlay                                                                            \
    }

static const Function rows[] = {
    TEXT_OR_BYTEA(TYPE_TEXT),
    TEXT_OR_BYTEA(TYPE_BYTEA),
    TRIMS("ltrim", LEFT),
    TRIMS("rtrim", RIGHT),
    TRIMS("btrim", LEFT | RIGHT),
    PADS("lpad", LEFT),
    PADS("rpad", RIGHT),
    BINARY("left", TYPE_TEXT, TYPE_INT4, TYPE_TEXT, left),
    BINARY("right", TYPE_TEXT, TYPE_INT4, TYPE_TEXT, right),
    BINARY("strpos", TYPE_TEXT, TYPE_TEXT, TYPE_INT4, position),
    BINARY("starts_with", TYPE_TEXT, TYPE_TEXT, TYPE_BOOL, starts_with),
    BINARY("^@", TYPE_TEXT, TYPE_TEXT, TYPE_BOOL, starts_with),
    BINARY("repeat", TYPE_TEXT, TYPE_INT4, TYPE_TEXT, repeat),
    UNARY("reverse", TYPE_TEXT, TYPE_TEXT, reverse),
    TERNARY("split_part", TYPE_TEXT, TYPE_TEXT, TYPE_INT4, TYPE_TEXT, split_part),
    TERNARY("replace", TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, replace),
    TERNARY("translate", TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, translate),
};

const FunctionFamily string_family = { rows, COUNT_OF(rows) };
