/*
 * This operator evaluates a SELECT list. It has no state, and does not copy a column that it only
 * passes on.
 */
#include "freshet/ops/op.h"

static void project_slice(void *context, Eval *eval, size_t first)
{
    (void)first;
    Op *op = context;
    Delta output = *eval->input;
    output.width = op->plan->schema.count;
    output.columns = ARENA_NEW(&op->scratch, Value *, output.width);
    for (size_t i = 0; i < output.width; i++)
        output.columns[i] = expr_eval(eval, op->plan->exprs[i]);
    if (!eval->is_stopped)
        op_emit_evaluated(op, eval, NULL, &output);
}

static void project_push(Op *op, size_t input, const Delta *delta)
{
    (void)input;
    Eval eval = op_eval(op, delta);
    eval_in_slices(&eval, project_slice, op);
}

const OpClass op_project = { .size = sizeof(Op), .push = project_push };
