/* Where a cluster's workers tell each other their addresses. Calls block, one thread at a time. */
#pragma once

#include <jansson.h>

#include "freshet/catalog/config.h"

typedef struct Roster Roster;

Roster *roster_new(const Config *config);
void roster_free(Roster *roster);

/* From any thread: makes the present call and all later ones fail soon. */
void roster_interrupt(Roster *roster);

/*
 * Enters this worker with the names, an array, of what it runs; NULL removes it. Gives
 * {"owners": {name: url}, "peers": [url], "definitions": a digest of the stored ones}, of the other
 * workers that have been heard from lately.
 */
json_t *roster_exchange(Roster *roster, const json_t *names, Error *err);

/* Keeps the other workers from changing definitions, until it is unlocked or long idle. */
bool roster_lock(Roster *roster, Error *err);
void roster_unlock(Roster *roster);
