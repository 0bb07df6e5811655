/*
 * Implements to_char of a number. The number is first printed as a plain decimal, rounded to the
 * template's decimal places. Its characters then fill the template's digit patterns and decimal
 * point, which this file calls slots.
 */
#include <ctype.h>
#include <float.h>
#include <math.h>

#include "freshet/types/numeric.h"
#include "number_template.h"

enum { ROMAN_WIDTH = 15, LARGEST_ROMAN = 3999 };

typedef struct NumberWriter {
    NumberShape shape;
    Buf *out;
    const char *digits; /* without the sign */
    bool negative;
    int blanks;      /* the slots before the first digit */
    int last_needed; /* under FM, the index in `digits` after which zeros are dropped; or -1 */
    int next;        /* the index of the next character in `digits` */
    int slot;
    int last_slot;
    bool sign_pending;
    bool sign_trails;
    bool after_digit;
} NumberWriter;

static const char *float_text(Arena *arena, double f, int places)
{
    return isfinite(f) ? arena_printf(arena, "%.*f", places, f) : float_special_name(f);
}

static const char *numeric_text(FunctionCall *call, Value number)
{
    call->scratch.len = 0;
    value_format(type_of(TYPE_NUMERIC), number, NULL, &call->scratch);
    return arena_string(call->arena, buf_bytes(&call->scratch));
}

static bool is_float(const FunctionCall *call)
{
    return call_arg_type(call, 0) == TYPE_FLOAT4 || call_arg_type(call, 0) == TYPE_FLOAT8;
}

static Value as_numeric(const FunctionCall *call, Value number)
{
    return call_arg_type(call, 0) == TYPE_NUMERIC ? number : numeric_small(number.i, 0);
}

/* Returns the # characters that replace a number too large for the template. */
static char *hashes(Arena *arena, int count, int point)
{
    char *text = memset(arena_zalloc(arena, (size_t)count + 1), '#', (size_t)count);
    text[point] = '.';
    return text;
}

/*
 * Prints a float with no more digits than its type holds reliably. This may reduce
 * shape->fraction_digits.
 */
static const char *print_float(FunctionCall *call, double f, NumberShape *shape)
{
    bool is_real = call_arg_type(call, 0) == TYPE_FLOAT4;
    double factor = pow(10, shape->shift_digits);
    f = is_real ? (float)f * (float)factor : f * factor;
    int room = (is_real ? FLT_DIG : DBL_DIG) - (int)strlen(float_text(call->arena, fabs(f), 0));
    shape->fraction_digits = MIN(shape->fraction_digits, MAX(room, 0));
    return float_text(call->arena, f, shape->fraction_digits);
}

static const char *print_exact(FunctionCall *call, Value number, const NumberShape *shape)
{
    TypeId type = call_arg_type(call, 0);
    number = as_numeric(call, number);
    for (int i = 0; i < shape->shift_digits; i++) {
        if (!numeric_multiply(number, numeric_small(10, 0), call->arena, &number, call->err))
            return NULL;
    }
    int64_t fitted;
    if ((type != TYPE_NUMERIC && !numeric_to_int(type, number, &fitted, call->err)) ||
        !numeric_round(number, shape->fraction_digits, ROUND_HALF_AWAY, call->arena, &number,
                       call->err))
        return NULL;
    return numeric_text(call, number);
}

static void plan_digits(NumberWriter *w, const char *text, Arena *arena)
{
    NumberShape *shape = &w->shape;
    shape->whole_digits += shape->shift_digits;
    w->negative = *text == '-';
    w->digits = text + w->negative;
    w->blanks = shape->whole_digits - (int)strcspn(w->digits, ".");
    if (w->blanks < 0) {
        w->blanks = 0;
        w->digits =
            hashes(arena, shape->whole_digits + shape->fraction_digits + 1, shape->whole_digits);
    }
    w->last_needed = -1;
    if (shape->has[NUMBER_UNPADDED] && shape->has[NUMBER_POINT] && strchr(w->digits, '.')) {
        int last = (int)strlen(w->digits) - 1;
        for (w->last_needed = last; w->digits[w->last_needed] == '0';)
            w->last_needed--;
        w->last_needed = MAX(w->last_needed, MIN(last, shape->zeros_end - w->blanks));
    }
}

static void plan_sign(NumberWriter *w)
{
    NumberShape *shape = &w->shape;
    bool *has = shape->has;
    w->sign_pending = !has[NUMBER_MINUS];
    if (!has[NUMBER_MINUS] && !has[NUMBER_PLUS] && !w->negative && has[NUMBER_UNPADDED]) {
        has[NUMBER_BRACKETS] = false;
        w->sign_pending = has[NUMBER_SIGN];
    }
    w->sign_trails = has[NUMBER_SIGN] && (shape->digits_before_sign < 0 ||
                                          shape->digits_before_sign == shape->whole_digits);
    w->last_slot = shape->whole_digits + shape->fraction_digits + has[NUMBER_POINT] - 2 +
                   (w->sign_pending || w->blanks);
}

