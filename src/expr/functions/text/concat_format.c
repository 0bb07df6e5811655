/*
 * Implements the functions that make text from values of any type: concat, format and the quoting
 * functions. num_nulls and num_nonnulls are here too.
 */
#include <ctype.h>
#include <stdlib.h>

#include "text_internal.h"

/* The keywords that need quotes when used as a name. Each has a space on either side. */
static const char reserved_words[] =
    " all analyse analyze and any array as asc asymmetric authorization between bigint binary bit "
    "boolean both case cast char character check coalesce collate collation column concurrently "
    "constraint create cross current_catalog current_date current_role current_schema "
    "current_time current_timestamp current_user dec decimal default deferrable desc distinct do "
    "else end except exists extract false fetch float for foreign freeze from full grant "
    "greatest group grouping having ilike in initially inner inout int integer intersect "
    "interval into is isnull join lateral leading least left like limit localtime localtimestamp "
    "national natural nchar none normalize not notnull null nullif numeric offset on only or "
    "order out outer overlaps overlay placing position precision primary real references "
    "returning right row select session_user setof similar smallint some substring symmetric "
    "table tablesample then time timestamp to trailing treat trim true union unique user using "
    "values varchar variadic verbose when where window with xmlattributes xmlconcat xmlelement "
    "xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable ";

static bool is_reserved(Bytes word)
{
    char spaced[32] = " ";
    if (word.len + 2 > sizeof spaced)
        return false;
    memcpy(spaced + 1, word.data, word.len);
    spaced[word.len + 1] = ' ';
    return memmem(reserved_words, sizeof reserved_words, spaced, word.len + 2) != NULL;
}

static bool is_bare_name(Bytes name)
{
    for (size_t i = 0; i < name.len; i++) {
        uint8_t byte = name.data[i];
        if (!(byte >= 'a' && byte <= 'z') && byte != '_' && !(i && isdigit(byte)))
            return false;
    }
    return name.len && !is_reserved(name);
}

static void put_quoted(Buf *out, Bytes text, uint8_t quote)
{
    buf_put_byte(out, quote);
    while (text.len) {
        uint8_t byte = take_byte(&text);
        if (byte == quote || (byte == '\\' && quote == '\''))
            buf_put_byte(out, byte);
        buf_put_byte(out, byte);
    }
    buf_put_byte(out, quote);
}

/*
 * `style` is a type specifier of format(): 's' for plain text, 'I' for an identifier, 'L' for a
 * literal.
 */
static void put_styled(Buf *out, Value value, int style)
{
    Bytes text = value_bytes(value);
    if (value.null) {
        buf_put_str(out, style == 'L' ? "NULL" : "");
    } else if (style == 'L') {
        if (text.len && memchr(text.data, '\\', text.len))
            buf_put_byte(out, 'E');
        put_quoted(out, text, '\'');
    } else if (style == 'I' && !is_bare_name(text)) {
        put_quoted(out, text, '"');
    } else {
        buf_put_bytes(out, text);
    }
}

/* The variant is the `style` for put_styled. */
static bool quote(FunctionCall *call, const Value *args, Value *out)
{
    put_styled(text_begin(call), args[0], call->variant);
    return text_finish(call, out);
}

/* Joins the arguments from `first` on, each as its type prints it, leaving out NULLs. */
static bool join(FunctionCall *call, const Value *args, size_t first, Bytes separator, Value *out)
{
    Buf *joined = text_begin(call);
    Bytes before = { 0 };
    for (size_t i = first; i < call->expr->arg_count; i++) {
        if (args[i].null)
            continue;
        if (!call_check_printable(call, args, i))
            return false;
        buf_put_bytes(joined, before);
        value_format(call->expr->args[i]->type, args[i], call->zone, joined);
        if (!text_fits(call, joined->len))
            return false;
        before = separator;
    }
    return text_finish(call, out);
}

static bool concat(FunctionCall *call, const Value *args, Value *out)
{
    return join(call, args, 0, bytes_str(""), out);
}

