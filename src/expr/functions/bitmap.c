/*
 * Implements rb_build_agg and the functions that read its result: a set of integers, held as bytea
 * in the portable format of Roaring bitmaps. A negative integer is stored as its 32 bits, so it
 * sorts last.
 *
 * CRoaring 0.2 checks only that a bitmap's parts lie within its bytes, prints what it finds wrong,
 * and trusts the contents. So this file validates bytes from a query before CRoaring sees them.
 * CRoaring's roaring_bitmap_remove_run_compression writes out of bounds for a run that ends at
 * 65535, and must not be called.
 */
#include <roaring/roaring.h>

#include "expr/aggregates/aggregate_internal.h"
#include "family.h"
#include "freshet/types/array.h"

enum {
    COOKIE_WITHOUT_RUNS = 12346,
    COOKIE_WITH_RUNS = 12347,
    CHUNK_VALUES = 1 << 16, /* a container holds the values that share their upper 16 bits */
    ARRAY_MAX_VALUES = 4096,
    OFFSETS_FROM_CONTAINERS = 4 /* a bitmap with runs and fewer containers lists no offsets */
};

/* Reads a little-endian 16-bit word. The caller has checked that the bytes are there. */
static uint32_t read16(Bytes bytes, size_t index)
{
    return bytes.data[2 * index] | (uint32_t)bytes.data[2 * index + 1] << 8;
}

static bool take_exactly(Bytes *in, size_t len, Bytes *out)
{
    *out = take_bytes(in, len);
    return out->len == len;
}

/* These take a container from the front of `in`, and check that it holds `count` values. */

static bool take_array(Bytes *in, uint32_t count)
{
    Bytes values;
    bool ok = take_exactly(in, 2 * (size_t)count, &values);
    for (uint32_t i = 1; ok && i < count; i++)
        ok = read16(values, i - 1) < read16(values, i);
    return ok;
}

static bool take_bitset(Bytes *in, uint32_t count)
{
    Bytes bits;
    if (!take_exactly(in, CHUNK_VALUES / 8, &bits))
        return false;
    while (bits.len)
        count -= (uint32_t)__builtin_popcountll(take_be64(&bits));
    return count == 0;
}

static bool take_runs(Bytes *in, uint32_t count, Bytes *runs)
{
    Bytes length;
    if (!take_exactly(in, 2, &length) || !take_exactly(in, 4 * (size_t)read16(length, 0), runs))
        return false;
    uint32_t found = 0, end = 0;
    for (size_t i = 0; i < runs->len / 4; i++) {
        uint32_t start = read16(*runs, 2 * i);
        if (i > 0 && start <= end)
            return false;
        end = start + read16(*runs, 2 * i + 1) + 1;
        found += end - start;
    }
    return end <= CHUNK_VALUES && found == count;
}

typedef struct BitmapHeader {
    size_t container_count;
    Bytes has_runs;   /* a bit for each container; empty if none has */
    Bytes containers; /* for each, its upper 16 bits and its count less one */
} BitmapHeader;

static bool take_header(Bytes *in, BitmapHeader *header)
{
    Bytes word, offsets;
    if (!take_exactly(in, 4, &word))
        return false;
    size_t count = read16(word, 1) + 1;
    bool with_runs = read16(word, 0) == COOKIE_WITH_RUNS;
    if (!with_runs) {
        if (read16(word, 0) != COOKIE_WITHOUT_RUNS || count != 1 || !take_exactly(in, 4, &word))
            return false;
        count = read16(word, 0) | (size_t)read16(word, 1) << 16;
    }
    header->container_count = count;
    return count <= CHUNK_VALUES &&
           take_exactly(in, with_runs ? (count + 7) / 8 : 0, &header->has_runs) &&
           take_exactly(in, 4 * count, &header->containers) &&
           take_exactly(in, with_runs && count < OFFSETS_FROM_CONTAINERS ? 0 : 4 * count, &offsets);
}

typedef struct BitmapContainer {
    uint32_t base; /* the upper 16 bits of its values */
    uint32_t count;
    Bytes runs; /* a start and a length less one for each; empty in the other forms */
} BitmapContainer;

static bool take_container(Bytes *in, const BitmapHeader *header, size_t index,
                           BitmapContainer *out)
{
    *out = (BitmapContainer){ .base = read16(header->containers, 2 * index) << 16,
                              .count = read16(header->containers, 2 * index + 1) + 1 };
    if (header->has_runs.len && header->has_runs.data[index / 8] >> index % 8 & 1)
        return take_runs(in, out->count, &out->runs);
    return out->count > ARRAY_MAX_VALUES ? take_bitset(in, out->count) : take_array(in, out->count);
}

/* Counts the values in a bitmap. Returns false unless the bytes are exactly one valid bitmap. */
static bool count_values(Bytes in, int64_t *total)
{
    BitmapHeader header;
    if (!take_header(&in, &header))
        return false;
    *total = 0;
    BitmapContainer container = { 0 };
    for (size_t i = 0; i < header.container_count; i++) {
        uint32_t previous = container.base;
        if (!take_container(&in, &header, i, &container) || (i > 0 && container.base <= previous))
            return false;
        *total += container.count;
    }
    return in.len == 0;
}

static bool check(Value bytes, int64_t *count, Error *err)
{
    return count_values(value_bytes(bytes), count) ||
           error_set(err, SQLSTATE_INVALID_BINARY, "bytea is not a portable Roaring bitmap");
}

/* Once the bytes are known to be valid, CRoaring returns NULL only for lack of memory. */
static roaring_bitmap_t *allocated(roaring_bitmap_t *bitmap)
{
    if (!bitmap)
        abort();
    return bitmap;
}

