/* Runs statements and reads their results. */
#include "freshet/pg/pg.h"

#include <ctype.h>
#include <poll.h>
#include <stdlib.h>

#include "cancel.h"

enum { VERSION_WITH_TRANSACTION_TIMEOUT = 170000 };

/*
 * Every transaction begins with these settings, which override the role's and the database's. They
 * are local because a pooler may give the session to another client after each transaction.
 *
 * The lock timeout is short because DDL that waits for a lock blocks every new reader behind it.
 * The job fails instead, and is tried again.
 */
static const char transaction_settings[] = "SET LOCAL statement_timeout = 0;"
                                           "SET LOCAL lock_timeout = '" PG_LOCK_TIMEOUT "';"
                                           "SET LOCAL idle_in_transaction_session_timeout = '1min';"
                                           "SET LOCAL transaction_isolation = 'read committed';"
                                           "SET LOCAL search_path = pg_catalog;"
                                           "SET LOCAL client_min_messages = error;"
                                           "SET LOCAL jit = off;";

bool pg_connection_error(Pg *pg, Error *err)
{
    if (pg->is_silent)
        return error_set(err, SQLSTATE_CONNECTION_FAILURE,
                         "PostgreSQL: the server has not answered for %d seconds",
                         pg->answer_timeout_ms / 1000);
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

bool pg_set_result(Pg *pg, PGresult *result, Error *err)
{
    PQclear(pg->result);
    pg->result = result;
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_COPY_IN ||
        status == PGRES_COPY_OUT)
        return true;

    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate || PQstatus(pg->conn) != CONNECTION_OK)
        return pg_connection_error(pg, err);
    pg->is_read_only |= strcmp(sqlstate, SQLSTATE_READ_ONLY) == 0;
    error_fill(err, sqlstate, "PostgreSQL: %s",
               PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    if (detail)
        error_detail(err, "%s", detail);
    return false;
}

/* PostgreSQL gives the position in characters, and an Error has it in bytes. */
void pg_add_error_position(const PGresult *result, const char *sql, Error *err)
{
    const char *position = PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    size_t offset = 0;
    for (long left = position ? strtol(position, NULL, 10) - 1 : 0; left > 0 && sql[offset];)
        left -= (sql[++offset] & 0xc0) != 0x80;
    err->position = position ? offset + 1 : 0;
    if (hint)
        error_hint(err, "%s", hint);
}

/*
 * TCP does not notice a server that is frozen, or a proxy that has lost its server. Closing the
 * socket makes libpq fail as it does for any lost connection.
 */
static void await_result(Pg *pg)
{
    for (bool is_open = true; is_open && PQisBusy(pg->conn); is_open = PQconsumeInput(pg->conn)) {
        struct pollfd socket = { .fd = PQsocket(pg->conn), .events = POLLIN };
        if (poll(&socket, 1, pg->answer_timeout_ms) == 0) {
            pg->is_silent = true;
            interrupt_close_socket(&pg->interrupt);
        }
    }
}

/* Like the second half of PQexec, for statements that do not start a COPY. */
static PGresult *take_last_result(Pg *pg, bool is_sent)
{
    PGresult *last = NULL;
    while (is_sent && PQstatus(pg->conn) == CONNECTION_OK) {
        await_result(pg);
        PGresult *result = PQgetResult(pg->conn);
        if (!result)
            break;
        PQclear(last);
        last = result;
    }
    return last;
}

PGresult *pg_exec(Pg *pg, const char *sql)
{
    canceller_begin_work(pg);
    return pg->answer_timeout_ms ? take_last_result(pg, PQsendQuery(pg->conn, sql))
                                 : PQexec(pg->conn, sql);
}

static PGresult *exec_with(Pg *pg, const char *sql, const char *const *params, int count)
{
    canceller_begin_work(pg);
    if (!pg->answer_timeout_ms)
        return PQexecParams(pg->conn, sql, count, NULL, params, NULL, NULL, 0);
    return take_last_result(pg,
                            PQsendQueryParams(pg->conn, sql, count, NULL, params, NULL, NULL, 0));
}

static bool is_between_transactions(const Pg *pg)
{
    return PQtransactionStatus(pg->conn) == PQTRANS_IDLE;
}

/*
 * Statements that are sent together form one transaction, and a BEGIN among them keeps it open. So
 * the settings go in front of a transaction's first statement, and cost no round trip.
 */
bool pg_run(Pg *pg, const char *sql, Error *err)
{
    if (!is_between_transactions(pg))
        return pg_set_result(pg, pg_exec(pg, sql), err);
    Buf text = { 0 };
    if (PQserverVersion(pg->conn) >= VERSION_WITH_TRANSACTION_TIMEOUT)
        buf_put_str(&text, "SET LOCAL transaction_timeout = 0;");
    buf_printf(&text, "%s SET LOCAL application_name = %s; %s; %s", transaction_settings,
               pg_literal(pg, pg->instance), pg->settings ? pg->settings : "", sql);
    bool ok = pg_set_result(pg, pg_exec(pg, buf_str(&text)), err);
    buf_free(&text);
    return ok;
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

/* A statement with parameters must be sent alone, so its settings need a BEGIN before it. */
bool pg_run_with(Pg *pg, const char *sql, const char *const *params, size_t count, Error *err)
{
    bool is_alone = is_between_transactions(pg);
    if (is_alone && !pg_run(pg, "BEGIN", err))
        return false;
    bool ok = pg_set_result(pg, exec_with(pg, sql, params, (int)count), err);
    if (!is_alone)
        return ok;
    PGresult *ending = pg_exec(pg, ok ? "COMMIT" : "ROLLBACK");
    if (ok && PQresultStatus(ending) != PGRES_COMMAND_OK)
        return pg_set_result(pg, ending, err);
    PQclear(ending);
    return ok;
}

bool pg_run_binary(Pg *pg, const char *sql, Bytes param, Error *err)
{
    const char *value = (const char *)param.data;
    int length = (int)param.len, binary = 1;
    canceller_begin_work(pg);
    return pg_set_result(pg, PQexecParams(pg->conn, sql, 1, NULL, &value, &length, &binary, 0),
                         err);
}

bool pg_copy_put(Pg *pg, Bytes data, Error *err)
{
    canceller_begin_work(pg);
    return PQputCopyData(pg->conn, (const char *)data.data, (int)data.len) == 1 ||
           pg_connection_error(pg, err);
}

static bool finish_copy(Pg *pg, Error *err)
{
    bool ok = pg_set_result(pg, PQgetResult(pg->conn), err);
    for (PGresult *rest; (rest = PQgetResult(pg->conn));)
        PQclear(rest);
    return ok;
}

bool pg_copy_end(Pg *pg, Error *err)
{
    return PQputCopyEnd(pg->conn, NULL) == 1 ? finish_copy(pg, err) : pg_connection_error(pg, err);
}

bool pg_copy_get(Pg *pg, void (*take)(void *context, Bytes line), void *context, Error *err)
{
    char *line;
    int length;
    while ((length = PQgetCopyData(pg->conn, &line, 0)) > 0) {
        take(context, bytes_of(line, (size_t)length));
        PQfreemem(line);
    }
    return length == -1 ? finish_copy(pg, err) : pg_connection_error(pg, err);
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

bool pg_commit(Pg *pg, DurableStep step, Error *err)
{
    fault_before(step);
    bool ok = pg_run(pg, "COMMIT", err);
    fault_after(step);
    return ok;
}
