/* Brings back from its backup a feed that has no state, or whose state is older than its topic. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/graph/requests.h"

typedef struct Restorer Restorer;

/* `wakeup` rings when restorer_poll has something to do. */
Restorer *restorer_new(const Config *config, Wakeup *wakeup);
void restorer_free(Restorer *restorer);

/* Call it every turn, before any feed reads. It may ask for the graph to be opened again. */
void restorer_poll(Restorer *restorer, Graph *graph, WorkerRequests *requests);
