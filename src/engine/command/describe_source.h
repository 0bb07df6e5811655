/* Describes one source as JSON, on the engine's thread. docs/api.md lists the members. */
#pragma once

#include <jansson.h>

#include "engine/worker/engine_call.h"

/* The detail includes the summary. */
json_t *source_summary(const Engine *engine, const Source *source);
json_t *source_detail(const Engine *engine, const Source *source);

/* Appends {"source", "topic", "next_offsets"} for each of the source's topics, at those offsets. */
void describe_progress(const Source *source, const Offsets *offsets, json_t *list);