static bool concat_ws(FunctionCall *call, const Value *args, Value *out)
{
    *out = VALUE_NULL;
    return args[0].null || join(call, args, 1, value_bytes(args[0]), out);
}

/* One call of format(), whose specifiers are %[position$][-][width | * | *position$]style. */
typedef struct Formatter {
    FunctionCall *call;
    const Value *args;
    Bytes rest;
    size_t next; /* the argument after the last one used */
} Formatter;

typedef struct FormatSpecifier {
    int64_t position;       /* 0 for the next argument */
    int64_t width;          /* negative to align left */
    int64_t width_position; /* 0 for the next argument; -1 if the width is not an argument */
    bool left;
    uint8_t style;
} FormatSpecifier;

static bool refuse(Formatter *f, const char *message)
{
    return error_set(f->call->err, SQLSTATE_INVALID_PARAMETER, "%s", message);
}

static bool refuse_number(Formatter *f)
{
    return error_set(f->call->err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "number is out of range");
}

static bool has_more(Formatter *f)
{
    return f->rest.len || refuse(f, "unterminated format() type specifier");
}

/* Takes a number, or gives -1 if there are no digits. It fails if the format string ends there. */
static bool take_number(Formatter *f, int64_t *number)
{
    *number = -1;
    while (f->rest.len && isdigit(f->rest.data[0])) {
        *number = MAX(*number, 0) * 10 + (take_byte(&f->rest) - '0');
        if (*number > INT32_MAX)
            return refuse_number(f);
    }
    return has_more(f);
}

static bool check_position(Formatter *f, int64_t position)
{
    return position > 0 ||
           refuse(f, "format specifies argument 0, but arguments are numbered from 1");
}

static bool take_width(Formatter *f, FormatSpecifier *spec)
{
    while (text_take_prefix(&f->rest, "-"))
        spec->left = true;
    bool indirect = text_take_prefix(&f->rest, "*");
    int64_t number;
    if (!take_number(f, &number))
        return false;
    *(indirect ? &spec->width_position : &spec->width) = MAX(number, 0);
    if (!indirect || number < 0)
        return true;
    if (!text_take_prefix(&f->rest, "$"))
        return refuse(f, "width argument position must be ended by \"$\"");
    return check_position(f, number) && has_more(f);
}

static bool take_specifier(Formatter *f, FormatSpecifier *spec)
{
    *spec = (FormatSpecifier){ .width_position = -1 };
    int64_t number;
    if (!take_number(f, &number))
        return false;
    if (number < 0 || text_take_prefix(&f->rest, "$")) {
        spec->position = MAX(number, 0);
        if ((number >= 0 && !check_position(f, number)) || !take_width(f, spec))
            return false;
    } else {
        spec->width = number;
    }
    Bytes style = text_take_character(&f->rest);
    spec->style = style.data[0];
    if (strchr("sIL", spec->style))
        return true;
    error_fill(f->call->err, SQLSTATE_INVALID_PARAMETER,
               "unrecognized format() type specifier \"%.*s\"", BYTES_ARGS(style));
    error_hint(f->call->err, "For a single \"%%\" use \"%%%%\".");
    return false;
}

/* Takes an argument and prints it as text, which is valid until `space` is next used. */
static bool take_argument(Formatter *f, int64_t position, Buf *space, Value *text)
{
    size_t index = position ? (size_t)position : f->next;
    if (index >= f->call->expr->arg_count)
        return refuse(f, "too few arguments for format()");
    if (!call_check_printable(f->call, f->args, index))
        return false;
    f->next = index + 1;
    *text = f->args[index];
    if (!text->null) {
        space->len = 0;
        value_format(f->call->expr->args[index]->type, *text, f->call->zone, space);
        *text = value_of_bytes(buf_bytes(space));
    }
    return true;
}

static bool resolve_width(Formatter *f, FormatSpecifier *spec, Buf *space)
{
    if (spec->width_position < 0)
        return true;
    FunctionCall *call = f->call;
    Value width;
    if (!take_argument(f, spec->width_position, space, &width))
        return false;
    if (width.null)
        return true;
    if (!value_parse(type_of(TYPE_INT4), value_bytes(width), NULL, call->arena, &width, call->err))
        return false;
    spec->width = width.i;
    return true;
}

