/* The state of one running statement, and the functions that the files of this folder share. */
#pragma once

#include <jansson.h>

#include "cancellation.h"
#include "engine/service/definitions.h"
#include "engine/service/definitions_lock.h"
#include "freshet/sql/statement.h"

#define SQLSTATE_DUPLICATE_OBJECT "42710"

typedef struct SessionSettings {
    bool answer_from_tables;
    bool wait_for_refresh;
    int64_t timeout_ms; /* 0 for no limit */
    const Zone *zone;
    size_t temp_file_limit; /* the bytes of state and rows that one query may have */
} SessionSettings;

typedef struct Execution {
    Service *service;
    Arena arena;
    Document document;
    Statement statement;
    bool is_local;           /* the statement must not be forwarded to a peer */
    json_t *client_settings; /* as text; `settings` is parsed from them */
    SessionSettings settings;
    SessionClient *client; /* or NULL */
    Cancellation cancellation;
    json_t *result;
    Error *err;
} Execution;

/* What a CREATE or ALTER has changed, so that it can be waited for or undone. */
typedef struct Redefinition {
    Name name;
    const char *before; /* the old text; NULL if the definition is new */
    const char *after;  /* the new text; NULL if nothing was changed */
    bool builds;        /* it defines a table, which may need a build */
} Redefinition;

/* execution.c */
void execution_notice(Execution *run, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * These add to the result. Add the columns first, which are all of type text, and then the rows. A
 * NULL pointer among the values gives an SQL NULL.
 */
void execution_add_column(Execution *run, const char *name);
void execution_add_row(Execution *run, const char *const *values);

/* Adds a row for each line of the text. The result must have exactly one column. */
void execution_add_lines(Execution *run, const char *text);

/* Adds a head to the result. The rows go to the client if it takes them, or else to the result. */
typedef struct ExecutionRows {
    RowSink sink;
    Execution *run;
    RowSink *client; /* or NULL */
} ExecutionRows;

/* Only a SELECT's rows are ever `streamed`, since the other statements have few. */
ExecutionRows execution_rows(Execution *run, bool streamed);

/*
 * Runs the query in the target, on a connection of its own, and puts its columns and rows in the
 * result. It first sets the query's time zone and timeout from the session's settings.
 */
bool execution_run_in_target(Execution *run, UserQuery *user_query);

/* The same, but the rows go to the client, if there is one. */
bool execution_stream_from_target(Execution *run, UserQuery *user_query);

/*
 * Returns the definition that the object names. Fails with NULL if there is none of the kind that
 * the statement expects.
 */
const RawDef *execution_find(Execution *run, const Project *project, const StatementObject *object);

/* The same, but it also fails if the definition comes from a file. */
const RawDef *execution_find_changeable(Execution *run, const Project *project,
                                        const StatementObject *object);

/* If the object is missing and the statement has IF EXISTS, adds a notice and returns true. */
bool execution_skip_if_missing(Execution *run, const Project *project,
                               const StatementObject *object);

/* Adds a definition's new text to the revision. A NULL text removes the definition. */
void execution_add_to_revision(Execution *run, Revision *revision, Name name, const char *text);

/* settings.c */
bool settings_read(Execution *run);
bool execute_set(Execution *run);
bool execute_show(Execution *run);

/* redefine.c. Calls `make_change` under service_lock, and waits for the table to be published. */
bool execution_redefine(Execution *run, bool (*make_change)(Execution *, Redefinition *));

/* Applies the revision, describes it in `change`, and frees `project`, which was built from it. */
bool execution_apply(Execution *run, const Revision *revision, Project *project,
                     Redefinition *change);

/* create.c */
bool execute_create(Execution *run);

/* Builds the project that a CREATE would give, without applying it. Needs service_lock. */
Project *execution_build_created(Execution *run, Revision *revision);

/* alter.c. It also runs RESET, COMMENT, GRANT and REVOKE. */
bool execute_alter(Execution *run);

/*
 * Moves an error's position from `text`, the printed definition, to the user's statement. That is
 * possible inside the value of one of the statement's options, which is the same in both texts.
 */
void execution_relocate_error(Execution *run, const char *text);

/* alter_columns.c */
bool execute_alter_columns(Execution *run);

/* type_statements.c */
bool execute_create_type(Execution *run);
bool execute_alter_type(Execution *run);
bool execute_drop_type(Execution *run);

/* drop.c */
bool execute_drop(Execution *run);

/* For a statement that waits for no table. Calls `change` under service_lock. */
bool execution_change_project(Execution *run, bool (*change)(Execution *, const Project *));

/* Builds the project that the revision gives, and applies it. Needs service_lock. */
bool execution_build_and_apply(Execution *run, const Revision *revision);

/* Whether `table` defines a dynamic table whose query reads `name`. */
bool execution_query_reads(Execution *run, const RawDef *table, Name name);

/* rename.c */
bool execute_rename(Execution *run);

/* table_statements.c */
bool execute_pause(Execution *run);
bool execute_refresh(Execution *run);
bool execute_analyze(Execution *run);
bool execute_show_list(Execution *run);
bool execute_show_create(Execution *run);
bool execute_explain(Execution *run);

/* select.c */
bool execute_query(Execution *run);
bool explain_query(Execution *run);
