/* What compiling a definition tells about it, for `freshet check` and for the API. */
#pragma once

#include <jansson.h>

#include "freshet/engine/warnings.h"

/* The plan that gives the table's columns; in full mode, one that has none if they are unknown. */
const PlanNode *precompile_plan(const ProjectTable *table);
UniqueKey precompile_key(const PlanNode *plan);

bool precompile_can_be_incremental(const ProjectTable *table);
const char *precompile_reason(const ProjectTable *table);
void precompile_explain(const ProjectTable *table, Buf *out);

/* {"name", "columns", "key", "modes", "refresh_mode", "reason", "ddl"}, and perhaps "plan". */
json_t *precompile_table(const ProjectTable *table, bool explain);

/* {"name", "columns", "key", "topic"} */
json_t *precompile_source(const SourceDef *source);

/* {"tables", "sources", "warnings"}: of what `only` defines, or of all if that is NULL. */
json_t *precompile_report(const Project *project, const Document *only, const Warnings *warnings,
                          bool explain);
