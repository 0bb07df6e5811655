/*
 * These aggregates count the occurrences of each value in a map.
 *
 *   rb_build_agg    records the values that appear and disappear during a step, and applies
 *                   them to its previous result.
 *   mode            also ranks the values by their counts in an index, and returns the first.
 */
#include "calls_internal.h"
#include "freshet/ops/bag.h"

typedef struct SetSlot {
    CachedResult cached;
    int64_t size;
    AggregateInput *changes; /* since the result was last computed */
    size_t change_count;
} SetSlot;

static void set_add(AggregateCalls *calls, const CallState *call, const CallInput *in)
{
    const MapKey *keys = call_distinct_keys(calls, call, in);
    const Value *values = in->delta->columns[call->plan->args[0]];
    for (size_t i = 0; i < in->count; i++) {
        size_t row = in->rows[i];
        int64_t weight = in->delta->weights[row];
        int64_t before = count_add_stored(calls->distinct, &keys[i], weight, &calls->bag);
        int change = (before + weight > 0) - (before > 0);
        if (change == 0)
            continue;
        SetSlot *set = call_slot(call, in->groups[row]);
        set->cached.needs_compute = true;
        set->size += change;
        *ARENA_PUSH(in->arena, set->changes, set->change_count) =
            (AggregateInput){ .args = { value_copy(in->arena, values[row]) }, .weight = change };
    }
}

static bool set_compute(AggregateCalls *calls, const CallState *call, GroupSlots group, Value *out,
                        Error *err)
{
    const SetSlot *set = call_slot(call, group);
    AggregateInputList input_list = {
        .types = call->types,
        .inputs = set->changes,
        .count = set->change_count,
        .previous = set->cached.present ? &set->cached.value : NULL,
        .arena = &calls->op->scratch,
    };
    *out = VALUE_NULL;
    return set->size == 0 || call->plan->aggregate->collect(&input_list, out, err);
}

static void set_save(const CallState *call, const void *slot, Buf *out)
{
    (void)call;
    buf_put_signed(out, ((const SetSlot *)slot)->size);
}

static void set_load(const CallState *call, void *slot, Bytes *in, Arena *arena)
{
    (void)call, (void)arena;
    ((SetSlot *)slot)->size = take_signed(in);
}

const CallMethod method_set = { sizeof(SetSlot), set_add, set_compute, set_save, set_load };

/*
 * Adds a value to the ranking or, with a negative weight, removes it. `bag` counts the value's
 * representations. The most frequent value ranks first, and ties are ordered by `sort_key`.
 */
static void rank_value(AggregateCalls *calls, Bytes prefix, Bytes sort_key, Bytes bag,
                       int64_t weight)
{
    BagItem least, other;
    if (!bag_take(&bag, &least))
        return;
    int64_t count = least.weight;
    while (bag_take(&bag, &other))
        count += other.weight;
    uint64_t inverted_count = __builtin_bswap64(~(uint64_t)count);
    uint8_t *order = arena_alloc(&calls->op->scratch, sizeof inverted_count + sort_key.len);
    memcpy(order, &inverted_count, sizeof inverted_count);
    memcpy(order + sizeof inverted_count, sort_key.data, sort_key.len);
    IndexRow entry = { bytes_of(order, sizeof inverted_count + sort_key.len), least.bytes, weight };
    index_add(calls->ordered, prefix, &entry);
}

static void mode_add(AggregateCalls *calls, const CallState *call, const CallInput *in)
{
    const MapKey *keys = call_distinct_keys(calls, call, in);
    for (size_t i = 0; i < in->count; i++) {
        GroupSlots group = in->groups[in->rows[i]];
        IndexRow entry = call_entry(calls, call, in->delta, in->rows[i]);
        Bytes prefix = call_key(calls, call, group);
        Bytes before;
        if (map_get(calls->distinct, &keys[i], &before))
            rank_value(calls, prefix, entry.order, before, -1);
        bag_add_stored(calls->distinct, &keys[i], (BagItem){ entry.payload, entry.weight },
                       &calls->bag);
        rank_value(calls, prefix, entry.order, buf_bytes(&calls->bag), 1);
        ((CachedResult *)call_slot(call, group))->needs_compute = true;
    }
}

const CallMethod method_mode = { .size = sizeof(CachedResult),
                                 .add = mode_add,
                                 .compute = call_first_or_last_input };
