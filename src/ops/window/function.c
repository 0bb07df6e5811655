/*
 * Computes the window functions. Each stores some state with a unit, from which the next unit
 * continues:
 *
 *   rankings        The last rank that has been used.
 *   sum and such    The accumulator. The next unit adds and subtracts the rows by which its
 *                   frame differs.
 *   min and max     The best value. When that leaves the frame, a narrow frame is searched. The
 *                   values of a wide frame go into an index, which is later adjusted to the next
 *                   frame that needs it, in this step or another.
 *   nth_value       How many of the first n rows the frame had.
 *
 * The others read their frame again for each unit: lag and lead read one row, and aggregates such
 * as string_agg, whose results are as large as the frame, read all of it.
 */
#include "function.h"

#include "freshet/base/memory.h"
#include "freshet/ops/bag.h"

enum { NARROW_FRAME_ROWS = 16 };

static const Schema *input_schema(const Caller *caller)
{
    return &caller->partition->op->plan->inputs[0]->schema;
}

static bool is_extreme(const Aggregate *aggregate)
{
    return aggregate &&
           (aggregate->kind == AGGREGATE_LEAST || aggregate->kind == AGGREGATE_GREATEST);
}

void caller_open(Caller *caller, size_t number)
{
    Op *op = caller->partition->op;
    const WindowCall *plan = caller->plan;
    caller->row = MEM_NEW(Value, input_schema(caller)->count);
    for (size_t i = 0; i < AGGREGATE_MAX_ARGS && plan->columns[i] != NO_COLUMN; i++)
        caller->types[i] = plan_ordered_type(op->plan, plan->columns[i]);
    if (plan->function == WINDOW_RANK)
        caller->sizes = op_map(op, arena_printf(&op->scratch, "sizes%zu", number));
    if (is_extreme(plan->aggregate)) {
        caller->framed = op_index(op, arena_printf(&op->scratch, "framed%zu", number));
        caller->frames = op_map(op, arena_printf(&op->scratch, "frames%zu", number));
    }
    if (is_extreme(plan->aggregate) && op->plan->window.by_peers)
        caller->groups = op_index(op, arena_printf(&op->scratch, "groups%zu", number));
}

void caller_close(Caller *caller)
{
    free(caller->row);
    buf_free(&caller->key);
    buf_free(&caller->item);
    buf_free(&caller->best);
}

/* Gets the aggregate's arguments, borrowed from the entry. False if the aggregate skips the row. */
static bool get_args(Caller *caller, const Entry *entry, Value *args)
{
    const WindowCall *plan = caller->plan;
    row_decode(input_schema(caller), entry->row, caller->row);
    for (size_t i = 0; i < AGGREGATE_MAX_ARGS; i++)
        args[i] = i < plan->aggregate->arg_count ? caller->row[plan->columns[i]] : value_int(0);
    size_t filter = plan->columns[ROLE_FILTER];
    return (filter == NO_COLUMN || (!caller->row[filter].null && caller->row[filter].i)) &&
           !aggregate_skips(plan->aggregate, args);
}

/* Encodes the entry as a candidate for min or max. The result is valid until the next call. */
static bool get_candidate(Caller *caller, const Entry *entry, IndexRow *out)
{
    Value args[AGGREGATE_MAX_ARGS];
    if (!get_args(caller, entry, args))
        return false;
    Buf *item = &caller->item;
    item->len = 0;
    aggregate_sort_key(caller->plan->aggregate, caller->types, args, item);
    size_t order_len = item->len;
    value_encode(caller->types[0], args[0], item);
    *out = (IndexRow){ .payload = buf_bytes(item), .weight = entry->weight };
    out->order = take_bytes(&out->payload, order_len);
    return true;
}

static Extent take_extent(Bytes stored)
{
    Extent extent = { 0 };
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        extent.spans[i].from = take_sized(&stored);
        extent.spans[i].to = take_sized(&stored);
    }
    return extent;
}

/*
 * Applies a change to the partition's indexed frame, and forgets that frame once it has no values.
 */
static void note_framed(Caller *caller, const Entry *change)
{
    Bytes partition = caller->partition->key, stored;
    MapKey key = map_key(caller->frames, partition);
    if (!map_get(caller->frames, &key, &stored))
        return;
    Extent extent = take_extent(stored);
    IndexRow candidate;
    for (const Span *span = extent.spans; span < extent.spans + FRAME_SPANS; span++) {
        if (!place_before(change->key, span->from) && place_before(change->key, span->to) &&
            get_candidate(caller, change, &candidate))
            index_add(caller->framed, partition, &candidate);
    }
    if (change->weight < 0 && !index_seek(caller->framed, partition, INDEX_FIRST, &(IndexRow){ 0 }))
        map_delete(caller->frames, &key);
}

