/*
 * This operator is a filter that compares a column with a moving bound, such as `now() - interval
 * '1 hour'`.
 *
 * All rows are kept in an index, sorted by that column. When the bound moves, its old and new
 * values divide the index into five ranges: below both, equal to the lower, between them, equal to
 * the higher, and above both. Within a range, either all rows pass or none does, both before and
 * after the move. Only the ranges whose answer changes are read, so the work is proportional to the
 * rows that enter or leave the result.
 *
 * The bound moves at the flush. Until then, rows are compared with the old bound.
 */
#include "freshet/ops/bag.h"
#include "freshet/ops/op.h"
#include "freshet/state/index.h"
#include "freshet/types/row.h"

enum { ROWS_INPUT, BOUND_INPUT };

static const Bytes no_bytes = { (const uint8_t *)"", 0 };

typedef struct ThresholdOp {
    Op op;
    Index *rows;
    Map *stored_bound;
    Buf bound;      /* in key form; empty if it is NULL or there is none */
    Buf candidates; /* the bag of the second input's values; it has at most one at a flush */
    Buf encoded;
} ThresholdOp;

static void threshold_open(Op *op)
{
    ThresholdOp *self = (ThresholdOp *)op;
    self->rows = op_index(op, "rows");
    self->stored_bound = op_map(op, "bound");
    MapKey key = map_key(self->stored_bound, no_bytes);
    Bytes stored;
    if (map_get(self->stored_bound, &key, &stored) && stored.len) {
        buf_put_bytes(&self->bound, stored);
        bag_add(no_bytes, (BagItem){ buf_bytes(&self->bound), 1 }, &self->candidates);
    }
}

static void threshold_close(Op *op)
{
    ThresholdOp *self = (ThresholdOp *)op;
    buf_free(&self->bound);
    buf_free(&self->candidates);
    buf_free(&self->encoded);
}

static bool passes(const ThresholdOp *self, Bytes key, Bytes bound)
{
    if (bound.len == 0)
        return false;
    int order = bytes_compare(key, bound);
    unsigned side = order < 0 ? PASS_BELOW : order > 0 ? PASS_ABOVE : PASS_EQUAL;
    return self->op.plan->threshold.passing & side;
}

static void push_rows(ThresholdOp *self, const Delta *delta)
{
    Op *op = &self->op;
    const ThresholdPlan *plan = &op->plan->threshold;
    uint32_t *kept = ARENA_NEW(&op->scratch, uint32_t, delta->count);
    size_t count = 0;
    for (size_t i = 0; i < delta->count; i++) {
        Value value = delta->columns[plan->column][i];
        if (value.null)
            continue;
        self->encoded.len = 0;
        key_encode_ordered(plan->type, value, (KeyOrder){ 0 }, &self->encoded);
        size_t key_len = self->encoded.len;
        delta_encode(delta, &op->plan->schema, i, &self->encoded);
        IndexRow row = { .payload = buf_bytes(&self->encoded), .weight = delta->weights[i] };
        row.order = take_bytes(&row.payload, key_len);
        index_add(self->rows, no_bytes, &row);
        if (passes(self, row.order, buf_bytes(&self->bound)))
            kept[count++] = (uint32_t)i;
    }
    Delta selected = delta_select(&op->scratch, delta, kept, count);
    op_emit(op, &selected);
}

static void push_bounds(ThresholdOp *self, const Delta *delta)
{
    for (size_t i = 0; i < delta->count; i++) {
        if (delta->columns[0][i].null)
            continue;
        self->encoded.len = 0;
        key_encode_ordered(self->op.plan->threshold.type, delta->columns[0][i], (KeyOrder){ 0 },
                           &self->encoded);
        Bytes before = arena_copy(&self->op.scratch, buf_bytes(&self->candidates));
        bag_add(before, (BagItem){ buf_bytes(&self->encoded), delta->weights[i] },
                &self->candidates);
    }
}

static void threshold_push(Op *op, size_t input, const Delta *delta)
{
    if (input == ROWS_INPUT)
        push_rows((ThresholdOp *)op, delta);
    else
        push_bounds((ThresholdOp *)op, delta);
}

/* Emits the rows from `from` up to but not including `end`, which is empty for no end. */
static void emit_range(ThresholdOp *self, Bytes from, Bytes end, int64_t sign)
{
    const Schema *schema = &self->op.plan->schema;
    /* one for this slice, and one for the last row of the previous slice */
    Arena slices[2] = { 0 };
    IndexRow row = { .order = from, .payload = no_bytes };
    IndexSeek seek = INDEX_AT_OR_AFTER;
    for (size_t slice = 0, count = DELTA_ROWS; count == DELTA_ROWS; slice++) {
        Arena *arena = &slices[slice % 2];
        arena_reset(arena);
        Delta out = delta_new(arena, schema->count, DELTA_ROWS);
        while (out.count < DELTA_ROWS && index_seek(self->rows, no_bytes, seek, &row) &&
               (end.len == 0 || bytes_compare(row.order, end) < 0)) {
            row.order = arena_copy(arena, row.order);
            row.payload = arena_copy(arena, row.payload);
            delta_append_encoded(&out, schema, row.payload, sign * row.weight);
            seek = INDEX_AFTER;
            op_allow_eviction(&self->op);
        }
        count = out.count;
        op_emit(&self->op, &out);
    }
    arena_free(&slices[0]);
    arena_free(&slices[1]);
}

/* No key is a prefix of another, so the result sorts between `key` and every greater key. */
static Bytes just_above(Arena *arena, Bytes key)
{
    return bytes_of(memcpy(arena_zalloc(arena, key.len + 1), key.data, key.len), key.len + 1);
}

static void move_bound(ThresholdOp *self, Bytes before, Bytes after)
{
    Arena *scratch = &self->op.scratch;
    bool rises = bytes_compare(before, after) < 0;
    Bytes high = rises ? after : before, low = rises ? before : after;
    bool has_one_bound = low.len == 0;
    /* Each range starts at one of these keys, which compares with both bounds as its rows do. */
    const Bytes starts[] = { no_bytes,
                             low,
                             has_one_bound ? low : just_above(scratch, low),
                             high,
                             just_above(scratch, high),
                             no_bytes };
    for (size_t i = has_one_bound ? 2 : 0; i + 1 < COUNT_OF(starts); i++) {
        Bytes start = starts[i].len ? starts[i] : no_bytes;
        int64_t sign = passes(self, start, after) - passes(self, start, before);
        if (sign)
            emit_range(self, start, starts[i + 1], sign);
    }
}

static void threshold_flush(Op *op)
{
    ThresholdOp *self = (ThresholdOp *)op;
    Bytes candidates = buf_bytes(&self->candidates);
    BagItem next = { .bytes = no_bytes };
    bag_take(&candidates, &next);
    if (bytes_equal(next.bytes, buf_bytes(&self->bound)))
        return;
    move_bound(self, self->bound.len ? buf_bytes(&self->bound) : no_bytes, next.bytes);
    self->bound.len = 0;
    buf_put_bytes(&self->bound, next.bytes);
    MapKey key = map_key(self->stored_bound, no_bytes);
    map_put(self->stored_bound, &key, next.bytes);
}

const OpClass op_threshold = {
    .size = sizeof(ThresholdOp),
    .open = threshold_open,
    .push = threshold_push,
    .flush = threshold_flush,
    .close = threshold_close,
};
