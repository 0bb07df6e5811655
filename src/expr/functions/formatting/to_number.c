/*
 * Implements to_number. Each pattern consumes about one character, which is kept if it is a digit
 * or a sign.
 */
#include <ctype.h>

#include "freshet/types/numeric.h"
#include "number_template.h"

enum { NO_SIGN = ' ', SHIFT_SCALE = 16, TYPMOD_OFFSET = 4, MAX_DIGITS = 1000 };

typedef struct NumberReader {
    NumberShape shape;
    const char *at;
    Buf *number; /* a place for the sign, and then the digits and the point */
    int digits;
    int fraction_digits;
    bool after_point;
} NumberReader;

static bool is_sign(char c)
{
    return c == '-' || c == '+';
}

static bool lacks_sign(const NumberReader *r)
{
    return r->number->data[0] == NO_SIGN;
}

static void take_sign(NumberReader *r)
{
    r->number->data[0] = *r->at++ == '+' ? '+' : '-';
}

static void skip_decoration(NumberReader *r, int characters)
{
    for (; characters && !strchr("0123456789.,+-", *r->at); characters--)
        r->at = next_character(r->at);
}

static void read_slot(NumberReader *r, bool is_point)
{
    const bool *has = r->shape.has;
    r->at += *r->at == ' ';
    if (lacks_sign(r) && !is_point && !r->digits &&
        (is_sign(*r->at) || (has[NUMBER_BRACKETS] && *r->at == '<')))
        take_sign(r);
    if (!*r->at)
        return;
    char c = *r->at++;
    bool is_digit = isdigit((unsigned char)c);
    if (is_digit && r->after_point && r->fraction_digits == r->shape.fraction_digits)
        return;
    bool kept = is_digit || (c == '.' && has[NUMBER_POINT] && !r->after_point);
    if (kept) {
        buf_put_byte(r->number, (uint8_t)c);
        r->digits += is_digit;
        r->fraction_digits += is_digit && r->after_point;
        r->after_point |= !is_digit;
    }
    if (!lacks_sign(r) || !r->digits)
        return;
    if (kept && has[NUMBER_SIGN] && is_sign(*r->at))
        take_sign(r);
    else if (!kept && (has[NUMBER_PLUS] || has[NUMBER_MINUS]) && is_sign(c))
        r->number->data[0] = (uint8_t)c;
}

static void read_sign(NumberReader *r, const char *signs)
{
    if (strchr(signs, *r->at))
        take_sign(r);
    else
        skip_decoration(r, 1);
}

static void read_pattern(NumberReader *r, NumberPattern id)
{
    switch (id) {
    case NUMBER_NINE:
    case NUMBER_ZERO:
    case NUMBER_POINT:
        read_slot(r, id == NUMBER_POINT);
        break;
    case NUMBER_COMMA:
        r->at += *r->at == ',' && !r->shape.has[NUMBER_UNPADDED];
        break;
    case NUMBER_CURRENCY:
        skip_decoration(r, 1);
        break;
    case NUMBER_ORDINAL:
        skip_decoration(r, r->shape.has[NUMBER_POINT] ? 0 : 2);
        break;
    case NUMBER_MINUS:
        read_sign(r, "-");
        break;
    case NUMBER_PLUS:
        read_sign(r, "+");
        break;
    case NUMBER_ANY_SIGN:
        read_sign(r, "+-");
        break;
    default:
        break;
    }
}

static bool number_of(FunctionCall *call, const NumberReader *r, Value *out)
{
    Bytes text = buf_bytes(r->number);
    text.len -= text.data[text.len - 1] == '.';
    int precision = r->shape.whole_digits + r->shape.shift_digits + r->fraction_digits;
    if (precision > MAX_DIGITS)
        return error_set(call->err, SQLSTATE_LIMIT_EXCEEDED, "to_number can read at most %d digits",
                         MAX_DIGITS);
    Type type = { .id = TYPE_NUMERIC,
                  .mod = (precision << 16 | r->fraction_digits) + TYPMOD_OFFSET };
    if (!value_parse(type, text, NULL, call->arena, out, call->err))
        return false;
    Value factor = numeric_small(1, r->shape.shift_digits);
    return !r->shape.has[NUMBER_SHIFT] ||
           (numeric_round(factor, SHIFT_SCALE, ROUND_HALF_AWAY, call->arena, &factor, call->err) &&
            numeric_multiply(*out, factor, call->arena, out, call->err));
}

static bool to_number(FunctionCall *call, const Value *args, Value *out)
{
    *out = VALUE_NULL;
    if (args[1].len == 0)
        return true;
    NumberReader r = { .at = arena_string(call->arena, value_bytes(args[0])),
                       .number = &call->scratch };
    if (!number_shape_of_call(call, args[1], &r.shape))
        return false;
    if (r.shape.has[NUMBER_EXPONENT] || r.shape.has[NUMBER_ROMAN])
        return error_set(call->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "\"%s\" not supported for input",
                         r.shape.has[NUMBER_EXPONENT] ? "EEEE" : "RN");
    r.number->len = 0;
    buf_put_byte(r.number, NO_SIGN);
    for (size_t i = 0; i < r.shape.template->count && *r.at; i++) {
        const TemplatePattern *pattern = r.shape.template->pieces[i].pattern;
        if (pattern)
            read_pattern(&r, (NumberPattern)pattern->id);
        else
            r.at = next_character(r.at);
    }
    return number_of(call, &r, out);
}

static const Function rows[] = {
    BINARY("to_number", TYPE_TEXT, TYPE_TEXT, TYPE_NUMERIC, to_number,
           .prepare = number_template_prepare, .nulls = NULLS_STRICT_OR_MORE),
};

const FunctionFamily number_parse_family = { rows, COUNT_OF(rows) };
