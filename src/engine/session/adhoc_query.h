/*
 * A throw-away build. Its tables follow the mirrors as any that builds does, so no other table
 * waits for it; and they are sealed together, at one frontier, into spools instead of the target.
 */
#pragma once

#include "engine/graph/graph.h"
#include "freshet/engine/service.h"

typedef struct AdhocQuery AdhocQuery;

/* The plans to be added must be made in its arena, over that project's sources. */
AdhocQuery *adhoc_query_new(const Project *project);
Arena *adhoc_query_arena(AdhocQuery *adhoc);
void adhoc_query_add(AdhocQuery *adhoc, const PlanNode *plan, const Zone *zone);

/* Returns once the plans have all that Kafka held at the call. */
bool adhoc_query_run(AdhocQuery *adhoc, Service *service, int64_t timeout_ms, Error *err);

/* A plan's result, in the order of adding. It lasts until adhoc_query_free. */
const Spool *adhoc_query_rows(const AdhocQuery *adhoc, size_t index);

void adhoc_query_free(AdhocQuery *adhoc);

/* For the engine's thread. The first takes builds a little further, and returns whether it could.
 */
bool visits_build(Graph *graph, Arena *scratch);
void visits_end(Graph *graph);
