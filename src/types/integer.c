/* Defines the types boolean, smallint, integer and bigint. */
#include "freshet/types/digits.h"
#include "scan.h"
#include "type_class.h"

static bool bool_parse(const TypeInput *in, Value *out, Error *err)
{
    static const struct {
        const char *word;
        size_t shortest;
        bool value;
    } spellings[] = { { "true", 1, true }, { "false", 1, false }, { "yes", 1, true },
                      { "no", 1, false },  { "on", 2, true },     { "off", 2, false },
                      { "1", 1, true },    { "0", 1, false } };

    Bytes text = text_trim(in->text);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (text.len >= spellings[i].shortest && text_abbreviates(text, spellings[i].word)) {
            *out = value_int(spellings[i].value);
            return true;
        }
    }
    return class_bad_syntax(in, err);
}

static void bool_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)type, (void)zone;
    buf_put_byte(out, value.i ? 't' : 'f');
}

static void bool_send(Type type, Value value, Buf *out)
{
    (void)type;
    buf_put_byte(out, value.i != 0);
}

static bool int_parse(const TypeInput *in, Value *out, Error *err)
{
    TypeId id = in->type.id;
    uint64_t max = id == TYPE_INT2 ? INT16_MAX : id == TYPE_INT4 ? INT32_MAX : INT64_MAX;
    Bytes rest = text_trim(in->text);
    bool negative = scan_minus(&rest);
    Bytes digits = scan_while(&rest, is_digit);
    uint64_t magnitude = digits_value(digits);
    /* PostgreSQL notices an overflow before it notices what follows the digits. */
    if (digits.len == 0 || (rest.len && magnitude <= max + 1))
        return class_bad_syntax(in, err);
    if (magnitude > max + negative)
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE,
                         "value \"%.*s\" is out of range for type %s", BYTES_ARGS(in->text),
                         type_name(id));
    *out = value_int((int64_t)(negative ? 0 - magnitude : magnitude));
    return true;
}

static void int_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)type, (void)zone;
    if (value.i < 0)
        buf_put_byte(out, '-');
    digits_put(out, magnitude_of(value.i), 1);
}

static void int2_send(Type type, Value value, Buf *out)
{
    (void)type;
    buf_put_be16(out, (uint16_t)value.i);
}

const TypeClass bool_class = {
    .name = "bool",
    .sql_name = "boolean",
    .oid = 16,
    .storage = STORAGE_INT,
    .parse = bool_parse,
    .format = bool_format,
    .send = bool_send,
};

const TypeClass int2_class = {
    .name = "int2",
    .sql_name = "smallint",
    .oid = 21,
    .storage = STORAGE_INT,
    .parse = int_parse,
    .format = int_format,
    .send = int2_send,
};

const TypeClass int4_class = {
    .name = "int4",
    .sql_name = "integer",
    .oid = 23,
    .storage = STORAGE_INT,
    .parse = int_parse,
    .format = int_format,
    .send = class_send_int32,
};

const TypeClass int8_class = {
    .name = "int8",
    .sql_name = "bigint",
    .oid = 20,
    .storage = STORAGE_INT,
    .parse = int_parse,
    .format = int_format,
    .send = class_send_int64,
};
