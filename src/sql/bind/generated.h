/* Binds the expressions of a source's generated columns. */
#pragma once

#include "freshet/expr/expr.h"
#include "freshet/sql/plan.h"

/* The source's rows as queries see them: its scan, with each COLUMN_GENERATED computed. */
const PlanNode *bind_source_rows(ExprContext *cx, const SourceDef *source);

/*
 * Fails if Freshet cannot compute the column's `generated_as`. If `inputs` is set, the columns that
 * the expression reads are marked in it.
 */
bool generated_check(const SourceDef *source, const TypeSet *types, size_t column, bool *inputs,
                     Error *err);
