/*
 * The program's only wrapper of MariaDB Connector/C, which talks to both MySQL and MariaDB.
 *
 * A session is read-only, in UTC and in utf8mb4. It never reads option files and never sends a
 * local file. Returned strings live in the session's arena until mysql_session_finish.
 */
#pragma once

#include <mysql.h>

#include "freshet/base/arena.h"
#include "freshet/base/error.h"
#include "freshet/pg/interrupt.h"

typedef struct MysqlOptions {
    const char *url;      /* see url.h */
    const char *password; /* used if the URL has none; may be NULL */
    /* The URL came over the network, so nothing may be taken from this user's environment. */
    bool untrusted;
    unsigned timeout_s;      /* the longest wait for an answer */
    unsigned lock_timeout_s; /* the longest wait for a table's lock */
} MysqlOptions;

typedef struct MysqlSession {
    MysqlOptions options;
    MYSQL *conn;
    bool is_mariadb;
    const char *database; /* the URL's, or NULL; valid while connected */
    MYSQL_RES *result;    /* of the last statement; NULL if it has none */
    MYSQL_ROW row;        /* the current row of the result; SQL's NULL is NULL */
    Arena arena;
    Interrupt interrupt;
} MysqlSession;

/* The options' strings must outlive the session. */
void mysql_session_init(MysqlSession *session, MysqlOptions options);
void mysql_session_destroy(MysqlSession *session);

/* Connects, unless already connected. Errors never quote the URL. */
bool mysql_session_connect(MysqlSession *session, Error *err);

/* Ends a unit of work. It rolls back an open transaction, and frees the result and the arena. */
void mysql_session_finish(MysqlSession *session);

/* Runs one statement, and stores its result. Names and literals in it must have been quoted. */
bool mysql_session_run(MysqlSession *session, const char *sql, Error *err);

/* Moves to the result's next row, at first to its first. Returns false at the end. */
bool mysql_session_next(MysqlSession *session);

/* The same for a result that is too large to store. Its rows arrive as they are asked for. */
bool mysql_session_stream(MysqlSession *session, const char *sql, Error *err);

/* Fails if mysql_session_next has returned false because the stream broke off. */
bool mysql_session_check_end(MysqlSession *session, Error *err);

/* These read the current row, by column name. SQL's NULL, or no such column, gives NULL or 0. */
const char *mysql_session_text(MysqlSession *session, const char *column);
int64_t mysql_session_int(const MysqlSession *session, const char *column);

/* A field of the current row, by position. It lasts until the next row, and has no data if NULL. */
Bytes mysql_session_field(const MysqlSession *session, size_t field);

/* These quote a name, and UTF-8 text, for SQL. */
const char *mysql_quote_name(Arena *arena, const char *name);
const char *mysql_quote_text(Arena *arena, Bytes text);
