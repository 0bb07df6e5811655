/* Fetches from the target the ids that a table's rows wait for, many in one job. */
#pragma once

#include "freshet/dataflow/table_node.h"
#include "retry.h"

typedef struct IdRequests {
    TableNode *node;
    IdAllocation allocation;
    Arena arena; /* of the allocation's entries */
    Retry retry;
    bool is_abandoned; /* the running job was asked for by state that has since been discarded */
} IdRequests;

/* The owner of its jobs is the IdRequests. */
void id_requests_init(IdRequests *ids, TableNode *node, const TargetTable *target);
void id_requests_free(IdRequests *ids);

/*
 * When id_requests_start should be called, by the steady clock; or NEVER_MS. Ids are fetched when a
 * refresh waits for them, or when there are enough to fill a job.
 */
int64_t id_requests_due_ms(const IdRequests *ids);

/* id_requests_start returns the job to submit, and id_requests_finish takes its outcome. */
Job *id_requests_start(IdRequests *ids);
void id_requests_finish(IdRequests *ids, int64_t now_ms);

/* Call it when the table is rebuilt. */
void id_requests_abandon(IdRequests *ids);

/* Whether rows wait for ids, and the last attempt to get them failed. */
bool id_requests_are_failing(const IdRequests *ids);
