/*
 * Reports what compiling a definition shows without running it: its columns, key, refresh mode and
 * plan. `freshet check` and the API use this.
 */
#pragma once

#include <jansson.h>

#include "freshet/engine/target_check.h"

/*
 * Returns the plan that gives the table's columns. For a full-mode table whose columns are unknown,
 * the plan has no columns.
 */
const PlanNode *precompile_plan(const ProjectTable *table);
UniqueKey precompile_key(const PlanNode *plan);

bool precompile_can_be_incremental(const ProjectTable *table);

/* Returns a sentence that says why the table has the refresh mode that it has. */
const char *precompile_reason(const ProjectTable *table);

/* Writes the table's plan; or in full mode, the SQL that PostgreSQL runs. */
void precompile_explain(const ProjectTable *table, Buf *out);

/*
 * Returns {"name", "columns", "key", "modes", "refresh_mode", "reason", "ddl"}. With `explain` it
 * adds "plan".
 */
json_t *precompile_table(const ProjectTable *table, bool explain);

/* Returns {"name", "columns", "key", "topic"}. */
json_t *precompile_source(const SourceDef *source);

/*
 * Returns {"tables", "sources", "warnings"} for the definitions in the document `only`, or for all
 * definitions if that is NULL.
 */
json_t *precompile_report(const Project *project, const Document *only,
                          const CheckWarnings *warnings, bool explain);
