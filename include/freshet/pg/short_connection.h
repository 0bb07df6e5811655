/* Runs a little work on the target over a connection of its own, with a limit on the total time. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/pg/pg.h"

/* Connects, runs `work` on another thread, and disconnects. Fails after `timeout_s`. */
bool pg_with_short_connection(const Config *config, const char *application, int timeout_s,
                              bool (*work)(Pg *pg, void *context, Error *err), void *context,
                              Error *err);
