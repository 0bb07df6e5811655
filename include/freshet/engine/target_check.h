/*
 * Checks definitions against the target database. If there is no target to ask, it gives warnings
 * about what could not be checked.
 */
#pragma once

#include "freshet/sql/project.h"

typedef struct CheckWarning {
    const char *table;
    const char *message;
    bool is_unchecked; /* the query may fail to run; otherwise this is about the collation */
} CheckWarning;

typedef struct CheckWarnings {
    CheckWarning *items;
    size_t count;
    const char *note;       /* a note on the warnings about the default collation; or NULL */
    size_t unchecked_count; /* how many of the warnings have `is_unchecked` set */
} CheckWarnings;

/*
 * Plans the project again under the target's default collation, and has the target prepare its
 * full-mode queries. If project_dry_run made the project from `running`, only the queries that are
 * new or affected are prepared. Otherwise `running` is NULL.
 *
 * Fails if a definition has a mistake. If no target is configured, or it does not answer, the
 * result is warnings instead. The target is contacted only if some table needs it.
 */
bool check_with_target(Arena *arena, const Config *config, Project **project,
                       const Project *running, CheckWarnings *warnings, Error *err);
