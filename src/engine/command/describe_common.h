/* What the descriptions of sources and of tables share. All of it runs on the engine's thread. */
#pragma once

#include "engine/monitor/health.h"
#include "freshet/base/json_text.h"

/* Adds "healthy", "reason", "detail" and "hint", and clears the reason. */
json_t *add_health(json_t *object, Error *reason);

/* The members that both kinds have. Clears the condition's reason. */
json_t *summary_begin(const Graph *graph, Name name, Condition *condition);

/* Adds the definition as it was written: "ddl" and "options". */
void detail_add_definition(const Graph *graph, Name name, json_t *object);

/* The names of what the table's query reads. */
json_t *names_read(const ProjectTable *table);

/* null for 0. */
json_t *json_wall_time(int64_t wall_ms);

static inline json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}
