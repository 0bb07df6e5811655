/* Measures expressions, splits conditions, and rewrites expressions to read other columns. */
#include "sql/planner.h"

enum { CONSTANT_BYTES_PER_NODE = 64 };

typedef struct ExprSize {
    size_t size;
    size_t depth;
} ExprSize;

size_t expr_list_find_or_add(Arena *arena, ExprList *list, const Expr *expr)
{
    for (size_t i = 0; i < list->count; i++) {
        if (expr_equal(list->items[i], expr))
            return i;
    }
    *ARENA_PUSH(arena, list->items, list->count) = expr;
    return list->count - 1;
}

const Expr *rewrite_expr(ExprContext *cx, const Expr *expr, RewriteRule *rule, void *context)
{
    const Expr *replacement = rule(expr, context);
    if (replacement)
        return replacement;
    const Expr **args = NULL;
    for (size_t i = 0; i < expr->arg_count; i++) {
        const Expr *arg = rewrite_expr(cx, expr->args[i], rule, context);
        if (arg != expr->args[i] && !args) {
            args = ARENA_NEW(cx->arena, const Expr *, expr->arg_count);
            memcpy(args, expr->args, expr->arg_count * sizeof *args);
        }
        if (args)
            args[i] = arg;
    }
    return args ? expr_with_args(cx, expr, args) : expr;
}

static const Expr *replace_column(const Expr *expr, void *context)
{
    if (expr->kind != EXPR_COLUMN)
        return NULL;
    const Expr *replacement = ((const Expr **)context)[expr->column];
    bool same = replacement->kind == EXPR_COLUMN && replacement->column == expr->column &&
                replacement->nullable == expr->nullable;
    return same ? expr : replacement;
}

const Expr *rewrite_columns(ExprContext *cx, const Expr *expr, const Expr **columns)
{
    return rewrite_expr(cx, expr, replace_column, columns);
}

/* If `columns` is given, measures the expression as if column i had the size columns[i]. */
static ExprSize measure(const Expr *expr, const ExprSize *columns, size_t limit)
{
    if (expr->kind == EXPR_COLUMN && columns)
        return columns[expr->column];
    ExprSize measured = { .size = 1, .depth = 1 };
    if (expr->kind == EXPR_CONST)
        measured.size += expr->value.len / CONSTANT_BYTES_PER_NODE;
    for (size_t i = 0; i < expr->arg_count && measured.size <= limit; i++) {
        ExprSize arg = measure(expr->args[i], columns, limit - measured.size);
        measured.size += arg.size;
        measured.depth = MAX(measured.depth, arg.depth + 1);
    }
    return measured;
}

size_t rewrite_size(const Expr *expr, size_t limit)
{
    return measure(expr, NULL, limit).size;
}

bool rewrite_can_inline(Arena *arena, ExprList exprs, ExprList columns)
{
    ExprSize *column_sizes = ARENA_NEW(arena, ExprSize, columns.count);
    for (size_t i = 0; i < columns.count; i++)
        column_sizes[i] = measure(columns.items[i], NULL, MAX_INLINED_SIZE);
    size_t size = 0;
    for (size_t i = 0; i < exprs.count; i++) {
        ExprSize measured = measure(exprs.items[i], column_sizes, MAX_INLINED_SIZE);
        size += measured.size;
        if (size > MAX_INLINED_SIZE || measured.depth > MAX_EXPR_DEPTH)
            return false;
    }
    return true;
}

void rewrite_mark_columns(const Expr *expr, bool *used)
{
    if (expr->kind == EXPR_COLUMN)
        used[expr->column] = true;
    for (size_t i = 0; i < expr->arg_count; i++)
        rewrite_mark_columns(expr->args[i], used);
}

bool rewrite_reads_among(const Expr *expr, size_t first, size_t end)
{
    bool reads = expr->kind == EXPR_COLUMN && expr->column >= first && expr->column < end;
    for (size_t i = 0; !reads && i < expr->arg_count; i++)
        reads = rewrite_reads_among(expr->args[i], first, end);
    return reads;
}

static bool is_constant(const Expr *expr, bool truth)
{
    return expr->kind == EXPR_CONST && !expr->value.null && (expr->value.i != 0) == truth;
}

const Expr *rewrite_is_true(ExprContext *cx, const Expr *condition)
{
    if (!condition->nullable)
        return condition;
    const Expr *args[] = { condition, expr_const(cx, type_of(TYPE_BOOL), value_int(false)) };
    return expr_coalesce(cx, args, COUNT_OF(args));
}

void rewrite_split(Arena *arena, const Expr *condition, ExprList *out)
{
    if (condition->kind == EXPR_AND) {
        for (size_t i = 0; i < condition->arg_count; i++)
            rewrite_split(arena, condition->args[i], out);
    } else if (condition->kind == EXPR_COALESCE && condition->arg_count == 2 &&
               is_constant(condition->args[1], false)) {
        rewrite_split(arena, condition->args[0], out);
    } else if (!is_constant(condition, true)) {
        *ARENA_PUSH(arena, out->items, out->count) = condition;
    }
}
