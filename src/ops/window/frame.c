/*
 * Turns the bounds of a window frame into positions in the partition. For ROWS and GROUPS, a bound
 * is found by counting from the current row, and then advances with that row. For RANGE, the
 * bound's key is computed from the row's value.
 */
#include "frame.h"

#include "freshet/types/datetime.h"

typedef enum Side { SIDE_START, SIDE_END } Side;

static const OrderKey *range_key(const Partition *partition)
{
    return &partition->op->plan->window.ordering.keys[0];
}

static Type range_type(const Partition *partition)
{
    return partition->op->plan->inputs[0]->schema.columns[range_key(partition)->column].type;
}

static bool is_timestamp(Type type)
{
    return type.id == TYPE_TIMESTAMP || type.id == TYPE_TIMESTAMPTZ;
}

/*
 * Bounds normally advance as the row does, but calendar arithmetic breaks that rule: a month after
 * 30 January 23:00 is later than a month after 31 January 01:00, and a change of clocks does the
 * same to days. Returns the most by which the bound can move backwards.
 */
static int64_t slack_us(const Partition *partition, const FrameBound *bound)
{
    Type type = bound->offset ? range_type(partition) : type_of(TYPE_UNKNOWN);
    if (!is_timestamp(type))
        return 0;
    Interval interval = value_interval(bound->offset->value);
    bool zoned = type.id == TYPE_TIMESTAMPTZ && (interval.months || interval.days);
    return (interval.months ? US_PER_DAY : 0) + (zoned ? US_PER_DAY : 0);
}

/* Adds or subtracts the bound's offset. False if the result lies beyond all values of the type. */
static bool move_value(const Partition *partition, const FrameBound *bound, bool up, Arena *arena,
                       Value *value)
{
    Value offset = bound->offset->value;
    if (bound->moved) {
        Delta input = { .count = 1, .width = 1, .columns = &value };
        Eval eval = op_eval(partition->op, &input);
        eval.arena = arena;
        *value = *expr_eval(&eval, bound->moved);
        if (eval.failures)
            *value = value_int(up ? TIMESTAMP_INFINITY : TIMESTAMP_MINUS_INFINITY);
        return !eval.failures || is_timestamp(bound->moved->type);
    }
    if (bound->offset->type.id == TYPE_FLOAT8) {
        value->f += up ? offset.f : -offset.f;
        return true;
    }
    /* A time does not wrap round at midnight here. */
    int64_t amount = bound->offset->type.id == TYPE_INTERVAL ? value_interval(offset).us : offset.i;
    return !__builtin_add_overflow(value->i, up ? amount : -amount, &value->i);
}

/* Returns the position of a RANGE bound that has an offset, moved `ahead_us` later in the order. */
static Bytes range_place(Partition *partition, const FrameBound *bound, Side side, const Unit *unit,
                         int64_t ahead_us, Arena *arena)
{
    const OrderKey *key = range_key(partition);
    Value value = unit->row[key->column];
    bool ahead = bound->steps > 0;
    Buf *place = &partition->sought;
    place->len = 0;
    buf_put_byte(place, PLACE_SEPARATOR);
    if (!value.null &&
        !move_value(partition, bound, ahead != key->order.descending, arena, &value)) {
        buf_put_byte(place, ahead ? 0xff : 0x01); /* between the values and the NULLs */
        return arena_copy(arena, buf_bytes(place));
    }
    if (ahead_us && !value.null && timestamp_in_range(value.i))
        value.i += key->order.descending ? -ahead_us : ahead_us;
    key_encode_ordered(range_type(partition), value, key->order, place);
    if (side == SIDE_END)
        buf_put_byte(place, PLACE_PAST);
    return arena_copy(arena, buf_bytes(place));
}

static Mark mark_copy(Arena *arena, const Mark *mark)
{
    Mark copy = *mark;
    copy.entry.key = arena_copy(arena, mark->entry.key);
    copy.entry.peers.data = copy.entry.key.data;
    copy.entry.row = arena_copy(arena, mark->entry.row);
    return copy;
}

typedef struct Laying {
    Partition *partition;
    const Frame *frame;
    const Unit *unit;
    const Unit *previous;
    Arena *arena;
} Laying;

static Mark find_mark(const Laying *in, const FrameBound *bound, const Mark *previous)
{
    bool by_peers = in->frame->mode == FRAME_GROUPS;
    Mark mark = { .entry = in->unit->entry };
    if (bound->steps == 0 || in->frame->mode == FRAME_RANGE)
        return mark;
    if (!previous) {
        mark.lacking =
            partition_walk(in->partition, &mark.entry, bound->steps, by_peers, in->arena);
        return mark;
    }
    mark = mark_copy(in->arena, previous);
    if (by_peers && bytes_equal(in->unit->entry.peers, in->previous->entry.peers))
        return mark;
    if (mark.lacking == 0)
        mark.lacking = partition_walk(in->partition, &mark.entry, 1, by_peers, in->arena);
    else if (bound->steps < 0)
        mark.lacking--;
    return mark;
}

