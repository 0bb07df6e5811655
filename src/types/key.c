/*
 * Writes the key form of values (see stored.h). The form ignores modifiers. It is the same for all
 * integer types, for both float types, and for text and varchar, so the two sides of a join need
 * not have exactly the same type.
 *
 * The key of a numeric starts with its NumericKey. A finite number other than zero is then written
 * as 0.digits * 10^e. First comes e as INT. Then come the digits in pairs, without trailing zeros:
 * each byte is 2 * pair, plus 1 if more pairs follow. So 123.4 is 05, INT 3, 25, 68. For a negative
 * number, all bytes but the first are inverted.
 */
#include "freshet/types/collation.h"
#include "freshet/types/row.h"
#include "stored.h"
#include "types/numeric/numeric_internal.h"
#include "types/time/time_internal.h"

typedef enum NumericKey {
    KEY_MINUS_INFINITY = 2,
    KEY_NEGATIVE,
    KEY_ZERO,
    KEY_POSITIVE,
    KEY_INFINITY,
    KEY_NAN
} NumericKey;

static void invert_from(Buf *out, size_t start)
{
    for (size_t i = start; i < out->len; i++)
        out->data[i] = (uint8_t)~out->data[i];
}

static void put_small_magnitude(Buf *out, Value value)
{
    /* dividing 19 digits by this gives their first pair */
    const uint64_t second_pair = 100000000000000000U;

    uint64_t rest = magnitude_of(value.i);
    int count = digits_count(rest);
    stored_put_int(out, count - value.scale);
    rest *= powers_of_ten[19 - count];
    uint8_t *at = buf_reserve(out, 10);
    while (rest) {
        uint64_t pair = rest / second_pair;
        rest = rest % second_pair * 100;
        *at++ = (uint8_t)(2 * pair + (rest != 0));
    }
    out->len = (size_t)(at - out->data);
}

static void put_large_magnitude(Buf *out, Value value)
{
    NumericDigits digits;
    numeric_digits(value, &digits);
    Bytes rest = digits.text;
    stored_put_int(out, (int64_t)rest.len - value.scale);
    while (rest.data[rest.len - 1] == '0')
        rest.len--;
    while (rest.len) {
        int pair = 10 * (take_byte(&rest) - '0');
        pair += rest.len ? take_byte(&rest) - '0' : 0;
        buf_put_byte(out, (uint8_t)(2 * pair + (rest.len != 0)));
    }
    numeric_digits_release(&digits);
}

static void put_numeric(Buf *out, Value value)
{
    int sign = numeric_sign(value);
    if (!numeric_is_finite(value)) {
        buf_put_byte(out, sign == 0 ? KEY_NAN : sign > 0 ? KEY_INFINITY : KEY_MINUS_INFINITY);
        return;
    }
    buf_put_byte(out, sign == 0 ? KEY_ZERO : sign > 0 ? KEY_POSITIVE : KEY_NEGATIVE);
    size_t start = out->len;
    if (value.form != NUMERIC_SMALL)
        put_large_magnitude(out, value);
    else if (sign != 0)
        put_small_magnitude(out, value);
    if (sign < 0)
        invert_from(out, start);
}

static void put_interval(Buf *out, Value value)
{
    IntervalSpan span = interval_span(value_interval(value));
    stored_put_int(out, span.days);
    stored_put_int(out, span.us);
}

void key_put(Type type, Value value, bool ordered, Buf *out)
{
    if (value.null) {
        buf_put_byte(out, STORED_NULL_LAST);
        return;
    }
    const TypeClass *class = type_classes[type.id];
    if (!collation_is_bytewise(type.collation) && class->storage != STORAGE_ARRAY &&
        class->storage != STORAGE_NAMED) {
        buf_put_byte(out, STORED_PRESENT);
        if (type.id == TYPE_JSONB)
            jsonb_collated_key(type.collation, value, out);
        else
            collation_key(type.collation, text_to_compare(type.id, value), out);
        return;
    }
    switch (class->storage) {
    case STORAGE_INT:
        stored_put_int(out, value.i);
        break;
    case STORAGE_FLOAT:
        stored_put_float(out, value.f == 0 ? 0 : value.f);
        break;
    case STORAGE_NUMERIC:
        put_numeric(out, value);
        break;
    case STORAGE_INTERVAL:
        put_interval(out, value);
        break;
    case STORAGE_TEXT:
        buf_put_byte(out, STORED_PRESENT);
        buf_put(out, value.data, value.len);
        buf_put_byte(out, 0);
        break;
    case STORAGE_BYTES:
        buf_put_byte(out, STORED_PRESENT);
        class->key(value, out);
        break;
    case STORAGE_NAMED:
        buf_put_byte(out, STORED_PRESENT);
        class->named_key(type, value, ordered, out);
        break;
    case STORAGE_ARRAY:
        buf_put_byte(out, STORED_PRESENT);
        array_key(type, value, ordered, out);
        break;
    }
}

void key_encode(Type type, Value value, Buf *out)
{
    type.collation = NULL;
    key_put(type, value, false, out);
}

void key_encode_ordered(Type type, Value value, KeyOrder order, Buf *out)
{
    if (value.null) {
        buf_put_byte(out, order.nulls_first ? STORED_NULL : STORED_NULL_LAST);
        return;
    }
    size_t start = out->len;
    key_put(type, value, true, out);
    if (order.descending)
        invert_from(out, start);
}
