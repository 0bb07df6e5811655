/*
 * A worker's part in a cluster. Each flow has a token, and runs on the member that holds it.
 * Freshet decides nothing about membership: see member.h, and for fencing, record.c.
 */
#pragma once

#include <jansson.h>

#include "freshet/kafka/group_member.h"
#include "freshet/sql/project.h"

typedef struct Cluster Cluster;

typedef struct ClusterOptions {
    const Config *config;
    Wakeup *wakeup; /* signalled when the worker's share of the flows may have changed */
    /*
     * Called on a thread of the cluster's own when another worker has changed the stored
     * definitions, and again until it succeeds.
     */
    bool (*follow_definitions)(void *context, Error *err);
    void *context;
} ClusterOptions;

Cluster *cluster_new(const ClusterOptions *options, Error *err);

/* First see to it that `follow_definitions` no longer blocks. */
void cluster_free(Cluster *cluster);

GroupMember *cluster_member(Cluster *cluster);

/* Competes for that project's flows, and for no others. */
void cluster_offer(Cluster *cluster, const Project *project);

/* For each of its sources, and then of its tables, whether another worker is to run it. */
bool *cluster_share(Cluster *cluster, const Project *project, Arena *arena);

/* Tells the others what this worker now runs. With a NULL `remote`, that is nothing. */
void cluster_announce(Cluster *cluster, const Project *project, const bool *remote);

/* Around a change of the stored definitions. No other worker can make one meanwhile. */
bool cluster_lock(Cluster *cluster, Error *err);
void cluster_unlock(Cluster *cluster);

/* What cluster_members_exchange last gave, with this worker's own names under "mine". It also asks
 * anew. */
json_t *cluster_view(Cluster *cluster);
