/*
 * Takes a worker to the project that has been asked for. If only dynamic tables have changed, the
 * running graph is changed in place. Otherwise this asks for the graph to be opened again.
 */
#pragma once

#include "claim.h"
#include "engine/monitor/status.h"
#include "engine/repair/repair_coordinator.h"

typedef struct ProjectSwitch {
    Graph *graph;
    WorkerRequests *requests;
    Target *target;
    Claimer *claimer;
    Status *status;
    RepairCoordinator *repairs;
    Cluster *cluster; /* or NULL */
} ProjectSwitch;

/*
 * Call it every turn, between the engine calls and the publishing. It also cancels the jobs that a
 * change cannot wait for. Returns when to call it again at the latest; or NEVER_MS.
 */
int64_t project_switch_poll(const ProjectSwitch *context, int64_t now_ms);
