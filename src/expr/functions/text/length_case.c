/*
 * Implements length, case and concatenation of text and bytea, and the size limit that all text
 * functions share.
 */
#include "freshet/types/collation.h"
#include "text_internal.h"

bool text_fits(FunctionCall *call, size_t len)
{
    return len <= TEXT_MAX_BYTES || error_set(call->err, SQLSTATE_LIMIT_EXCEEDED,
                                              "result of %s is longer than the limit of %d bytes",
                                              call->expr->function->name, TEXT_MAX_BYTES);
}

bool text_append(FunctionCall *call, Bytes more)
{
    if (!text_fits(call, call->scratch.len + more.len))
        return false;
    buf_put_bytes(&call->scratch, more);
    return true;
}

bool text_finish(FunctionCall *call, Value *out)
{
    return text_fits(call, call->scratch.len) &&
           result_bytes(out, arena_copy(call->arena, buf_bytes(&call->scratch)));
}

Bytes text_unpadded(Bytes text)
{
    while (text.len && text.data[text.len - 1] == ' ')
        text.len--;
    return text;
}

static bool count_characters(FunctionCall *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    if (call_arg_type(call, 0) == TYPE_BPCHAR)
        text = text_unpadded(text);
    return result_int(out, (int64_t)utf8_length(text));
}

static bool count_bytes(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, args[0].len);
}

static bool count_bits(FunctionCall *call, const Value *args, Value *out)
{
    int64_t bits = (int64_t)args[0].len * 8;
    return bits <= INT32_MAX ? result_int(out, bits) : fail_integer_range(call->err, TYPE_INT4);
}

static bool lower(FunctionCall *call, const Value *args, Value *out)
{
    return result_bytes(out,
                        collation_lower(call->expr->collation, value_bytes(args[0]), call->arena));
}

static bool upper(FunctionCall *call, const Value *args, Value *out)
{
    return result_bytes(out,
                        collation_upper(call->expr->collation, value_bytes(args[0]), call->arena));
}

static bool initcap(FunctionCall *call, const Value *args, Value *out)
{
    return result_bytes(out,
                        collation_title(call->expr->collation, value_bytes(args[0]), call->arena));
}

static bool concatenate(FunctionCall *call, const Value *args, Value *out)
{
    if (args[0].len == 0 || args[1].len == 0)
        return result_bytes(out, value_bytes(args[args[0].len == 0]));
    size_t len = (size_t)args[0].len + args[1].len;
    if (!text_fits(call, len))
        return false;
    uint8_t *joined = arena_alloc(call->arena, len);
    memcpy(joined, args[0].data, args[0].len);
    memcpy(joined + args[0].len, args[1].data, args[1].len);
    return result_bytes(out, bytes_of(joined, len));
}

#define LENGTHS(type)                                                                              \
    UNARY("length", type, TYPE_INT4, count_characters),                                            \
        UNARY("char_length", type, TYPE_INT4, count_characters),                                   \
        UNARY("character_length", type, TYPE_INT4, count_characters),                              \
        UNARY("octet_length", type, TYPE_INT4, count_bytes)

static const Function rows[] = {
    LENGTHS(TYPE_TEXT),
    LENGTHS(TYPE_BPCHAR),
    UNARY("length", TYPE_BYTEA, TYPE_INT4, count_bytes),
    UNARY("octet_length", TYPE_BYTEA, TYPE_INT4, count_bytes),
    UNARY("lower", TYPE_TEXT, TYPE_TEXT, lower, .flags = FN_COMPARES | FN_CASE),
    UNARY("upper", TYPE_TEXT, TYPE_TEXT, upper, .flags = FN_COMPARES | FN_CASE),
    UNARY("bit_length", TYPE_TEXT, TYPE_INT4, count_bits),
    UNARY("bit_length", TYPE_BYTEA, TYPE_INT4, count_bits),
    UNARY("initcap", TYPE_TEXT, TYPE_TEXT, initcap, .flags = FN_COMPARES | FN_CASE),
    BINARY("||", TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, concatenate),
    BINARY("||", TYPE_TEXT, ARG_AS_TEXT, TYPE_TEXT, concatenate),
    BINARY("||", ARG_AS_TEXT, TYPE_TEXT, TYPE_TEXT, concatenate),
    BINARY("||", TYPE_BYTEA, TYPE_BYTEA, TYPE_BYTEA, concatenate),
};

const FunctionFamily text_family = { rows, COUNT_OF(rows) };
