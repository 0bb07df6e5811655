/* Converts array columns. Debezium sends one dimension, and each element as it would a column. */
#include <openssl/evp.h>

#include "column.h"
#include "freshet/cdc/unsent.h"
#include "freshet/types/array.h"

enum { UUID_LEN = 16 };

/* In an array of integers or dates, the TOAST placeholder is sent as one element for each byte. */
static bool is_byte_placeholder(const WireType *element, JsonToken array)
{
    TypeId id = element->type.id;
    if (id != TYPE_INT4 && id != TYPE_INT8 && id != TYPE_DATE)
        return false;
    JsonWalk walk = token_walk(array);
    for (size_t i = 0; i < element->placeholder.len; i++) {
        int64_t number;
        if (!token_next(&walk) || !token_to_int64(walk.value, &number) ||
            number != (int8_t)element->placeholder.data[i])
            return false;
    }
    return !token_next(&walk);
}

/* In a uuid[], the placeholder is the version 3 UUID of the usual placeholder's bytes. */
static bool is_placeholder_uuid(const WireType *element, Value value)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (element->type.id != TYPE_UUID || value.len != UUID_LEN || value.data[6] >> 4 != 3 ||
        !EVP_Digest(element->placeholder.data, element->placeholder.len, digest, NULL, EVP_md5(),
                    NULL))
        return false;
    digest[6] = (digest[6] & 0x0f) | 0x30;
    digest[8] = (digest[8] & 0x3f) | 0x80;
    return memcmp(digest, value.data, UUID_LEN) == 0;
}

/* In any other array, the placeholder is a single element that is itself a placeholder. */
static bool is_placeholder(const WireType *element, Value first, JsonWalk rest)
{
    return (wire_is_placeholder(first) || is_placeholder_uuid(element, first)) &&
           !token_next(&rest);
}

/* Among other elements, the placeholder's text is an ordinary value. */
static bool read_literally(const WireType *element, const JsonToken *token, Arena *arena,
                           Value *out, Error *err)
{
    WireType literal = *element;
    literal.placeholder = bytes_of("\xff", 1);
    if (!json_column_read(&literal, token, arena, out, err))
        return false;
    if (wire_is_placeholder(*out))
        *out = value_of_bytes(literal.placeholder);
    return true;
}

bool json_column_read_array(const WireType *wire, JsonToken array, Arena *arena, Value *out,
                            Error *err)
{
    WireType element_wire = *wire;
    element_wire.type = type_element(wire->type);
    *out = WIRE_UNAVAILABLE;
    if (is_byte_placeholder(&element_wire, array))
        return true;
    Buf scratch = { 0 };
    ArrayBuilder builder = array_builder(wire->type, &scratch);
    bool ok = true, unavailable = false, is_guessed = false;
    for (JsonWalk walk = token_walk(array); ok && token_next(&walk);) {
        Value element = VALUE_NULL;
        ok = walk.value.kind == TOKEN_NULL ||
             json_column_read(&element_wire, &walk.value, arena, &element, err);
        unavailable = ok && builder.count == 0 && is_placeholder(&element_wire, element, walk);
        if (unavailable)
            break;
        if (ok && wire_is_placeholder(element))
            ok = read_literally(&element_wire, &walk.value, arena, &element, err);
        is_guessed |= element.form == FORM_GUESSED;
        if (ok)
            array_add(&builder, element);
        else
            error_context(err, "element %zu", builder.count + 1);
    }
    ok = ok && (unavailable || array_finish(&builder, arena, out, err));
    if (ok && is_guessed)
        out->form = FORM_GUESSED;
    buf_free(&scratch);
    return ok;
}
