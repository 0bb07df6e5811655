/*
 * The table freshet.members, in which a cluster's workers tell each other their addresses and what
 * they run. Calls block, and only one thread at a time may use a ClusterMembers.
 */
#pragma once

#include <jansson.h>

#include "freshet/catalog/config.h"

typedef struct ClusterMembers ClusterMembers;

ClusterMembers *cluster_members_new(const Config *config);
void cluster_members_free(ClusterMembers *cluster_members);

/* Makes the present call and all later ones fail soon. Any thread may call it. */
void cluster_members_interrupt(ClusterMembers *cluster_members);

/*
 * Records that this worker runs the sources and tables in the array `names`; NULL withdraws the
 * worker. Returns {"owners": {name: url}, "peers": [url], "definitions": digest}. The first two
 * cover the other workers that were seen in the last five seconds, and the digest is of the stored
 * definitions.
 */
json_t *cluster_members_exchange(ClusterMembers *cluster_members, const json_t *names, Error *err);

/*
 * Keeps the other workers from changing definitions. The server releases the lock by itself if the
 * connection stays idle for a minute.
 */
bool cluster_members_lock_definitions(ClusterMembers *cluster_members, Error *err);
void cluster_members_unlock_definitions(ClusterMembers *cluster_members);
