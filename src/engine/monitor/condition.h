/*
 * Works out the state that users see for a source or a table, and the reason if something holds it
 * up. health.h adds whether it is late.
 */
#pragma once

#include "engine/graph/group.h"

typedef struct Condition {
    const char *state;
    Error reason; /* set if something is wrong; the caller clears it */
} Condition;

Condition source_condition(const Source *source);
Condition table_condition(const Table *table);

/* Whether the table is blocked or has failed, for whatever reason. */
bool table_is_held(const Table *table);

/*
 * Whether something other than the table's own failing rows keeps it from publishing. If so, sets
 * `reason`. A paused table can be blocked too.
 */
bool table_is_blocked(const Table *table, Error *reason);
