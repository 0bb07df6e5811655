/*
 * This operator implements INTERSECT and EXCEPT, with and without ALL.
 *
 * The whole row is the key. Under it are stored how many copies each input has, and the bag of the
 * left input's representations. The counts give the row's weight in the result, and the least
 * representation is the one that is output. A change costs one lookup, however many copies there
 * are.
 */
#include "freshet/ops/bag.h"
#include "freshet/ops/op.h"
#include "freshet/types/row.h"

enum { LEFT, RIGHT, SIDES };

typedef struct IntersectExceptOp {
    Op op;
    Map *rows;
    Buf encoded, bag;
} IntersectExceptOp;

typedef struct InputCounts {
    int64_t counts[SIDES];
    Bytes representations;
} InputCounts;

static void intersect_except_open(Op *op)
{
    ((IntersectExceptOp *)op)->rows = op_map(op, "rows");
}

static void intersect_except_close(Op *op)
{
    buf_free(&((IntersectExceptOp *)op)->encoded);
    buf_free(&((IntersectExceptOp *)op)->bag);
}

/* Returns the row as it appears in the result, with a weight of 0 if it does not appear. */
static BagItem result_of(IntersectExceptPlan plan, InputCounts row_counts)
{
    int64_t left = row_counts.counts[LEFT], right = row_counts.counts[RIGHT];
    if (!plan.all) {
        left = left > 0;
        right = right > 0;
    }
    BagItem result = { 0 };
    bag_take(&row_counts.representations, &result);
    result.weight = plan.except ? MAX(left - right, 0) : MIN(left, right);
    return result;
}

static InputCounts load_counts(IntersectExceptOp *self, const MapKey *key)
{
    InputCounts row_counts = { 0 };
    Bytes stored;
    if (map_get(self->rows, key, &stored)) {
        row_counts.counts[LEFT] = take_signed(&stored);
        row_counts.counts[RIGHT] = take_signed(&stored);
        row_counts.representations = arena_copy(&self->op.scratch, stored);
    }
    return row_counts;
}

static void store_counts(IntersectExceptOp *self, const MapKey *key, const InputCounts *row_counts)
{
    if (row_counts->counts[LEFT] == 0 && row_counts->counts[RIGHT] == 0) {
        map_delete(self->rows, key);
        return;
    }
    self->encoded.len = 0;
    buf_put_signed(&self->encoded, row_counts->counts[LEFT]);
    buf_put_signed(&self->encoded, row_counts->counts[RIGHT]);
    buf_put_bytes(&self->encoded, row_counts->representations);
    map_put(self->rows, key, buf_bytes(&self->encoded));
}

static MapKey *keys_of(IntersectExceptOp *self, const Delta *delta)
{
    const Schema *schema = &self->op.plan->schema;
    MapKey *keys = ARENA_NEW(&self->op.scratch, MapKey, delta->count);
    for (size_t row = 0; row < delta->count; row++) {
        self->encoded.len = 0;
        for (size_t i = 0; i < schema->count; i++)
            key_encode(schema->columns[i].type, delta->columns[i][row], &self->encoded);
        keys[row].bytes = arena_copy(&self->op.scratch, buf_bytes(&self->encoded));
    }
    map_prepare(self->rows, keys, delta->count);
    return keys;
}

static void append_change(Delta *out, const Schema *schema, BagItem before, BagItem after)
{
    if (before.weight && after.weight && bytes_equal(before.bytes, after.bytes)) {
        after.weight -= before.weight;
        before.weight = 0;
    }
    if (before.weight)
        delta_append_encoded(out, schema, before.bytes, -before.weight);
    if (after.weight)
        delta_append_encoded(out, schema, after.bytes, after.weight);
}

static void intersect_except_push(Op *op, size_t input, const Delta *delta)
{
    IntersectExceptOp *self = (IntersectExceptOp *)op;
    const Schema *schema = &op->plan->schema;
    const MapKey *keys = keys_of(self, delta);
    Delta out = delta_new(&op->scratch, schema->count, 2 * delta->count);
    for (size_t row = 0; row < delta->count; row++) {
        InputCounts row_counts = load_counts(self, &keys[row]);
        BagItem before = result_of(op->plan->intersect_except, row_counts);
        row_counts.counts[input] += delta->weights[row];
        if (input == LEFT) {
            self->encoded.len = 0;
            delta_encode(delta, schema, row, &self->encoded);
            bag_add(row_counts.representations,
                    (BagItem){ buf_bytes(&self->encoded), delta->weights[row] }, &self->bag);
            row_counts.representations = arena_copy(&op->scratch, buf_bytes(&self->bag));
        }
        store_counts(self, &keys[row], &row_counts);
        append_change(&out, schema, before, result_of(op->plan->intersect_except, row_counts));
    }
    op_emit(op, &out);
}

const OpClass op_intersect_except = {
    .size = sizeof(IntersectExceptOp),
    .open = intersect_except_open,
    .push = intersect_except_push,
    .close = intersect_except_close,
};