static void put_padding(NumberWriter *w)
{
    if (!w->shape.has[NUMBER_UNPADDED])
        buf_put_byte(w->out, ' ');
}

static void put_leading_sign(NumberWriter *w)
{
    if (w->sign_trails)
        return;
    w->sign_pending = false;
    if (w->shape.has[NUMBER_SIGN])
        buf_put_byte(w->out, w->negative ? '-' : '+');
    else if (w->negative)
        buf_put_byte(w->out, w->shape.has[NUMBER_BRACKETS] ? '<' : '-');
    else if (w->shape.has[NUMBER_BRACKETS])
        buf_put_byte(w->out, ' ');
    else
        put_padding(w);
}

static void put_trailing_sign(NumberWriter *w)
{
    if (!w->sign_pending && w->shape.has[NUMBER_BRACKETS])
        buf_put_byte(w->out, w->negative ? '>' : ' ');
    else if (w->sign_trails)
        buf_put_byte(w->out, w->negative ? '-' : '+');
}

/* The 0 of "0.5" is left out, unless the template asks for zeros. */
static bool at_bare_zero(const NumberWriter *w)
{
    return !w->shape.has[NUMBER_ZERO] && w->next == 0 && w->digits[0] == '0' &&
           w->shape.fraction_digits;
}

static bool ends_at_point(const NumberWriter *w)
{
    return w->last_needed >= 0 && w->digits[w->last_needed] == '.';
}

static void put_next_character(NumberWriter *w, bool keeps_zero)
{
    char next = w->digits[w->next];
    bool dropped = w->last_needed >= 0 && w->next > w->last_needed && !keeps_zero;
    if (next == '.') {
        buf_put_byte(w->out, '.');
    } else if (at_bare_zero(w)) {
        put_padding(w);
        if (ends_at_point(w))
            buf_put_byte(w->out, '0');
    } else if (!dropped) {
        buf_put_byte(w->out, (uint8_t)next);
        w->after_digit = true;
    }
    w->next += next != '\0';
}

static void put_slot(NumberWriter *w, bool keeps_zero)
{
    bool is_blank = w->slot < w->blanks;
    bool is_zero = w->shape.has[NUMBER_ZERO] && w->slot >= w->shape.first_zero;
    if (w->sign_pending && (!is_blank || is_zero) && (!at_bare_zero(w) || ends_at_point(w)))
        put_leading_sign(w);
    w->after_digit = is_blank && is_zero;
    if (!is_blank)
        put_next_character(w, keeps_zero);
    else if (is_zero)
        buf_put_byte(w->out, '0');
    else
        put_padding(w);
    if (w->slot++ == w->last_slot && w->next != w->last_needed)
        put_trailing_sign(w);
}

static void put_mark(NumberWriter *w, bool shown, char mark)
{
    if (shown)
        buf_put_byte(w->out, (uint8_t)mark);
    else
        put_padding(w);
}

static bool put_ordinal_of(NumberWriter *w, LetterCase letter_case, Error *err)
{
    if (w->digits[0] == '#' || w->negative || w->shape.has[NUMBER_POINT])
        return true;
    Bytes digits = bytes_str(w->digits);
    if (!isdigit(digits.data[digits.len - 1]))
        return error_set(err, SQLSTATE_INVALID_TEXT, "\"%s\" is not a number", w->digits);
    put_ordinal(w->out, digits, letter_case);
    return true;
}

static bool put_pattern(NumberWriter *w, const TemplatePiece *piece, Error *err)
{
    switch (piece->pattern->id) {
    case NUMBER_NINE:
    case NUMBER_ZERO:
    case NUMBER_POINT:
        put_slot(w, piece->pattern->id == NUMBER_ZERO);
        break;
    case NUMBER_COMMA:
        put_mark(w, w->after_digit, ',');
        break;
    case NUMBER_CURRENCY:
        put_mark(w, true, ' ');
        break;
    case NUMBER_MINUS:
        put_mark(w, w->negative, '-');
        break;
    case NUMBER_PLUS:
        put_mark(w, !w->negative, '+');
        break;
    case NUMBER_ANY_SIGN:
        put_mark(w, true, w->negative ? '-' : '+');
        break;
    case NUMBER_ORDINAL:
        return put_ordinal_of(w, piece->letter_case, err);
    default:
        break;
    }
    return true;
}

