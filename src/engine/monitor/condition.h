/* Puts into words what holds a source or a table, if anything. health.h adds lateness. */
#pragma once

#include "engine/graph/group.h"

typedef struct Condition {
    const char *state;
    Error reason; /* set if it is unwell; the caller clears it */
} Condition;

Condition source_condition(const Source *source);
Condition table_condition(const Table *table);

/* Whether it is blocked or has failed, for whatever reason. */
bool table_is_held(const Table *table);

/* Whether something outside its own rows keeps it from being published, even if it is paused. */
bool table_is_blocked(const Table *table, Error *reason);
