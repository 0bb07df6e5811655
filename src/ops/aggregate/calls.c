/*
 * Passes each aggregate call its rows, and maintains the folds. A fold is an aggregate with an
 * accumulator from which inputs can be subtracted:
 *
 *   sum(x)           subtracts a retracted row from its accumulator.
 *   sum(DISTINCT x)  counts each value's occurrences in a map, and updates the accumulator only
 *                    when the first occurrence is added or the last one is removed.
 *
 * Every other kind of aggregate has a CallMethod (see calls_internal.h).
 */
#include "calls_internal.h"
#include "freshet/base/memory.h"
#include "freshet/ops/bag.h"
#include "freshet/types/row.h"

static const CallMethod *const methods[] = {
    [AGGREGATE_LEAST] = &method_extreme,
    [AGGREGATE_GREATEST] = &method_extreme,
    [AGGREGATE_LIST] = &method_list,
    [AGGREGATE_SET] = &method_set,
    [AGGREGATE_MODE] = &method_mode,
    [AGGREGATE_PERCENTILE_DISC] = &method_percentile,
    [AGGREGATE_PERCENTILE_CONT] = &method_percentile,
};

/* min(x) and max(x) read the same ordered inputs, and so do the percentiles of x. */
static bool share_inputs(const CallState *a, const CallState *b)
{
    const AggregateCall *first = a->plan, *second = b->plan;
    if (a->method != b->method || first->filter != second->filter)
        return false;
    if (a->method == &method_percentile)
        return first->args[1] == second->args[1] &&
               first->order[0].order.descending == second->order[0].order.descending;
    return a->method == &method_extreme && first->args[0] == second->args[0] &&
           first->aggregate->arg_count == 1 && second->aggregate->arg_count == 1 &&
           first->order_count == 0 && second->order_count == 0;
}

static void call_open(AggregateCalls *calls, size_t index)
{
    Op *op = calls->op;
    CallState *call = &calls->list[index];
    call->plan = &op->plan->aggregate.calls[index];
    const Aggregate *aggregate = call->plan->aggregate;
    call->fold = aggregate->fold;
    call->method = methods[aggregate->kind];
    for (size_t i = 0; i < aggregate->arg_count; i++)
        call->types[i] = plan_ordered_type(op->plan, call->plan->args[i]);
    call->first_kept = aggregate_is_within_group(aggregate) ? aggregate->arg_count - 1 : 0;
    call->result = op->plan->schema.columns[op->plan->aggregate.group_count + index].type;
    call->offset = calls->slots_size;
    calls->slots_size += ((call->fold ? call->fold->size : call->method->size) + 15) & ~(size_t)15;
    while (call->owner < index && !share_inputs(&calls->list[call->owner], call))
        call->owner++;

    if (!call->fold && call->method != &method_set)
        calls->ordered = op_index(op, "ordered");
    if (call->fold ? call->plan->distinct
                   : call->method == &method_set || call->method == &method_mode)
        calls->distinct = op_map(op, "distinct");
}

AggregateCalls *calls_new(Op *op)
{
    AggregateCalls *calls = MEM_NEW(AggregateCalls, 1);
    calls->op = op;
    calls->count = op->plan->aggregate.call_count;
    calls->list = MEM_NEW(CallState, calls->count);
    for (size_t i = 0; i < calls->count; i++)
        call_open(calls, i);
    return calls;
}

void calls_free(AggregateCalls *calls)
{
    buf_free(&calls->key);
    buf_free(&calls->item);
    buf_free(&calls->bag);
    free(calls->list);
    free(calls);
}

size_t calls_slots_size(const AggregateCalls *calls)
{
    return calls->slots_size;
}

Bytes call_key(AggregateCalls *calls, const CallState *call, GroupSlots group)
{
    calls->key.len = 0;
    buf_put_bytes(&calls->key, group.key);
    buf_put_varint(&calls->key, call->owner);
    return buf_bytes(&calls->key);
}

