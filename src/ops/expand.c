/*
 * This operator calls a set-returning function for each input row. It has no state: a retraction
 * yields the same rows as its insertion did, or fails in the same way.
 *
 * A call that fails must emit no rows, but the rows of a long call cannot all be buffered. So a
 * call first runs into the space that is left in the output slice, and drops what does not fit. If
 * it succeeds but did not fit, it runs again, and this time emits each slice as it fills. A slice
 * is also full when its values are large, since every row repeats those of the input row.
 */
#include "freshet/expr/set_function.h"
#include "freshet/ops/op.h"

enum { SLICE_CAPACITY = 2 * DELTA_ROWS };

typedef struct ExpandRun {
    SetFunctionCall call;
    Op *op;
    Delta out;
    Value *row; /* the input's columns, the function's, and the ordinality */
    size_t input_width;
    int64_t weight;
    int64_t yielded; /* rows returned so far by the current call */
    bool streaming;
    size_t input_bytes; /* the length of the input row's values */
    size_t out_bytes;   /* and of all those in `out` */
    bool has_dropped;   /* the current call has not fitted */
    Arena values;       /* what the function allocates for the rows in `out` */
} ExpandRun;

static void emit_if_full(ExpandRun *run)
{
    if (run->out.count < DELTA_ROWS && run->out_bytes < EVAL_SLICE_BYTES / 2)
        return;
    op_emit(run->op, &run->out);
    run->out.count = run->out_bytes = 0;
    arena_reset(&run->values);
}

/* Fails without an error if the table is cancelled. */
static bool add_output_row(SetFunctionCall *call, const Value *values)
{
    ExpandRun *run = (ExpandRun *)call;
    if (++run->yielded > SET_MAX_ROWS)
        return error_set(call->err, SQLSTATE_LIMIT_EXCEEDED, "%s returns more than %d rows",
                         call->expr->function->name, SET_MAX_ROWS);
    if (run->out.count == SLICE_CAPACITY || run->out_bytes > EVAL_SLICE_BYTES) {
        run->has_dropped = true;
        return op_allow_eviction(run->op);
    }
    size_t last = run->out.width - 1;
    run->out_bytes += run->input_bytes;
    for (size_t i = run->input_width; i < last; i++) {
        run->row[i] = values[i - run->input_width];
        run->out_bytes += run->row[i].len;
    }
    run->row[last] = value_int(run->yielded);
    delta_append(&run->out, run->row, run->weight);
    if (!run->streaming)
        return true;
    emit_if_full(run);
    return op_allow_eviction(run->op);
}

static bool run_call(ExpandRun *run, const Value *args, bool streaming)
{
    const SetFunction *function = set_function_of(run->call.expr);
    run->yielded = 0;
    run->streaming = streaming;
    run->has_dropped = false;
    for (size_t i = 0; i < (function->takes_nulls ? 1 : run->call.expr->arg_count); i++) {
        if (args[i].null)
            return true;
    }
    return function->rows(&run->call, args);
}

static void expand_row(ExpandRun *run, const Value *args)
{
    Op *op = run->op;
    size_t start = run->out.count, start_bytes = run->out_bytes;
    if (!run_call(run, args, false)) {
        run->out.count = start;
        if (error_is_set(run->call.err))
            op_fail(op, &op->plan->inputs[0]->schema, run->row, run->weight,
                    run->call.err->message);
        error_clear(run->call.err);
    } else if (run->has_dropped) {
        run->out.count = start;
        run->out_bytes = start_bytes;
        run_call(run, args, true);
    } else if (run->yielded == 0 && op->plan->expand.pads) {
        for (size_t i = run->input_width; i < run->out.width; i++)
            run->row[i] = VALUE_NULL;
        delta_append(&run->out, run->row, run->weight);
    }
    emit_if_full(run);
}

static void expand_slice(void *context, Eval *eval, size_t first)
{
    (void)first;
    Op *op = context;
    const Delta *delta = eval->input;
    const Expr *call = op->plan->expand.call;
    Value **columns = ARENA_NEW(&op->scratch, Value *, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++)
        columns[i] = expr_eval(eval, call->args[i]);
    if (eval->is_stopped)
        return;

    Error err = { 0 };
    ExpandRun run = { .call = { call, eval->zone, &run.values, &err, add_output_row },
                      .op = op,
                      .out = delta_new(&op->scratch, op->plan->schema.count, SLICE_CAPACITY),
                      .row = ARENA_NEW(&op->scratch, Value, op->plan->schema.count),
                      .input_width = delta->width };
    for (size_t row = 0; row < delta->count && op_allow_eviction(op); row++) {
        if (op_handle_failed_row(op, eval, row))
            continue;
        Value args[FUNCTION_MAX_ARGS] = { 0 };
        for (size_t i = 0; i < call->arg_count; i++)
            args[i] = columns[i][row];
        delta_get(delta, row, run.row);
        run.weight = delta->weights[row];
        run.input_bytes = 0;
        for (size_t i = 0; i < delta->width; i++)
            run.input_bytes += run.row[i].len;
        expand_row(&run, args);
    }
    op_emit(op, &run.out);
    arena_free(&run.values);
}

static void expand_push(Op *op, size_t input, const Delta *delta)
{
    (void)input;
    Eval eval = op_eval(op, delta);
    eval_in_slices(&eval, expand_slice, op);
}

const OpClass op_expand = { .size = sizeof(Op), .push = expand_push };
