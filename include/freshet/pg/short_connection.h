/* A short use of the target, apart from the worker's connections. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/pg/pg.h"

/* Connects, has `work` run on another thread, and disconnects. Fails after `timeout_s`. */
bool pg_with_short_connection(const Config *config, const char *application, int timeout_s,
                              bool (*work)(Pg *pg, void *context, Error *err), void *context,
                              Error *err);
