/*
 * Claims a graph's tables in the target, which fences off any worker that ran them before. Nothing
 * is read from Kafka until then, because only the target knows the frontiers that recovery must
 * pass through.
 *
 * After a change in place, the tables that it concerns are claimed while the others run.
 */
#pragma once

#include "cluster.h"
#include "engine_call.h"
#include "freshet/base/backoff.h"

typedef struct ClaimOptions {
    Graph *graph;
    WorkerRequests *requests;
    Target *target;
    EngineCalls *calls;
    Wakeup *wakeup;
    const atomic_bool *stop;
    Cluster *cluster; /* or NULL */
    uint64_t epoch;   /* in a cluster: the membership's, when the graph's share was computed */
} ClaimOptions;

/* Of a claim after a change. Outside a cluster, confirming takes no time. */
typedef enum ClaimStage {
    CLAIM_DONE,
    CLAIM_DUE,
    CLAIM_CONFIRMING_BEFORE,
    CLAIM_RUNNING,
    CLAIM_CONFIRMING_AFTER
} ClaimStage;

typedef struct Claimer {
    ClaimOptions options;
    Claim claim;
    Table **tables; /* of the claim */
    Arena arena;    /* likewise */

    ClaimStage stage;
    uint64_t ticket; /* of the confirmation */
    Backoff backoff;
    int64_t retry_ms;
    Name *removed; /* the tables that changes have removed since the last claim */
    size_t removed_count;
    Arena removed_arena;
} Claimer;

void claimer_init(Claimer *claimer, const ClaimOptions *options);

/* Free the target first, since a claim may still be running there. A zeroed one may be freed. */
void claimer_free(Claimer *claimer);

/*
 * Claims the tables and starts their recovery, waiting for as long as the target is down. Returns
 * false if the claim has failed, if the worker is to stop, or if its share of a cluster's flows has
 * changed meanwhile. In the last case it has asked for the graph to be opened again.
 */
bool claimer_run(Claimer *claimer, Error *err);

/* Call it before the graph is changed in place to that project. No claim may be running. */
void claimer_note_change(Claimer *claimer, const Project *project);

/*
 * Call it every turn. It advances the claim after a change, and asks for the graph to be opened
 * again once the worker's share has changed. Returns when to call it again at the latest; or
 * NEVER_MS.
 */
int64_t claimer_poll(Claimer *claimer, int64_t now_ms);

/* Takes the outcome of that claim's job. Fails if it is no use trying again. */
bool claimer_finish_job(Claimer *claimer, int64_t now_ms, Error *err);

/* Cancels that job, if it is running. It will be tried again. */
void claimer_cancel(Claimer *claimer);
