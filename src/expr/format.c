/* Writes an expression as SQL. Every operation is in parentheses, and every conversion is shown. */
#include <inttypes.h>

#include "expr_internal.h"
#include "freshet/types/collation.h"

static void format_quoted(Bytes text, uint8_t quote, Buf *out)
{
    buf_put_byte(out, quote);
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == quote)
            buf_put_byte(out, quote);
        buf_put_byte(out, text.data[i]);
    }
    buf_put_byte(out, quote);
}

static void format_const(Type type, Value value, Buf *out)
{
    if (value.null) {
        buf_put_str(out, "NULL");
    } else if (type.id == TYPE_BOOL) {
        buf_put_str(out, value.i ? "true" : "false");
        return;
    } else if (type.id == TYPE_INT4 && value.i >= 0) {
        buf_printf(out, "%" PRId64, value.i);
        return;
    } else if (type.id == TYPE_UNKNOWN) {
        format_quoted(value_bytes(value), '\'', out);
    } else {
        Buf text = { 0 };
        value_format(type, value, NULL, &text);
        format_quoted(buf_bytes(&text), '\'', out);
        buf_free(&text);
    }
    if (type.id != TYPE_UNKNOWN) {
        buf_put_str(out, "::");
        type_format(type, out);
    }
    collation_format(type.collation, out);
}

static bool needs_quotes(const char *name)
{
    return name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")] || name[0] < '_' ||
           strcmp(name, "true") == 0 || strcmp(name, "false") == 0;
}

/*
 * A column whose name is missing, or repeats an earlier column's, is followed by $ and its
 * position.
 */
static void format_column(size_t column, const Schema *input, Buf *out)
{
    const char *name = input->columns[column].name;
    bool ambiguous = !name;
    if (name) {
        if (needs_quotes(name))
            format_quoted(bytes_str(name), '"', out);
        else
            buf_put_str(out, name);
        for (size_t i = 0; i < column && !ambiguous; i++)
            ambiguous = input->columns[i].name && strcmp(input->columns[i].name, name) == 0;
    }
    if (ambiguous)
        buf_printf(out, "$%zu", column + 1);
}

/* Prints the arguments from `first` on, in parentheses. */
static void format_args(const Expr *expr, size_t first, const char *separator, const Schema *input,
                        Buf *out)
{
    buf_put_byte(out, '(');
    for (size_t i = first; i < expr->arg_count; i++) {
        if (i > first)
            buf_put_str(out, separator);
        expr_format(expr->args[i], input, out);
    }
    buf_put_byte(out, ')');
}

static void format_operator(const Expr *expr, const Schema *input, Buf *out)
{
    const Function *function = expr->function;
    buf_put_byte(out, '(');
    if (expr->arg_count == 1 && !(function->flags & FN_KEYWORD)) {
        buf_printf(out, "%s ", function->name);
        expr_format(expr->args[0], input, out);
    } else {
        expr_format(expr->args[0], input, out);
        buf_printf(out, " %s%s", function->name, expr->arg_count > 1 ? " " : "");
        if (function->flags & FN_LIST)
            format_args(expr, 1, ", ", input, out);
        else if (expr->arg_count > 1)
            expr_format(expr->args[1], input, out);
    }
    buf_put_byte(out, ')');
}

static void format_call(const Expr *expr, const Schema *input, Buf *out)
{
    const Function *function = expr->function;
    if (function->format) {
        function->format(expr, input, out);
    } else if (function->flags & FN_CAST) {
        expr_format(expr->args[0], input, out);
        buf_put_str(out, "::");
        type_format(expr->type, out);
        if (function == &cast_typmod_assigned)
            buf_put_str(out, " /* assigned */");
    } else if (function_is_operator(function) || (function->flags & FN_KEYWORD) ||
               strcmp(function->name, "NOT") == 0) {
        format_operator(expr, input, out);
    } else {
        buf_put_str(out, function->name);
        format_args(expr, 0, ", ", input, out);
    }
}

static void format_case(const Expr *expr, const Schema *input, Buf *out)
{
    buf_put_str(out, "CASE");
    for (size_t i = 0; i < expr->arg_count; i++) {
        buf_put_str(out, i + 1 == expr->arg_count ? " ELSE " : i % 2 ? " THEN " : " WHEN ");
        expr_format(expr->args[i], input, out);
    }
    buf_put_str(out, " END");
}

void expr_format(const Expr *expr, const Schema *input, Buf *out)
{
    switch (expr->kind) {
    case EXPR_CONST:
        format_const(expr->type, expr->value, out);
        break;
    case EXPR_COLUMN:
        format_column(expr->column, input, out);
        break;
    case EXPR_CALL:
        format_call(expr, input, out);
        break;
    case EXPR_AND:
    case EXPR_OR:
        format_args(expr, 0, expr->kind == EXPR_AND ? " AND " : " OR ", input, out);
        break;
    case EXPR_CASE:
        format_case(expr, input, out);
        break;
    case EXPR_COALESCE:
        buf_put_str(out, "COALESCE");
        format_args(expr, 0, ", ", input, out);
        break;
    }
}
