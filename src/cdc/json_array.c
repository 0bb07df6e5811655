/* Columns of array types. Debezium sends one dimension, and each element as it would a column. */
#include "freshet/cdc/json_column.h"
#include "freshet/types/array.h"

/* The placeholder as the only element: as text, as base64, and as the UUID made from it. */
static bool is_placeholder_element(TypeId element, Token token)
{
    if (element == TYPE_UUID)
        return json_token_is(token, "b68a35a7-17ad-35b3-af2a-ae46edb4545a");
    return json_token_is(token, WIRE_PLACEHOLDER) ||
           (element == TYPE_BYTEA &&
            json_token_is(token, "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="));
}

/* An array of integers or dates has an element for each byte of the placeholder. */
static bool is_placeholder(TypeId element, Token array)
{
    TokenWalk walk = token_walk(array);
    if (element != TYPE_INT4 && element != TYPE_INT8 && element != TYPE_DATE)
        return token_next(&walk) && is_placeholder_element(element, walk.value) &&
               !token_next(&walk);
    for (const char *letter = WIRE_PLACEHOLDER; *letter; letter++) {
        int64_t number;
        if (!token_next(&walk) || !token_to_int64(walk.value, &number) || number != *letter)
            return false;
    }
    return !token_next(&walk);
}

bool json_column_read_array(const Wire *wire, Token array, Arena *arena, Value *out, Error *err)
{
    Wire element_wire = *wire;
    element_wire.type = type_element(wire->type);
    if (is_placeholder(element_wire.type.id, array)) {
        *out = value_of_bytes(bytes_str(WIRE_PLACEHOLDER));
        return true;
    }
    Buf scratch = { 0 };
    ArrayBuilder builder = array_builder(wire->type, &scratch);
    bool ok = true;
    for (TokenWalk walk = token_walk(array); ok && token_next(&walk);) {
        Value element = VALUE_NULL;
        ok = walk.value.kind == TOKEN_NULL ||
             json_column_read(&element_wire, &walk.value, arena, &element, err);
        if (ok)
            array_add(&builder, element);
        else
            error_context(err, "element %zu", builder.count + 1);
    }
    ok = ok && array_finish(&builder, arena, out, err);
    buf_free(&scratch);
    return ok;
}