static roaring_bitmap_t *bitmap_load(Value bytes)
{
    return allocated(roaring_bitmap_portable_deserialize_safe((const char *)bytes.data, bytes.len));
}

static Bytes serialize(const roaring_bitmap_t *bitmap, Arena *arena)
{
    char *bytes = arena_alloc(arena, roaring_bitmap_portable_size_in_bytes(bitmap));
    return bytes_of(bytes, roaring_bitmap_portable_serialize(bitmap, bytes));
}

static void rewrite_as_array(roaring_bitmap_t *bitmap, const BitmapContainer *container)
{
    roaring_bitmap_remove_range_closed(bitmap, container->base, container->base + CHUNK_VALUES - 1);
    for (size_t i = 0; i < container->runs.len / 4; i++) {
        uint32_t start = container->base + read16(container->runs, 2 * i);
        for (uint32_t step = 0; step <= read16(container->runs, 2 * i + 1); step++)
            roaring_bitmap_add(bitmap, start + step);
    }
}

/*
 * CRoaring gives each container its shortest form. If runs and an array are equally short, it keeps
 * whichever the container has. This function turns such containers into arrays, so that the bytes
 * depend only on the set. Returns whether it changed any.
 */
static bool normalize_containers(roaring_bitmap_t *bitmap, Bytes serialized)
{
    BitmapHeader header;
    if (!take_header(&serialized, &header))
        abort();
    bool changed = false;
    BitmapContainer container;
    for (size_t i = 0; header.has_runs.len && i < header.container_count; i++) {
        if (take_container(&serialized, &header, i, &container) &&
            container.runs.len == 2 * (size_t)container.count) {
            rewrite_as_array(bitmap, &container);
            changed = true;
        }
    }
    return changed;
}

/* Serializes the bitmap as the result, and frees it. */
static bool result_bitmap(roaring_bitmap_t *bitmap, Arena *arena, Value *out)
{
    roaring_bitmap_run_optimize(bitmap);
    Bytes bytes = serialize(bitmap, arena);
    if (normalize_containers(bitmap, bytes))
        bytes = serialize(bitmap, arena);
    roaring_bitmap_free(bitmap);
    return result_bytes(out, bytes);
}

bool collect_bitmap(const AggregateInputList *in, Value *out, Error *err)
{
    (void)err;
    roaring_bitmap_t *bitmap =
        in->previous ? bitmap_load(*in->previous) : allocated(roaring_bitmap_create());
    for (const AggregateInput *input = in->inputs; input < in->inputs + in->count; input++) {
        if (input->weight > 0)
            roaring_bitmap_add(bitmap, (uint32_t)input->args[0].i);
        else
            roaring_bitmap_remove(bitmap, (uint32_t)input->args[0].i);
    }
    return result_bitmap(bitmap, in->arena, out);
}

static bool cardinality(FunctionCall *call, const Value *args, Value *out)
{
    int64_t count;
    return check(args[0], &count, call->err) && result_int(out, count);
}

static bool contains(FunctionCall *call, const Value *args, Value *out)
{
    int64_t count;
    if (!check(args[0], &count, call->err))
        return false;
    roaring_bitmap_t *bitmap = bitmap_load(args[0]);
    bool found = roaring_bitmap_contains(bitmap, (uint32_t)args[1].i);
    roaring_bitmap_free(bitmap);
    return result_int(out, found);
}

static bool add_element(uint32_t value, void *builder)
{
    array_add(builder, value_int((int32_t)value));
    return true;
}

static bool to_array(FunctionCall *call, const Value *args, Value *out)
{
    int64_t count;
    if (!check(args[0], &count, call->err) || !check_list_length(count, call->err))
        return false;
    ArrayBuilder builder = array_builder(call->expr->type, &call->scratch);
    roaring_bitmap_t *bitmap = bitmap_load(args[0]);
    roaring_iterate(bitmap, add_element, &builder);
    roaring_bitmap_free(bitmap);
    return array_finish(&builder, call->arena, out, call->err);
}

enum { UNION, INTERSECTION };

static bool combine(FunctionCall *call, const Value *args, Value *out)
{
    int64_t count;
    if (!check(args[0], &count, call->err) || !check(args[1], &count, call->err))
        return false;
    roaring_bitmap_t *a = bitmap_load(args[0]), *b = bitmap_load(args[1]);
    roaring_bitmap_t *result =
        call->variant == UNION ? roaring_bitmap_or(a, b) : roaring_bitmap_and(a, b);
    roaring_bitmap_free(a);
    roaring_bitmap_free(b);
    return result_bitmap(allocated(result), call->arena, out);
}

static const Function rows[] = {
    UNARY("rb_cardinality", TYPE_BYTEA, TYPE_INT8, cardinality, .flags = FN_EXTENSION),
    UNARY("rb_to_array", TYPE_BYTEA, ARRAY_OF(TYPE_INT4), to_array, .flags = FN_EXTENSION),
    BINARY("rb_contains", TYPE_BYTEA, TYPE_INT4, TYPE_BOOL, contains, .flags = FN_EXTENSION),
    BINARY("rb_or", TYPE_BYTEA, TYPE_BYTEA, TYPE_BYTEA, combine, .variant = UNION,
           .flags = FN_EXTENSION),
    BINARY("rb_and", TYPE_BYTEA, TYPE_BYTEA, TYPE_BYTEA, combine, .variant = INTERSECTION,
           .flags = FN_EXTENSION),
};

const FunctionFamily bitmap_family = { rows, COUNT_OF(rows) };
