/* Short queries of the target, for commands that must also work when it cannot be reached. */
#pragma once

#include "freshet/sql/project.h"

/* Whether a worker of this name is connected to the target. */
bool probe_worker(const Config *config, bool *live, Error *err);

/*
 * Whether the catalog says that the source was bootstrapped. False if the target does not answer.
 */
bool probe_bootstrapped(const Config *config, const SourceDef *source);

/* Reads the database's default collation. Gives up after `timeout_s`, which must be at least 2. */
bool probe_locale(const Config *config, int timeout_s, Arena *arena, const DatabaseLocale **out,
                  Error *err);

/*
 * Full-mode queries for PostgreSQL to parse and type-check. That runs nothing and changes nothing.
 */
typedef struct QueryPreparation {
    const Project *project;
    const bool *chosen; /* for each of the project's tables, whether to check it */
    /* Accept a failing query if a worker already ran it, and a change in the target broke it. */
    bool tolerates_unchanged_failures;
} QueryPreparation;

/* The error has a `place` if a definition is at fault, and none if the check itself failed. */
bool probe_queries(const Config *config, const QueryPreparation *preparation, Error *err);

/* In the same way, checks that the target can have the types of the incremental tables' columns. */
bool probe_types(const Config *config, const Project *project, Error *err);
