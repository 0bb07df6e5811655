/*
 * Restores a source from its backup topic, if the source has no state, or if its topic no longer
 * has the events that follow its state.
 */
#pragma once

#include "engine/graph/graph.h"
#include "engine/graph/requests.h"

typedef struct Restorer Restorer;

/* `wakeup` is signalled when restorer_poll has something to do. */
Restorer *restorer_new(const Config *config, Wakeup *wakeup);
void restorer_free(Restorer *restorer);

/* Call it every turn, before any source reads. It may ask for the graph to be opened again. */
void restorer_poll(Restorer *restorer, Graph *graph, WorkerRequests *requests);