static bool write_decimal(FunctionCall *call, Value number, NumberShape shape)
{
    const char *text =
        is_float(call) ? print_float(call, number.f, &shape) : print_exact(call, number, &shape);
    if (!text)
        return false;
    NumberWriter w = { .shape = shape, .out = &call->scratch };
    plan_digits(&w, text, call->arena);
    plan_sign(&w);
    w.out->len = 0;
    for (size_t i = 0; i < shape.template->count; i++) {
        const TemplatePiece *piece = &shape.template->pieces[i];
        if (!piece->pattern)
            buf_put_bytes(w.out, piece->text);
        else if (!put_pattern(&w, piece, call->err))
            return false;
    }
    return true;
}

static void put_numeral(Buf *out, int64_t number, LetterCase letter_case, bool padded)
{
    if (number < 1 || number > LARGEST_ROMAN) {
        buf_put(out, "###############", ROMAN_WIDTH);
        return;
    }
    Buf numeral = { 0 };
    put_roman(&numeral, (int)number, letter_case);
    buf_printf(out, "%*s", padded ? ROMAN_WIDTH : 0, buf_str(&numeral));
    buf_free(&numeral);
}

static bool write_roman(FunctionCall *call, Value number, const NumberShape *shape)
{
    int64_t whole = 0;
    if (is_float(call))
        whole = fabs(number.f) < INT32_MAX ? (int64_t)rint(number.f) : 0;
    else if (!numeric_to_int(TYPE_INT4, as_numeric(call, number), &whole, call->err))
        return false;
    for (size_t i = 0; i < shape->template->count; i++) {
        const TemplatePiece *piece = &shape->template->pieces[i];
        if (!piece->pattern)
            buf_put_bytes(&call->scratch, piece->text);
        else if (piece->pattern->id == NUMBER_ROMAN)
            put_numeral(&call->scratch, whole, piece->letter_case, !shape->has[NUMBER_UNPADDED]);
        else if (piece->pattern->id != NUMBER_UNPADDED)
            return error_set(call->err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                             "\"RN\" together with \"%s\" is not supported", piece->pattern->name);
    }
    return true;
}

/* The exponent is chosen before rounding, so 9.99 can become 10.0e+00. */
static bool write_exact_scientific(FunctionCall *call, Value number, int places)
{
    const char *text = numeric_text(call, number);
    const char *first = text + strspn(text, "-0.");
    const char *point = text + strcspn(text, ".");
    int exponent = *first ? (int)(point - first) - (first < point) : 0;

    Buf *out = &call->scratch;
    out->len = 0;
    buf_printf(out, "%c.", *first ? *first++ : '0');
    for (; *first && out->len < strlen("0.0") + (size_t)places; first++) {
        if (*first != '.')
            buf_put_byte(out, (uint8_t)*first);
    }
    if (!value_parse(type_of(TYPE_NUMERIC), buf_bytes(out), NULL, call->arena, &number,
                     call->err) ||
        !numeric_round(number, places, ROUND_HALF_AWAY, call->arena, &number, call->err))
        return false;
    const char *significand = numeric_text(call, number);
    out->len = 0;
    buf_printf(out, "%c%se%+03d", *text == '-' ? '-' : ' ', significand, exponent);
    return true;
}

static bool write_scientific(FunctionCall *call, Value number, const NumberShape *shape)
{
    int places = shape->fraction_digits;
    if (is_float(call) ? !isfinite(number.f) : !numeric_is_finite(as_numeric(call, number)))
        buf_printf(&call->scratch, " %s",
                   hashes(call->arena, shape->whole_digits + places + (int)strlen(".e+00"),
                          shape->whole_digits));
    else if (is_float(call) || call_arg_type(call, 0) == TYPE_INT4)
        buf_printf(&call->scratch, "% .*e", places, is_float(call) ? number.f : (double)number.i);
    else
        return write_exact_scientific(call, as_numeric(call, number), places);
    return true;
}

static bool format_number(FunctionCall *call, const Value *args, Value *out)
{
    NumberShape shape;
    if (!number_shape_of_call(call, args[1], &shape))
        return false;
    call->scratch.len = 0;
    bool written = shape.has[NUMBER_ROMAN]      ? write_roman(call, args[0], &shape)
                   : shape.has[NUMBER_EXPONENT] ? write_scientific(call, args[0], &shape)
                                                : write_decimal(call, args[0], shape);
    /* As in PostgreSQL, the text ends at a slot for which no digit was left. */
    return written &&
           result_bytes(out, arena_copy(call->arena, bytes_str(buf_str(&call->scratch))));
}

#define TO_CHAR(type)                                                                              \
    BINARY("to_char", type, TYPE_TEXT, TYPE_TEXT, format_number, .prepare = number_template_prepare)

static const Function rows[] = {
    TO_CHAR(TYPE_INT4),   TO_CHAR(TYPE_INT8),    TO_CHAR(TYPE_FLOAT4),
    TO_CHAR(TYPE_FLOAT8), TO_CHAR(TYPE_NUMERIC),
};

const FunctionFamily number_format_family = { rows, COUNT_OF(rows) };
