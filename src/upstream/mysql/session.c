/* Connects to MySQL or MariaDB, runs statements and reads their results. Calls block. */
#include "session.h"

#include <errmsg.h>
#include <mysqld_error.h>
#include <stdlib.h>
#include <strings.h>

#include "freshet/base/hex.h"
#include "freshet/pg/pg.h"
#include "url.h"

enum { CONNECT_TIMEOUT_S = 5, MYSQL_QUERY_TIMEOUT = 3024 };

/* The methods that need only the password. Others would prompt, or use this user's tickets. */
#define HASHED_PASSWORD_PLUGINS                                                                    \
    "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec"

void mysql_session_init(MysqlSession *session, MysqlOptions options)
{
    *session = (MysqlSession){ .options = options };
    interrupt_init(&session->interrupt);
}

static void free_result(MysqlSession *session)
{
    mysql_free_result(session->result);
    session->result = NULL;
    session->row = NULL;
}

static void disconnect(MysqlSession *session)
{
    /* Freeing a result that is being streamed would otherwise read all the rest of it. */
    if (session->conn && session->conn->status != MYSQL_STATUS_READY)
        interrupt_close_socket(&session->interrupt);
    free_result(session);
    mysql_close(session->conn);
    session->conn = NULL;
    interrupt_watch(&session->interrupt, -1);
}

void mysql_session_destroy(MysqlSession *session)
{
    disconnect(session);
    arena_free(&session->arena);
    interrupt_destroy(&session->interrupt);
}

static const char *sqlstate_of(unsigned code)
{
    switch (code) {
    case ER_NO_SUCH_TABLE:
        return SQLSTATE_UNDEFINED_TABLE;
    case ER_BAD_FIELD_ERROR:
        return SQLSTATE_UNDEFINED_COLUMN;
    case ER_LOCK_WAIT_TIMEOUT:
        return SQLSTATE_LOCK_NOT_AVAILABLE;
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
    case ER_DBACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR:
        return SQLSTATE_INSUFFICIENT_PRIVILEGE;
    case ER_ACCESS_DENIED_ERROR:
        return SQLSTATE_INVALID_AUTHORIZATION;
    case ER_QUERY_INTERRUPTED:
    case ER_STATEMENT_TIMEOUT:
    case MYSQL_QUERY_TIMEOUT:
        return SQLSTATE_CANCELED;
    case ER_SERVER_SHUTDOWN:
    case ER_CONNECTION_KILLED:
        return SQLSTATE_CONNECTION_FAILURE;
    default:
        return code >= CR_MIN_ERROR && code <= CR_MAX_ERROR ? SQLSTATE_CONNECTION_FAILURE
                                                            : SQLSTATE_DATA_EXCEPTION;
    }
}

/* Sets the error to the library's last, and drops a connection that is broken. Returns false. */
static bool fail(MysqlSession *session, Error *err)
{
    error_fill(err, sqlstate_of(mysql_errno(session->conn)), "%s: %s",
               session->is_mariadb ? "MariaDB" : "MySQL", mysql_error(session->conn));
    if (error_is(err, SQLSTATE_CONNECTION_FAILURE))
        disconnect(session);
    return false;
}

