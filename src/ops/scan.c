/* These operators compute nothing: they emit a source's changes, UNION ALL, or constant rows. */
#include "freshet/ops/op.h"
#include "freshet/state/map.h"

static void pass_on(Op *op, size_t input, const Delta *delta)
{
    (void)input;
    op_emit(op, delta);
}

const OpClass op_scan = { .size = sizeof(Op), .push = pass_on };
const OpClass op_union = { .size = sizeof(Op), .push = pass_on };

typedef struct ValuesOp {
    Op op;
    Map *emitted; /* holds one key once the rows have been emitted */
} ValuesOp;

static void values_open(Op *op)
{
    ((ValuesOp *)op)->emitted = op_map(op, "emitted");
}

static void values_flush(Op *op)
{
    Map *emitted = ((ValuesOp *)op)->emitted;
    if (map_count(emitted))
        return;
    MapKey key = map_key(emitted, bytes_str(""));
    map_put(emitted, &key, bytes_str(""));

    size_t count = op->plan->kind == PLAN_VALUES ? op->plan->values.count : 1;
    Delta slice = delta_new(&op->scratch, op->plan->schema.count, DELTA_ROWS);
    for (size_t first = 0; first < count; first += DELTA_ROWS) {
        slice.count = MIN(count - first, DELTA_ROWS);
        for (size_t i = 0; i < slice.width; i++)
            slice.columns[i] = op->plan->values.columns[i] + first;
        for (size_t row = 0; row < slice.count; row++)
            slice.weights[row] = 1;
        op_emit(op, &slice);
    }
}

const OpClass op_values = { .size = sizeof(ValuesOp), .open = values_open, .flush = values_flush };
