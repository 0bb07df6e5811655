/*
 * Implements the functions that return a changed copy of a jsonb value. The unchanged nodes are
 * copied as bytes.
 */
#include "path.h"

static void write_items(JsonbWriter *writer, const JsonbItems *items, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        jsonb_write_node(writer, jsonb_item(items, i));
}

/* Closes the outermost container, and returns it. */
static bool result_closed(FunctionCall *call, JsonbWriter *writer, Value *out)
{
    return jsonb_writer_end(writer, jsonb_write_close(writer, call->err), call->arena, out);
}

static bool check_container(FunctionCall *call, Bytes node, const char *action)
{
    return !jsonb_is_scalar(node) ||
           error_set(call->err, SQLSTATE_INVALID_PARAMETER, "cannot %s scalar", action);
}

/*
 * Two objects are merged. Otherwise, an argument that is not an array counts as an array of one
 * element.
 */
static bool concatenate(FunctionCall *call, const Value *args, Value *out)
{
    bool merge = jsonb_kind(value_bytes(args[0])) == JSONB_OBJECT &&
                 jsonb_kind(value_bytes(args[1])) == JSONB_OBJECT;
    JsonbWriter writer = { 0 };
    jsonb_write_open(&writer, merge ? JSONB_OBJECT : JSONB_ARRAY);
    for (size_t i = 0; i < 2; i++) {
        Bytes node = value_bytes(args[i]);
        JsonbItems items = jsonb_items(node);
        if (merge || jsonb_kind(node) == JSONB_ARRAY)
            write_items(&writer, &items, 0, items.count);
        else
            jsonb_write_node(&writer, node);
    }
    return result_closed(call, &writer, out);
}

static bool is_listed(Bytes node, JsonPath keys)
{
    for (size_t i = 0; i < keys.count; i++) {
        if (!keys.steps[i].null && jsonb_is_string(node, value_bytes(keys.steps[i])))
            return true;
    }
    return false;
}

/* Leaves out the members with these keys, or the elements that are these strings. */
static bool without_strings(FunctionCall *call, Bytes node, JsonPath keys, Value *out)
{
    if (!check_container(call, node, "delete from"))
        return false;
    JsonbItems items = jsonb_items(node);
    size_t stride = jsonb_kind(node) == JSONB_OBJECT ? 2 : 1;
    JsonbWriter writer = { 0 };
    jsonb_write_open(&writer, jsonb_kind(node));
    for (size_t i = 0; i < items.count; i += stride) {
        if (!is_listed(jsonb_item(&items, i), keys))
            write_items(&writer, &items, i, i + stride);
        if (!function_count_work(call, keys.count))
            return jsonb_writer_end(&writer, false, call->arena, out);
    }
    return result_closed(call, &writer, out);
}

static bool delete_key(FunctionCall *call, const Value *args, Value *out)
{
    return without_strings(call, value_bytes(args[0]), (JsonPath){ &args[1], 1 }, out);
}

static bool delete_keys(FunctionCall *call, const Value *args, Value *out)
{
    return json_path_check_flat(args[1], call->err) &&
           without_strings(call, value_bytes(args[0]), json_path_of_array(call, args[1]), out);
}

static bool delete_element(FunctionCall *call, const Value *args, Value *out)
{
    Bytes node = value_bytes(args[0]);
    if (!check_container(call, node, "delete from"))
        return false;
    if (jsonb_kind(node) == JSONB_OBJECT)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                         "cannot delete from object using integer index");
    JsonbItems items = jsonb_items(node);
    size_t index;
    if (!json_path_index(args[1].i, items.count, &index))
        return result_bytes(out, node);
    JsonbWriter writer = { 0 };
    jsonb_write_open(&writer, JSONB_ARRAY);
    write_items(&writer, &items, 0, index);
    write_items(&writer, &items, index + 1, items.count);
    return result_closed(call, &writer, out);
}

