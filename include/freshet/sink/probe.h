/* A question for the target from a command that must also work without one. */
#pragma once

#include "freshet/catalog/config.h"

typedef struct DefaultCollation {
    const char *locale; /* such as "en_US.UTF-8" */
    bool bytewise;
} DefaultCollation;

/* Whether a worker of this name is connected to the target. */
bool probe_worker(const Config *config, bool *live, Error *err);

/* Asks for the database's default collation, and gives up after two seconds. */
bool probe_default_collation(const Config *config, Arena *arena, DefaultCollation *out, Error *err);
