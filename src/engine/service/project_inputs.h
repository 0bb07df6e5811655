/* Gathers files, stored statements and the schema history, and builds a project from them. */
#pragma once

#include "schema_history.h"

/* A definition that was made by a statement, and not by a file. */
typedef struct StatementInput {
    StoredDefinition stored;
    const char *path;
    bool may_be_left_out; /* if it has an error, build the project without it */
} StatementInput;

/* Everything that a project is built from. */
typedef struct ProjectInputs {
    Arena arena;
    const DatabaseLocale *target_locale;
    Document *files;
    size_t file_count;
    StatementInput *statements;
    size_t statement_count;
    /* Each has a `problem`; or else no text, because a file now defines the same name. */
    StoredDefinition *left_out;
    size_t left_out_count;

    json_t *history; /* see schema_history.h; a build brings it up to date */
    /* Where a build finds the columns that the sources had before. Both may be NULL. */
    const Project *running;
    Store *store;

    /* A project to share what has not changed with, and its history. Both may be NULL. */
    const Project *previous;
    json_t *previous_history;
    bool doubts_functions; /* as for project_build_from */
} ProjectInputs;

/* Starts with a copy of the history, which may be NULL. Free the result with its arena. */
ProjectInputs inputs_new(const json_t *history);

/* Takes the files of a project, and not its statements. */
void inputs_keep_files(ProjectInputs *inputs, const Project *project);

void inputs_add_statement(ProjectInputs *inputs, StoredDefinition stored, bool may_be_left_out);
bool inputs_read_files(ProjectInputs *inputs, const Config *config, Error *err);

/* The first reads the stored definitions and the history. The second also reads the locale. */
bool inputs_read_stored(ProjectInputs *inputs, Admin *admin, Error *err);
bool inputs_read_target(ProjectInputs *inputs, Admin *admin, Error *err);

Project *inputs_build(ProjectInputs *inputs, const Config *config, Error *err);

/*
 * The same, but a statement that causes an error is left out if a file now defines the same name,
 * or if it has `may_be_left_out` set.
 */
Project *inputs_build_leaving_out(ProjectInputs *inputs, const Config *config, Error *err);
