/* Binds the expressions of a source's generated columns. */
#pragma once

#include "freshet/expr/expr.h"
#include "freshet/sql/plan.h"

/* The source's rows as queries see them: its scan, with each COLUMN_GENERATED computed. */
const PlanNode *bind_source_rows(ExprContext *cx, const SourceDef *source);

/* Returns the column's value over a stored row. Fails if Freshet cannot compute `generated_as`. */
const Expr *bind_generated(Arena *arena, const SourceDef *source, const TypeSet *types,
                           size_t column, Error *err);
