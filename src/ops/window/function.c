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

static const Schema *input_schema(const WindowEvaluator *evaluator)
{
    return &evaluator->partition->op->plan->inputs[0]->schema;
}

static bool is_extreme(const Aggregate *aggregate)
{
    return aggregate &&
           (aggregate->kind == AGGREGATE_LEAST || aggregate->kind == AGGREGATE_GREATEST);
}

void evaluator_open(WindowEvaluator *evaluator, size_t number)
{
    Op *op = evaluator->partition->op;
    const WindowCall *plan = evaluator->plan;
    evaluator->row = MEM_NEW(Value, input_schema(evaluator)->count);
    for (size_t i = 0; i < AGGREGATE_MAX_ARGS && plan->columns[i] != NO_COLUMN; i++)
        evaluator->types[i] = plan_ordered_type(op->plan, plan->columns[i]);
    if (plan->function == WINDOW_RANK)
        evaluator->sizes = op_map(op, arena_printf(&op->scratch, "sizes%zu", number));
    if (is_extreme(plan->aggregate)) {
        evaluator->frame_values = op_index(op, arena_printf(&op->scratch, "framed%zu", number));
        evaluator->frames = op_map(op, arena_printf(&op->scratch, "frames%zu", number));
    }
    if (is_extreme(plan->aggregate) && op->plan->window.by_peers)
        evaluator->groups = op_index(op, arena_printf(&op->scratch, "groups%zu", number));
}

void evaluator_close(WindowEvaluator *evaluator)
{
    free(evaluator->row);
    buf_free(&evaluator->key);
    buf_free(&evaluator->item);
    buf_free(&evaluator->best);
}

/* Gets the aggregate's arguments, borrowed from the entry. False if the aggregate skips the row. */
static bool get_args(WindowEvaluator *evaluator, const WindowEntry *entry, Value *args)
{
    const WindowCall *plan = evaluator->plan;
    row_decode(input_schema(evaluator), entry->row, evaluator->row);
    for (size_t i = 0; i < AGGREGATE_MAX_ARGS; i++)
        args[i] = i < plan->aggregate->arg_count ? evaluator->row[plan->columns[i]] : value_int(0);
    size_t filter = plan->columns[ROLE_FILTER];
    return (filter == NO_COLUMN || (!evaluator->row[filter].null && evaluator->row[filter].i)) &&
           !aggregate_skips(plan->aggregate, args);
}

/* Encodes the entry as a candidate for min or max. The result is valid until the next call. */
static bool get_candidate(WindowEvaluator *evaluator, const WindowEntry *entry, IndexRow *out)
{
    Value args[AGGREGATE_MAX_ARGS];
    if (!get_args(evaluator, entry, args))
        return false;
    Buf *item = &evaluator->item;
    item->len = 0;
    aggregate_sort_key(evaluator->plan->aggregate, evaluator->types, args, item);
    size_t order_len = item->len;
    value_encode(evaluator->types[0], args[0], item);
    *out = (IndexRow){ .payload = buf_bytes(item), .weight = entry->weight };
    out->order = take_bytes(&out->payload, order_len);
    return true;
}

static FrameExtent take_extent(Bytes stored)
{
    FrameExtent extent = { 0 };
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        extent.spans[i].from = take_sized(&stored);
        extent.spans[i].to = take_sized(&stored);
    }
    return extent;
}

/*
 * Applies a change to the partition's indexed frame, and forgets that frame once it has no values.
 */
static void update_indexed_frame(WindowEvaluator *evaluator, const WindowEntry *change)
{
    Bytes partition = evaluator->partition->key, stored;
    MapKey key = map_key(evaluator->frames, partition);
    if (!map_get(evaluator->frames, &key, &stored))
        return;
    FrameExtent extent = take_extent(stored);
    IndexRow candidate;
    for (const RowSpan *span = extent.spans; span < extent.spans + FRAME_SPANS; span++) {
        if (!position_before(change->key, span->from) && position_before(change->key, span->to) &&
            get_candidate(evaluator, change, &candidate))
            index_add(evaluator->frame_values, partition, &candidate);
    }
    if (change->weight < 0 &&
        !index_seek(evaluator->frame_values, partition, INDEX_FIRST, &(IndexRow){ 0 }))
        map_delete(evaluator->frames, &key);
}

void evaluator_record_change(WindowEvaluator *evaluator, Bytes unit, const WindowEntry *change)
{
    IndexRow candidate;
    if (evaluator->frames)
        update_indexed_frame(evaluator, change);
    if (evaluator->groups && get_candidate(evaluator, change, &candidate))
        index_add(evaluator->groups, unit, &candidate);
    if (evaluator->sizes) {
        MapKey key = map_key(evaluator->sizes, unit);
        count_add_stored(evaluator->sizes, &key, change->weight, &evaluator->item);
    }
}