void caller_note(Caller *caller, Bytes unit, const Entry *change)
{
    IndexRow candidate;
    if (caller->frames)
        note_framed(caller, change);
    if (caller->groups && get_candidate(caller, change, &candidate))
        index_add(caller->groups, unit, &candidate);
    if (caller->sizes) {
        MapKey key = map_key(caller->sizes, unit);
        count_add_stored(caller->sizes, &key, change->weight, &caller->item);
    }
}

/* Builds a peer group's key, in the form that evaluator_record_change receives. */
static Bytes group_key(Caller *caller, Bytes peers)
{
    caller->key.len = 0;
    buf_put_bytes(&caller->key, caller->partition->key);
    buf_put_bytes(&caller->key, peers);
    return buf_bytes(&caller->key);
}

static Value compute_rank(Caller *caller, const Turn *turn)
{
    Bytes state = turn->previous->state;
    int64_t used = take_signed(&state);
    int64_t size = 1;
    if (caller->sizes) {
        MapKey key = map_key(caller->sizes, group_key(caller, turn->unit->entry.peers));
        Bytes stored;
        size = map_get(caller->sizes, &key, &stored) ? take_signed(&stored) : 0;
    }
    buf_put_signed(turn->state, used + size);
    return value_int(caller->plan->number + used + 1);
}

static Value value_in(Caller *caller, const Entry *entry, Arena *arena)
{
    row_decode(input_schema(caller), entry->row, caller->row);
    return value_copy(arena, caller->row[caller->plan->columns[ROLE_VALUE]]);
}

/* Computes lag or lead. */
static Value compute_shift(Caller *caller, const Turn *turn)
{
    const WindowCall *plan = caller->plan;
    const Value *row = turn->unit->row;
    Mark mark = turn->extent->start;
    if (plan->columns[ROLE_NUMBER] != NO_COLUMN) {
        Value offset = row[plan->columns[ROLE_NUMBER]];
        if (offset.null)
            return VALUE_NULL;
        int64_t steps = plan->function == WINDOW_LAG ? -offset.i : offset.i;
        mark.lacking = partition_walk(caller->partition, &mark.entry, steps, false, turn->arena);
    }
    if (!mark.lacking)
        return value_in(caller, &mark.entry, turn->arena);
    return plan->columns[ROLE_DEFAULT] == NO_COLUMN ? VALUE_NULL : row[plan->columns[ROLE_DEFAULT]];
}

static Scan scan_rows(Caller *caller, Span span)
{
    return (Scan){ .partition = caller->partition, .index = caller->partition->rows, .span = span };
}

static bool compute_nth(Caller *caller, const Turn *turn, Value *out, Error *err)
{
    size_t column = caller->plan->columns[ROLE_NUMBER];
    Value wanted = column == NO_COLUMN ? value_int(caller->plan->number) : turn->unit->row[column];
    *out = VALUE_NULL;
    if (wanted.null)
        return true;
    if (wanted.i <= 0)
        return error_set(err, SQLSTATE_DATA_EXCEPTION,
                         "argument of nth_value must be greater than zero");
    int64_t found = 0;
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        Scan scan = scan_rows(caller, turn->extent->spans[i]);
        for (Entry entry; found < wanted.i && scan_next(&scan, &entry);) {
            if (++found == wanted.i)
                *out = value_in(caller, &entry, turn->arena);
        }
    }
    buf_put_signed(turn->state, found);
    return true;
}

static Value compute_last(Caller *caller, const Turn *turn)
{
    for (size_t i = FRAME_SPANS; i-- > 0;) {
        Span span = turn->extent->spans[i];
        Entry entry;
        if (place_before(span.from, span.to) &&
            partition_previous(caller->partition, span.to, turn->arena, &entry) &&
            !place_before(entry.key, span.from))
            return value_in(caller, &entry, turn->arena);
    }
    return VALUE_NULL;
}

enum { DIFFERENCE_SPANS = 2 * FRAME_SPANS };

/* Finds the parts of each span of `a` that lie outside the corresponding span of `b`. */
static void subtract_extents(const Extent *a, const Extent *b, Span *out)
{
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        Span own = a->spans[i], other = b->spans[i];
        *out++ = (Span){ own.from, place_min(own.to, other.from) };
        *out++ = (Span){ place_max(own.from, other.to), own.to };
    }
}

