/*
 * This operator implements INTERSECT and EXCEPT, with and without ALL.
 *
 * The whole row is the key. Under it are stored how many copies each input has, and the bag of the
 * left input's spellings. The counts give the row's weight in the result, and the least spelling is
 * the one that is output. A change costs one lookup, however many copies there are.
 */
#include "freshet/ops/bag.h"
#include "freshet/ops/op.h"
#include "freshet/types/row.h"

enum { LEFT, RIGHT, SIDES };

typedef struct OverlapOp {
    Op op;
    Map *rows;
    Buf encoded, bag;
} OverlapOp;

typedef struct Tally {
    int64_t counts[SIDES];
    Bytes spellings;
} Tally;

static void overlap_open(Op *op)
{
    ((OverlapOp *)op)->rows = op_map(op, "rows");
}

static void overlap_close(Op *op)
{
    buf_free(&((OverlapOp *)op)->encoded);
    buf_free(&((OverlapOp *)op)->bag);
}

/* Returns the row as it appears in the result, with a weight of 0 if it does not appear. */
static BagItem result_of(OverlapPlan plan, Tally tally)
{
    int64_t left = tally.counts[LEFT], right = tally.counts[RIGHT];
    if (!plan.all) {
        left = left > 0;
        right = right > 0;
    }
    BagItem shown = { 0 };
    bag_take(&tally.spellings, &shown);
    shown.weight = plan.except ? MAX(left - right, 0) : MIN(left, right);
    return shown;
}

static Tally tally_load(OverlapOp *self, const MapKey *key)
{
    Tally tally = { 0 };
    Bytes stored;
    if (map_get(self->rows, key, &stored)) {
        tally.counts[LEFT] = take_signed(&stored);
        tally.counts[RIGHT] = take_signed(&stored);
        tally.spellings = arena_copy(&self->op.scratch, stored);
    }
    return tally;
}

static void tally_store(OverlapOp *self, const MapKey *key, const Tally *tally)
{
    if (tally->counts[LEFT] == 0 && tally->counts[RIGHT] == 0) {
        map_delete(self->rows, key);
        return;
    }
    self->encoded.len = 0;
    buf_put_signed(&self->encoded, tally->counts[LEFT]);
    buf_put_signed(&self->encoded, tally->counts[RIGHT]);
    buf_put_bytes(&self->encoded, tally->spellings);
    map_put(self->rows, key, buf_bytes(&self->encoded));
}

static MapKey *keys_of(OverlapOp *self, const Delta *delta)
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

static void overlap_push(Op *op, size_t input, const Delta *delta)
{
    OverlapOp *self = (OverlapOp *)op;
    const Schema *schema = &op->plan->schema;
    const MapKey *keys = keys_of(self, delta);
    Delta out = delta_new(&op->scratch, schema->count, 2 * delta->count);
    for (size_t row = 0; row < delta->count; row++) {
        Tally tally = tally_load(self, &keys[row]);
        BagItem before = result_of(op->plan->overlap, tally);
        tally.counts[input] += delta->weights[row];
        if (input == LEFT) {
            self->encoded.len = 0;
            delta_encode(delta, schema, row, &self->encoded);
            bag_add(tally.spellings, (BagItem){ buf_bytes(&self->encoded), delta->weights[row] },
                    &self->bag);
            tally.spellings = arena_copy(&op->scratch, buf_bytes(&self->bag));
        }
        tally_store(self, &keys[row], &tally);
        append_change(&out, schema, before, result_of(op->plan->overlap, tally));
    }
    op_emit(op, &out);
}

const OpClass op_overlap = {
    .size = sizeof(OverlapOp),
    .open = overlap_open,
    .push = overlap_push,
    .close = overlap_close,
};
