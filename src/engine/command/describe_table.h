/* Describes one table as JSON, on the engine's thread. docs/api.md lists the members. */
#pragma once

#include <jansson.h>

#include "engine/worker/engine_call.h"

/* The detail includes the summary. */
json_t *table_summary(const Engine *engine, const Table *table);
json_t *table_detail(const Engine *engine, const Table *table);
