/*
 * Calls block. TCP's timeouts bound the wait for a server that has vanished, and pg_interrupt ends
 * it by shutting the socket down.
 */
#include "pg.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/*
 * A lock is never awaited for long, because DDL that waits blocks every new reader behind it. The
 * job fails instead, and is tried again.
 */
static const char session_settings[] = "SET lock_timeout = '" PG_LOCK_TIMEOUT "';"
                                       "SET statement_timeout = 0;"
                                       "SET idle_in_transaction_session_timeout = '1min';"
                                       "SET default_transaction_isolation = 'read committed';"
                                       "SET search_path = pg_catalog;"
                                       "SET client_min_messages = error;"
                                       "SET jit = off";

bool pg_check_conninfo(const char *conninfo, Error *err)
{
    PQconninfoOption *options = PQconninfoParse(conninfo, NULL);
    if (options) {
        PQconninfoFree(options);
        return true;
    }
    error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "target.conninfo is not a libpq connection string");
    error_hint(err, "Write keyword=value pairs, with single quotes around a value that has spaces, "
                    "or a postgresql:// URI.");
    return false;
}

void pg_init(Pg *pg, const char *conninfo, const char *worker, const char *instance)
{
    *pg = (Pg){ .conninfo = conninfo,
                .worker = worker,
                .instance = instance,
                .mutex = PTHREAD_MUTEX_INITIALIZER,
                .socket = -1 };
}

/* Keeps a descriptor of our own, since libpq closes its one whenever it sees fit. */
static void watch_socket(Pg *pg, int socket)
{
    pthread_mutex_lock(&pg->mutex);
    if (pg->socket >= 0)
        close(pg->socket);
    pg->socket = socket >= 0 ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (pg->interrupted && pg->socket >= 0)
        shutdown(pg->socket, SHUT_RDWR);
    pthread_mutex_unlock(&pg->mutex);
}

void pg_interrupt(Pg *pg)
{
    pthread_mutex_lock(&pg->mutex);
    pg->interrupted = true;
    if (pg->socket >= 0)
        shutdown(pg->socket, SHUT_RDWR);
    pthread_mutex_unlock(&pg->mutex);
}

void pg_disconnect(Pg *pg)
{
    PQfinish(pg->conn);
    pg->conn = NULL;
    watch_socket(pg, -1);
}

void pg_destroy(Pg *pg)
{
    pg_disconnect(pg);
    arena_free(&pg->arena);
    pthread_mutex_destroy(&pg->mutex);
}

/* libpq's message, on one line. */
static bool connection_error(Pg *pg, Error *err)
{
    Buf line = { 0 };
    bool gap = false;
    for (const char *at = PQerrorMessage(pg->conn); *at; at++) {
        bool space = isspace((unsigned char)*at);
        if (gap && !space)
            buf_put_byte(&line, ' ');
        if (!space)
            buf_put_byte(&line, (uint8_t)*at);
        gap = space;
    }
    error_fill(err, SQLSTATE_CONNECTION_FAILURE, "PostgreSQL: %s", buf_str(&line));
    buf_free(&line);
    return false;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

bool pg_connect(Pg *pg, Error *err)
{
    if (pg->conn)
        return true;
    /* The user's string, in dbname, overrides what comes before it but not what follows. */
    const char *const keywords[] = { "connect_timeout",     "keepalives_idle",
                                     "keepalives_interval", "keepalives_count",
                                     "tcp_user_timeout",    "dbname",
                                     "application_name",    "client_encoding",
                                     "connect_timeout",     NULL };
    const char *const values[] = { "5",          "10",    "5",
                                   "4",          "30000", pg->conninfo,
                                   pg->instance, "UTF8",  pg->connect_timeout_s,
                                   NULL };
    pg->conn = PQconnectdbParams(keywords, values, 1);
    bool ok = PQstatus(pg->conn) == CONNECTION_OK || connection_error(pg, err);
    if (ok) {
        PQsetNoticeProcessor(pg->conn, ignore_notice, NULL);
        watch_socket(pg, PQsocket(pg->conn));
        ok = pg_run(pg, session_settings, err);
    }
    if (!ok)
        pg_disconnect(pg);
    return ok;
}

void pg_finish(Pg *pg)
{
    PGTransactionStatusType status = PQtransactionStatus(pg->conn);
    if (status == PQTRANS_INTRANS || status == PQTRANS_INERROR)
        PQclear(PQexec(pg->conn, "ROLLBACK"));
    if (PQtransactionStatus(pg->conn) != PQTRANS_IDLE)
        pg_disconnect(pg);
    PQclear(pg->result);
    pg->result = NULL;
    arena_reset(&pg->arena);
}

bool pg_take_result(Pg *pg, PGresult *result, Error *err)
{
    PQclear(pg->result);
    pg->result = result;
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_COPY_IN ||
        status == PGRES_COPY_OUT)
        return true;

    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate || PQstatus(pg->conn) != CONNECTION_OK)
        return connection_error(pg, err);
    error_fill(err, sqlstate, "PostgreSQL: %s",
               PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    if (detail)
        error_detail(err, "%s", detail);
    return false;
}

