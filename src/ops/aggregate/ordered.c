/*
 * These aggregates keep their inputs sorted in an index.
 *
 *   min, max, min_by, ...     read the first or last input, after a change that may affect it.
 *   string_agg, array_agg     read all the inputs again, once in each step that changed any.
 *                             Their result is that large anyway, and must be written whole.
 */
#include "calls_internal.h"

static void prepare_groups(AggregateCalls *calls, const CallState *call, const CallInput *in)
{
    Arena *scratch = &calls->op->scratch;
    Bytes *prefixes = arena_alloc(scratch, in->count * sizeof *prefixes);
    for (size_t i = 0; i < in->count; i++)
        prefixes[i] = arena_copy(scratch, call_key(calls, call, in->groups[in->rows[i]]));
    index_prepare(calls->ordered, prefixes, in->count, scratch);
}

static void extreme_add(AggregateCalls *calls, const CallState *call, const CallInput *in)
{
    const Aggregate *aggregate = call->plan->aggregate;
    bool owns_inputs = &calls->list[call->owner] == call;
    /*
     * If the inputs are sorted by value alone, one that is worse than the result cannot change it.
     */
    bool sorted_by_value = aggregate->arg_count == 1 && call->plan->order_count == 0;
    int direction = aggregate->kind == AGGREGATE_LEAST ? 1 : -1;
    const Value *values = in->delta->columns[call->plan->args[0]];
    if (owns_inputs)
        prepare_groups(calls, call, in);
    for (size_t i = 0; i < in->count; i++) {
        size_t row = in->rows[i];
        CachedResult *best = call_slot(call, in->groups[row]);
        best->needs_compute =
            best->needs_compute || !best->present || !sorted_by_value ||
            value_compare(call->types[0], values[row], best->value) * direction <= 0;
        if (owns_inputs) {
            IndexRow entry = call_entry(calls, call, in->delta, row);
            index_add(calls->ordered, call_key(calls, call, in->groups[row]), &entry);
        }
    }
}

bool call_first_or_last_input(AggregateCalls *calls, const CallState *call, GroupSlots group,
                              Value *out, Error *err)
{
    (void)err;
    IndexSeek end = call->plan->aggregate->kind == AGGREGATE_GREATEST ? INDEX_LAST : INDEX_FIRST;
    IndexRow entry = { 0 };
    Value args[AGGREGATE_MAX_ARGS] = { VALUE_NULL };
    if (index_seek(calls->ordered, call_key(calls, call, group), end, &entry))
        call_decode(call, entry.payload, args);
    *out = value_copy(&calls->op->scratch, args[0]);
    return true;
}

const CallMethod method_extreme = {
    .size = sizeof(CachedResult),
    .add = extreme_add,
    .compute = call_first_or_last_input,
};

static void list_add(AggregateCalls *calls, const CallState *call, const CallInput *in)
{
    prepare_groups(calls, call, in);
    for (size_t i = 0; i < in->count; i++) {
        GroupSlots group = in->groups[in->rows[i]];
        IndexRow entry = call_entry(calls, call, in->delta, in->rows[i]);
        int64_t copies = index_add(calls->ordered, call_key(calls, call, group), &entry);
        CachedResult *cached = call_slot(call, group);
        cached->needs_compute |= !call->plan->distinct || copies == 0 || copies == entry.weight;
    }
}

/* Under DISTINCT, only the arguments order the inputs, so the representations of a value are
 * adjacent. */
static bool list_compute(AggregateCalls *calls, const CallState *call, GroupSlots group, Value *out,
                         Error *err)
{
    Buf *inputs = &calls->item;
    inputs->len = 0;
    Bytes prefix = call_key(calls, call, group);
    Bytes last_order = { 0 };
    IndexRow entry = { 0 };
    for (IndexSeek seek = INDEX_FIRST; index_seek(calls->ordered, prefix, seek, &entry);
         seek = INDEX_AFTER) {
        if (call->plan->distinct && inputs->len && bytes_equal(entry.order, last_order))
            continue;
        last_order = entry.order;
        AggregateInput input = { .weight = call->plan->distinct ? 1 : entry.weight };
        call_decode(call, entry.payload, input.args);
        buf_put(inputs, &input, sizeof input);
    }
    AggregateInputList input_list = {
        .types = call->types,
        .inputs = (const AggregateInput *)inputs->data,
        .count = inputs->len / sizeof(AggregateInput),
        .zone = op_eval(calls->op, NULL).zone,
        .arena = &calls->op->scratch,
    };
    *out = VALUE_NULL;
    return input_list.count == 0 || call->plan->aggregate->collect(&input_list, out, err);
}

const CallMethod method_list = { .size = sizeof(CachedResult),
                                 .add = list_add,
                                 .compute = list_compute };
