/* Builds the JSON that is common to sources and tables. All of it runs on the engine's thread. */
#pragma once

#include "engine/monitor/health.h"
#include "freshet/base/json_text.h"

/* Adds "healthy", "reason", "detail" and "hint", and clears the reason. */
json_t *describe_add_health(json_t *object, Error *reason);

/* Returns the summary members that both sources and tables have. Clears the condition's reason. */
json_t *describe_common_summary(const Graph *graph, Name name, Condition *condition);

/* Adds the definition as the user wrote it: "ddl", "options" and "column_names". */
void describe_add_definition(const Graph *graph, Name name, json_t *object);

/* Returns the names of the sources and tables that the table's query reads. */
json_t *describe_input_names(const ProjectTable *table);

/* Returns the time as an ISO 8601 string in UTC, or JSON null if it is 0. */
json_t *json_wall_time(int64_t wall_ms);

static inline json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}
