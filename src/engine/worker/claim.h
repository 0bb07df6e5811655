/*
 * Claims a graph's tables in the target, which fences off any worker that ran them before. Nothing
 * is read from Kafka until then, because only the target knows the frontiers that recovery must
 * pass through.
 */
#pragma once

#include "cluster.h"
#include "engine_call.h"

typedef struct ClaimOptions {
    Graph *graph;
    WorkerRequests *requests;
    Target *target;
    EngineCalls *calls;
    Wakeup *wakeup;
    const atomic_bool *stop;
    Cluster *cluster;   /* or NULL */
    const bool *remote; /* in a cluster: what the graph was opened with */
    uint64_t epoch;     /* in a cluster: the membership's, when `remote` was computed */
} ClaimOptions;

typedef struct Claimer {
    ClaimOptions options;
    Claim claim;
    Arena arena;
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

/* Call it every turn. It asks for the graph to be opened again once that share has changed. */
void claimer_poll(Claimer *claimer);
