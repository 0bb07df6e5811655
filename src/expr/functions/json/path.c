/* Converts a text array to a JSON path, and a step of a path to an array position. */
#include "path.h"

#include <ctype.h>

#include "freshet/types/array.h"

JsonPath json_path_of_array(FunctionCall *call, Value array)
{
    ArrayReader reader = array_read(type_of(TEXT_ARRAY), array);
    call->scratch.len = 0;
    Value *steps = (Value *)(void *)buf_reserve(&call->scratch, reader.count * sizeof(Value));
    for (size_t i = 0; i < reader.count; i++)
        array_next(&reader, &steps[i]);
    return (JsonPath){ steps, reader.count };
}

bool json_path_check_flat(Value array, Error *err)
{
    return array_read(type_of(TEXT_ARRAY), array).shape.dims <= 1 ||
           error_set(err, SQLSTATE_ARRAY_SUBSCRIPT, "wrong number of array subscripts");
}

bool json_path_position(Value step, int64_t *position)
{
    Bytes rest = value_bytes(step);
    while (rest.len && isspace(rest.data[0]))
        take_byte(&rest);
    bool negative = rest.len && rest.data[0] == '-';
    if (negative || (rest.len && rest.data[0] == '+'))
        take_byte(&rest);
    int64_t magnitude = 0;
    do {
        uint8_t digit = take_byte(&rest);
        magnitude = 10 * magnitude + digit - '0';
        if (!isdigit(digit) || magnitude > (int64_t)INT32_MAX + negative)
            return false;
    } while (rest.len);
    *position = negative ? -magnitude : magnitude;
    return true;
}
