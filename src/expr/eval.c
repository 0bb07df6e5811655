/*
 * Evaluates expressions over the rows of a delta. Each node is computed for a selection of the
 * rows. Its result is a column as long as the input, in which only the selected rows are set. A row
 * that fails yields NULL.
 *
 * The lengths of arguments and results are added up as work, and each time there has been enough,
 * the evaluation checks its memory and its watch. Numbers and times have no length, so they never
 * cause a check.
 */
#include "freshet/expr/eval.h"

#include "freshet/expr/function.h"

typedef struct RowSelection {
    uint32_t *rows; /* NULL for all rows */
    size_t count;
} RowSelection;

/*
 * The result of a node. A row's value is values[row & mask], so a mask of 0 gives every row the
 * same value.
 */
typedef struct EvalColumn {
    Value *values;
    size_t mask;
} EvalColumn;

static EvalColumn evaluate(Eval *eval, const Expr *expr, RowSelection selection);

static inline size_t row_at(RowSelection selection, size_t index)
{
    return selection.rows ? selection.rows[index] : index;
}

static inline Value *operand_at(EvalColumn operand, size_t row)
{
    return &operand.values[row & operand.mask];
}

static Value *column_new(Eval *eval)
{
    return arena_alloc(eval->arena, eval->input->count * sizeof(Value));
}

static uint32_t *rows_new(Eval *eval, size_t count)
{
    return arena_alloc(eval->arena, count * sizeof(uint32_t));
}

__attribute__((cold)) static void fail_row(Eval *eval, size_t row, Error *err, Value *out)
{
    if (!eval->failures)
        eval->failures = ARENA_NEW(eval->arena, const char *, eval->input->count);
    if (!eval->failures[row])
        eval->failures[row] = arena_strdup(eval->arena, err->message);
    error_clear(err);
    *out = VALUE_NULL;
}

static void check_size(Eval *eval)
{
    if (eval->max_bytes && eval->input->count > 1 &&
        MAX(eval->result_bytes, eval->arena->size) > eval->max_bytes)
        eval->is_stopped = eval->is_too_large = true;
}

static bool may_go_on(const Eval *eval, Error *err)
{
    if (eval->is_stopped)
        return error_set(err, SQLSTATE_CANCELED, "the evaluation was stopped");
    return eval->result_bytes <= EVAL_ROW_MAX_BYTES || eval->input->count > 1 ||
           error_set(err, SQLSTATE_LIMIT_EXCEEDED,
                     "the values computed for one row are larger than the limit of %zu bytes",
                     EVAL_ROW_MAX_BYTES);
}

bool function_check_work(FunctionCall *call)
{
    Eval *eval = call->eval;
    call->work = 0;
    if (!eval)
        return true;
    check_size(eval);
    if (!eval->is_stopped && eval->watch && !eval->watch->should_go_on(eval->watch))
        eval->is_stopped = true;
    return may_go_on(eval, call->err);
}

__attribute__((cold)) static void fail_rows_from(Eval *eval, RowSelection selection, size_t index,
                                                 Value *out)
{
    Error err = { 0 };
    for (; index < selection.count && !may_go_on(eval, &err); index++)
        fail_row(eval, row_at(selection, index), &err, &out[row_at(selection, index)]);
}