/* Builds a peer group's key, in the form that evaluator_record_change receives. */
static Bytes group_key(WindowEvaluator *evaluator, Bytes peers)
{
    evaluator->key.len = 0;
    buf_put_bytes(&evaluator->key, evaluator->partition->key);
    buf_put_bytes(&evaluator->key, peers);
    return buf_bytes(&evaluator->key);
}

static Value compute_rank(WindowEvaluator *evaluator, const EvaluatorInput *in)
{
    Bytes state = in->previous->state;
    int64_t used = take_signed(&state);
    int64_t size = 1;
    if (evaluator->sizes) {
        MapKey key = map_key(evaluator->sizes, group_key(evaluator, in->unit->entry.peers));
        Bytes stored;
        size = map_get(evaluator->sizes, &key, &stored) ? take_signed(&stored) : 0;
    }
    buf_put_signed(in->state, used + size);
    return value_int(evaluator->plan->number + used + 1);
}

static Value value_in(WindowEvaluator *evaluator, const WindowEntry *entry, Arena *arena)
{
    row_decode(input_schema(evaluator), entry->row, evaluator->row);
    return value_copy(arena, evaluator->row[evaluator->plan->columns[ROLE_VALUE]]);
}

/* Computes lag or lead. */
static Value compute_shift(WindowEvaluator *evaluator, const EvaluatorInput *in)
{
    const WindowCall *plan = evaluator->plan;
    const Value *row = in->unit->row;
    BoundRow bound_row = in->extent->start;
    if (plan->columns[ROLE_NUMBER] != NO_COLUMN) {
        Value offset = row[plan->columns[ROLE_NUMBER]];
        if (offset.null)
            return VALUE_NULL;
        int64_t steps = plan->function == WINDOW_LAG ? -offset.i : offset.i;
        bound_row.steps_outside =
            partition_walk(evaluator->partition, &bound_row.entry, steps, false, in->arena);
    }
    if (!bound_row.steps_outside)
        return value_in(evaluator, &bound_row.entry, in->arena);
    return plan->columns[ROLE_DEFAULT] == NO_COLUMN ? VALUE_NULL : row[plan->columns[ROLE_DEFAULT]];
}

static PartitionScan scan_rows(WindowEvaluator *evaluator, RowSpan span)
{
    return (PartitionScan){ .partition = evaluator->partition,
                            .index = evaluator->partition->rows,
                            .span = span };
}

static bool compute_nth(WindowEvaluator *evaluator, const EvaluatorInput *in, Value *out,
                        Error *err)
{
    size_t column = evaluator->plan->columns[ROLE_NUMBER];
    Value wanted = column == NO_COLUMN ? value_int(evaluator->plan->number) : in->unit->row[column];
    *out = VALUE_NULL;
    if (wanted.null)
        return true;
    if (wanted.i <= 0)
        return error_set(err, SQLSTATE_DATA_EXCEPTION,
                         "argument of nth_value must be greater than zero");
    int64_t found = 0;
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        PartitionScan scan = scan_rows(evaluator, in->extent->spans[i]);
        for (WindowEntry entry; found < wanted.i && partition_scan_next(&scan, &entry);) {
            if (++found == wanted.i)
                *out = value_in(evaluator, &entry, in->arena);
        }
    }
    buf_put_signed(in->state, found);
    return true;
}

static Value compute_last(WindowEvaluator *evaluator, const EvaluatorInput *in)
{
    for (size_t i = FRAME_SPANS; i-- > 0;) {
        RowSpan span = in->extent->spans[i];
        WindowEntry entry;
        if (position_before(span.from, span.to) &&
            partition_previous(evaluator->partition, span.to, in->arena, &entry) &&
            !position_before(entry.key, span.from))
            return value_in(evaluator, &entry, in->arena);
    }
    return VALUE_NULL;
}

enum { DIFFERENCE_SPANS = 2 * FRAME_SPANS };

/* Finds the parts of each span of `a` that lie outside the corresponding span of `b`. */
static void subtract_extents(const FrameExtent *a, const FrameExtent *b, RowSpan *out)
{
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        RowSpan own = a->spans[i], other = b->spans[i];
        *out++ = (RowSpan){ own.from, position_min(own.to, other.from) };
        *out++ = (RowSpan){ position_max(own.from, other.to), own.to };
    }
}

static void fold_scan(WindowEvaluator *evaluator, PartitionScan scan, int sign, void *accumulator,
                      Arena *arena)
{
    Value args[AGGREGATE_MAX_ARGS];
    for (WindowEntry entry; partition_scan_next(&scan, &entry);) {
        if (get_args(evaluator, &entry, args))
            evaluator->plan->aggregate->fold->add(accumulator, args, sign * entry.weight, arena);
    }
}

