/*
 * Three ways to keep an aggregate right when its inputs can be retracted:
 *
 *   sum(x)             subtracts from an accumulator.
 *   sum(DISTINCT x)    counts each value's occurrences in a map, and tells the accumulator only
 *                      when the first one comes or the last one goes.
 *   min(x), max(x)     keep the values in an index, which calls on the same input share. The slot
 *                      remembers the answer, and seeks it again only after a change at that end.
 */
#include "calls.h"

#include "freshet/base/memory.h"
#include "freshet/ops/bag.h"
#include "freshet/state/index.h"
#include "freshet/types/row.h"

typedef struct Extreme {
    Value best;
    bool present;
    bool stale;
} Extreme;

typedef struct Call {
    const AggregateCall *plan;
    const Fold *fold; /* NULL for an Extreme */
    Type type;        /* of the first argument */
    size_t offset;    /* of its slot */
    size_t owner;     /* the call that writes the values that this one reads */
} Call;

struct Calls {
    Op *op;
    Call *list;
    size_t count;
    size_t slots_size;
    Map *distinct;  /* (group, call, value's key) to the bag of its spellings */
    Index *ordered; /* (group, call) to the values */
    Buf key, item, bag;
};

static bool share_values(const Call *a, const Call *b)
{
    return !a->fold && !b->fold && a->plan->args[0] == b->plan->args[0] &&
           a->plan->filter == b->plan->filter;
}

Calls *calls_new(Op *op)
{
    const PlanNode *plan = op->plan;
    Calls *calls = MEM_NEW(Calls, 1);
    calls->op = op;
    calls->count = plan->aggregate.call_count;
    calls->list = MEM_NEW(Call, calls->count);
    for (size_t i = 0; i < calls->count; i++) {
        Call *call = &calls->list[i];
        call->plan = &plan->aggregate.calls[i];
        const Aggregate *aggregate = call->plan->aggregate;
        call->fold = aggregate->kind == AGGREGATE_FOLD ? aggregate->fold : NULL;
        if (aggregate->arg_count)
            call->type = plan->inputs[0]->schema.columns[call->plan->args[0]].type;
        call->offset = calls->slots_size;
        calls->slots_size += ((call->fold ? call->fold->size : sizeof(Extreme)) + 15) & ~(size_t)15;
        while (call->owner < i && !share_values(&calls->list[call->owner], call))
            call->owner++;

        if (!call->fold)
            calls->ordered = op_index(op, "ordered");
        else if (call->plan->distinct)
            calls->distinct = op_map(op, "distinct");
    }
    return calls;
}

void calls_free(Calls *calls)
{
    buf_free(&calls->key);
    buf_free(&calls->item);
    buf_free(&calls->bag);
    free(calls->list);
    free(calls);
}

size_t calls_slots_size(const Calls *calls)
{
    return calls->slots_size;
}

/* Starts a key in `calls->key` for the call's state in that group. */
static Bytes start_key(Calls *calls, const Call *call, GroupSlots group)
{
    calls->key.len = 0;
    buf_put_bytes(&calls->key, group.key);
    buf_put_varint(&calls->key, call->owner);
    return buf_bytes(&calls->key);
}

/* The rows that a call takes: FILTER passes, and the first argument is not NULL. */
static size_t select_rows(const Call *call, const Delta *delta, uint32_t *rows)
{
    const AggregateCall *plan = call->plan;
    const Value *filter = plan->filter == NO_COLUMN ? NULL : delta->columns[plan->filter];
    const Value *first = plan->aggregate->arg_count ? delta->columns[plan->args[0]] : NULL;
    size_t count = 0;
    for (size_t row = 0; row < delta->count; row++) {
        rows[count] = (uint32_t)row;
        count += (!filter || (!filter[row].null && filter[row].i)) && (!first || !first[row].null);
    }
    return count;
}

/* One call's share of a delta. */
typedef struct Input {
    const Delta *delta;
    const GroupSlots *groups;
    const uint32_t *rows;
    size_t count;
    Arena *arena;
} Input;

static void get_args(const Call *call, const Delta *delta, size_t row, Value *args)
{
    for (size_t i = 0; i < call->plan->aggregate->arg_count; i++)
        args[i] = delta->columns[call->plan->args[i]][row];
}

static void add_folded(const Call *call, const Input *in)
{
    for (size_t i = 0; i < in->count; i++) {
        size_t row = in->rows[i];
        Value args[AGGREGATE_MAX_ARGS];
        get_args(call, in->delta, row, args);
        call->fold->add(in->groups[row].slots + call->offset, args, in->delta->weights[row],
                        in->arena);
    }
}

/* Of equal values, the accumulator holds the least spelling that is present. */
static void fold_least(const Call *call, uint8_t *slots, Bytes bag, const Value *row_args,
                       int64_t weight, Arena *arena)
{
    BagItem least;
    if (!bag_take(&bag, &least))
        return;
    Value args[AGGREGATE_MAX_ARGS];
    memcpy(args, row_args, sizeof args);
    if (least.bytes.len)
        args[0] = value_decode(call->type, &least.bytes);
    call->fold->add(slots + call->offset, args, weight, arena);
}

