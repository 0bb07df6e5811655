/*
 * A project has two origins: files, and statements whose text is stored in the target. Any change
 * makes a whole new project first, so one that does not fit changes nothing.
 *
 * What takes a Service needs its `changing` mutex.
 */
#pragma once

#include "service_internal.h"

/* The path of the document that holds the statement being run. */
#define TYPED_PATH "statement"

/* Reads the files, and asks the target too unless `files_only`. Sets the project. */
bool definitions_load(Service *service, bool files_only, Error *err);

/* The same without a service, for service_load_project. */
Project *definitions_load_alone(const Config *config, Error *err);

/* Reads the files again, and has the worker go on with them. */
bool definitions_reload(Service *service, Error *err);

/* Reads the stored ones again, and has the worker go on with them if they have changed. */
bool definitions_follow(Service *service, Error *err);

typedef struct Revision {
    CatalogChange catalog; /* the first definition is under TYPED_PATH, if it has a text */
    Name *dropped_sources;
    size_t dropped_source_count;
} Revision;

/* The project that would result. */
Project *definitions_draft(Service *service, const Revision *revision, Error *err);

/*
 * Has the target prepare the full-mode queries that are new in the project, or affected by what is.
 * If one cannot run, it frees the project and leaves NULL. It fails on NULL too.
 */
bool definitions_check(Service *service, Project **project, Error *err);

/* Commits the revision to the target, and returns when the worker runs that project. */
bool definitions_apply(Service *service, const Revision *revision, const Project *project,
                       Error *err);

/* The stored definition of that name which does not fit the project, or NULL. */
const StoredDefinition *definitions_set_aside(const Service *service, Name name);

/* Fails, naming the file, if one defines it. */
bool definitions_check_unfiled(const RawDef *raw_def, Error *err);
