/*
 * Opens, checks and closes a connection. Calls block. TCP's timeouts limit the wait for a server
 * that has vanished, and pg_interrupt ends the wait: see cancel.c.
 */
#include "freshet/pg/pg.h"

#include "cancel.h"
#include "freshet/base/background_call.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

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
    *pg = (Pg){ .conninfo = conninfo, .worker = worker, .instance = instance };
    interrupt_init(&pg->interrupt);
    pg->canceller = canceller_new();
}

void pg_disconnect(Pg *pg)
{
    PQfinish(pg->conn);
    pg->conn = NULL;
    canceller_watch(pg);
}

void pg_destroy(Pg *pg)
{
    pg_disconnect(pg);
    canceller_free(pg->canceller);
    PQclear(pg->result);
    arena_free(&pg->arena);
    interrupt_destroy(&pg->interrupt);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/* It has copies of its strings, because it outlasts a Pg that is interrupted. */
typedef struct ConnectAttempt {
    char *conninfo;
    char *timeout_s;           /* empty for the default */
    const char *session_attrs; /* a value of libpq's target_session_attrs, or NULL */
    PGconn *conn;
} ConnectAttempt;

static void free_attempt(void *context)
{
    ConnectAttempt *attempt = context;
    PQfinish(attempt->conn);
    free(attempt->conninfo);
    free(attempt->timeout_s);
    free(attempt);
}

static void run_attempt(void *context)
{
    ConnectAttempt *attempt = context;
    /* The user's string goes in dbname. It overrides the options before it, but not those after. */
    const char *const options[][2] = {
        { "connect_timeout", "5" },
        { "keepalives_idle", "10" },
        { "keepalives_interval", "5" },
        { "keepalives_count", "4" },
        { "tcp_user_timeout", "30000" },
        { "target_session_attrs", attempt->session_attrs },
        { "dbname", attempt->conninfo },
        /* Not the instance: PgBouncer leaves this name on sessions that go to other clients. */
        { "application_name", "freshet" },
        { "client_encoding", "UTF8" },
        { "connect_timeout", attempt->timeout_s },
    };
    const char *keywords[COUNT_OF(options) + 1] = { 0 }, *values[COUNT_OF(options) + 1] = { 0 };
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        keywords[i] = options[i][0];
        values[i] = options[i][1];
    }
    attempt->conn = PQconnectdbParams(keywords, values, 1);
}

/*
 * Returns NULL if it is interrupted. libpq's own non-blocking way to connect would still wait for
 * the name server, and would not go on to the next host after a timeout.
 */
static PGconn *open_connection(const Pg *pg, const char *session_attrs)
{
    if (*canceller_flag(pg))
        return NULL;
    ConnectAttempt *attempt = MEM_NEW(ConnectAttempt, 1);
    attempt->conninfo = mem_strdup(pg->conninfo ? pg->conninfo : "");
    attempt->timeout_s = mem_strdup(pg->connect_timeout_s ? pg->connect_timeout_s : "");
    attempt->session_attrs = session_attrs;
    if (!background_call(&(BackgroundCall){ .name = "pg-connect",
                                            .function = run_attempt,
                                            .context = attempt,
                                            .discard = free_attempt,
                                            .stop = canceller_flag(pg),
                                            .deadline_ms = NEVER_MS }))
        return NULL;
    PGconn *conn = attempt->conn;
    attempt->conn = NULL;
    free_attempt(attempt);
    return conn;
}

/*
 * Replaces the present connection with `conn`. A pooler is recognised because the process id that
 * it tells its clients is not the backend's. Only a session that is not pooled gets settings that
 * outlast a transaction.
 */
static bool use_connection(Pg *pg, PGconn *conn, Error *err)
{
    PQfinish(pg->conn);
    pg->conn = conn;
    pg->is_silent = false;
    if (!conn)
        return error_set(err, SQLSTATE_CONNECTION_FAILURE, "PostgreSQL: stopped while connecting");
    if (PQstatus(conn) != CONNECTION_OK)
        return pg_connection_error(pg, err);
    PQsetNoticeProcessor(conn, ignore_notice, NULL);
    canceller_watch(pg);
    if (!pg_runf(pg, err,
                 "SELECT %s AS is_read_only, is_pooled,"
                 "  CASE WHEN NOT is_pooled THEN set_config('application_name', %s, false) END,"
                 "  CASE WHEN NOT is_pooled THEN (SELECT set_config(name, '0', false)"
                 "    FROM pg_settings WHERE name = 'idle_session_timeout') END "
                 "FROM (SELECT pg_backend_pid() <> %d) AS session (is_pooled)",
                 pg->only_reads ? "pg_is_in_recovery()"
                                : "current_setting('transaction_read_only')::bool",
                 pg_literal(pg, pg->instance), PQbackendPID(conn)))
        return false;
    pg->is_read_only = pg_bool(pg, 0, "is_read_only");
    pg->is_pooled = pg_bool(pg, 0, "is_pooled");
    return true;
}

/*
 * Looks for a writable host, after the first connection has proved read-only. The first attempt
 * does not ask libpq for one, because PgBouncer goes on calling a server a standby after its
 * promotion. If no host is writable, the read-only connection stays, and the first write says why
 * it fails.
 */
static bool prefer_writable(Pg *pg, Error *err)
{
    PGconn *writable = open_connection(pg, pg->only_reads ? "primary" : "read-write");
    if (PQstatus(writable) == CONNECTION_OK)
        return use_connection(pg, writable, err);
    PQfinish(writable);
    return true;
}

/* Reads twice: a server that ends a session sends a message first, and only then closes. */
static bool is_still_open(PGconn *conn)
{
    for (int i = 0; i < 2; i++) {
        if (!PQconsumeInput(conn))
            return false;
    }
    return true;
}

bool pg_connect(Pg *pg, Error *err)
{
    canceller_begin_work(pg);
    if (pg->conn && is_still_open(pg->conn))
        return true;
    pg_disconnect(pg);
    bool ok = use_connection(pg, open_connection(pg, NULL), err) &&
              (!pg->is_read_only || prefer_writable(pg, err));
    if (!ok)
        pg_disconnect(pg);
    return ok;
}

bool pg_check_encoding(const Pg *pg, Error *err)
{
    const char *encoding = PQparameterStatus(pg->conn, "server_encoding");
    if (!encoding || strcmp(encoding, "UTF8") == 0)
        return true;
    error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
               "the target database \"%s\" has the encoding %s, and Freshet needs UTF8",
               PQdb(pg->conn), encoding);
    error_detail(err, "In any other, PostgreSQL cannot store all text, or it measures, orders and "
                      "hashes text differently.");
    error_hint(err, "Use a database made by CREATE DATABASE ... ENCODING 'UTF8' TEMPLATE "
                    "template0.");
    return false;
}

void pg_finish(Pg *pg)
{
    PGTransactionStatusType status = PQtransactionStatus(pg->conn);
    if (status == PQTRANS_INTRANS || status == PQTRANS_INERROR)
        PQclear(pg_exec(pg, "ROLLBACK"));
    if (PQtransactionStatus(pg->conn) != PQTRANS_IDLE || pg->is_read_only)
        pg_disconnect(pg);
    PQclear(pg->result);
    pg->result = NULL;
    canceller_end_work(pg);
    arena_reset(&pg->arena);
}