static void add_distinct(Calls *calls, const Call *call, const Input *in)
{
    Arena *scratch = &calls->op->scratch;
    const Value *values = in->delta->columns[call->plan->args[0]];
    MapKey *keys = ARENA_NEW(scratch, MapKey, in->count);
    for (size_t i = 0; i < in->count; i++) {
        start_key(calls, call, in->groups[in->rows[i]]);
        key_encode(call->type, values[in->rows[i]], &calls->key);
        keys[i].bytes = arena_copy(scratch, buf_bytes(&calls->key));
    }
    map_prepare(calls->distinct, keys, in->count);

    bool spelt = type_has_spellings(call->type);
    for (size_t i = 0; i < in->count; i++) {
        size_t row = in->rows[i];
        uint8_t *slots = in->groups[row].slots;
        Value args[AGGREGATE_MAX_ARGS] = { 0 };
        get_args(call, in->delta, row, args);
        calls->item.len = 0;
        if (spelt)
            value_encode(call->type, args[0], &calls->item);

        Bytes before;
        if (map_get(calls->distinct, &keys[i], &before))
            fold_least(call, slots, before, args, -1, in->arena);
        BagItem change = { buf_bytes(&calls->item), in->delta->weights[row] };
        bag_add_stored(calls->distinct, &keys[i], change, &calls->bag);
        fold_least(call, slots, buf_bytes(&calls->bag), args, 1, in->arena);
    }
}

static void add_ordered(Calls *calls, const Call *call, const Input *in)
{
    bool owns_values = &calls->list[call->owner] == call;
    int inward = call->plan->aggregate->kind == AGGREGATE_LEAST ? 1 : -1;
    for (size_t i = 0; i < in->count; i++) {
        size_t row = in->rows[i];
        Value value = in->delta->columns[call->plan->args[0]][row];
        Extreme *extreme = (Extreme *)(in->groups[row].slots + call->offset);
        if (!extreme->present || value_compare(call->type, value, extreme->best) * inward <= 0)
            extreme->stale = true;
        if (!owns_values)
            continue;

        Buf *item = &calls->item;
        item->len = 0;
        key_encode(call->type, value, item);
        size_t order_len = item->len;
        value_encode(call->type, value, item);
        IndexRow entry = { .payload = buf_bytes(item), .weight = in->delta->weights[row] };
        entry.order = take_bytes(&entry.payload, order_len);
        index_add(calls->ordered, start_key(calls, call, in->groups[row]), &entry);
    }
}

void calls_add(Calls *calls, const Delta *delta, const GroupSlots *groups, Arena *arena)
{
    uint32_t *rows = arena_alloc(&calls->op->scratch, delta->count * sizeof *rows);
    for (const Call *call = calls->list; call < calls->list + calls->count; call++) {
        Input in = { delta, groups, rows, select_rows(call, delta, rows), arena };
        if (!call->fold)
            add_ordered(calls, call, &in);
        else if (call->plan->distinct)
            add_distinct(calls, call, &in);
        else
            add_folded(call, &in);
    }
}

static void seek_extreme(Calls *calls, const Call *call, GroupSlots group, Arena *arena)
{
    Extreme *extreme = (Extreme *)(group.slots + call->offset);
    IndexSeek end = call->plan->aggregate->kind == AGGREGATE_LEAST ? INDEX_FIRST : INDEX_LAST;
    IndexRow entry = { 0 };
    extreme->present = index_seek(calls->ordered, start_key(calls, call, group), end, &entry);
    if (extreme->present)
        extreme->best = value_copy(arena, value_decode(call->type, &entry.payload));
    extreme->stale = false;
}

void calls_save(Calls *calls, GroupSlots group, Arena *arena, Buf *out)
{
    for (const Call *call = calls->list; call < calls->list + calls->count; call++) {
        if (call->fold) {
            call->fold->save(group.slots + call->offset, out);
            continue;
        }
        const Extreme *extreme = (const Extreme *)(group.slots + call->offset);
        if (extreme->stale)
            seek_extreme(calls, call, group, arena);
        value_encode(call->type, extreme->present ? extreme->best : VALUE_NULL, out);
    }
}

void calls_load(const Calls *calls, uint8_t *slots, Bytes *in, Arena *arena)
{
    for (const Call *call = calls->list; call < calls->list + calls->count; call++) {
        if (call->fold) {
            call->fold->load(slots + call->offset, in, arena);
        } else {
            Value best = value_decode(call->type, in);
            *(Extreme *)(slots + call->offset) = (Extreme){ .best = best, .present = !best.null };
        }
    }
}

bool calls_finish(const Calls *calls, const uint8_t *slots, Arena *arena, Value *out, Error *err)
{
    for (size_t i = 0; i < calls->count; i++) {
        const Call *call = &calls->list[i];
        if (!call->fold) {
            const Extreme *extreme = (const Extreme *)(slots + call->offset);
            out[i] = extreme->present ? extreme->best : VALUE_NULL;
        } else if (!call->fold->finish(slots + call->offset, arena, &out[i], err)) {
            return false;
        }
    }
    return true;
}
