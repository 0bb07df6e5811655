/* The checks that admin.c and probe.c both make before definitions are put in force. */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/probe.h"

/* Reads the database's default collation into `arena`. */
bool locale_read(Pg *pg, Arena *arena, const DatabaseLocale **out, Error *err);

/* Has PostgreSQL check full-mode queries. Leaves a transaction that the caller must roll back. */
bool prepare_queries(Pg *pg, const QueryPreparation *preparation, Error *err);

/* volatility.c. The first says whether the second has anything to ask the target. */
bool volatility_is_open(const Project *project);
bool volatility_settle(Pg *pg, const Project *project, Error *err);
