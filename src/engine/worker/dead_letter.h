/*
 * Copies rejected events to their dead-letter topics, from a thread of its own. An event may arrive
 * there twice after a crash, but is never left out. It outlasts graphs.
 */
#pragma once

#include "engine/graph/graph.h"

typedef struct Postman Postman;

/* `wakeup` rings when postman_steer has something to do. */
Postman *postman_new(const Config *config, Wakeup *wakeup);
void postman_free(Postman *postman);

/* Call it every turn. */
void postman_steer(Postman *postman, Graph *graph, int64_t now_ms);

bool postman_is_busy(const Postman *postman);
