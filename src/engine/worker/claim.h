/* Claiming a graph's tables. Nothing is read before: only the target knows where recovery must
 * pass. */
#pragma once

#include "engine_call.h"
#include "worker.h"

typedef struct Takeover {
    const WorkerOptions *options;
    Graph *graph;
    Target *target;
    Claim claim;
    Arena arena;

    /* In a cluster: what the graph was opened with. */
    const bool *remote;
    uint64_t epoch;
} Takeover;

/*
 * Waits as long as the target is away. Returns false if it has failed, or been told to stop. In a
 * cluster it may instead set `graph->next`, because the worker's share has changed meanwhile.
 */
bool takeover_run(Takeover *takeover, Error *err);

/* Call it every turn. It sets `graph->next` once the worker's share has changed. */
void takeover_watch(Takeover *takeover);

/* After the target has been freed, since a claim may still have been running. */
void takeover_free(Takeover *takeover);