/*
 * A running total by peers, which is what a window without a frame clause computes, can add just
 * the changes to its stored accumulator instead of reading the peer group again. That matters most
 * without ORDER BY, where the group is the whole partition.
 */
static bool can_add_changes(const WindowEvaluator *evaluator, const EvaluatorInput *in)
{
    const WindowFrame *frame = &evaluator->plan->frame;
    return evaluator->partition->op->plan->window.by_peers && frame->start.unbounded &&
           frame_bound_is_current(&frame->end) && in->stored && in->previous->is_unchanged;
}

static bool compute_fold(WindowEvaluator *evaluator, const EvaluatorInput *in, Value *out,
                         Error *err)
{
    const Fold *fold = evaluator->plan->aggregate->fold;
    void *accumulator = arena_zalloc(in->arena, fold->size);
    bool adds_changes = can_add_changes(evaluator, in);
    Bytes state = adds_changes ? *in->stored : in->previous->state;
    if (state.len)
        fold->load(accumulator, &state, in->arena);

    RowSpan gained[DIFFERENCE_SPANS], lost[DIFFERENCE_SPANS];
    subtract_extents(in->extent, &in->previous->extent, gained);
    subtract_extents(&in->previous->extent, in->extent, lost);
    for (size_t i = 0; i < DIFFERENCE_SPANS; i++) {
        PartitionScan scan = scan_rows(evaluator, gained[i]);
        if (adds_changes)
            scan.index = evaluator->partition->changes;
        fold_scan(evaluator, scan, 1, accumulator, in->arena);
    }
    for (size_t i = 0; i < DIFFERENCE_SPANS; i++)
        fold_scan(evaluator, scan_rows(evaluator, lost[i]), -1, accumulator, in->arena);
    fold->save(accumulator, in->state);
    return fold->finish(accumulator, in->arena, out, err);
}

/* The search for a frame's least or greatest value. */
typedef struct ExtremeSearch {
    IndexRow best; /* of weight 0 if there is none */
    bool lost;     /* the best value may have left the frame */
} ExtremeSearch;

static IndexSeek best_end(const WindowEvaluator *evaluator)
{
    return evaluator->plan->aggregate->kind == AGGREGATE_LEAST ? INDEX_FIRST : INDEX_LAST;
}

/* The next candidate: a row's value, or in a window by peers the best of a group. */
static bool next_candidate(WindowEvaluator *evaluator, PartitionScan *scan, IndexRow *out)
{
    for (WindowEntry entry; partition_scan_next(scan, &entry);) {
        if (!evaluator->groups) {
            if (get_candidate(evaluator, &entry, out))
                return true;
            continue;
        }
        Bytes key = group_key(evaluator, entry.peers);
        bool found = index_seek(evaluator->groups, key, best_end(evaluator), out);
        buf_put_byte(&evaluator->key, POSITION_PAST);
        Bytes past = buf_bytes(&evaluator->key);
        take_bytes(&past, evaluator->partition->key.len);
        *scan = scan_rows(evaluator, (RowSpan){ past, scan->span.to });
        if (found)
            return true;
    }
    return false;
}

/* Adds the candidates in some spans to the search or, with a `sign` of -1, removes them. */
static void update_search(WindowEvaluator *evaluator, ExtremeSearch *search, const RowSpan *spans,
                          size_t count, int sign)
{
    int better = best_end(evaluator) == INDEX_FIRST ? -1 : 1;
    for (size_t i = 0; i < count; i++) {
        PartitionScan scan = scan_rows(evaluator, spans[i]);
        for (IndexRow candidate = { 0 }; next_candidate(evaluator, &scan, &candidate);) {
            int order = bytes_compare(candidate.order, search->best.order);
            order = order ? order : bytes_compare(candidate.payload, search->best.payload);
            if (sign < 0) {
                search->lost |= order == 0;
            } else if (!search->best.weight || order * better > 0) {
                index_row_copy(&candidate, &evaluator->best);
                search->best = (IndexRow){ candidate.order, candidate.payload, 1 };
            }
        }
    }
}

static bool is_narrow(WindowEvaluator *evaluator, const FrameExtent *extent)
{
    size_t rows = 0;
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        PartitionScan scan = scan_rows(evaluator, extent->spans[i]);
        for (WindowEntry entry; rows <= NARROW_FRAME_ROWS && partition_scan_next(&scan, &entry);)
            rows++;
    }
    return rows <= NARROW_FRAME_ROWS;
}