bool pg_run(Pg *pg, const char *sql, Error *err)
{
    return pg_take_result(pg, PQexec(pg->conn, sql), err);
}

bool pg_runf(Pg *pg, Error *err, const char *format, ...)
{
    Buf sql = { 0 };
    va_list args;
    va_start(args, format);
    buf_vprintf(&sql, format, args);
    va_end(args);
    bool ok = pg_run(pg, buf_str(&sql), err);
    buf_free(&sql);
    return ok;
}

bool pg_run_with(Pg *pg, const char *sql, const char *const *params, size_t count, Error *err)
{
    return pg_take_result(pg, PQexecParams(pg->conn, sql, (int)count, NULL, params, NULL, NULL, 0),
                          err);
}

bool pg_run_binary(Pg *pg, const char *sql, Bytes param, Error *err)
{
    const char *value = (const char *)param.data;
    int length = (int)param.len, binary = 1;
    return pg_take_result(pg, PQexecParams(pg->conn, sql, 1, NULL, &value, &length, &binary, 0),
                          err);
}

bool pg_copy_put(Pg *pg, Bytes data, Error *err)
{
    return PQputCopyData(pg->conn, (const char *)data.data, (int)data.len) == 1 ||
           connection_error(pg, err);
}

static bool take_copy_result(Pg *pg, Error *err)
{
    bool ok = pg_take_result(pg, PQgetResult(pg->conn), err);
    for (PGresult *rest; (rest = PQgetResult(pg->conn));)
        PQclear(rest);
    return ok;
}

bool pg_copy_end(Pg *pg, Error *err)
{
    return PQputCopyEnd(pg->conn, NULL) == 1 ? take_copy_result(pg, err)
                                             : connection_error(pg, err);
}

bool pg_copy_get(Pg *pg, void (*take)(void *context, Bytes line), void *context, Error *err)
{
    char *line;
    int length;
    while ((length = PQgetCopyData(pg->conn, &line, 0)) > 0) {
        take(context, bytes_of(line, (size_t)length));
        PQfreemem(line);
    }
    return length == -1 ? take_copy_result(pg, err) : connection_error(pg, err);
}

size_t pg_rows(const Pg *pg)
{
    return (size_t)PQntuples(pg->result);
}

uint64_t pg_affected(const Pg *pg)
{
    return strtoull(PQcmdTuples(pg->result), NULL, 10);
}

static const char *field(const Pg *pg, size_t row, const char *column)
{
    int number = PQfnumber(pg->result, column);
    return PQgetisnull(pg->result, (int)row, number) ? NULL
                                                     : PQgetvalue(pg->result, (int)row, number);
}

const char *pg_text(Pg *pg, size_t row, const char *column)
{
    const char *text = field(pg, row, column);
    return text ? arena_strdup(&pg->arena, text) : NULL;
}

int64_t pg_int(const Pg *pg, size_t row, const char *column)
{
    const char *text = field(pg, row, column);
    return text ? strtoll(text, NULL, 10) : 0;
}

bool pg_bool(const Pg *pg, size_t row, const char *column)
{
    const char *text = field(pg, row, column);
    return text && *text == 't';
}

const char *pg_number(Pg *pg, int64_t number)
{
    return arena_printf(&pg->arena, "%lld", (long long)number);
}

/* `text` between `opening` and its last character, with each of `special` doubled. */
static const char *quote(Pg *pg, const char *opening, const char *text, const char *special)
{
    Buf quoted = { 0 };
    buf_put_str(&quoted, opening);
    for (; *text; text++) {
        if (strchr(special, *text))
            buf_put_byte(&quoted, (uint8_t)*text);
        buf_put_byte(&quoted, (uint8_t)*text);
    }
    buf_put_byte(&quoted, (uint8_t)opening[strlen(opening) - 1]);
    const char *copy = arena_string(&pg->arena, buf_bytes(&quoted));
    buf_free(&quoted);
    return copy;
}

const char *pg_name(Pg *pg, const char *name)
{
    return quote(pg, "\"", name, "\"");
}

const char *pg_literal(Pg *pg, const char *text)
{
    return quote(pg, "E'", text, "'\\");
}

const char *pg_qualified(Pg *pg, const char *schema, const char *name)
{
    return arena_printf(&pg->arena, "%s.%s", pg_name(pg, schema), pg_name(pg, name));
}

void pg_put_field(Buf *out, Bytes contents)
{
    buf_put_be32(out, (uint32_t)contents.len);
    buf_put_bytes(out, contents);
}

void pg_array_begin(Buf *out, uint32_t element_type)
{
    /* Dimensions, has NULLs, type, length, lower bound. */
    const uint32_t header[] = { 1, 0, element_type, 0, 1 };
    out->len = 0;
    for (size_t i = 0; i < COUNT_OF(header); i++)
        buf_put_be32(out, header[i]);
}

void pg_array_end(Buf *out, uint32_t length)
{
    buf_patch_be32(out, 3 * sizeof(uint32_t), length);
}

bool pg_commit(Pg *pg, DurableStep step, Error *err)
{
    fault_before(step);
    bool ok = pg_run(pg, "COMMIT", err);
    fault_after(step);
    return ok;
}
