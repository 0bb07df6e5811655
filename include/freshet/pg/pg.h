/*
 * The one wrapper of libpq. Values travel as bound parameters, and names through pg_identifier.
 * Strings that it returns live in the connection's arena until pg_finish.
 *
 * The server may be behind a pooler in transaction mode. So nothing may outlast a transaction: use
 * SET LOCAL, transaction-level advisory locks, and temporary tables that are dropped by its end.
 */
#pragma once

#include <libpq-fe.h>
#include <pthread.h>

#include "freshet/base/arena.h"
#include "freshet/base/error.h"
#include "freshet/base/fault.h"

#define SQLSTATE_LOCK_NOT_AVAILABLE "55P03"
#define SQLSTATE_READ_ONLY "25006"
#define PG_LOCK_TIMEOUT "1s"

typedef struct Pg {
    const char *conninfo;
    const char *worker;            /* the deployment's name */
    const char *instance;          /* this run of it: its transactions' application_name */
    const char *settings;          /* NULL, or more SET LOCALs to begin each transaction with */
    const char *connect_timeout_s; /* if set, it overrides the conninfo's */
    PGconn *conn;
    bool is_pooled;    /* each transaction may run in another session of the server */
    bool is_read_only; /* the server takes no writes */
    PGresult *result;  /* of the last statement */
    Arena arena;
    pthread_mutex_t mutex; /* guards the next two, which pg_interrupt uses from another thread */
    int socket;
    bool interrupted;
} Pg;

/* Checks the syntax, without ever quoting the text. */
bool pg_check_conninfo(const char *conninfo, Error *err);

void pg_init(Pg *pg, const char *conninfo, const char *worker, const char *instance);
void pg_destroy(Pg *pg);

/* Connects unless connected: to a server that takes writes, if the conninfo names one. */
bool pg_connect(Pg *pg, Error *err);
void pg_disconnect(Pg *pg);

/* Fails unless the database is in UTF-8, as a target must be. */
bool pg_check_encoding(const Pg *pg, Error *err);

/* Fills in libpq's message, on one line, and returns false. */
bool pg_connection_error(Pg *pg, Error *err);

/* Ends a job: rolls back what it left open, and drops a connection that is broken or read-only. */
void pg_finish(Pg *pg);

/* Makes the present call and all later ones fail soon. */
void pg_interrupt(Pg *pg);

/* Runs statements without parameters, or one statement with text parameters (NULL for NULL). */
bool pg_run(Pg *pg, const char *sql, Error *err);
bool pg_run_with(Pg *pg, const char *sql, const char *const *params, size_t count, Error *err);
#define PG_RUN(pg, sql, err, ...)                                                                  \
    pg_run_with((pg), (sql), (const char *const[]){ __VA_ARGS__ },                                 \
                sizeof((const char *const[]){ __VA_ARGS__ }) / sizeof(char *), (err))

bool pg_commit(Pg *pg, DurableStep step, Error *err);

/* Makes a result that was fetched from `conn` directly the last one. */
bool pg_set_result(Pg *pg, PGresult *result, Error *err);
/* As pg_run. The arguments are SQL: names and literals must have been quoted. */
bool pg_runf(Pg *pg, Error *err, const char *format, ...) PRINTF_LIKE(3, 4);

/* One statement with one parameter in binary form. Only inside a transaction. */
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

/* After pg_run of a COPY FROM STDIN. */
bool pg_copy_put(Pg *pg, Bytes data, Error *err);
bool pg_copy_end(Pg *pg, Error *err);

/* After pg_run of a COPY TO STDOUT: hands over every line. */
bool pg_copy_get(Pg *pg, void (*take)(void *context, Bytes line), void *context, Error *err);

/* The last result, by column name. NULL reads as NULL, 0 or false. */
size_t pg_rows(const Pg *pg);
uint64_t pg_affected(const Pg *pg);
const char *pg_text(Pg *pg, size_t row, const char *column);
int64_t pg_int(const Pg *pg, size_t row, const char *column);
bool pg_bool(const Pg *pg, size_t row, const char *column);

/* Parameters, and pieces of SQL. */
const char *pg_number(Pg *pg, int64_t number);
const char *pg_identifier(Pg *pg, const char *name);
const char *pg_qualified(Pg *pg, const char *schema, const char *name);
const char *pg_literal(Pg *pg, const char *text);

/* Binary parameters. An array replaces the contents of `out`, and its elements are fields. */
void pg_put_field(Buf *out, Bytes contents);
void pg_array_begin(Buf *out, uint32_t element_type);
void pg_array_end(Buf *out, uint32_t length);
