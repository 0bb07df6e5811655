/* Implements the functions that read jsonb. A member that is returned borrows from its document. */
#include "path.h"

/* These two return an empty node if there is no such member. */
static Bytes value_under(Bytes node, Bytes key)
{
    JsonbItems items = jsonb_items(node);
    size_t index;
    bool found = jsonb_kind(node) == JSONB_OBJECT && jsonb_find(&items, key, &index);
    return found ? jsonb_item(&items, index) : (Bytes){ 0 };
}

static Bytes element_at(Bytes node, int64_t position)
{
    JsonbItems items = jsonb_items(node);
    size_t index;
    bool found = jsonb_kind(node) == JSONB_ARRAY && json_path_index(position, items.count, &index);
    return found ? jsonb_item(&items, index) : (Bytes){ 0 };
}

static bool result_printed(FunctionCall *call, Bytes node, Value *out)
{
    call->scratch.len = 0;
    jsonb_print(node, &call->scratch);
    return result_bytes(out, arena_copy(call->arena, buf_bytes(&call->scratch)));
}

/* Returns the member as jsonb or as text, according to the call's result type. */
static bool result_member(FunctionCall *call, Bytes found, Value *out)
{
    if (found.len == 0)
        *out = VALUE_NULL;
    else if (call->expr->type.id == TYPE_JSONB)
        *out = value_of_bytes(found);
    else if (jsonb_kind(found) == JSONB_NULL || jsonb_kind(found) == JSONB_STRING)
        *out = jsonb_scalar(found);
    else
        return result_printed(call, found, out);
    return true;
}

static bool field(FunctionCall *call, const Value *args, Value *out)
{
    return result_member(call, value_under(value_bytes(args[0]), value_bytes(args[1])), out);
}

/* The -> operator treats a scalar as an array of one element, as in PostgreSQL. A path does not. */
static bool element(FunctionCall *call, const Value *args, Value *out)
{
    Bytes node = value_bytes(args[0]);
    bool itself = jsonb_is_scalar(node) && (args[1].i == 0 || args[1].i == -1);
    return result_member(call, itself ? node : element_at(node, args[1].i), out);
}

static Bytes follow(Bytes node, JsonPath path)
{
    for (size_t i = 0; i < path.count && node.len; i++) {
        int64_t position;
        if (path.steps[i].null)
            return (Bytes){ 0 };
        if (jsonb_kind(node) == JSONB_ARRAY && json_path_position(path.steps[i], &position))
            node = element_at(node, position);
        else
            node = value_under(node, value_bytes(path.steps[i]));
    }
    return node;
}

static bool at_array_path(FunctionCall *call, const Value *args, Value *out)
{
    JsonPath path = json_path_of_array(call, args[1]);
    return result_member(call, follow(value_bytes(args[0]), path), out);
}

static bool at_listed_path(FunctionCall *call, const Value *args, Value *out)
{
    JsonPath path = { args + 1, call->expr->arg_count - 1 };
    return result_member(call, follow(value_bytes(args[0]), path), out);
}

/* These two also return false if the call is stopped, and its error is then set. */
static bool node_contains(FunctionCall *call, Bytes whole, Bytes part);

static bool some_element_contains(FunctionCall *call, Bytes array, Bytes part)
{
    JsonbItems items = jsonb_items(array);
    if (!function_count_work(call, items.count))
        return false;
    for (size_t i = 0; i < items.count && !error_is_set(call->err); i++) {
        if (node_contains(call, jsonb_item(&items, i), part))
            return true;
    }
    return false;
}

static bool node_contains(FunctionCall *call, Bytes whole, Bytes part)
{
    if (whole.len == 0 || jsonb_kind(whole) != jsonb_kind(part))
        return false;
    if (jsonb_is_scalar(part))
        return jsonb_compare_nodes(NULL, whole, part) == 0;
    bool object = jsonb_kind(part) == JSONB_OBJECT;
    JsonbItems wanted = jsonb_items(part);
    for (size_t i = 0; i < wanted.count; i += object ? 2 : 1) {
        Bytes item = jsonb_item(&wanted, i);
        if (object ? !node_contains(call, value_under(whole, value_bytes(jsonb_scalar(item))),
                                    jsonb_item(&wanted, i + 1))
                   : !some_element_contains(call, whole, item))
            return false;
    }
    return true;
}

