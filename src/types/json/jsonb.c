/*
 * Defines the jsonb type: its input, output and order.
 *
 * The key form of a node is one byte, 1 + its kind. For a scalar, the scalar's key follows. For a
 * container, the number of items follows as INT, and then their keys. PostgreSQL sorts an empty
 * array at the top level before everything else, so its key is the byte 00.
 */
#include "freshet/types/json.h"
#include "freshet/types/row.h"
#include "json_internal.h"
#include "types/stored.h"

enum { BINARY_VERSION = 1, PRETTY_INDENT = 4 };

static const TypeId scalar_types[] = {
    [JSONB_NULL] = TYPE_BOOL, /* any type, since the value is NULL */
    [JSONB_STRING] = TYPE_TEXT,
    [JSONB_NUMBER] = TYPE_NUMERIC,
    [JSONB_BOOLEAN] = TYPE_BOOL,
};

/* Writes one token of JSON text. If it is a number, its decimal places are added to `*places`. */
static bool write_token(JsonbWriter *writer, Bytes token, size_t *places, Error *err)
{
    if (token.data[0] == ',' || token.data[0] == ':')
        return true;
    if (token.data[0] == ']' || token.data[0] == '}')
        return jsonb_write_close(writer, err);
    JsonbKind kind = json_text_kind(token);
    Value scalar = value_int(token.data[0] == 't');
    if (kind == JSONB_STRING)
        scalar = value_of_bytes(json_text_unquote(token, &writer->scratch));
    if (kind == JSONB_NUMBER &&
        !value_parse(type_of(TYPE_NUMERIC), token, NULL, &writer->scratch, &scalar, err))
        return false;
    *places += (size_t)scalar.scale;
    if (kind >= JSONB_ARRAY)
        jsonb_write_open(writer, kind);
    else
        jsonb_write_scalar(writer, kind, scalar);
    return true;
}

bool jsonb_write_text(JsonbWriter *writer, Bytes text, Error *err)
{
    if (!json_text_check(text, true, err))
        return false;
    /* Short text can mean a huge value: 1e9999 is long to store, and 1e-9999 to print. */
    size_t places = 0;
    for (Bytes token; (token = json_text_take_token(&text)).len;) {
        if (!write_token(writer, token, &places, err))
            return false;
        if (writer->out.len + places > JSON_MAX_BYTES)
            return json_fail_size(err);
    }
    return true;
}

static bool jsonb_parse(const TypeInput *in, Value *out, Error *err)
{
    JsonbWriter writer = { 0 };
    return jsonb_writer_end(&writer, jsonb_write_text(&writer, in->text, err), in->arena, out);
}

static void print_scalar(Bytes node, Buf *out)
{
    Value scalar = jsonb_scalar(node);
    if (jsonb_kind(node) == JSONB_STRING)
        json_text_quote(value_bytes(scalar), out);
    else if (jsonb_kind(node) == JSONB_NUMBER)
        value_format(type_of(TYPE_NUMERIC), scalar, NULL, out);
    else
        buf_put_str(out, scalar.null ? "null" : scalar.i ? "true" : "false");
}

static void start_line(int level, Buf *out)
{
    buf_printf(out, "\n%*s", level * PRETTY_INDENT, "");
}

static void print_node(Bytes node, bool pretty, int level, Buf *out)
{
    if (jsonb_is_scalar(node)) {
        print_scalar(node, out);
        return;
    }
    bool object = jsonb_kind(node) == JSONB_OBJECT;
    JsonbItems items = jsonb_items(node);
    buf_put_byte(out, object ? '{' : '[');
    for (size_t i = 0; i < items.count; i++) {
        if (pretty && out->len > JSON_MAX_BYTES)
            return;
        if (i > 0)
            buf_put_str(out, pretty ? "," : ", ");
        if (pretty)
            start_line(level + 1, out);
        if (object) {
            print_scalar(jsonb_item(&items, i++), out);
            buf_put_str(out, ": ");
        }
        print_node(jsonb_item(&items, i), pretty, level + 1, out);
    }
    if (pretty)
        start_line(level, out);
    buf_put_byte(out, object ? '}' : ']');
}

void jsonb_print(Bytes node, Buf *out)
{
    print_node(node, false, 0, out);
}

bool jsonb_print_pretty(Bytes node, Buf *out, Error *err)
{
    print_node(node, true, 0, out);
    return out->len <= JSON_MAX_BYTES || json_fail_size(err);
}

static void jsonb_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)type, (void)zone;
    jsonb_print(value_bytes(value), out);
}

static void jsonb_send(Type type, Value value, Buf *out)
{
    buf_put_byte(out, BINARY_VERSION);
    jsonb_format(type, value, NULL, out);
}

static Type scalar_type(JsonbKind kind, const Collation *collation)
{
    return type_for_ordering(type_of(scalar_types[kind]), collation);
}

int jsonb_compare_nodes(const Collation *collation, Bytes a, Bytes b)
{
    JsonbKind kind = jsonb_kind(a);
    if (kind != jsonb_kind(b) || kind == JSONB_NULL)
        return THREE_WAY(kind, jsonb_kind(b));
    if (jsonb_is_scalar(a))
        return value_compare(scalar_type(kind, collation), jsonb_scalar(a), jsonb_scalar(b));
    JsonbItems left = jsonb_items(a);
    JsonbItems right = jsonb_items(b);
    int order = THREE_WAY(left.count, right.count);
    for (size_t i = 0; order == 0 && i < left.count; i++)
        order = jsonb_compare_nodes(collation, jsonb_item(&left, i), jsonb_item(&right, i));
    return order;
}

static bool is_empty_array(Value value)
{
    Bytes node = value_bytes(value);
    return jsonb_kind(node) == JSONB_ARRAY && jsonb_items(node).count == 0;
}

int jsonb_collated_compare(const Collation *collation, Value a, Value b)
{
    int order = is_empty_array(b) - is_empty_array(a);
    return order ? order : jsonb_compare_nodes(collation, value_bytes(a), value_bytes(b));
}

static int jsonb_compare(Value a, Value b)
{
    return jsonb_collated_compare(NULL, a, b);
}

static void put_node_key(const Collation *collation, Bytes node, Buf *out)
{
    buf_put_byte(out, (uint8_t)(1 + jsonb_kind(node)));
    if (jsonb_is_scalar(node)) {
        key_put(scalar_type(jsonb_kind(node), collation), jsonb_scalar(node), true, out);
        return;
    }
    JsonbItems items = jsonb_items(node);
    stored_put_int(out, (int64_t)items.count);
    for (size_t i = 0; i < items.count; i++)
        put_node_key(collation, jsonb_item(&items, i), out);
}

void jsonb_collated_key(const Collation *collation, Value value, Buf *out)
{
    if (is_empty_array(value))
        buf_put_byte(out, 0);
    else
        put_node_key(collation, value_bytes(value), out);
}

static void jsonb_key(Value value, Buf *out)
{
    jsonb_collated_key(NULL, value, out);
}

const TypeClass jsonb_class = {
    .name = "jsonb",
    .sql_name = "jsonb",
    .oid = 3802,
    .storage = STORAGE_BYTES,
    .parse = jsonb_parse,
    .format = jsonb_format,
    .send = jsonb_send,
    .compare = jsonb_compare,
    .key = jsonb_key,
    .has_multiple_representations = class_always,
};