void call_encode(const CallState *call, const Value *args, Buf *out)
{
    for (size_t i = call->first_kept; i < call->plan->aggregate->arg_count; i++)
        value_encode(call->types[i], args[i], out);
}

void call_decode(const CallState *call, Bytes encoded, Value *args)
{
    for (size_t i = call->first_kept; i < call->plan->aggregate->arg_count; i++)
        args[i] = value_decode(call->types[i], &encoded);
}

IndexRow call_entry(AggregateCalls *calls, const CallState *call, const Delta *delta, size_t row)
{
    const AggregateCall *plan = call->plan;
    Buf *item = &calls->item;
    item->len = 0;
    for (size_t i = 0; i < plan->order_count; i++) {
        size_t column = plan->order[i].column;
        key_encode_ordered(plan_ordered_type(calls->op->plan, column), delta->columns[column][row],
                           plan->order[i].order, item);
    }
    Value args[AGGREGATE_MAX_ARGS];
    call_args(call, delta, row, args);
    if (!aggregate_is_within_group(plan->aggregate))
        aggregate_sort_key(plan->aggregate, call->types, args, item);
    size_t order_len = item->len;
    call_encode(call, args, item);
    IndexRow entry = { .payload = buf_bytes(item), .weight = delta->weights[row] };
    entry.order = take_bytes(&entry.payload, order_len);
    return entry;
}

MapKey *call_distinct_keys(AggregateCalls *calls, const CallState *call, const CallInput *in)
{
    Arena *scratch = &calls->op->scratch;
    MapKey *keys = ARENA_NEW(scratch, MapKey, in->count);
    for (size_t i = 0; i < in->count; i++) {
        size_t row = in->rows[i];
        call_key(calls, call, in->groups[row]);
        for (size_t arg = 0; arg < call->plan->aggregate->arg_count; arg++)
            key_encode(call->types[arg], in->delta->columns[call->plan->args[arg]][row],
                       &calls->key);
        keys[i].bytes = arena_copy(scratch, buf_bytes(&calls->key));
    }
    map_prepare(calls->distinct, keys, in->count);
    return keys;
}

/* Lists the rows that pass the call's FILTER and that the aggregate does not skip for a NULL. */
static size_t select_rows(const CallState *call, const Delta *delta, uint32_t *rows)
{
    const AggregateCall *plan = call->plan;
    NullSkipping skips = plan->aggregate->skips;
    const Value *filter = plan->filter == NO_COLUMN ? NULL : delta->columns[plan->filter];
    const Value *first = skips & SKIPS_NULL_FIRST ? delta->columns[plan->args[0]] : NULL;
    const Value *second = skips & SKIPS_NULL_SECOND ? delta->columns[plan->args[1]] : NULL;
    size_t count = 0;
    for (size_t row = 0; row < delta->count; row++) {
        rows[count] = (uint32_t)row;
        count += (!filter || (!filter[row].null && filter[row].i)) &&
                 (!first || !first[row].null) && (!second || !second[row].null);
    }
    return count;
}

static void add_folded(const CallState *call, const CallInput *in)
{
    for (size_t i = 0; i < in->count; i++) {
        size_t row = in->rows[i];
        Value args[AGGREGATE_MAX_ARGS];
        call_args(call, in->delta, row, args);
        call->fold->add(call_slot(call, in->groups[row]), args, in->delta->weights[row], in->arena);
    }
}

/* Of equal values, the accumulator holds the least representation that is present. */
static void fold_least(const CallState *call, void *slot, Bytes bag, const Value *row_args,
                       int64_t weight, Arena *arena)
{
    BagItem least;
    if (!bag_take(&bag, &least))
        return;
    Value args[AGGREGATE_MAX_ARGS];
    memcpy(args, row_args, sizeof args);
    if (least.bytes.len)
        call_decode(call, least.bytes, args);
    call->fold->add(slot, args, weight, arena);
}

