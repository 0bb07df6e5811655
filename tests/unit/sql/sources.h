/* The sources that the planner's tests query. */
#pragma once

#include "freshet/sql/query.h"

/* The CREATE TABLE statements of the sources. */
extern const char sources_ddl[];

/* Plans `text` over those tables. */
const PlanNode *plan_over_sources(Arena *arena, const char *text, Error *err);

/* The input that plan_over_sources uses, for tests that set more of its fields. */
QueryInput input_over_sources(Arena *arena, const char *text);
