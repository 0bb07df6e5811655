/*
 * The engine's side of repairs from the upstream database. It decides when a source needs a
 * reconciliation, and helps lookups to finish in time for a refresh. reconcile/ does the asking.
 */
#pragma once

#include "engine/graph/graph.h"
#include "engine/graph/requests.h"

/* Call it for each new graph, before that reads anything. */
void upstream_repairs_attach(Graph *graph, const UpstreamConfigs *configs, int64_t now_ms);

/* Call it every turn. It may ask for the graph to be opened again, and may lower `*wake_ms`. */
void upstream_repairs_poll(Graph *graph, WorkerRequests *requests, int64_t now_ms,
                           int64_t *wake_ms);

/* Whether the database answers, and the mirror is a whole copy that follows its topic. */
bool source_is_comparable(const Source *source);

typedef struct DueReconciliation {
    const char *cause; /* NULL if none is due */
    bool is_urgent;    /* tables are waiting for it */
} DueReconciliation;

DueReconciliation source_due_reconciliation(const Graph *graph, const Source *source,
                                            int64_t now_ms);

/* Whether a table reads a column of the source in which some value is in doubt. */
bool source_has_doubt_that_holds(const Graph *graph, const Source *source);

/* For --until-caught-up: whether the database is still being asked about the source. */
bool source_is_being_asked_about(const Graph *graph, const Source *source, int64_t now_ms);
