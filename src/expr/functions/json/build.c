/*
 * Implements the functions that build json or jsonb from SQL values. The call's result type says
 * which.
 */
#include "freshet/types/array.h"
#include "freshet/types/json.h"
#include "path.h"

static Type arg_type(const FunctionCall *call, size_t index)
{
    return call->expr->args[index]->type;
}

static JsonBuilder builder_for(const FunctionCall *call, bool object)
{
    return (JsonBuilder){ .type = call->expr->type.id, .object = object, .zone = call->zone };
}

static bool result_built(FunctionCall *call, JsonBuilder *builder, bool added, Value *out)
{
    bool ok = added && json_builder_finish(builder, call->arena, out, call->err);
    json_builder_free(builder);
    return ok;
}

static bool convert(FunctionCall *call, const Value *args, Value *out)
{
    return json_from_value(call->expr->type.id, arg_type(call, 0), args[0], call->zone, call->arena,
                           out, call->err);
}

static bool convert_array(FunctionCall *call, const Value *args, Value *out)
{
    return args[1].i ? json_from_array_in_lines(arg_type(call, 0), args[0], call->zone, call->arena,
                                                out, call->err)
                     : convert(call, args, out);
}

static bool build_array(FunctionCall *call, const Value *args, Value *out)
{
    JsonBuilder builder = builder_for(call, false);
    bool added = true;
    for (size_t i = 0; added && i < call->expr->arg_count; i++)
        added = json_builder_add(&builder, arg_type(call, i), args[i], call->err);
    return result_built(call, &builder, added, out);
}

static bool add_key_argument(FunctionCall *call, JsonBuilder *builder, const Value *args,
                             size_t index)
{
    if (!args[index].null)
        return json_builder_key(builder, arg_type(call, index), args[index], call->err);
    if (builder->type == TYPE_JSON)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "argument %zu cannot be null",
                         index + 1);
    return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "argument %zu: key must not be null",
                     index + 1);
}

static bool build_object(FunctionCall *call, const Value *args, Value *out)
{
    if (call->expr->arg_count % 2)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                         "argument list must have even number of elements");
    JsonBuilder builder = builder_for(call, true);
    bool added = true;
    for (size_t i = 0; added && i < call->expr->arg_count; i += 2)
        added = add_key_argument(call, &builder, args, i) &&
                json_builder_add(&builder, arg_type(call, i + 1), args[i + 1], call->err);
    return result_built(call, &builder, added, out);
}

/*
 * Builds an object by taking a key and a value in turn. `keys` and `values` may be the same reader.
 */
static bool zip(FunctionCall *call, ArrayReader *keys, ArrayReader *values, Value *out)
{
    JsonBuilder builder = builder_for(call, true);
    bool added = true;
    for (Value key, value; added && array_next(keys, &key) && array_next(values, &value);) {
        added = key.null ? error_set(call->err, SQLSTATE_NULL_NOT_ALLOWED,
                                     "null value not allowed for object key")
                         : json_builder_key(&builder, keys->element, key, call->err) &&
                               json_builder_add(&builder, values->element, value, call->err);
    }
    return result_built(call, &builder, added, out);
}

static bool fail_shape(FunctionCall *call, const char *message)
{
    return error_set(call->err, SQLSTATE_ARRAY_SUBSCRIPT, "%s", message);
}

static bool object_of_pairs(FunctionCall *call, const Value *args, Value *out)
{
    ArrayReader pairs = array_read(arg_type(call, 0), args[0]);
    if (pairs.shape.dims > 2)
        return fail_shape(call, "wrong number of array subscripts");
    if (pairs.shape.dims == 2 && pairs.shape.length[1] != 2)
        return fail_shape(call, "array must have two columns");
    if (pairs.count % 2)
        return fail_shape(call, "array must have even number of elements");
    return zip(call, &pairs, &pairs, out);
}

static bool object_of_lists(FunctionCall *call, const Value *args, Value *out)
{
    ArrayReader keys = array_read(arg_type(call, 0), args[0]);
    ArrayReader values = array_read(arg_type(call, 1), args[1]);
    if (keys.shape.dims > 1 || keys.shape.dims != values.shape.dims)
        return fail_shape(call, "wrong number of array subscripts");
    if (keys.count != values.count)
        return fail_shape(call, "mismatched array dimensions");
    return zip(call, &keys, &values, out);
}

/* The two rows for a function of any number of arguments: one for none, and one for the rest. */
#define OF_ANY(name_, type, eval_)                                                                 \
    { .name = (name_), .result = (type), .eval = (eval_), .nulls = NULLS_NEVER },                  \
        UNARY(name_, ARG_ANY, type, eval_, .flags = FN_VARIADIC, .nulls = NULLS_NEVER)

#define BUILDERS(prefix, type)                                                                     \
    UNARY("to_" prefix, ARG_ELEMENT, type, convert),                                               \
        OF_ANY(prefix "_build_array", type, build_array),                                          \
        OF_ANY(prefix "_build_object", type, build_object),                                        \
        UNARY(prefix "_object", TEXT_ARRAY, type, object_of_pairs),                                \
        BINARY(prefix "_object", TEXT_ARRAY, TEXT_ARRAY, type, object_of_lists)

static const Function rows[] = {
    BUILDERS("json", TYPE_JSON),
    BUILDERS("jsonb", TYPE_JSONB),
    UNARY("array_to_json", ARG_ARRAY, TYPE_JSON, convert),
    BINARY("array_to_json", ARG_ARRAY, TYPE_BOOL, TYPE_JSON, convert_array),
};

const FunctionFamily json_build_family = { rows, COUNT_OF(rows) };
