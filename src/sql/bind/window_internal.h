/* What the files that bind window functions, DISTINCT ON and LIMIT share. */
#pragma once

#include "binder.h"

/* What OVER says. Its columns are places in the scope's `window_inputs`. */
typedef struct WindowSpec {
    Ordering ordering;
    Frame frame;
} WindowSpec;

/* A window function, in the terms of its plan node, but over the scope's `window_inputs`. */
struct BoundWindow {
    Ordering ordering;
    bool reversed; /* the keys are turned round, so the ties must be too */
    bool by_peers;
    WindowCall call;
};

/* bind_frame.c. `fields` are a WindowDef's: what follows OVER. */
bool bind_over(Scope *scope, const json_t *fields, WindowSpec *out);

/* bind_top.c */

/* An expression that may read no column; `clause` is for errors. */
const Expr *bind_without_columns(Scope *scope, const json_t *node, const char *clause);

/* `expr`, which was bound from `node`, converted to a constant of that type. */
const Expr *bind_constant_as(Scope *scope, const Expr *expr, const json_t *node, TypeId type,
                             const char *clause);

/* A list that starts with the first `width` columns of `rows`. */
ExprList expr_list_of_columns(ExprContext *cx, const PlanNode *rows, size_t width);

/* bind_windows.c: the column that stands for the call's result. Equal calls share one. */
const Expr *bind_window_result(Scope *scope, const Ordering *ordering, WindowCall call,
                               size_t position);
