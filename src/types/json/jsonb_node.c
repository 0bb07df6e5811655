/*
 * Reads and writes the nodes of jsonb. Checkpoints hold them, so the format cannot change.
 *
 * A node does not hold its own length. It is a JsonbKind in one byte, and then:
 *
 *   null            nothing
 *   string          its bytes
 *   number          the exact form of a numeric
 *   boolean         00 or 01
 *   array, object   n items, n + 1 bounds, n, and in two bytes the depth (1 if all are scalars)
 *
 * Item i lies between bounds i and i + 1, which count from the start of the node. The bounds and n
 * take 1, 2 or 4 bytes each, the fewest that can hold the node's length. They come last so that a
 * container is written in one pass, without moving its items.
 */
#include <stdlib.h>

#include "freshet/base/memory.h"
#include "freshet/types/row.h"
#include "json_internal.h"
#include "types/type_class.h"

enum { DEPTH_BYTES = 2 };

static size_t width_for(size_t node_len)
{
    return node_len <= UINT8_MAX ? 1 : node_len <= UINT16_MAX ? 2 : 4;
}

static size_t read_unsigned(const uint8_t *at, size_t width)
{
    size_t value = at[0];
    for (size_t i = 1; i < width; i++)
        value |= (size_t)at[i] << (8 * i);
    return value;
}

static size_t depth_of(Bytes node)
{
    return jsonb_is_scalar(node) ? 0
                                 : read_unsigned(node.data + node.len - DEPTH_BYTES, DEPTH_BYTES);
}

const char *jsonb_kind_name(JsonbKind kind)
{
    static const char *const names[] = { "null", "string", "number", "boolean", "array", "object" };
    return names[kind];
}

Value jsonb_scalar(Bytes node)
{
    switch (take_byte(&node)) {
    case JSONB_STRING:
        return value_of_bytes(node);
    case JSONB_NUMBER:
        return value_decode(type_of(TYPE_NUMERIC), &node);
    case JSONB_BOOLEAN:
        return value_int(take_byte(&node));
    default:
        return VALUE_NULL;
    }
}

JsonbItems jsonb_items(Bytes node)
{
    size_t width = width_for(node.len);
    JsonbItems items = { .node = node.data, .bounds = node.data, .width = width };
    if (!jsonb_is_scalar(node)) {
        const uint8_t *count_at = node.data + node.len - DEPTH_BYTES - width;
        items.count = read_unsigned(count_at, width);
        items.bounds = count_at - (items.count + 1) * width;
    }
    return items;
}

Bytes jsonb_item(const JsonbItems *items, size_t index)
{
    const uint8_t *bound = items->bounds + index * items->width;
    size_t start = read_unsigned(bound, items->width);
    return bytes_of(items->node + start, read_unsigned(bound + items->width, items->width) - start);
}

static int compare_keys(Bytes a, Bytes b)
{
    return a.len == b.len ? bytes_compare(a, b) : THREE_WAY(a.len, b.len);
}

bool jsonb_find(const JsonbItems *object, Bytes key, size_t *index)
{
    size_t low = 0;
    size_t high = object->count / 2;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = compare_keys(key, value_bytes(jsonb_scalar(jsonb_item(object, 2 * middle))));
        if (order == 0) {
            *index = 2 * middle + 1;
            return true;
        }
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return false;
}

static void push_start(JsonbWriter *writer, size_t start)
{
    buf_put(&writer->starts, &start, sizeof start);
}

void jsonb_write_node(JsonbWriter *writer, Bytes node)
{
    push_start(writer, writer->out.len);
    buf_put_bytes(&writer->out, node);
}

void jsonb_write_scalar(JsonbWriter *writer, JsonbKind kind, Value scalar)
{
    push_start(writer, writer->out.len);
    buf_put_byte(&writer->out, kind);
    if (kind == JSONB_STRING)
        buf_put_bytes(&writer->out, value_bytes(scalar));
    else if (kind == JSONB_NUMBER)
        value_encode(type_of(TYPE_NUMERIC), scalar, &writer->out);
    else if (kind == JSONB_BOOLEAN)
        buf_put_byte(&writer->out, scalar.i != 0);
}

/*
 * While a container is open, the entry after its own in `starts` saves the outer container's
 * `open`.
 */
