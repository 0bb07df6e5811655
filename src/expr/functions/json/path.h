/* Declares JSON paths, and the rest of what the json and jsonb functions share. */
#pragma once

#include "expr/functions/family.h"
#include "freshet/types/jsonb.h"

/*
 * A path into a document. Each step is text or NULL. It is a key in an object, and a position in an
 * array.
 */
typedef struct JsonPath {
    const Value *steps;
    size_t count;
} JsonPath;

/*
 * Returns the elements of a text[] of any shape. They are valid until `call->scratch` is next used.
 */
JsonPath json_path_of_array(FunctionCall *call, Value array);

/* Fails for an array of more than one dimension. */
bool json_path_check_flat(Value array, Error *err);

/* Parses a step as an integer. Returns false if it is not one. */
bool json_path_position(Value step, int64_t *position);

/*
 * Converts a position, which counts from 0 or back from -1, to an index. Returns false if it is out
 * of range.
 */
static inline bool json_path_index(int64_t position, size_t length, size_t *index)
{
    *index = (size_t)(position < 0 ? position + (int64_t)length : position);
    return *index < length;
}

/* Fails unless `kind` is an array's. */
static inline bool json_check_has_length(JsonbKind kind, Error *err)
{
    return kind == JSONB_ARRAY ||
           error_set(err, SQLSTATE_INVALID_PARAMETER, "cannot get array length of a %s",
                     kind == JSONB_OBJECT ? "non-array" : "scalar");
}

#define TEXT_ARRAY ARRAY_OF(TYPE_TEXT)

/* Two rows that share an `eval`: one returns the document's type, and the other returns text. */
#define JSON_ACCESSOR(name, text_name, type, step, ...)                                            \
    BINARY(name, type, step, type, __VA_ARGS__, .nulls = NULLS_STRICT_OR_MORE),                    \
        BINARY(text_name, type, step, TYPE_TEXT, __VA_ARGS__, .nulls = NULLS_STRICT_OR_MORE)

/*
 * The rows that extract a member. The file that uses this macro defines their four `eval`
 * functions.
 */
#define JSON_ACCESSORS(prefix, type)                                                               \
    JSON_ACCESSOR("->", "->>", type, TYPE_TEXT, field),                                            \
        JSON_ACCESSOR("->", "->>", type, TYPE_INT4, element),                                      \
        JSON_ACCESSOR("#>", "#>>", type, TEXT_ARRAY, at_array_path),                               \
        JSON_ACCESSOR(prefix "_extract_path", prefix "_extract_path_text", type, TYPE_TEXT,        \
                      at_listed_path, .flags = FN_VARIADIC)
