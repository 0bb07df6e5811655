/* What `freshet check` has to say about definitions that are valid, but may not do as meant. */
#pragma once

#include "freshet/sql/project.h"

typedef struct Warning {
    const char *table;
    const char *message;
} Warning;

typedef struct Warnings {
    Warning *items;
    size_t count;
    const char *note; /* a line on what could not be checked, or NULL */
} Warnings;

/* Asks the target only if some query orders text that has no collation. */
Warnings warnings_find(Arena *arena, const Project *project, const Config *config);