static void set_options(MYSQL *conn, const MysqlUrl *url, unsigned timeout_s)
{
    unsigned connect_timeout_s = CONNECT_TIMEOUT_S, local_infile = 0;
    unsigned protocol = url->socket ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
    my_bool uses_ssl = url->ssl_mode >= (url->socket ? SSL_REQUIRED : SSL_PREFERRED);
    my_bool verifies = url->ssl_mode == SSL_VERIFIED;
    mysql_options(conn, MYSQL_OPT_CONNECT_TIMEOUT, &connect_timeout_s);
    mysql_options(conn, MYSQL_OPT_READ_TIMEOUT, &timeout_s);
    mysql_options(conn, MYSQL_OPT_WRITE_TIMEOUT, &timeout_s);
    mysql_options(conn, MYSQL_OPT_LOCAL_INFILE, &local_infile);
    mysql_options(conn, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(conn, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_options(conn, MARIADB_OPT_RESTRICTED_AUTH,
                  verifies ? HASHED_PASSWORD_PLUGINS ",mysql_clear_password"
                           : HASHED_PASSWORD_PLUGINS);
    mysql_options4(conn, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "freshet");
    if (uses_ssl)
        mysql_ssl_set(conn, url->ssl_key, url->ssl_cert, url->ssl_ca, NULL, NULL);
    mysql_options(conn, MYSQL_OPT_SSL_ENFORCE, &uses_ssl);
    mysql_options(conn, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
}

/* These override the server's defaults. The SQL mode decides how statements are read, too. */
static bool apply_settings(MysqlSession *session, Error *err)
{
    const MysqlOptions *options = &session->options;
    const char *settings = arena_printf(
        &session->arena,
        "SET NAMES utf8mb4, SESSION sql_mode = '', time_zone = '+00:00', autocommit = 1,"
        " sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_auto_is_null = 0,"
        " completion_type = 0, lc_messages = 'en_US', net_write_timeout = 600,"
        " lock_wait_timeout = %u",
        MAX(options->lock_timeout_s, 1));
    /* MySQL 8 would otherwise answer from statistics that are up to a day old. */
    bool caches_statistics =
        !session->is_mariadb && mysql_get_server_version(session->conn) >= 80003;
    return mysql_session_run(session, settings, err) &&
           mysql_session_run(session,
                             "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
                             err) &&
           (!caches_statistics ||
            mysql_session_run(session, "SET SESSION information_schema_stats_expiry = 0", err));
}

static bool open_connection(MysqlSession *session, const MysqlUrl *url, Error *err)
{
    /* Given NULL, the library takes the password from MYSQL_PWD. */
    const MysqlOptions *options = &session->options;
    const char *password = url->password ? url->password : options->password;
    if (!password && options->untrusted)
        password = "";
    session->conn = mysql_init(NULL);
    if (!session->conn)
        return error_set(err, SQLSTATE_CONNECTION_FAILURE, "cannot set up a connection to MySQL");
    set_options(session->conn, url, options->timeout_s);
    if (!mysql_real_connect(session->conn, url->socket ? NULL : url->host, url->user, password,
                            url->database, url->port, url->socket, 0))
        return fail(session, err);
    if (url->ssl_mode >= SSL_REQUIRED && !mysql_get_ssl_cipher(session->conn))
        return error_set(err, SQLSTATE_CONNECTION_FAILURE,
                         "the server does not offer TLS, which the URL's ssl-mode requires");
    interrupt_watch(&session->interrupt, (int)mysql_get_socket(session->conn));
    session->is_mariadb = mariadb_connection(session->conn);
    session->database = session->conn->db;
    return apply_settings(session, err);
}

bool mysql_session_connect(MysqlSession *session, Error *err)
{
    free_result(session);
    if (session->conn && mysql_ping(session->conn) == 0)
        return true;
    disconnect(session);
    MysqlUrl url;
    bool ok = mysql_url_parse(session->options.url, session->options.untrusted, &session->arena,
                              &url, err) &&
              open_connection(session, &url, err);
    if (!ok)
        disconnect(session);
    return ok;
}

void mysql_session_finish(MysqlSession *session)
{
    MYSQL *conn = session->conn;
    if (conn && (conn->status != MYSQL_STATUS_READY ||
                 ((conn->server_status & SERVER_STATUS_IN_TRANS) && mysql_rollback(conn))))
        disconnect(session);
    free_result(session);
    arena_reset(&session->arena);
}

static bool run(MysqlSession *session, const char *sql, MYSQL_RES *(*take_result)(MYSQL *conn),
                Error *err)
{
    free_result(session);
    if (!session->conn)
        return error_set(err, SQLSTATE_CONNECTION_FAILURE, "the connection to MySQL was lost");
    if (mysql_real_query(session->conn, sql, strlen(sql)) != 0)
        return fail(session, err);
    if (mysql_field_count(session->conn) == 0)
        return true;
    session->result = take_result(session->conn);
    return session->result || fail(session, err);
}

bool mysql_session_run(MysqlSession *session, const char *sql, Error *err)
{
    return run(session, sql, mysql_store_result, err);
}

bool mysql_session_stream(MysqlSession *session, const char *sql, Error *err)
{
    return run(session, sql, mysql_use_result, err);
}

bool mysql_session_next(MysqlSession *session)
{
    session->row = session->result ? mysql_fetch_row(session->result) : NULL;
    return session->row != NULL;
}

bool mysql_session_check_end(MysqlSession *session, Error *err)
{
    return mysql_errno(session->conn) == 0 || fail(session, err);
}

static const char *field_named(const MysqlSession *session, const char *column)
{
    const MYSQL_FIELD *fields = mysql_fetch_fields(session->result);
    for (unsigned i = 0; i < mysql_num_fields(session->result); i++) {
        if (strcasecmp(fields[i].name, column) == 0)
            return session->row[i];
    }
    return NULL;
}

const char *mysql_session_text(MysqlSession *session, const char *column)
{
    const char *text = field_named(session, column);
    return text ? arena_strdup(&session->arena, text) : NULL;
}

int64_t mysql_session_int(const MysqlSession *session, const char *column)
{
    const char *text = field_named(session, column);
    return text ? strtoll(text, NULL, 10) : 0;
}

Bytes mysql_session_field(const MysqlSession *session, size_t field)
{
    return bytes_of(session->row[field], mysql_fetch_lengths(session->result)[field]);
}

const char *mysql_quote_name(Arena *arena, const char *name)
{
    char *quoted = arena_alloc(arena, 2 * strlen(name) + 3), *out = quoted;
    for (*out++ = '`'; *name; *out++ = *name++) {
        if (*name == '`')
            *out++ = '`';
    }
    memcpy(out, "`", 2);
    return quoted;
}

/* In hexadecimal, so that no SQL mode and no character set can change where the literal ends. */
const char *mysql_quote_text(Arena *arena, Bytes text)
{
    uint8_t *digits = arena_alloc(arena, 2 * text.len);
    hex_encode(text, digits);
    return arena_printf(arena, "_utf8mb4 X'%.*s'", (int)(2 * text.len), (const char *)digits);
}
