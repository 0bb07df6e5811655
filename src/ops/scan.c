/* The leaves of a plan: a source's changes, and the single row of a SELECT without FROM. */
#include "freshet/ops/op.h"
#include "freshet/state/map.h"

static void scan_push(Op *op, size_t input, const Delta *delta)
{
    (void)input;
    op_emit(op, delta);
}

const OpClass op_scan = { .size = sizeof(Op), .push = scan_push };

typedef struct OneRow {
    Op op;
    Map *emitted; /* holds one key once the row is out */
} OneRow;

static void one_row_open(Op *op)
{
    ((OneRow *)op)->emitted = op_map(op, "emitted");
}

static void one_row_flush(Op *op)
{
    Map *emitted = ((OneRow *)op)->emitted;
    if (map_count(emitted))
        return;
    MapKey key = map_key(emitted, bytes_str(""));
    map_put(emitted, &key, bytes_str(""));
    op_emit(op, &(Delta){ .count = 1, .weights = (int64_t[]){ 1 } });
}

const OpClass op_one_row = { .size = sizeof(OneRow), .open = one_row_open, .flush = one_row_flush };