void jsonb_write_open(JsonbWriter *writer, JsonbKind kind)
{
    size_t outer = writer->open;
    writer->open = writer->starts.len / sizeof(size_t);
    push_start(writer, writer->out.len);
    push_start(writer, outer);
    buf_put_byte(&writer->out, kind);
}

static Bytes item_between(const Buf *out, const size_t *bounds, size_t index)
{
    return bytes_of(out->data + bounds[index], bounds[index + 1] - bounds[index]);
}

static bool keys_are_in_order(const Buf *out, const size_t *bounds, size_t count)
{
    for (size_t i = 2; i < count; i += 2) {
        if (compare_keys(item_between(out, bounds, i - 2), item_between(out, bounds, i)) >= 0)
            return false;
    }
    return true;
}

typedef struct JsonbMember {
    Bytes key;
    Bytes value;
} JsonbMember;

/* Equal keys stay in the order in which they were written. */
static int compare_members(const void *left, const void *right)
{
    const JsonbMember *a = left;
    const JsonbMember *b = right;
    int order = compare_keys(a->key, b->key);
    return order ? order : THREE_WAY(a->key.data, b->key.data);
}

/*
 * Sorts the members at the end of `out` by key, keeps the last of equal keys, and updates `bounds`.
 * Returns how many items are left.
 */
static size_t sort_members(Buf *out, size_t *bounds, size_t count)
{
    size_t member_count = count / 2;
    JsonbMember *members = MEM_NEW(JsonbMember, member_count);
    for (size_t i = 0; i < member_count; i++)
        members[i] =
            (JsonbMember){ item_between(out, bounds, 2 * i), item_between(out, bounds, 2 * i + 1) };
    qsort(members, member_count, sizeof *members, compare_members);

    Buf sorted = { 0 };
    size_t kept = 0;
    for (size_t i = 0; i < member_count; i++) {
        if (i + 1 < member_count && bytes_equal(members[i].key, members[i + 1].key))
            continue;
        buf_put_bytes(&sorted, members[i].key);
        bounds[++kept] = bounds[0] + sorted.len;
        buf_put_bytes(&sorted, members[i].value);
        bounds[++kept] = bounds[0] + sorted.len;
    }
    out->len = bounds[0];
    buf_put_bytes(out, buf_bytes(&sorted));
    buf_free(&sorted);
    free(members);
    return kept;
}

static bool put_trailer(Buf *out, size_t start, const size_t *bounds, size_t count, Error *err)
{
    size_t depth = 1;
    for (size_t i = 0; i < count; i++) {
        size_t below = depth_of(item_between(out, bounds, i));
        depth = MAX(depth, below + 1);
    }
    if (depth > JSON_MAX_NESTING)
        return json_fail_nesting(err);
    size_t len = out->len - start + DEPTH_BYTES;
    if (len > JSON_MAX_BYTES)
        return json_fail_size(err);
    size_t width = 1;
    while (width_for(len + (count + 2) * width) > width)
        width *= 2;
    for (size_t i = 0; i <= count; i++)
        buf_put(out, &(size_t){ bounds[i] - start }, width);
    buf_put(out, &count, width);
    buf_put(out, &depth, DEPTH_BYTES);
    return true;
}

bool jsonb_write_close(JsonbWriter *writer, Error *err)
{
    Buf *out = &writer->out;
    push_start(writer, out->len);
    size_t *own = (size_t *)(void *)writer->starts.data + writer->open;
    size_t *bounds = own + 2;
    size_t count = writer->starts.len / sizeof(size_t) - writer->open - 3;
    writer->starts.len = (writer->open + 1) * sizeof(size_t);
    writer->open = own[1];
    if (out->data[own[0]] == JSONB_OBJECT && !keys_are_in_order(out, bounds, count))
        count = sort_members(out, bounds, count);
    return put_trailer(out, own[0], bounds, count, err);
}

bool jsonb_writer_end(JsonbWriter *writer, bool written, Arena *arena, Value *out)
{
    if (written)
        *out = value_of_bytes(arena_copy(arena, buf_bytes(&writer->out)));
    buf_free(&writer->out);
    buf_free(&writer->starts);
    arena_free(&writer->scratch);
    *writer = (JsonbWriter){ 0 };
    return written;
}
