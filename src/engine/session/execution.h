/* One statement while it runs: what the files that implement statements share. */
#pragma once

#include <jansson.h>

#include "engine/service/definitions.h"
#include "engine/service/definitions_lock.h"
#include "freshet/sql/statement.h"

typedef struct Settings {
    bool answer_from_tables;
    bool wait_for_refresh;
    int64_t timeout_ms; /* 0 for none */
    const Zone *zone;
} Settings;

typedef struct Execution {
    Service *service;
    Arena arena;
    Document document;
    Statement statement;
    bool is_local; /* it may not be passed on to a peer */
    json_t *given; /* the client's settings */
    Settings settings;
    json_t *result;
    Error *err;
} Execution;

typedef struct Redefinition {
    Name name;
    const char *before; /* NULL if there was none */
    const char *after;  /* NULL if nothing was changed */
    bool builds;        /* it is a table whose rows may differ now */
} Redefinition;

/* execution.c */
void execution_notice(Execution *run, const char *format, ...) PRINTF_LIKE(2, 3);

/* Each adds to the result: first the columns, of type text, and then rows. A NULL value is NULL. */
void execution_add_column(Execution *run, const char *name);
void execution_add_row(Execution *run, const char *const *values);

/* A row for each line, under the one column. */
void execution_add_lines(Execution *run, const char *text);

/* Runs it on a connection of its own, and takes its columns and rows. The settings are filled in.
 */
bool execution_select(Execution *run, UserQuery *user_query);

/* The definition that the object names, of the kind that the statement says; or NULL. */
const RawDef *execution_find(Execution *run, const Project *project, const StatementObject *object);

/* The same, unless a file defines it. */
const RawDef *execution_find_changeable(Execution *run, const Project *project,
                                        const StatementObject *object);

/* Whether IF EXISTS lets the object be missing, and it is. */
bool execution_skips(Execution *run, const Project *project, const StatementObject *object);

/* Adds a definition's new text to the revision; NULL removes it. */
void execution_revise(Execution *run, Revision *revision, Name name, const char *text);

/* settings.c */
bool settings_read(Execution *run);
bool execute_set(Execution *run);
bool execute_show(Execution *run);

/* define.c. Makes the change under service_lock, and awaits the table's publication. */
bool execution_redefine(Execution *run, bool (*change_it)(Execution *, Redefinition *));

/* Puts the revision in force, and frees the project that it gives. */
bool execution_apply(Execution *run, const Revision *revision, Project *project,
                     Redefinition *change);

/* create.c */
bool execute_create(Execution *run);

/* The project that a CREATE would give. Needs service_lock. */
Project *execution_try_create(Execution *run, Revision *revision);

/* alter.c. With RESET, COMMENT, GRANT and REVOKE. */
bool execute_alter(Execution *run);

/* drop.c */
bool execute_drop(Execution *run);
bool execution_take_away(Execution *run, bool (*change)(Execution *, const Project *));
bool execution_draft_and_apply(Execution *run, const Revision *revision);
bool execution_reads(Execution *run, const RawDef *table, Name name);

/* rename.c */
bool execute_rename(Execution *run);

/* tables.c */
bool execute_pause(Execution *run);
bool execute_refresh(Execution *run);
bool execute_analyze(Execution *run);
bool execute_show_list(Execution *run);
bool execute_show_create(Execution *run);
bool execute_explain(Execution *run);

/* select.c */
bool execute_query(Execution *run);
bool explain_query(Execution *run);