static void fold_scan(Caller *caller, Scan scan, int sign, void *accumulator, Arena *arena)
{
    Value args[AGGREGATE_MAX_ARGS];
    for (Entry entry; scan_next(&scan, &entry);) {
        if (get_args(caller, &entry, args))
            caller->plan->aggregate->fold->add(accumulator, args, sign * entry.weight, arena);
    }
}

/*
 * A running total by peers, which is what a window without a frame clause computes, can add just
 * the changes to its stored accumulator instead of reading the peer group again. That matters most
 * without ORDER BY, where the group is the whole partition.
 */
static bool can_revise(const Caller *caller, const Turn *turn)
{
    const Frame *frame = &caller->plan->frame;
    return caller->partition->op->plan->window.by_peers && frame->start.unbounded &&
           frame_bound_is_current(&frame->end) && turn->stored && turn->previous->steady;
}

static bool compute_fold(Caller *caller, const Turn *turn, Value *out, Error *err)
{
    const Fold *fold = caller->plan->aggregate->fold;
    void *accumulator = arena_zalloc(turn->arena, fold->size);
    bool revise = can_revise(caller, turn);
    Bytes state = revise ? *turn->stored : turn->previous->state;
    if (state.len)
        fold->load(accumulator, &state, turn->arena);

    Span gained[DIFFERENCE_SPANS], lost[DIFFERENCE_SPANS];
    subtract_extents(turn->extent, &turn->previous->extent, gained);
    subtract_extents(&turn->previous->extent, turn->extent, lost);
    for (size_t i = 0; i < DIFFERENCE_SPANS; i++) {
        Scan scan = scan_rows(caller, gained[i]);
        if (revise)
            scan.index = caller->partition->changes;
        fold_scan(caller, scan, 1, accumulator, turn->arena);
    }
    for (size_t i = 0; i < DIFFERENCE_SPANS; i++)
        fold_scan(caller, scan_rows(caller, lost[i]), -1, accumulator, turn->arena);
    fold->save(accumulator, turn->state);
    return fold->finish(accumulator, turn->arena, out, err);
}

/* The search for a frame's least or greatest value. */
typedef struct Contest {
    IndexRow best; /* of weight 0 if there is none */
    bool lost;     /* the best value may have left the frame */
} Contest;

static IndexSeek best_end(const Caller *caller)
{
    return caller->plan->aggregate->kind == AGGREGATE_LEAST ? INDEX_FIRST : INDEX_LAST;
}

/* The next candidate: a row's value, or in a window by peers the best of a group. */
static bool next_candidate(Caller *caller, Scan *scan, IndexRow *out)
{
    for (Entry entry; scan_next(scan, &entry);) {
        if (!caller->groups) {
            if (get_candidate(caller, &entry, out))
                return true;
            continue;
        }
        Bytes key = group_key(caller, entry.peers);
        bool found = index_seek(caller->groups, key, best_end(caller), out);
        buf_put_byte(&caller->key, PLACE_PAST);
        Bytes past = buf_bytes(&caller->key);
        take_bytes(&past, caller->partition->key.len);
        *scan = scan_rows(caller, (Span){ past, scan->span.to });
        if (found)
            return true;
    }
    return false;
}

/* Adds the candidates in some spans to the search or, with a `sign` of -1, removes them. */
static void contend(Caller *caller, Contest *contest, const Span *spans, size_t count, int sign)
{
    int better = best_end(caller) == INDEX_FIRST ? -1 : 1;
    for (size_t i = 0; i < count; i++) {
        Scan scan = scan_rows(caller, spans[i]);
        for (IndexRow candidate = { 0 }; next_candidate(caller, &scan, &candidate);) {
            int order = bytes_compare(candidate.order, contest->best.order);
            order = order ? order : bytes_compare(candidate.payload, contest->best.payload);
            if (sign < 0) {
                contest->lost |= order == 0;
            } else if (!contest->best.weight || order * better > 0) {
                index_row_hold(&candidate, &caller->best);
                contest->best = (IndexRow){ candidate.order, candidate.payload, 1 };
            }
        }
    }
}

static bool is_narrow(Caller *caller, const Extent *extent)
{
    size_t rows = 0;
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        Scan scan = scan_rows(caller, extent->spans[i]);
        for (Entry entry; rows <= NARROW_FRAME_ROWS && scan_next(&scan, &entry);)
            rows++;
    }
    return rows <= NARROW_FRAME_ROWS;
}