/*
 * The variant is the index of the containing argument. An array contains a bare scalar only at the
 * top level.
 */
static bool contains(FunctionCall *call, const Value *args, Value *out)
{
    Bytes whole = value_bytes(args[call->variant]);
    Bytes part = value_bytes(args[!call->variant]);
    bool scalar_in_array = jsonb_kind(whole) == JSONB_ARRAY && jsonb_is_scalar(part);
    *out = value_int(scalar_in_array ? some_element_contains(call, whole, part)
                                     : node_contains(call, whole, part));
    return !error_is_set(call->err);
}

/* Whether `text` is a key of the node, one of its elements, or the node itself. */
static bool has_string(Bytes node, Bytes text)
{
    if (jsonb_kind(node) == JSONB_OBJECT)
        return value_under(node, text).len > 0;
    JsonbItems items = jsonb_items(node);
    for (size_t i = 0; i < items.count; i++) {
        if (jsonb_is_string(jsonb_item(&items, i), text))
            return true;
    }
    return jsonb_is_string(node, text);
}

static bool has_key(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, has_string(value_bytes(args[0]), value_bytes(args[1])));
}

/* The variant is the result that a single key can decide: true for ?|, false for ?&. */
static bool has_keys(FunctionCall *call, const Value *args, Value *out)
{
    JsonPath keys = json_path_of_array(call, args[1]);
    for (size_t i = 0; i < keys.count; i++) {
        if (!keys.steps[i].null &&
            has_string(value_bytes(args[0]), value_bytes(keys.steps[i])) == call->variant)
            return result_int(out, call->variant);
        if (jsonb_kind(value_bytes(args[0])) == JSONB_ARRAY &&
            !function_count_work(call, args[0].len))
            return false;
    }
    return result_int(out, !call->variant);
}

static bool name_kind(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_bytes(out, bytes_str(jsonb_kind_name(jsonb_kind(value_bytes(args[0])))));
}

static bool array_length(FunctionCall *call, const Value *args, Value *out)
{
    Bytes node = value_bytes(args[0]);
    return json_check_has_length(jsonb_kind(node), call->err) &&
           result_int(out, (int64_t)jsonb_items(node).count);
}

static bool pretty(FunctionCall *call, const Value *args, Value *out)
{
    call->scratch.len = 0;
    return jsonb_print_pretty(value_bytes(args[0]), &call->scratch, call->err) &&
           result_bytes(out, arena_copy(call->arena, buf_bytes(&call->scratch)));
}

static const Function rows[] = {
    JSON_ACCESSORS("jsonb", TYPE_JSONB),
    BINARY("@>", TYPE_JSONB, TYPE_JSONB, TYPE_BOOL, contains, .variant = 0),
    BINARY("<@", TYPE_JSONB, TYPE_JSONB, TYPE_BOOL, contains, .variant = 1),
    BINARY("?", TYPE_JSONB, TYPE_TEXT, TYPE_BOOL, has_key),
    BINARY("?|", TYPE_JSONB, TEXT_ARRAY, TYPE_BOOL, has_keys, .variant = true),
    BINARY("?&", TYPE_JSONB, TEXT_ARRAY, TYPE_BOOL, has_keys, .variant = false),
    UNARY("jsonb_typeof", TYPE_JSONB, TYPE_TEXT, name_kind),
    UNARY("jsonb_array_length", TYPE_JSONB, TYPE_INT4, array_length),
    UNARY("jsonb_pretty", TYPE_JSONB, TYPE_TEXT, pretty),
};

const FunctionFamily jsonb_family = { rows, COUNT_OF(rows) };
