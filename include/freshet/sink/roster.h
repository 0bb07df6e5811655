/*
 * The table freshet.members, in which a cluster's workers tell each other their addresses and what
 * they run. Calls block, and only one thread at a time may use a ClusterMembers.
 */
#pragma once

#include <jansson.h>

#include "freshet/catalog/config.h"

typedef struct Roster Roster;

Roster *roster_new(const Config *config);
void roster_free(Roster *roster);

/* Makes the present call and all later ones fail soon. Any thread may call it. */
void roster_interrupt(Roster *roster);

/*
 * Records that this worker runs the sources and tables in the array `names`; NULL withdraws the
 * worker. Returns {"owners": {name: url}, "peers": [url], "definitions": digest}. The first two
 * cover the other workers that were seen in the last five seconds, and the digest is of the stored
 * definitions.
 */
json_t *roster_exchange(Roster *roster, const json_t *names, Error *err);

/*
 * Keeps the other workers from changing definitions. The server releases the lock by itself if the
 * connection stays idle for a minute.
 */
bool roster_lock(Roster *roster, Error *err);
void roster_unlock(Roster *roster);