/* Adds to the indexed frame the values that are in `a` and not in `b`, or takes them away. */
static void index_difference(WindowEvaluator *evaluator, const FrameExtent *a, const FrameExtent *b,
                             int sign)
{
    RowSpan spans[DIFFERENCE_SPANS];
    subtract_extents(a, b, spans);
    for (size_t i = 0; i < DIFFERENCE_SPANS; i++) {
        PartitionScan scan = scan_rows(evaluator, spans[i]);
        IndexRow candidate;
        for (WindowEntry entry; partition_scan_next(&scan, &entry);) {
            entry.weight = sign;
            if (get_candidate(evaluator, &entry, &candidate))
                index_add(evaluator->frame_values, evaluator->partition->key, &candidate);
        }
    }
}

/* Moves the partition's indexed frame to this one, and returns its best value. */
static IndexRow best_in_index(WindowEvaluator *evaluator, const EvaluatorInput *in)
{
    MapKey key = map_key(evaluator->frames, evaluator->partition->key);
    Bytes stored;
    FrameExtent old = take_extent(
        map_get(evaluator->frames, &key, &stored) ? arena_copy(in->arena, stored) : (Bytes){ 0 });
    index_difference(evaluator, in->extent, &old, 1);
    index_difference(evaluator, &old, in->extent, -1);
    evaluator->item.len = 0;
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        buf_put_sized(&evaluator->item, in->extent->spans[i].from);
        buf_put_sized(&evaluator->item, in->extent->spans[i].to);
    }
    map_put(evaluator->frames, &key, buf_bytes(&evaluator->item));
    IndexRow best = { 0 };
    index_seek(evaluator->frame_values, evaluator->partition->key, best_end(evaluator), &best);
    return best;
}

static Value compute_extreme(WindowEvaluator *evaluator, const EvaluatorInput *in)
{
    Bytes state = in->previous->state;
    ExtremeSearch search = { .best.weight = state.len > 0 };
    search.best.order = take_sized(&state);
    search.best.payload = state;

    RowSpan spans[DIFFERENCE_SPANS];
    subtract_extents(in->extent, &in->previous->extent, spans);
    update_search(evaluator, &search, spans, DIFFERENCE_SPANS, 1);
    subtract_extents(&in->previous->extent, in->extent, spans);
    update_search(evaluator, &search, spans, DIFFERENCE_SPANS, -1);
    if (search.lost && is_narrow(evaluator, in->extent)) {
        search = (ExtremeSearch){ 0 };
        update_search(evaluator, &search, in->extent->spans, FRAME_SPANS, 1);
    } else if (search.lost) {
        search.best = best_in_index(evaluator, in);
    }
    if (!search.best.weight)
        return VALUE_NULL;
    buf_put_sized(in->state, search.best.order);
    buf_put_bytes(in->state, search.best.payload);
    return value_copy(in->arena, value_decode(evaluator->types[0], &search.best.payload));
}

static bool compute_list_aggregate(WindowEvaluator *evaluator, const EvaluatorInput *in, Value *out,
                                   Error *err)
{
    AggregateInput *inputs = NULL;
    size_t count = 0;
    for (size_t i = 0; i < FRAME_SPANS; i++) {
        PartitionScan scan = scan_rows(evaluator, in->extent->spans[i]);
        for (WindowEntry entry; partition_scan_next(&scan, &entry);) {
            AggregateInput input = { .weight = 1 };
            if (!get_args(evaluator, &entry, input.args))
                continue;
            for (size_t arg = 0; arg < AGGREGATE_MAX_ARGS; arg++)
                input.args[arg] = value_copy(in->arena, input.args[arg]);
            *ARENA_PUSH(in->arena, inputs, count) = input;
        }
    }
    AggregateInputList input_list = { .types = evaluator->types,
                                      .inputs = inputs,
                                      .count = count,
                                      .zone = op_eval(evaluator->partition->op, NULL).zone,
                                      .arena = in->arena };
    *out = VALUE_NULL;
    return count == 0 || evaluator->plan->aggregate->collect(&input_list, out, err);
}

bool evaluator_compute(WindowEvaluator *evaluator, const EvaluatorInput *in, Value *out, Error *err)
{
    const Aggregate *aggregate = evaluator->plan->aggregate;
    switch (evaluator->plan->function) {
    case WINDOW_ROW_NUMBER:
    case WINDOW_RANK:
    case WINDOW_DENSE_RANK:
        *out = compute_rank(evaluator, in);
        break;
    case WINDOW_LAG:
    case WINDOW_LEAD:
        *out = compute_shift(evaluator, in);
        break;
    case WINDOW_NTH_VALUE:
        return compute_nth(evaluator, in, out, err);
    case WINDOW_LAST_VALUE:
        *out = compute_last(evaluator, in);
        break;
    case WINDOW_AGGREGATE:
        if (aggregate->kind == AGGREGATE_FOLD)
            return compute_fold(evaluator, in, out, err);
        if (!is_extreme(aggregate))
            return compute_list_aggregate(evaluator, in, out, err);
        *out = compute_extreme(evaluator, in);
        break;
    }
    return true;
}
