/* Checking definitions against the target, and saying what could not be checked without one. */
#pragma once

#include "freshet/sql/project.h"

typedef struct Warning {
    const char *table;
    const char *message;
    bool is_unchecked;
} Warning;

typedef struct Warnings {
    Warning *items;
    size_t count;
    const char *note;       /* a line for those about the default collation, or NULL */
    size_t unchecked_count; /* those about a query that may turn out not to run */
} Warnings;

/*
 * Plans the project again under the target's default collation, and has the target prepare its
 * full-mode queries. For a project that project_dry_run made from `running`, which is otherwise
 * NULL, only those that are new or affected.
 *
 * It fails on a mistake in a definition. A target that is missing or silent gives warnings instead,
 * and is asked only if some table needs it.
 */
bool check_with_target(Arena *arena, const Config *config, Project **project,
                       const Project *running, Warnings *warnings, Error *err);
