/*
 * Turns the bounds of a window frame into positions in the partition. For ROWS and GROUPS, a bound
 * is found by counting from the current row, and then advances with that row. For RANGE, the
 * bound's key is computed from the row's value.
 */
#include "frame.h"

#include "freshet/types/datetime.h"

typedef enum BoundSide { SIDE_START, SIDE_END } BoundSide;

static const OrderKey *range_key(const WindowPartition *partition)
{
    return &partition->op->plan->window.ordering.keys[0];
}

static Type range_type(const WindowPartition *partition)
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
static int64_t slack_us(const WindowPartition *partition, const FrameBound *bound)
{
    Type type = bound->offset ? range_type(partition) : type_of(TYPE_UNKNOWN);
    if (!is_timestamp(type))
        return 0;
    Interval interval = value_interval(bound->offset->value);
    bool zoned = type.id == TYPE_TIMESTAMPTZ && (interval.months || interval.days);
    return (interval.months ? US_PER_DAY : 0) + (zoned ? US_PER_DAY : 0);
}

/* Adds or subtracts the bound's offset. False if the result lies beyond all values of the type. */
static bool move_value(const WindowPartition *partition, const FrameBound *bound, bool up,
                       Arena *arena, Value *value)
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
static Bytes range_position(WindowPartition *partition, const FrameBound *bound, BoundSide side,
                            const WindowUnit *unit, int64_t ahead_us, Arena *arena)
{
    const OrderKey *key = range_key(partition);
    Value value = unit->row[key->column];
    bool ahead = bound->steps > 0;
    Buf *position = &partition->seek_key;
    position->len = 0;
    buf_put_byte(position, POSITION_SEPARATOR);
    if (!value.null &&
        !move_value(partition, bound, ahead != key->order.descending, arena, &value)) {
        buf_put_byte(position, ahead ? 0xff : 0x01); /* between the values and the NULLs */
        return arena_copy(arena, buf_bytes(position));
    }
    if (ahead_us && !value.null && timestamp_in_range(value.i))
        value.i += key->order.descending ? -ahead_us : ahead_us;
    key_encode_ordered(range_type(partition), value, key->order, position);
    if (side == SIDE_END)
        buf_put_byte(position, POSITION_PAST);
    return arena_copy(arena, buf_bytes(position));
}

static BoundRow bound_row_copy(Arena *arena, const BoundRow *bound_row)
{
    BoundRow copy = *bound_row;
    copy.entry.key = arena_copy(arena, bound_row->entry.key);
    copy.entry.peers.data = copy.entry.key.data;
    copy.entry.row = arena_copy(arena, bound_row->entry.row);
    return copy;
}

typedef struct FrameContext {
    WindowPartition *partition;
    const WindowFrame *frame;
    const WindowUnit *unit;
    const WindowUnit *previous;
    Arena *arena;
} FrameContext;

static BoundRow find_bound_row(const FrameContext *in, const FrameBound *bound,
                               const BoundRow *previous)
{
    bool by_peers = in->frame->mode == FRAME_GROUPS;
    BoundRow bound_row = { .entry = in->unit->entry };
    if (bound->steps == 0 || in->frame->mode == FRAME_RANGE)
        return bound_row;
    if (!previous) {
        bound_row.steps_outside =
            partition_walk(in->partition, &bound_row.entry, bound->steps, by_peers, in->arena);
        return bound_row;
    }
    bound_row = bound_row_copy(in->arena, previous);
    if (by_peers && bytes_equal(in->unit->entry.peers, in->previous->entry.peers))
        return bound_row;
    if (bound_row.steps_outside == 0)
        bound_row.steps_outside =
            partition_walk(in->partition, &bound_row.entry, 1, by_peers, in->arena);
    else if (bound->steps < 0)
        bound_row.steps_outside--;
    return bound_row;
}

static Bytes bound_position(const FrameContext *in, const FrameBound *bound, BoundSide side,
                            const BoundRow *bound_row)
{
    if (bound->unbounded)
        return side == SIDE_START ? POSITION_FIRST : POSITION_END;
    if (bound->offset)
        return range_position(in->partition, bound, side, in->unit, 0, in->arena);
    if (bound_row->steps_outside)
        return bound->steps < 0 ? POSITION_FIRST : POSITION_END;
    Bytes key = in->frame->mode == FRAME_ROWS ? bound_row->entry.key : bound_row->entry.peers;
    return side == SIDE_START ? key : position_past(in->arena, key);
}