/* Inlined with a constant `count` for the usual calls, so that the inner loop unrolls. */
__attribute__((always_inline)) static inline void call_rows(Eval *eval, const Expr *expr,
                                                            RowSelection selection, size_t count,
                                                            EvalColumn *operands, Value *args,
                                                            Value *out)
{
    for (size_t i = 0; i < count; i++)
        operands[i] = evaluate(eval, expr->args[i], selection);

    if (eval->is_stopped || (eval->result_bytes > EVAL_ROW_MAX_BYTES && eval->input->count == 1)) {
        fail_rows_from(eval, selection, 0, out);
        return;
    }
    const Function *function = expr->function;
    bool strict = function_is_strict(function);
    Error err = { 0 };
    FunctionCall call = { .expr = expr,
                          .variant = function->variant,
                          .zone = eval->zone,
                          .ids = eval->ids,
                          .arena = eval->arena,
                          .err = &err,
                          .eval = eval };
    for (size_t index = 0; index < selection.count; index++) {
        size_t row = row_at(selection, index);
        bool any_null = false;
        size_t arg_bytes = 0;
        for (size_t i = 0; i < count; i++) {
            const Value *arg = operand_at(operands[i], row);
            any_null |= arg->null;
            arg_bytes += arg->len;
            args[i] = *arg;
        }
        if (any_null && strict)
            out[row] = VALUE_NULL;
        else if (!function->eval(&call, args, &out[row]))
            fail_row(eval, row, &err, &out[row]);
        if (!(arg_bytes | out[row].len))
            continue;
        eval->result_bytes += out[row].len;
        if (!function_count_work(&call, arg_bytes + out[row].len)) {
            error_clear(&err);
            fail_rows_from(eval, selection, index, out);
            break;
        }
    }
    buf_free(&call.scratch);
    arena_free(&call.cache);
}

static void eval_call(Eval *eval, const Expr *expr, RowSelection selection, Value *out)
{
    size_t count = expr->function->flags & FN_LIST ? 1 : expr->arg_count;
    EvalColumn operands[2];
    Value args[2];
    if (count == 1)
        call_rows(eval, expr, selection, 1, operands, args, out);
    else if (count == 2)
        call_rows(eval, expr, selection, 2, operands, args, out);
    else
        call_rows(eval, expr, selection, count, ARENA_NEW(eval->arena, EvalColumn, count),
                  ARENA_NEW(eval->arena, Value, count), out);
}

/* A row leaves `open` at the first argument that decides its result: false for AND, true for OR. */
static void eval_logic(Eval *eval, const Expr *expr, RowSelection open, Value *out)
{
    int64_t decisive = expr->kind == EXPR_OR;
    uint32_t *undecided = rows_new(eval, open.count);
    for (size_t i = 0; i < expr->arg_count && open.count; i++) {
        EvalColumn arg = evaluate(eval, expr->args[i], open);
        size_t kept = 0;
        for (size_t index = 0; index < open.count; index++) {
            size_t row = row_at(open, index);
            const Value *value = operand_at(arg, row);
            bool decided = !value->null && value->i == decisive;
            if (i == 0 || decided || value->null)
                out[row] = *value;
            undecided[kept] = (uint32_t)row;
            kept += !decided;
        }
        open = (RowSelection){ undecided, kept };
    }
}

static void eval_coalesce(Eval *eval, const Expr *expr, RowSelection open, Value *out)
{
    uint32_t *still_null = rows_new(eval, open.count);
    for (size_t i = 0; i < expr->arg_count && open.count; i++) {
        EvalColumn arg = evaluate(eval, expr->args[i], open);
        size_t kept = 0;
        for (size_t index = 0; index < open.count; index++) {
            size_t row = row_at(open, index);
            out[row] = *operand_at(arg, row);
            still_null[kept] = (uint32_t)row;
            kept += out[row].null;
        }
        open = (RowSelection){ still_null, kept };
    }
}

static void eval_into(Eval *eval, const Expr *expr, RowSelection selection, Value *out)
{
    if (selection.count == 0)
        return;
    EvalColumn result = evaluate(eval, expr, selection);
    for (size_t index = 0; index < selection.count; index++) {
        size_t row = row_at(selection, index);
        out[row] = *operand_at(result, row);
    }
}