static Bytes bound_place(const Laying *in, const FrameBound *bound, Side side, const Mark *mark)
{
    if (bound->unbounded)
        return side == SIDE_START ? PLACE_FIRST : PLACE_END;
    if (bound->offset)
        return range_place(in->partition, bound, side, in->unit, 0, in->arena);
    if (mark->lacking)
        return bound->steps < 0 ? PLACE_FIRST : PLACE_END;
    Bytes key = in->frame->mode == FRAME_ROWS ? mark->entry.key : mark->entry.peers;
    return side == SIDE_START ? key : place_past(in->arena, key);
}

static Span span_within(Span whole, Bytes from, Bytes to)
{
    from = place_max(from, whole.from);
    return (Span){ from, place_max(from, place_min(to, whole.to)) };
}

static void cut_spans(const Laying *in, Span whole, Span *spans)
{
    Exclusion exclusion = in->frame->exclusion;
    if (exclusion == EXCLUDE_NONE) {
        spans[0] = span_within(whole, PLACE_FIRST, PLACE_END);
        return;
    }
    Span own = in->unit->span;
    Bytes peers = in->unit->entry.peers;
    Span excluded = exclusion == EXCLUDE_ROW ? own : (Span){ peers, place_past(in->arena, peers) };
    spans[0] = span_within(whole, PLACE_FIRST, excluded.from);
    if (exclusion == EXCLUDE_TIES)
        spans[1] = span_within(whole, own.from, own.to);
    spans[2] = span_within(whole, excluded.to, PLACE_END);
}

static Span find_influence(const Laying *in, const WindowCall *call, Span whole)
{
    const Frame *frame = in->frame;
    int64_t start_slack = slack_us(in->partition, &frame->start);
    int64_t end_slack = slack_us(in->partition, &frame->end);
    if (start_slack)
        whole.from = range_place(in->partition, &frame->start, SIDE_START, in->unit, -start_slack,
                                 in->arena);
    if (end_slack)
        whole.to =
            range_place(in->partition, &frame->end, SIDE_END, in->unit, end_slack, in->arena);

    /* If frames only gain rows at their end, the stored state sums up all the earlier rows. */
    bool grows = frame->start.unbounded && frame->exclusion == EXCLUDE_NONE && !end_slack &&
                 call->columns[ROLE_NUMBER] == NO_COLUMN;
    Span own = in->unit->span;
    return (Span){ grows ? place_min(whole.to, own.to) : place_min(whole.from, own.from),
                   place_max(whole.to, own.to) };
}

Extent frame_extent(Partition *partition, const WindowCall *call, const Unit *unit,
                    const Unit *previous, const Extent *previous_extent, Arena *arena)
{
    const Frame *frame = &call->frame;
    Laying in = { partition, frame, unit, previous, arena };
    Extent extent = { 0 };
    extent.start = find_mark(&in, &frame->start, previous ? &previous_extent->start : NULL);
    extent.end = frame->end.steps == frame->start.steps
                     ? extent.start
                     : find_mark(&in, &frame->end, previous ? &previous_extent->end : NULL);
    Span whole = { bound_place(&in, &frame->start, SIDE_START, &extent.start),
                   bound_place(&in, &frame->end, SIDE_END, &extent.end) };
    cut_spans(&in, whole, extent.spans);
    extent.influence = find_influence(&in, call, whole);
    return extent;
}

/* Walks back over the peer groups whose frames end after the change, and returns the earliest. */
static Bytes range_reach(Partition *partition, const FrameBound *end, const Entry *change,
                         Bytes floor, Arena *arena)
{
    Bytes reach = change->peers;
    for (int trial = 0; place_before(floor, reach); trial = !trial) {
        Arena *memory = &partition->trials[trial];
        arena_reset(memory);
        Unit unit = { 0 };
        if (!partition_previous(partition, reach, memory, &unit.entry))
            break;
        unit.row = entry_values(partition, &unit.entry, memory);
        if (!place_before(change->key, range_place(partition, end, SIDE_END, &unit,
                                                   slack_us(partition, end), memory)))
            break;
        reach = unit.entry.peers;
        op_breathe(partition->op);
    }
    return arena_copy(arena, reach);
}

Bytes frame_reach(Partition *partition, const Frame *frame, const Entry *change, Bytes floor,
                  Arena *arena)
{
    if (frame->end.unbounded)
        return PLACE_FIRST;
    if (frame->end.offset)
        return range_reach(partition, &frame->end, change, floor, arena);
    Entry entry = *change;
    if (frame->end.steps > 0)
        partition_walk(partition, &entry, -frame->end.steps, frame->mode == FRAME_GROUPS, arena);
    return frame->mode == FRAME_ROWS ? entry.key : entry.peers;
}
