/* A short use of the target, apart from the worker's connections. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/pg/pg.h"

/* Connects, has `work` run on another thread, and disconnects. Fails after `patience_s`. */
bool pg_visit(const Config *config, const char *application, int patience_s,
              bool (*work)(Pg *pg, void *context, Error *err), void *context, Error *err);
