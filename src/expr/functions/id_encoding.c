/*
 * Implements the id encoding functions. The binder has checked that their second argument is a
 * constant.
 */
#include "family.h"

static bool encode_id(FunctionCall *call, const Value *args, Value *out)
{
    if (args[0].len > ID_VALUE_MAX_BYTES)
        return error_set(call->err, SQLSTATE_LIMIT_EXCEEDED,
                         "a value to encode as an id can have at most %d bytes",
                         ID_VALUE_MAX_BYTES);
    Buf *key = &call->scratch;
    key->len = 0;
    buf_put_str(key, ID_KEY_MARK);
    buf_put_bytes(key, value_bytes(args[1]));
    buf_put_str(key, ID_KEY_MARK);
    buf_put_bytes(key, value_bytes(args[0]));

    int64_t id;
    if (!call->ids || !call->ids->find(call->ids, buf_bytes(key), &id))
        return error_set(call->err, SQLSTATE_WRONG_STATE, "%s", buf_str(key));
    if (call->expr->type.id == TYPE_INT4 && id != (int32_t)id)
        return fail_integer_range(call->err, TYPE_INT4);
    return result_int(out, id);
}

static const Function rows[] = {
    BINARY("hg_id_encoding_int4", TYPE_TEXT, TYPE_TEXT, TYPE_INT4, encode_id, .flags = FN_ID),
    BINARY("hg_id_encoding_int32", TYPE_TEXT, TYPE_TEXT, TYPE_INT4, encode_id, .flags = FN_ID),
    BINARY("hg_id_encoding_int8", TYPE_TEXT, TYPE_TEXT, TYPE_INT8, encode_id, .flags = FN_ID),
    BINARY("hg_id_encoding_int64", TYPE_TEXT, TYPE_TEXT, TYPE_INT8, encode_id, .flags = FN_ID),
};

const FunctionFamily ids_family = { rows, COUNT_OF(rows) };
