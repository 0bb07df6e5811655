/* What the target is asked before definitions are put in force. */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/probe.h"

/* locale.c */
bool locale_read(Pg *pg, Arena *arena, const DatabaseLocale **out, Error *err);

/* prepare.c. Leaves a transaction that the caller must roll back. */
bool prepare_queries(Pg *pg, const Preparation *preparation, Error *err);
