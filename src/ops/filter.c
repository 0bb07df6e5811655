/*
 * This operator implements WHERE and HAVING. It has no state, because a retraction passes exactly
 * when its insertion did.
 */
#include "freshet/ops/op.h"

static void filter_slice(void *context, Eval *eval, size_t first)
{
    (void)first;
    Op *op = context;
    const Value *condition = expr_eval(eval, op->plan->condition);
    if (!eval->is_stopped)
        op_emit_evaluated(op, eval, condition, eval->input);
}

static void filter_push(Op *op, size_t input, const Delta *delta)
{
    (void)input;
    Eval eval = op_eval(op, delta);
    eval_in_slices(&eval, filter_slice, op);
}

const OpClass op_filter = { .size = sizeof(Op), .push = filter_push };
