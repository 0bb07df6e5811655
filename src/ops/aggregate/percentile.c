/*
 * Maintains percentile_cont and percentile_disc, which keep their inputs sorted and need the input
 * at a given position.
 *
 * An index cannot seek by position, so each fraction has a cursor: an input, and the number of rows
 * that sort before it. A change before the cursor adjusts that number. At the end of the step, the
 * cursor walks to the position that is now needed. That takes about one move for each changed row,
 * however large the group is.
 */
#include "calls_internal.h"
#include "freshet/types/row.h"

/* A cursor stays valid if its input is deleted. It then points to the next input. */
typedef struct PercentileCursor {
    Bytes order;
    Bytes payload;
    int64_t rows_before;
} PercentileCursor;

typedef struct PercentileSlot {
    CachedResult cached;
    int64_t rows;
    Value fractions; /* set only while there are rows */
    PercentileCursor *cursors;
    size_t cursor_count;
} PercentileSlot;

static bool sorts_before(const IndexRow *entry, const PercentileCursor *cursor)
{
    int order = bytes_compare(entry->order, cursor->order);
    return (order ? order : bytes_compare(entry->payload, cursor->payload)) < 0;
}

static void add(AggregateCalls *calls, const CallState *call, const CallInput *in)
{
    bool owns_inputs = &calls->list[call->owner] == call;
    const Value *fractions = in->delta->columns[call->plan->args[0]];
    for (size_t i = 0; i < in->count; i++) {
        size_t row = in->rows[i];
        PercentileSlot *slot = call_slot(call, in->groups[row]);
        IndexRow entry = call_entry(calls, call, in->delta, row);
        if (slot->rows == 0)
            slot->fractions = value_copy(in->arena, fractions[row]);
        slot->rows += entry.weight;
        slot->cached.needs_compute = true;
        for (size_t c = 0; c < slot->cursor_count; c++) {
            if (sorts_before(&entry, &slot->cursors[c]))
                slot->cursors[c].rows_before += entry.weight;
        }
        if (owns_inputs)
            index_add(calls->ordered, call_key(calls, call, in->groups[row]), &entry);
    }
}

typedef struct PercentileReader {
    AggregateCalls *calls;
    const CallState *call;
    PercentileSlot *slot;
    Bytes prefix;
} PercentileReader;

static Value input_at(void *context, size_t fraction, int64_t position)
{
    const PercentileReader *reader = context;
    Index *index = reader->calls->ordered;
    Arena *arena = &reader->calls->op->scratch;
    PercentileSlot *slot = reader->slot;
    while (slot->cursor_count <= fraction)
        *ARENA_PUSH(arena, slot->cursors, slot->cursor_count) = (PercentileCursor){ 0 };
    PercentileCursor *cursor = &slot->cursors[fraction];

    IndexRow entry = { .order = cursor->order, .payload = cursor->payload };
    int64_t before = cursor->rows_before;
    bool found = before <= position && index_seek(index, reader->prefix, INDEX_AT_OR_AFTER, &entry);
    while (found && before + entry.weight <= position) {
        before += entry.weight;
        found = index_seek(index, reader->prefix, INDEX_AFTER, &entry);
    }
    while (before > position && index_seek(index, reader->prefix, INDEX_BEFORE, &entry))
        before -= entry.weight;

    *cursor = (PercentileCursor){ arena_copy(arena, entry.order), arena_copy(arena, entry.payload),
                                  before };
    Value args[AGGREGATE_MAX_ARGS];
    call_decode(reader->call, cursor->payload, args);
    return args[1];
}

static bool compute(AggregateCalls *calls, const CallState *call, GroupSlots group, Value *out,
                    Error *err)
{
    PercentileSlot *slot = call_slot(call, group);
    PercentileReader reader = { calls, call, slot, call_key(calls, call, group) };
    PercentileInput input = {
        .types = call->types,
        .fractions = slot->fractions,
        .rows = slot->rows,
        .input_at = input_at,
        .context = &reader,
        .arena = &calls->op->scratch,
    };
    *out = VALUE_NULL;
    return slot->rows == 0 || aggregate_percentiles(call->plan->aggregate, &input, out, err);
}

static void save(const CallState *call, const void *state, Buf *out)
{
    const PercentileSlot *slot = state;
    buf_put_signed(out, slot->rows);
    if (slot->rows == 0)
        return;
    value_encode(call->types[0], slot->fractions, out);
    buf_put_varint(out, slot->cursor_count);
    for (size_t i = 0; i < slot->cursor_count; i++) {
        buf_put_sized(out, slot->cursors[i].order);
        buf_put_sized(out, slot->cursors[i].payload);
        buf_put_signed(out, slot->cursors[i].rows_before);
    }
}

static void load(const CallState *call, void *state, Bytes *in, Arena *arena)
{
    PercentileSlot *slot = state;
    slot->rows = take_signed(in);
    if (slot->rows == 0)
        return;
    slot->fractions = value_decode(call->types[0], in);
    for (uint64_t count = take_varint(in); count > 0; count--) {
        PercentileCursor *cursor = ARENA_PUSH(arena, slot->cursors, slot->cursor_count);
        cursor->order = take_sized(in);
        cursor->payload = take_sized(in);
        cursor->rows_before = take_signed(in);
    }
}

const CallMethod method_percentile = { sizeof(PercentileSlot), add, compute, save, load };