/* What happens at the end of a path. From ACTION_SET on, a missing last step is added. */
typedef enum JsonbEditAction {
    ACTION_DELETE,
    ACTION_REPLACE,
    ACTION_SET,
    ACTION_INSERT_BEFORE,
    ACTION_INSERT_AFTER
} JsonbEditAction;

typedef struct JsonbEdit {
    JsonbEditAction action;
    JsonPath path;
    Bytes value; /* the new value */
    JsonbWriter writer;
    Error *err;
} JsonbEdit;

/*
 * The item of a container that a path step names or, if there is none, where a new item would go.
 */
typedef struct ItemPosition {
    size_t index;
    bool exists;
} ItemPosition;

static bool locate(JsonbEdit *edit, Bytes node, size_t level, ItemPosition *place)
{
    JsonbItems items = jsonb_items(node);
    Value step = edit->path.steps[level];
    *place = (ItemPosition){ 0 };
    if (jsonb_kind(node) == JSONB_OBJECT) {
        place->exists = jsonb_find(&items, value_bytes(step), &place->index);
        return true;
    }
    int64_t position;
    if (!json_path_position(step, &position))
        return error_set(edit->err, SQLSTATE_INVALID_TEXT,
                         "path element at position %zu is not an integer: \"%.*s\"", level + 1,
                         BYTES_ARGS(value_bytes(step)));
    place->exists = json_path_index(position, items.count, &place->index);
    if (!place->exists)
        place->index = position < 0 ? 0 : items.count;
    return true;
}

/* Writes the items of the container in which the path ends. */
static bool write_last_level(JsonbEdit *edit, Bytes node, ItemPosition place)
{
    JsonbItems items = jsonb_items(node);
    bool object = jsonb_kind(node) == JSONB_OBJECT;
    bool inserts = edit->action >= ACTION_INSERT_BEFORE;
    if (object && place.exists && inserts) {
        error_fill(edit->err, SQLSTATE_INVALID_PARAMETER, "cannot replace existing key");
        error_hint(edit->err, "Use jsonb_set to replace the key's value.");
        return false;
    }
    size_t cut_from = place.index; /* the items between these two are left out */
    size_t cut_to = place.index;
    if (place.exists && edit->action == ACTION_INSERT_AFTER) {
        cut_from = ++cut_to;
    } else if (place.exists && !inserts) {
        cut_from -= object;
        cut_to++;
    }
    write_items(&edit->writer, &items, 0, cut_from);
    if (edit->action >= (place.exists ? ACTION_REPLACE : ACTION_SET)) {
        if (object)
            jsonb_write_scalar(&edit->writer, JSONB_STRING, edit->path.steps[edit->path.count - 1]);
        jsonb_write_node(&edit->writer, edit->value);
    }
    write_items(&edit->writer, &items, cut_to, items.count);
    return true;
}

static bool write_edited(JsonbEdit *edit, Bytes node, size_t level)
{
    if (edit->path.steps[level].null)
        return error_set(edit->err, SQLSTATE_NULL_NOT_ALLOWED,
                         "path element at position %zu is null", level + 1);
    bool last = level + 1 == edit->path.count;
    ItemPosition place = { 0 };
    if (!jsonb_is_scalar(node) && !locate(edit, node, level, &place))
        return false;
    if (jsonb_is_scalar(node) || (!last && !place.exists)) {
        jsonb_write_node(&edit->writer, node);
        return true;
    }
    jsonb_write_open(&edit->writer, jsonb_kind(node));
    if (last)
        return write_last_level(edit, node, place) && jsonb_write_close(&edit->writer, edit->err);
    JsonbItems items = jsonb_items(node);
    write_items(&edit->writer, &items, 0, place.index);
    if (!write_edited(edit, jsonb_item(&items, place.index), level + 1))
        return false;
    write_items(&edit->writer, &items, place.index + 1, items.count);
    return jsonb_write_close(&edit->writer, edit->err);
}

