/*
 * Computes queries once, from the mirrors, for a SELECT of `freshet sql`.
 *
 * Each query is a temporary table of the worker's dataflow. It is built like any other table, so
 * the other tables stay fresh meanwhile. All the queries are then sealed at the same frontier, and
 * their output goes to spools instead of the target.
 */
#pragma once

#include "execution.h"
#include "freshet/sink/spool.h"

typedef struct AdhocQuery AdhocQuery;

/*
 * Each plan that is added must be allocated in adhoc_query_arena, and read only that project's
 * sources.
 */
AdhocQuery *adhoc_query_new(const Project *project);
void adhoc_query_free(AdhocQuery *query);
Arena *adhoc_query_arena(AdhocQuery *query);
void adhoc_query_add(AdhocQuery *query, const PlanNode *plan, const Zone *zone);

/*
 * Returns once the results reflect all that Kafka held at the time of the call. Its state is gone
 * from the store by then, also if it fails or the statement is cancelled.
 */
bool adhoc_query_run(AdhocQuery *query, Execution *run);

/* The rows of the plan that was added as number `index`. They are valid until adhoc_query_free. */
const Spool *adhoc_query_rows(const AdhocQuery *query, size_t index);
