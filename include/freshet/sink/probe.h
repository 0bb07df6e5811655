/* Questions for the target from commands that must also work without one. */
#pragma once

#include "freshet/sql/project.h"

/* Whether a worker of this name is connected to the target. */
bool probe_worker(const Config *config, bool *live, Error *err);

/* Whether the catalog says that the source was bootstrapped; false if it cannot be asked. */
bool probe_bootstrapped(const Config *config, const SourceDef *source);

/* Asks for the database's default collation, and gives up after `timeout_s`, at least 2. */
bool probe_locale(const Config *config, int timeout_s, Arena *arena, const DatabaseLocale **out,
                  Error *err);

/* Full-mode queries for the target to prepare. That changes nothing there, and runs nothing. */
typedef struct Preparation {
    const Project *project;
    const bool *chosen; /* for each table */
    /* Lets a query pass that a worker has had before, and that a change in the target broke. */
    bool tolerates_unchanged_failures;
} Preparation;

/* The error has a `place` if a definition is at fault, and none if the target could not tell. */
bool probe_queries(const Config *config, const Preparation *preparation, Error *err);
