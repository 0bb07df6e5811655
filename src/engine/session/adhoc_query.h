/*
 * A throw-away build. Its tables follow the mirrors as any that builds does, so no other table
 * waits for it; and they are sealed together, at one frontier, into spools instead of the target.
 */
#pragma once

#include "engine/graph/graph.h"
#include "freshet/engine/service.h"

typedef struct Visit Visit;

/* The plans to be added must be made in its arena, over that project's sources. */
Visit *visit_new(const Project *project);
Arena *visit_arena(Visit *visit);
void visit_add(Visit *visit, const PlanNode *plan, const Zone *zone);

/* Returns once the plans have all that Kafka held at the call. */
bool visit_run(Visit *visit, Service *service, int64_t timeout_ms, Error *err);

/* A plan's result, in the order of adding. It lasts until visit_free. */
const Spool *visit_rows(const Visit *visit, size_t index);

void visit_free(Visit *visit);

/* For the engine's thread. The first takes builds a little further, and returns whether it could.
 */
bool visits_build(Graph *graph, Arena *scratch);
void visits_end(Graph *graph);
