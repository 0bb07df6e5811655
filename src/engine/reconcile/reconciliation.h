/*
 * One reconciliation: it compares a source's mirror with the upstream table, and repairs the rows
 * that differ. It advances in short steps, so that one thread can run several.
 */
#pragma once

#include "engine/repair/upstream_repairs.h"
#include "source_call.h"
#include "upstream_task.h"

typedef struct Reconciliation Reconciliation;

/* Call it on the engine's thread. The others are for the task's thread. */
Reconciliation *reconciliation_new(UpstreamTask *task, Graph *graph, Source *source,
                                   DueReconciliation due);
void reconciliation_free(Reconciliation *run);

const SourceCall *reconciliation_source(const Reconciliation *run);
bool reconciliation_is_urgent(const Reconciliation *run);

typedef struct ReconciliationStep {
    size_t rows_read; /* by the database */
    int64_t next_ms;  /* the next step is not wanted before this */
    bool has_ended;   /* with or without success; the source's status says which */
} ReconciliationStep;

ReconciliationStep reconciliation_step(Reconciliation *run);