/* The arguments are the document, the path and, unless it is to delete, the new value. */
static bool edit_at_path(FunctionCall *call, JsonbEditAction action, const Value *args, Value *out)
{
    Bytes node = value_bytes(args[0]);
    if (!json_path_check_flat(args[1], call->err) ||
        !check_container(call, node, action == ACTION_DELETE ? "delete path in" : "set path in"))
        return false;
    JsonbEdit edit = { .action = action,
                       .path = json_path_of_array(call, args[1]),
                       .err = call->err };
    if (edit.path.count == 0 || (action < ACTION_SET && jsonb_items(node).count == 0))
        return result_bytes(out, node);
    if (action != ACTION_DELETE)
        edit.value = value_bytes(args[2]);
    return jsonb_writer_end(&edit.writer, write_edited(&edit, node, 0), call->arena, out);
}

static bool delete_path(FunctionCall *call, const Value *args, Value *out)
{
    return edit_at_path(call, ACTION_DELETE, args, out);
}

static bool set(FunctionCall *call, const Value *args, Value *out)
{
    bool create = call->expr->arg_count == 3 || args[3].i;
    return edit_at_path(call, create ? ACTION_SET : ACTION_REPLACE, args, out);
}

static bool insert(FunctionCall *call, const Value *args, Value *out)
{
    bool after = call->expr->arg_count == 4 && args[3].i;
    return edit_at_path(call, after ? ACTION_INSERT_AFTER : ACTION_INSERT_BEFORE, args, out);
}

static bool write_without_nulls(JsonbWriter *writer, Bytes node, Error *err)
{
    if (jsonb_is_scalar(node)) {
        jsonb_write_node(writer, node);
        return true;
    }
    JsonbItems items = jsonb_items(node);
    jsonb_write_open(writer, jsonb_kind(node));
    for (size_t i = 0; i < items.count; i++) {
        bool is_key = jsonb_kind(node) == JSONB_OBJECT && i % 2 == 0;
        if (is_key && jsonb_kind(jsonb_item(&items, i + 1)) == JSONB_NULL)
            i++;
        else if (!write_without_nulls(writer, jsonb_item(&items, i), err))
            return false;
    }
    return jsonb_write_close(writer, err);
}

static bool strip_nulls(FunctionCall *call, const Value *args, Value *out)
{
    JsonbWriter writer = { 0 };
    bool written = write_without_nulls(&writer, value_bytes(args[0]), call->err);
    return jsonb_writer_end(&writer, written, call->arena, out);
}

#define AT_PATH(name_, eval_, ...)                                                                 \
    {                                                                                              \
        .name = (name_), .args = { TYPE_JSONB, TEXT_ARRAY, __VA_ARGS__ }, .result = TYPE_JSONB,    \
        .eval = (eval_)                                                                            \
    }

static const Function rows[] = {
    BINARY("||", TYPE_JSONB, TYPE_JSONB, TYPE_JSONB, concatenate),
    BINARY("-", TYPE_JSONB, TYPE_TEXT, TYPE_JSONB, delete_key),
    BINARY("-", TYPE_JSONB, TEXT_ARRAY, TYPE_JSONB, delete_keys),
    BINARY("-", TYPE_JSONB, TYPE_INT4, TYPE_JSONB, delete_element),
    BINARY("#-", TYPE_JSONB, TEXT_ARRAY, TYPE_JSONB, delete_path),
    AT_PATH("jsonb_set", set, TYPE_JSONB),
    AT_PATH("jsonb_set", set, TYPE_JSONB, TYPE_BOOL),
    AT_PATH("jsonb_insert", insert, TYPE_JSONB),
    AT_PATH("jsonb_insert", insert, TYPE_JSONB, TYPE_BOOL),
    UNARY("jsonb_strip_nulls", TYPE_JSONB, TYPE_JSONB, strip_nulls),
};

const FunctionFamily jsonb_edit_family = { rows, COUNT_OF(rows) };
