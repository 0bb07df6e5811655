/*
 * This operator numbers duplicate rows from 0, so that a window can tell them apart.
 *
 * Each key stores a bag of its rows. The bag has several items only if equal values are represented
 * differently. Each item gets the next run of consecutive numbers.
 */
#include "freshet/ops/bag.h"
#include "ops/ordering.h"
#include "ops/output_buffer.h"

typedef struct CopiesOp {
    Op op;
    Map *rows;
    OutputBuffer output;
    Buf key, row, bag, number;
} CopiesOp;

static void copies_open(Op *op)
{
    CopiesOp *self = (CopiesOp *)op;
    self->rows = op_map(op, "rows");
    self->output.op = op;
}

static void copies_close(Op *op)
{
    CopiesOp *self = (CopiesOp *)op;
    output_buffer_free(&self->output);
    buf_free(&self->key);
    buf_free(&self->row);
    buf_free(&self->bag);
    buf_free(&self->number);
}

/* Emits the numbers between a run's boundary and the position that `shift` moves it to. */
static void move_boundary(CopiesOp *self, Bytes row, int64_t boundary, int64_t shift, int sign)
{
    for (int64_t copy = boundary + MIN(shift, 0);
         copy < boundary + MAX(shift, 0) && !op_is_cancelled(&self->op); copy++) {
        self->number.len = 0;
        value_encode(type_of(TYPE_INT8), value_int(copy), &self->number);
        output_buffer_put(&self->output, row, buf_bytes(&self->number), shift > 0 ? sign : -sign);
    }
}

static void move_run(CopiesOp *self, BagItem run, int64_t start, int64_t shift)
{
    /* The end that gains numbers goes first, because the other end may retract the same numbers. */
    if (shift > 0)
        move_boundary(self, run.bytes, start + run.weight, shift, 1);
    move_boundary(self, run.bytes, start, shift, -1);
    if (shift < 0)
        move_boundary(self, run.bytes, start + run.weight, shift, 1);
}

static void renumber(CopiesOp *self, Bytes bag, BagItem change)
{
    int64_t start = 0;
    int64_t changed_end = 0;
    for (BagItem run; bag_take(&bag, &run); start += run.weight) {
        if (bytes_compare(run.bytes, change.bytes) <= 0)
            changed_end = start + run.weight;
        else
            move_run(self, run, start, change.weight);
    }
    move_boundary(self, change.bytes, changed_end, change.weight, 1);
}

static void copies_push(Op *op, size_t input, const Delta *delta)
{
    (void)input;
    CopiesOp *self = (CopiesOp *)op;
    for (size_t row = 0; row < delta->count; row++) {
        self->key.len = self->row.len = 0;
        ordering_put_partition(op, &op->plan->copies, delta, row, &self->key);
        delta_encode(delta, &op->plan->inputs[0]->schema, row, &self->row);
        MapKey key = map_key(self->rows, buf_bytes(&self->key));
        BagItem change = { buf_bytes(&self->row), delta->weights[row] };
        Bytes bag;
        renumber(self, map_get(self->rows, &key, &bag) ? bag : (Bytes){ 0 }, change);
        bag_add_stored(self->rows, &key, change, &self->bag);
    }
    output_buffer_emit(&self->output);
}

const OpClass op_copies = {
    .size = sizeof(CopiesOp),
    .open = copies_open,
    .push = copies_push,
    .close = copies_close,
};