static void eval_case(Eval *eval, const Expr *expr, RowSelection open, Value *out)
{
    uint32_t *taken = rows_new(eval, open.count);
    uint32_t *passed = rows_new(eval, open.count);
    for (size_t i = 0; i + 1 < expr->arg_count && open.count; i += 2) {
        EvalColumn condition = evaluate(eval, expr->args[i], open);
        size_t taken_count = 0;
        size_t passed_count = 0;
        for (size_t index = 0; index < open.count; index++) {
            size_t row = row_at(open, index);
            const Value *value = operand_at(condition, row);
            bool holds = !value->null && value->i;
            taken[taken_count] = passed[passed_count] = (uint32_t)row;
            taken_count += holds;
            passed_count += !holds;
        }
        eval_into(eval, expr->args[i + 1], (RowSelection){ taken, taken_count }, out);
        open = (RowSelection){ passed, passed_count };
    }
    eval_into(eval, expr->args[expr->arg_count - 1], open, out);
}

static EvalColumn evaluate(Eval *eval, const Expr *expr, RowSelection selection)
{
    if (expr->kind == EXPR_CONST)
        return (EvalColumn){ (Value *)&expr->value, 0 };
    if (expr->kind == EXPR_COLUMN)
        return (EvalColumn){ eval->input->columns[expr->column], SIZE_MAX };
    if (expr->kind == EXPR_CALL && (expr->function->flags & FN_IDENTITY))
        return evaluate(eval, expr->args[0], selection);

    Value *out = column_new(eval);
    if (expr->kind == EXPR_CALL)
        eval_call(eval, expr, selection, out);
    else if (expr->kind == EXPR_CASE)
        eval_case(eval, expr, selection, out);
    else if (expr->kind == EXPR_COALESCE)
        eval_coalesce(eval, expr, selection, out);
    else
        eval_logic(eval, expr, selection, out);
    return (EvalColumn){ out, SIZE_MAX };
}

Value *expr_eval(Eval *eval, const Expr *expr)
{
    size_t count = eval->input->count;
    EvalColumn result = evaluate(eval, expr, (RowSelection){ NULL, count });
    if (result.mask)
        return result.values;
    /* The rows share a constant's bytes, but whoever stores them makes a copy for each. */
    eval->result_bytes += count * result.values->len;
    check_size(eval);
    Value *column = column_new(eval);
    for (size_t row = 0; row < count; row++)
        column[row] = *result.values;
    return column;
}

bool eval_failure_is_limit(const char *message)
{
    static const char *const phrases[] = { " than the limit of ", " exceeds the maximum allowed (",
                                           " needs too much work ", " returns more than " };
    bool quotes_a_value = strchr(message, '"') != NULL;
    for (size_t i = 0; !quotes_a_value && i < COUNT_OF(phrases); i++) {
        if (strstr(message, phrases[i]))
            return true;
    }
    return false;
}

static Delta slice_of(const Delta *whole, size_t first, size_t count, Arena *arena)
{
    Delta slice = { count, whole->width, whole->weights + first,
                    ARENA_NEW(arena, Value *, whole->width) };
    for (size_t i = 0; i < whole->width; i++)
        slice.columns[i] = whole->columns[i] + first;
    return slice;
}

/* A slice that proves too large is tried again much shorter, and then the slices grow back. */
bool eval_in_slices(const Eval *unused, EvalSliceFunction *function, void *context)
{
    enum { SHRINK_FACTOR = 8 };

    const Delta *whole = unused->input;
    for (size_t first = 0, wanted = whole->count;;) {
        size_t count = MIN(wanted, whole->count - first);
        Delta slice = count == whole->count ? *whole : slice_of(whole, first, count, unused->arena);
        Eval eval = *unused;
        eval.input = &slice;
        eval.max_bytes = EVAL_SLICE_BYTES;
        function(context, &eval, first);
        if (eval.is_stopped && !eval.is_too_large)
            return false;
        if (eval.is_too_large)
            wanted = MAX(count / SHRINK_FACTOR, 1);
        else if ((first += count) == whole->count)
            return true;
        else if (MAX(eval.result_bytes, eval.arena->size) < EVAL_SLICE_BYTES / 4)
            wanted *= 2;
        arena_reset(eval.arena);
    }
}
