/* The sources that the planner's tests query. */
#pragma once

#include "freshet/sql/query.h"

/* The tables of `sources_ddl`. */
extern const char sources_ddl[];

/* Plans `text` over those tables. */
const PlanNode *plan_over_sources(Arena *arena, const char *text, Error *err);

/* For tests that set more of the input. */
QueryInput input_over_sources(Arena *arena, const char *text);