/* Pads what has been written since `start` with spaces. */
static bool align(Formatter *f, const FormatSpecifier *spec, size_t start)
{
    if (spec->width == INT32_MIN)
        return refuse_number(f);
    Buf *text = &f->call->scratch;
    Bytes field = text_slice(buf_bytes(text), start, text->len);
    size_t padding = (size_t)MAX(labs(spec->width) - (int64_t)utf8_length(field), 0);
    if (!text_fits(f->call, text->len + padding))
        return false;
    uint8_t *gap = buf_reserve(text, padding);
    if (!spec->left && spec->width > 0) {
        gap = text->data + start;
        memmove(gap + padding, gap, field.len);
    }
    memset(gap, ' ', padding);
    text->len += padding;
    return true;
}

static bool format_field(Formatter *f, Buf *space)
{
    FormatSpecifier spec;
    Value text;
    if (!take_specifier(f, &spec) || !resolve_width(f, &spec, space) ||
        !take_argument(f, spec.position, space, &text))
        return false;
    if (text.null && spec.style == 'I')
        return error_set(f->call->err, SQLSTATE_NULL_NOT_ALLOWED,
                         "null values cannot be formatted as an SQL identifier");
    size_t start = f->call->scratch.len;
    put_styled(&f->call->scratch, text, spec.style);
    return align(f, &spec, start);
}

static bool format(FunctionCall *call, const Value *args, Value *out)
{
    *out = VALUE_NULL;
    if (args[0].null)
        return true;
    Formatter f = { .call = call, .args = args, .rest = value_bytes(args[0]), .next = 1 };
    Buf *text = text_begin(call);
    Buf space = { 0 };
    bool ok = true;
    while (ok && f.rest.len) {
        uint8_t byte = take_byte(&f.rest);
        if (byte != '%' || text_take_prefix(&f.rest, "%"))
            buf_put_byte(text, byte);
        else
            ok = format_field(&f, &space);
    }
    buf_free(&space);
    return ok && text_finish(call, out);
}

/* The variant says whether to count the NULLs or the rest. */
static bool count_nulls(FunctionCall *call, const Value *args, Value *out)
{
    int64_t count = 0;
    for (size_t i = 0; i < call->expr->arg_count; i++)
        count += args[i].null == call->variant;
    return result_int(out, count);
}

#define QUOTES(type)                                                                               \
    UNARY("quote_literal", type, TYPE_TEXT, quote, .variant = 'L'),                                \
        UNARY("quote_nullable", type, TYPE_TEXT, quote, .variant = 'L', .nulls = NULLS_NEVER)

static const Function rows[] = {
    QUOTES(TYPE_TEXT),
    QUOTES(ARG_AS_TEXT),
    UNARY("quote_ident", TYPE_TEXT, TYPE_TEXT, quote, .variant = 'I'),
    UNARY("concat", ARG_ANY, TYPE_TEXT, concat, .flags = FN_VARIADIC, .nulls = NULLS_NEVER),
    BINARY("concat_ws", TYPE_TEXT, ARG_ANY, TYPE_TEXT, concat_ws, .flags = FN_VARIADIC,
           .nulls = NULLS_ANY_TIME),
    UNARY("format", TYPE_TEXT, TYPE_TEXT, format),
    BINARY("format", TYPE_TEXT, ARG_ANY, TYPE_TEXT, format, .flags = FN_VARIADIC,
           .nulls = NULLS_ANY_TIME),
    UNARY("num_nulls", ARG_ANY, TYPE_INT4, count_nulls, .variant = true, .flags = FN_VARIADIC,
          .nulls = NULLS_NEVER),
    UNARY("num_nonnulls", ARG_ANY, TYPE_INT4, count_nulls, .variant = false, .flags = FN_VARIADIC,
          .nulls = NULLS_NEVER),
};

const FunctionFamily concat_family = { rows, COUNT_OF(rows) };
