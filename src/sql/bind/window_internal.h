/* Declarations shared by the files that bind window functions, DISTINCT ON and LIMIT. */
#pragma once

#include "binder.h"

/* A bound OVER clause. Its column numbers are indexes into the scope's `window_inputs`. */
typedef struct WindowSpec {
    Ordering ordering;
    WindowFrame frame;
} WindowSpec;

/* A window function call as its plan node will have it, but reading the scope's `window_inputs`. */
struct BoundWindow {
    Ordering ordering;
    bool reversed; /* the sort keys are reversed, so the tie-breaks must be too */
    bool by_peers;
    WindowCall call;
};

/* window_definition.c. Binds what follows OVER, from the fields of a WindowDef. */
bool bind_over(Scope *scope, const json_t *fields, WindowSpec *out);

/* top_n.c */

/* Binds an expression that must not read a column. `clause` is for error messages. */
const Expr *bind_without_columns(Scope *scope, const json_t *node, const char *clause);

/* Converts `expr`, which was bound from `node`, to a constant of the given type. */
const Expr *bind_constant_as(Scope *scope, const Expr *expr, const json_t *node, TypeId type,
                             const char *clause);

/* A list that starts with the first `width` columns of `rows`. */
ExprList expr_list_of_columns(ExprContext *cx, const PlanNode *rows, size_t width);

/* window_plan.c. Returns the placeholder column for the call's result. Equal calls share one. */
const Expr *bind_window_result(Scope *scope, const Ordering *ordering, WindowCall call,
                               size_t position);
