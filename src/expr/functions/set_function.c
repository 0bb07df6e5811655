/*
 * Implements the set-returning functions: unnest, generate_series, string_to_table and those that
 * expand JSON.
 */
#include "freshet/expr/set_function.h"

#include "expr/expr_internal.h"
#include "expr/functions/text/text_internal.h"
#include "family.h"
#include "freshet/types/array.h"
#include "freshet/types/json.h"
#include "freshet/types/utf8.h"

static bool unnest(SetFunctionCall *call, const Value *args)
{
    ArrayReader reader = array_read(call->expr->args[0]->type, args[0]);
    for (Value element; array_next(&reader, &element);) {
        if (!call->yield(call, &element))
            return false;
    }
    return true;
}

static bool fail_zero_step(SetFunctionCall *call)
{
    return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "step size cannot equal zero");
}

static bool integer_series(SetFunctionCall *call, const Value *args)
{
    int64_t last = args[1].i, step = call->expr->arg_count == 3 ? args[2].i : 1;
    if (step == 0)
        return fail_zero_step(call);
    for (Value at = args[0]; step > 0 ? at.i <= last : at.i >= last;) {
        if (!call->yield(call, &at))
            return false;
        if (__builtin_add_overflow(at.i, step, &at.i))
            break;
    }
    return true;
}

static bool time_series(SetFunctionCall *call, const Value *args)
{
    const Interval none = { 0 };
    int direction = value_compare(type_of(TYPE_INTERVAL), args[2],
                                  value_of_bytes(bytes_of(&none, sizeof none)));
    if (direction == 0)
        return fail_zero_step(call);
    const Zone *zone = call->expr->type.id == TYPE_TIMESTAMPTZ ? call->zone : NULL;
    for (Value at = args[0]; direction > 0 ? at.i <= args[1].i : at.i >= args[1].i;) {
        if (!call->yield(call, &at))
            return false;
        if (!timestamp_add(zone, value_interval(args[2]), &at.i))
            return fail_time_range(call->err, "timestamp");
    }
    return true;
}

static bool split_text(SetFunctionCall *call, const Value *args)
{
    bool has_null = call->expr->arg_count == 3 && !args[2].null;
    Bytes text = value_bytes(args[0]), part;
    for (bool more = text.len > 0; more;) {
        more = text_take_field(&text, args[1], &part);
        bool is_null = has_null && bytes_equal(part, value_bytes(args[2]));
        Value value = is_null ? VALUE_NULL : value_of_bytes(part);
        if (!call->yield(call, &value))
            return false;
    }
    return true;
}

/* The variants of the JSON functions: which parts of a document they return. */
enum { ELEMENTS, PAIRS, KEYS };

static bool check_container(SetFunctionCall *call, JsonbKind kind)
{
    const Function *function = call->expr->function;
    bool binary = function->args[0] == TYPE_JSONB;
    if (kind == (function->variant == ELEMENTS ? JSONB_ARRAY : JSONB_OBJECT))
        return true;
    const char *found = kind == JSONB_ARRAY    ? "an array"
                        : kind == JSONB_OBJECT ? (binary ? "an object" : "a non-array")
                                               : "a scalar";
    if (function->variant == ELEMENTS && binary)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "cannot extract elements from %s",
                         found);
    if (function->variant == PAIRS && !binary)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "cannot deconstruct %s%s", found,
                         kind == JSONB_ARRAY ? " as an object" : "");
    return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "cannot call %s on %s", function->name,
                     function->variant == PAIRS ? "a non-object" : found);
}

static Value jsonb_member(SetFunctionCall *call, Bytes node, Buf *scratch)
{
    if (call->expr->type.id == TYPE_JSONB)
        return value_of_bytes(node);
    if (jsonb_kind(node) == JSONB_NULL || jsonb_kind(node) == JSONB_STRING)
        return jsonb_scalar(node);
    scratch->len = 0;
    jsonb_print(node, scratch);
    return value_of_bytes(arena_copy(call->arena, buf_bytes(scratch)));
}

static bool jsonb_members(SetFunctionCall *call, const Value *args)
{
    int variant = call->expr->function->variant;
    if (!check_container(call, jsonb_kind(value_bytes(args[0]))))
        return false;
    JsonbItems items = jsonb_items(value_bytes(args[0]));
    Buf scratch = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < items.count; i++) {
        Value row[SET_MAX_COLUMNS];
        if (variant != ELEMENTS)
            row[0] = jsonb_scalar(jsonb_item(&items, i++));
        if (variant != KEYS)
            row[variant == PAIRS] = jsonb_member(call, jsonb_item(&items, i), &scratch);
        ok = call->yield(call, row);
    }
    buf_free(&scratch);
    return ok;
}

static Value json_member(SetFunctionCall *call, Bytes text)
{
    if (call->expr->type.id == TYPE_TEXT && json_text_kind(text) == JSONB_NULL)
        return VALUE_NULL;
    if (call->expr->type.id == TYPE_TEXT && json_text_kind(text) == JSONB_STRING)
        text = json_text_unquote(json_text_take_token(&text), call->arena);
    return value_of_bytes(text);
}

