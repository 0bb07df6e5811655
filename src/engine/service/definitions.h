/*
 * Loads and changes a service's definitions. They come from two places: files, and statements whose
 * text is stored in the target. Every change first builds a complete new project, so a change that
 * has an error leaves everything as it was.
 *
 * The caller of a function that takes a Service must hold its `change_mutex`.
 */
#pragma once

#include "service_internal.h"

/* The `path` of the Document that holds the statement being run. Errors are located by it. */
#define CURRENT_STATEMENT_PATH "statement"

/*
 * Reads the files and, unless `files_only`, the stored definitions and the locale from the target.
 * Sets the service's project. Once the store is open, only the engine's thread may call it.
 */
bool definitions_load(Service *service, bool files_only, Error *err);

/* Reads the files and the stored definitions, for service_load_project. */
Project *definitions_load_without_service(const Config *config, Error *err);

/* Reads the files again, and switches the worker to the new project. */
bool definitions_reload_files(Service *service, Error *err);

/* Reads the stored definitions again. If they have changed, switches the worker to them. */
bool definitions_reload_stored(Service *service, Error *err);

/* The changes that one statement makes to the stored definitions. */
typedef struct Revision {
    /* if its first definition has a text, that gets CURRENT_STATEMENT_PATH */
    CatalogChange catalog;
    Name *dropped_sources;
    size_t dropped_source_count;
    json_t *history; /* borrowed; the schema history to start from, or NULL for the service's */
} Revision;

/* Returns a copy of the schema history, which lasts as long as the arena. */
json_t *definitions_copy_history(const Service *service, Arena *arena);

/* Builds the project that the revision would give, and changes nothing. */
Project *definitions_build_revised(Service *service, const Revision *revision, Error *err);

/*
 * Has the target prepare the full-mode queries that are new in the project, or are affected by a
 * new definition. If one cannot run, this frees the project and sets `*project` to NULL. It also
 * fails if `*project` is NULL already.
 */
bool definitions_check_queries(Service *service, Project **project, Error *err);

/*
 * Commits the revision to the target, and returns once the worker runs `project`. That must be the
 * last that definitions_build_revised has built.
 */
bool definitions_apply(Service *service, const Revision *revision, const Project *project,
                       Error *err);

/* Returns the stored definition of that name, if an error left it out of the project; or NULL. */
const StoredDefinition *definitions_find_left_out(const Service *service, Name name);

/* Fails if the definition comes from a file, since statements cannot change those. */
bool definitions_check_not_from_file(const RawDef *raw_def, Error *err);
