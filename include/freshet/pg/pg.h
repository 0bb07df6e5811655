/*
 * The program's only wrapper of libpq. Values travel as bound parameters, and names are quoted with
 * pg_identifier. Returned strings live in the connection's arena until pg_finish.
 *
 * The server may be behind a pooler in transaction mode, so nothing may outlast a transaction. Use
 * SET LOCAL, transaction-level advisory locks, and temporary tables that the transaction's end
 * drops.
 */
#pragma once

#include <libpq-fe.h>

#include "freshet/base/arena.h"
#include "freshet/base/error.h"
#include "freshet/base/fault.h"
#include "freshet/pg/interrupt.h"

#define SQLSTATE_LOCK_NOT_AVAILABLE "55P03"
#define SQLSTATE_READ_ONLY "25006"
#define PG_LOCK_TIMEOUT "1s"

typedef struct Canceller Canceller;

typedef struct Pg {
    const char *conninfo;
    const char *worker;            /* the worker's name, from its configuration */
    const char *instance;          /* this run of the worker; its transactions' application_name */
    const char *settings;          /* NULL, or more SET LOCALs to begin each transaction with */
    const char *connect_timeout_s; /* if set, it overrides the conninfo's */
    int answer_timeout_ms; /* if set, a statement fails once the server is silent for this long */
    bool only_reads;       /* set it if a primary will do even though the role cannot write */
    PGconn *conn;
    bool is_pooled;    /* each transaction may run in another session of the server */
    bool is_read_only; /* the server takes no writes */
    bool is_silent;    /* the connection was closed because `answer_timeout_ms` had passed */
    PGresult *result;  /* of the last statement */
    Arena arena;
    Interrupt interrupt;
    Canceller *canceller;
} Pg;

/* Checks a connection string's syntax. The error never quotes it, since it may hold a password. */
bool pg_check_conninfo(const char *conninfo, Error *err);

void pg_init(Pg *pg, const char *conninfo, const char *worker, const char *instance);
void pg_destroy(Pg *pg);

/*
 * Connects, unless already connected. Among the conninfo's hosts it prefers one that takes writes.
 */
bool pg_connect(Pg *pg, Error *err);
void pg_disconnect(Pg *pg);

/* Fails unless the database is in UTF-8, as a target must be. */
bool pg_check_encoding(const Pg *pg, Error *err);

/* Sets the error to libpq's last message, joined into one line, and returns false. */
bool pg_connection_error(Pg *pg, Error *err);

/*
 * Ends a unit of work. It rolls back an open transaction, frees the arena's strings, and drops the
 * connection if that is broken or read-only.
 */
void pg_finish(Pg *pg);

/*
 * Makes the present call and all later ones fail within half a second, and cancels the running
 * statement in the server. Any thread may call it, and it does not wait.
 */
void pg_interrupt(Pg *pg);

/* Runs statements as they are, and returns the last result, as PQexec does. */
PGresult *pg_exec(Pg *pg, const char *sql);

/* Runs statements without parameters, or one statement with text parameters (NULL for NULL). */
bool pg_run(Pg *pg, const char *sql, Error *err);
bool pg_run_with(Pg *pg, const char *sql, const char *const *params, size_t count, Error *err);
#define PG_RUN(pg, sql, err, ...)                                                                  \
    pg_run_with((pg), (sql), (const char *const[]){ __VA_ARGS__ },                                 \
                sizeof((const char *const[]){ __VA_ARGS__ }) / sizeof(char *), (err))

/* Commits. `step` names the commit for the tests that inject faults before and after it. */
bool pg_commit(Pg *pg, DurableStep step, Error *err);

/* Takes over a result that was fetched from `conn` directly, and fails if it is an error. */
bool pg_set_result(Pg *pg, PGresult *result, Error *err);

/* pg_run with printf. The arguments become SQL, so names and literals must be quoted first. */
bool pg_runf(Pg *pg, Error *err, const char *format, ...) PRINTF_LIKE(3, 4);

/* Runs one statement with one binary parameter. Call it only inside a transaction. */
bool pg_run_binary(Pg *pg, const char *sql, Bytes param, Error *err);

/* Copies the hint of a failed statement, and the position in `sql` that it blames, into `err`. */
void pg_add_error_position(const PGresult *result, const char *sql, Error *err);

/* Has the server read and print values in the text formats that Freshet uses. */
bool pg_use_plain_formats(Pg *pg, Error *err);

/*
 * Prepares the transaction for a query that a user wrote. The search path becomes the one that the
 * user's own sessions have, followed by `more_schemas`, so the user's functions are found before
 * Freshet's. Call pg_restore_search_path before running Freshet's own statements again.
 */
bool pg_use_user_settings(Pg *pg, const char *timezone, const char *more_schemas, Error *err);
bool pg_restore_search_path(Pg *pg, Error *err);

/* Send the data of a COPY FROM STDIN that pg_run has begun. */
bool pg_copy_put(Pg *pg, Bytes data, Error *err);
bool pg_copy_end(Pg *pg, Error *err);

/* Calls `take` for every line of a COPY TO STDOUT that pg_run has begun. */
bool pg_copy_get(Pg *pg, void (*take)(void *context, Bytes line), void *context, Error *err);

/* These read the last result, by column name. SQL's NULL reads as NULL, 0 or false. */
size_t pg_rows(const Pg *pg);
uint64_t pg_affected(const Pg *pg);
const char *pg_text(Pg *pg, size_t row, const char *column);
int64_t pg_int(const Pg *pg, size_t row, const char *column);
bool pg_bool(const Pg *pg, size_t row, const char *column);

/* A number as a parameter; and a name, a schema with a name, and a string, each quoted for SQL. */
const char *pg_number(Pg *pg, int64_t number);
const char *pg_identifier(Pg *pg, const char *name);
const char *pg_qualified(Pg *pg, const char *schema, const char *name);
const char *pg_literal(Pg *pg, const char *text);

/*
 * These build binary parameters. pg_array_begin replaces the contents of `out` with the header of
 * an array; add each element with pg_put_field, and then give pg_array_end their count.
 */
void pg_put_field(Buf *out, Bytes contents);
void pg_array_begin(Buf *out, uint32_t element_type);
void pg_array_end(Buf *out, uint32_t length);