static bool json_members(SetFunctionCall *call, const Value *args)
{
    int variant = call->expr->function->variant;
    Bytes text = value_bytes(args[0]);
    bool decodes = variant != ELEMENTS || call->expr->type.id == TYPE_TEXT;
    if (!check_container(call, json_text_kind(text)) ||
        (decodes && memchr(text.data, '\\', text.len) && !json_text_check(text, true, call->err)))
        return false;
    for (JsonTextWalk walk = json_text_walk(text); json_text_next(&walk);) {
        Value row[SET_MAX_COLUMNS];
        if (variant != ELEMENTS)
            row[0] = value_of_bytes(json_text_unquote(walk.key, call->arena));
        if (variant != KEYS)
            row[variant == PAIRS] = json_member(call, walk.value);
        if (!call->yield(call, row))
            return false;
    }
    return true;
}

#define SIGNATURE(name_, variant_, flags_, result_, ...)                                           \
    .function = { .name = (name_),                                                                 \
                  .args = { __VA_ARGS__ },                                                         \
                  .result = (result_),                                                             \
                  .variant = (variant_),                                                           \
                  .flags = FN_SET | (flags_),                                                      \
                  .nulls = NULLS_ANY_TIME }

#define SERIES(rows_, type, ...)                                                                   \
    {                                                                                              \
        SIGNATURE("generate_series", 0, 0, type, type, __VA_ARGS__),                               \
            .rows = (rows_), .never_null = true, .distinct = (type) <= TYPE_INT8                   \
    }

/* Keys are distinct only in jsonb, because json can repeat a key. */
#define MEMBERS(name, rows_, variant, type, result)                                                \
    {                                                                                              \
        SIGNATURE(name, variant, 0, result, type),                                                 \
            .rows = (rows_), .key_name = (variant) == PAIRS ? "key" : NULL,                        \
            .value_name = (variant) == KEYS ? NULL : "value",                                      \
            .never_null = (variant) == KEYS || (result) != TYPE_TEXT,                              \
            .distinct = (variant) != ELEMENTS && (type) == TYPE_JSONB                              \
    }

static const SetFunction registry[] = {
    { SIGNATURE("unnest", 0, 0, ARG_ELEMENT, ARG_ARRAY), .rows = unnest },
    SERIES(integer_series, TYPE_INT4, TYPE_INT4),
    SERIES(integer_series, TYPE_INT4, TYPE_INT4, TYPE_INT4),
    SERIES(integer_series, TYPE_INT8, TYPE_INT8),
    SERIES(integer_series, TYPE_INT8, TYPE_INT8, TYPE_INT8),
    SERIES(time_series, TYPE_TIMESTAMP, TYPE_TIMESTAMP, TYPE_INTERVAL),
    SERIES(time_series, TYPE_TIMESTAMPTZ, TYPE_TIMESTAMPTZ, TYPE_INTERVAL),
    { SIGNATURE("generate_series", 0, FN_UNSUPPORTED, TYPE_NUMERIC, TYPE_NUMERIC, TYPE_NUMERIC) },
    { SIGNATURE("generate_series", 0, FN_UNSUPPORTED, TYPE_NUMERIC, TYPE_NUMERIC, TYPE_NUMERIC,
                TYPE_NUMERIC) },
    { SIGNATURE("string_to_table", 0, 0, TYPE_TEXT, TYPE_TEXT, TYPE_TEXT), .rows = split_text,
      .takes_nulls = true, .never_null = true },
    { SIGNATURE("string_to_table", 0, 0, TYPE_TEXT, TYPE_TEXT, TYPE_TEXT, TYPE_TEXT),
      .rows = split_text, .takes_nulls = true },
    MEMBERS("json_array_elements", json_members, ELEMENTS, TYPE_JSON, TYPE_JSON),
    MEMBERS("json_array_elements_text", json_members, ELEMENTS, TYPE_JSON, TYPE_TEXT),
    MEMBERS("json_each", json_members, PAIRS, TYPE_JSON, TYPE_JSON),
    MEMBERS("json_each_text", json_members, PAIRS, TYPE_JSON, TYPE_TEXT),
    MEMBERS("json_object_keys", json_members, KEYS, TYPE_JSON, TYPE_TEXT),
    MEMBERS("jsonb_array_elements", jsonb_members, ELEMENTS, TYPE_JSONB, TYPE_JSONB),
    MEMBERS("jsonb_array_elements_text", jsonb_members, ELEMENTS, TYPE_JSONB, TYPE_TEXT),
    MEMBERS("jsonb_each", jsonb_members, PAIRS, TYPE_JSONB, TYPE_JSONB),
    MEMBERS("jsonb_each_text", jsonb_members, PAIRS, TYPE_JSONB, TYPE_TEXT),
    MEMBERS("jsonb_object_keys", jsonb_members, KEYS, TYPE_JSONB, TYPE_TEXT),
};

const SetFunction *set_function_at(size_t index)
{
    return index < COUNT_OF(registry) ? &registry[index] : NULL;
}

bool set_function_exists(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(registry); i++) {
        if (strcmp(registry[i].function.name, name) == 0)
            return true;
    }
    return false;
}

const Expr *expr_set_function(ExprContext *cx, const char *name, const Expr **args, size_t count)
{
    Overload candidates[COUNT_OF(registry)];
    size_t found = 0;
    for (size_t i = 0; i < COUNT_OF(registry); i++) {
        const Function *row = &registry[i].function;
        if (strcmp(row->name, name) == 0 && function_arg_count(row) == count)
            candidates[found++] = (Overload){ row, row->args, count };
    }
    found = candidates_narrow(candidates, found, args, count);
    if (found == 1)
        return function_apply(cx, candidates[0].row, args, count);
    fail_function_choice(cx->err, name, args, count, found);
    return NULL;
}
