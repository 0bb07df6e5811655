/*
 * A worker's part in a cluster. Each flow has an *assignment topic*: an empty topic that Kafka's
 * group coordinator assigns to one worker, which then runs the flow.
 *
 * Kafka alone decides who the members are: see freshet/kafka/group_member.h. For how a worker that
 * has lost a flow is fenced off, see claim.h.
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

/* The caller must first make sure that `follow_definitions` no longer blocks. */
void cluster_free(Cluster *cluster);

GroupMember *cluster_member(Cluster *cluster);

/* Subscribes to the assignment topics of that project's flows, and to no others. */
void cluster_subscribe(Cluster *cluster, const Project *project);

/*
 * Returns a flag for each of the project's sources, and then for each of its tables, that is true
 * unless Kafka has assigned its flow to this worker.
 */
bool *cluster_find_remote(Cluster *cluster, const Project *project, Arena *arena);

/*
 * Tells the other workers which sources and tables this one now runs. If `remote` is NULL, it runs
 * none.
 */
void cluster_announce(Cluster *cluster, const Project *project, const bool *remote);

/*
 * Call these before and after changing the stored definitions, to keep other workers from doing so
 * meanwhile.
 */
bool cluster_lock(Cluster *cluster, Error *err);
void cluster_unlock(Cluster *cluster);

/*
 * Returns a copy of the last result of cluster_members_exchange, with the names that this worker
 * runs added under "mine". It also has the next exchange made at once.
 */
json_t *cluster_view(Cluster *cluster);