/* Adds to the indexed frame the values that are in `a` and not in `b`, or takes them away. */
static void index_difference(Caller *caller, const Extent *a, const Extent *b, int sign)
{
    Span spans[DIFFERENCE_SPANS];
    subtract_extents(a, b, spans);
    for (size_t i = 0; i < DIFFERENCE_SPANS; i++) {
        Scan scan = scan_rows(caller, spans[i]);
        IndexRow candidate;
        for (Entry entry; scan_next(&scan, &entry);) {
            entry.weight = sign;
            if (get_candidate(caller, &entry, &candidate))
                index_add(caller->framed, caller->partition->key, &candidate);
        }
    }
}

/* Moves the partition's indexed frame to this one, and returns its best value. */
static IndexRow best_in_index(Caller *caller, const Turn *turn)
{
    MapKey key = map_key(caller->frames, caller->partition->key);
    Bytes stored;
    Extent old = take_extent(
        map_get(caller->frames, &key, &stored) ? arena_copy(turn->arena, stored) : (Bytes){ 0 });
    index_difference(caller, turn->extent, &old, 1);
    index_difference(caller, &old, turn->extent, -1);
    caller->item.len = 0;
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        buf_put_sized(&caller->item, turn->extent->spans[i].from);
        buf_put_sized(&caller->item, turn->extent->spans[i].to);
    }
    map_put(caller->frames, &key, buf_bytes(&caller->item));
    IndexRow best = { 0 };
    index_seek(caller->framed, caller->partition->key, best_end(caller), &best);
    return best;
}

static Value compute_extreme(Caller *caller, const Turn *turn)
{
    Bytes state = turn->previous->state;
    Contest contest = { .best.weight = state.len > 0 };
    contest.best.order = take_sized(&state);
    contest.best.payload = state;

    Span spans[DIFFERENCE_SPANS];
    subtract_extents(turn->extent, &turn->previous->extent, spans);
    contend(caller, &contest, spans, DIFFERENCE_SPANS, 1);
    subtract_extents(&turn->previous->extent, turn->extent, spans);
    contend(caller, &contest, spans, DIFFERENCE_SPANS, -1);
    if (contest.lost && is_narrow(caller, turn->extent)) {
        contest = (Contest){ 0 };
        contend(caller, &contest, turn->extent->spans, FRAME_SPANS, 1);
    } else if (contest.lost) {
        contest.best = best_in_index(caller, turn);
    }
    if (!contest.best.weight)
        return VALUE_NULL;
    buf_put_sized(turn->state, contest.best.order);
    buf_put_bytes(turn->state, contest.best.payload);
    return value_copy(turn->arena, value_decode(caller->types[0], &contest.best.payload));
}

static bool compute_collection(Caller *caller, const Turn *turn, Value *out, Error *err)
{
    AggregateInput *inputs = NULL;
    size_t count = 0;
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        Scan scan = scan_rows(caller, turn->extent->spans[i]);
        for (Entry entry; scan_next(&scan, &entry);) {
            AggregateInput input = { .weight = 1 };
            if (!get_args(caller, &entry, input.args))
                continue;
            for (size_t arg = 0; arg < AGGREGATE_MAX_ARGS; arg++)
                input.args[arg] = value_copy(turn->arena, input.args[arg]);
            *ARENA_PUSH(turn->arena, inputs, count) = input;
        }
    }
    Collection collection = { .types = caller->types,
                              .inputs = inputs,
                              .count = count,
                              .zone = op_eval(caller->partition->op, NULL).zone,
                              .arena = turn->arena };
    *out = VALUE_NULL;
    return count == 0 || caller->plan->aggregate->collect(&collection, out, err);
}

bool caller_compute(Caller *caller, const Turn *turn, Value *out, Error *err)
{
    const Aggregate *aggregate = caller->plan->aggregate;
    switch (caller->plan->function) {
    case WINDOW_ROW_NUMBER:
    case WINDOW_RANK:
    case WINDOW_DENSE_RANK:
        *out = compute_rank(caller, turn);
        break;
    case WINDOW_LAG:
    case WINDOW_LEAD:
        *out = compute_shift(caller, turn);
        break;
    case WINDOW_NTH_VALUE:
        return compute_nth(caller, turn, out, err);
    case WINDOW_LAST_VALUE:
        *out = compute_last(caller, turn);
        break;
    case WINDOW_AGGREGATE:
        if (aggregate->kind == AGGREGATE_FOLD)
            return compute_fold(caller, turn, out, err);
        if (!is_extreme(aggregate))
            return compute_collection(caller, turn, out, err);
        *out = compute_extreme(caller, turn);
        break;
    }
    return true;
}
