/* Functions of text and bytea: length, case and concatenation. */
#include "family.h"
#include "freshet/types/collation.h"
#include "freshet/types/utf8.h"

/* PostgreSQL's limit on a value. */
enum { TEXT_MAX_BYTES = (1 << 30) - 5 };

Bytes text_unpadded(Bytes text)
{
    while (text.len && text.data[text.len - 1] == ' ')
        text.len--;
    return text;
}

static bool count_characters(Call *call, const Value *args, Value *out)
{
    Bytes text = value_bytes(args[0]);
    if (call_arg_type(call, 0) == TYPE_BPCHAR)
        text = text_unpadded(text);
    return result_int(out, (int64_t)utf8_length(text));
}

static bool count_bytes(Call *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, args[0].len);
}

static bool lower(Call *call, const Value *args, Value *out)
{
    return result_bytes(out,
                        collation_lower(call->expr->collation, value_bytes(args[0]), call->arena));
}

static bool upper(Call *call, const Value *args, Value *out)
{
    return result_bytes(out,
                        collation_upper(call->expr->collation, value_bytes(args[0]), call->arena));
}

static bool concatenate(Call *call, const Value *args, Value *out)
{
    if (args[0].len == 0 || args[1].len == 0)
        return result_bytes(out, value_bytes(args[args[0].len == 0]));
    size_t len = (size_t)args[0].len + args[1].len;
    if (len > TEXT_MAX_BYTES)
        return error_set(call->err, SQLSTATE_LIMIT_EXCEEDED,
                         "result of || is longer than the limit of %d bytes", TEXT_MAX_BYTES);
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
    UNARY("lower", TYPE_TEXT, TYPE_TEXT, lower, .flags = FN_COMPARES),
    UNARY("upper", TYPE_TEXT, TYPE_TEXT, upper, .flags = FN_COMPARES),
    BINARY("||", TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, concatenate),
    BINARY("||", TYPE_TEXT, ARG_AS_TEXT, TYPE_TEXT, concatenate),
    BINARY("||", ARG_AS_TEXT, TYPE_TEXT, TYPE_TEXT, concatenate),
    BINARY("||", TYPE_BYTEA, TYPE_BYTEA, TYPE_BYTEA, concatenate),
};

const Family text_family = { rows, COUNT_OF(rows) };