static void add_distinct(AggregateCalls *calls, const CallState *call, const CallInput *in)
{
    const MapKey *keys = call_distinct_keys(calls, call, in);
    bool has_multiple_representations = false;
    for (size_t i = 0; i < call->plan->aggregate->arg_count; i++)
        has_multiple_representations |= type_has_multiple_representations(call->types[i]);
    for (size_t i = 0; i < in->count; i++) {
        size_t row = in->rows[i];
        void *slot = call_slot(call, in->groups[row]);
        Value args[AGGREGATE_MAX_ARGS] = { 0 };
        call_args(call, in->delta, row, args);
        calls->item.len = 0;
        if (has_multiple_representations)
            call_encode(call, args, &calls->item);

        Bytes before;
        if (map_get(calls->distinct, &keys[i], &before))
            fold_least(call, slot, before, args, -1, in->arena);
        BagItem change = { buf_bytes(&calls->item), in->delta->weights[row] };
        bag_add_stored(calls->distinct, &keys[i], change, &calls->bag);
        fold_least(call, slot, buf_bytes(&calls->bag), args, 1, in->arena);
    }
}

void calls_add(AggregateCalls *calls, const Delta *delta, const GroupSlots *groups, Arena *arena)
{
    uint32_t *rows = arena_alloc(&calls->op->scratch, delta->count * sizeof *rows);
    for (const CallState *call = calls->list; call < calls->list + calls->count; call++) {
        CallInput in = { delta, groups, rows, select_rows(call, delta, rows), arena };
        if (!call->fold)
            call->method->add(calls, call, &in);
        else if (call->plan->distinct)
            add_distinct(calls, call, &in);
        else
            add_folded(call, &in);
    }
}

static void compute_result(AggregateCalls *calls, const CallState *call, GroupSlots group)
{
    CachedResult *cached = call_slot(call, group);
    Value value;
    Error err = { 0 };
    if (call->method->compute(calls, call, group, &value, &err)) {
        *cached = (CachedResult){ .value = value, .present = !value.null };
        return;
    }
    *cached = (CachedResult){ .failure = arena_copy(&calls->op->scratch, bytes_str(err.message)) };
    error_clear(&err);
}

static Value result_value(const CachedResult *cached)
{
    return cached->present ? cached->value : VALUE_NULL;
}

void calls_save(AggregateCalls *calls, GroupSlots group, Buf *out)
{
    for (const CallState *call = calls->list; call < calls->list + calls->count; call++) {
        if (call->fold) {
            call->fold->save(call_slot(call, group), out);
            continue;
        }
        const CachedResult *cached = call_slot(call, group);
        if (cached->needs_compute)
            compute_result(calls, call, group);
        buf_put_sized(out, cached->failure);
        value_encode(call->result, result_value(cached), out);
        if (call->method->save)
            call->method->save(call, cached, out);
    }
}

void calls_load(const AggregateCalls *calls, uint8_t *slots, Bytes *in, Arena *arena)
{
    for (const CallState *call = calls->list; call < calls->list + calls->count; call++) {
        if (call->fold) {
            call->fold->load(slots + call->offset, in, arena);
            continue;
        }
        CachedResult *cached = (CachedResult *)(slots + call->offset);
        cached->failure = take_sized(in);
        cached->value = value_decode(call->result, in);
        cached->present = !cached->value.null;
        if (call->method->load)
            call->method->load(call, cached, in, arena);
    }
}

bool calls_finish(const AggregateCalls *calls, const uint8_t *slots, Arena *arena, Value *out,
                  Error *err)
{
    for (size_t i = 0; i < calls->count; i++) {
        const CallState *call = &calls->list[i];
        if (call->fold) {
            if (!call->fold->finish(slots + call->offset, arena, &out[i], err))
                return false;
            continue;
        }
        const CachedResult *cached = (const CachedResult *)(slots + call->offset);
        if (cached->failure.len)
            return error_set(err, SQLSTATE_DATA_EXCEPTION, "%.*s", BYTES_ARGS(cached->failure));
        out[i] = result_value(cached);
    }
    return true;
}