static RowSpan span_within(RowSpan whole, Bytes from, Bytes to)
{
    from = position_max(from, whole.from);
    return (RowSpan){ from, position_max(from, position_min(to, whole.to)) };
}

static void cut_spans(const FrameContext *in, RowSpan whole, RowSpan *spans)
{
    Exclusion exclusion = in->frame->exclusion;
    if (exclusion == EXCLUDE_NONE) {
        spans[0] = span_within(whole, POSITION_FIRST, POSITION_END);
        return;
    }
    RowSpan own = in->unit->span;
    Bytes peers = in->unit->entry.peers;
    RowSpan excluded =
        exclusion == EXCLUDE_ROW ? own : (RowSpan){ peers, position_past(in->arena, peers) };
    spans[0] = span_within(whole, POSITION_FIRST, excluded.from);
    if (exclusion == EXCLUDE_TIES)
        spans[1] = span_within(whole, own.from, own.to);
    spans[2] = span_within(whole, excluded.to, POSITION_END);
}

static RowSpan find_influence(const FrameContext *in, const WindowCall *call, RowSpan whole)
{
    const WindowFrame *frame = in->frame;
    int64_t start_slack = slack_us(in->partition, &frame->start);
    int64_t end_slack = slack_us(in->partition, &frame->end);
    if (start_slack)
        whole.from = range_position(in->partition, &frame->start, SIDE_START, in->unit,
                                    -start_slack, in->arena);
    if (end_slack)
        whole.to =
            range_position(in->partition, &frame->end, SIDE_END, in->unit, end_slack, in->arena);

    /* If frames only gain rows at their end, the stored state sums up all the earlier rows. */
    bool grows = frame->start.unbounded && frame->exclusion == EXCLUDE_NONE && !end_slack &&
                 call->columns[ROLE_NUMBER] == NO_COLUMN;
    RowSpan own = in->unit->span;
    return (RowSpan){ grows ? position_min(whole.to, own.to) : position_min(whole.from, own.from),
                      position_max(whole.to, own.to) };
}

FrameExtent frame_extent(WindowPartition *partition, const WindowCall *call, const WindowUnit *unit,
                         const WindowUnit *previous, const FrameExtent *previous_extent,
                         Arena *arena)
{
    const WindowFrame *frame = &call->frame;
    FrameContext in = { partition, frame, unit, previous, arena };
    FrameExtent extent = { 0 };
    extent.start = find_bound_row(&in, &frame->start, previous ? &previous_extent->start : NULL);
    extent.end = frame->end.steps == frame->start.steps
                     ? extent.start
                     : find_bound_row(&in, &frame->end, previous ? &previous_extent->end : NULL);
    RowSpan whole = { bound_position(&in, &frame->start, SIDE_START, &extent.start),
                      bound_position(&in, &frame->end, SIDE_END, &extent.end) };
    cut_spans(&in, whole, extent.spans);
    extent.influence = find_influence(&in, call, whole);
    return extent;
}

/* Walks back over the peer groups whose frames end after the change, and returns the earliest. */
static Bytes range_first_affected(WindowPartition *partition, const FrameBound *end,
                                  const WindowEntry *change, Bytes floor, Arena *arena)
{
    Bytes first_affected = change->peers;
    for (int current = 0; position_before(floor, first_affected); current = !current) {
        Arena *memory = &partition->search_arenas[current];
        arena_reset(memory);
        WindowUnit unit = { 0 };
        if (!partition_previous(partition, first_affected, memory, &unit.entry))
            break;
        unit.row = entry_values(partition, &unit.entry, memory);
        if (!position_before(change->key, range_position(partition, end, SIDE_END, &unit,
                                                         slack_us(partition, end), memory)))
            break;
        first_affected = unit.entry.peers;
        op_allow_eviction(partition->op);
    }
    return arena_copy(arena, first_affected);
}

Bytes frame_first_affected(WindowPartition *partition, const WindowFrame *frame,
                           const WindowEntry *change, Bytes floor, Arena *arena)
{
    if (frame->end.unbounded)
        return POSITION_FIRST;
    if (frame->end.offset)
        return range_first_affected(partition, &frame->end, change, floor, arena);
    WindowEntry entry = *change;
    if (frame->end.steps > 0)
        partition_walk(partition, &entry, -frame->end.steps, frame->mode == FRAME_GROUPS, arena);
    return frame->mode == FRAME_ROWS ? entry.key : entry.peers;
}
