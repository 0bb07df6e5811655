/*
 * A worker's part in a cluster. Each flow has a token, and runs on the member that holds it.
 * Freshet decides nothing about membership: see member.h, and for fencing, record.c.
 */
#pragma once

#include <jansson.h>

#include "freshet/engine/service.h"
#include "freshet/kafka/member.h"

typedef struct Cluster Cluster;

/* `wakeup` rings when the member has news. Definitions that others store are passed to the service.
 */
Cluster *cluster_new(Service *service, Wakeup *wakeup, Error *err);

/* Call service_stop first. */
void cluster_free(Cluster *cluster);

Membership *cluster_member(Cluster *cluster);

/* Competes for that project's flows, and for no others. */
void cluster_offer(Cluster *cluster, const Project *project);

/* For each of its sources, and then of its tables, whether another worker is to run it. */
bool *cluster_share(Cluster *cluster, const Project *project, Arena *arena);

/* Tells the others what this worker now runs. With a NULL `remote`, that is nothing. */
void cluster_announce(Cluster *cluster, const Project *project, const bool *remote);

/* Around a change of the stored definitions. After the second, every peer has been told of it. */
bool cluster_lock(Cluster *cluster, Error *err);
void cluster_unlock(Cluster *cluster, bool has_changed);

/* What roster_exchange last gave, with this worker's own names under "mine". It also asks anew. */
json_t *cluster_view(Cluster *cluster);
