/*
 * Relates the present moment, and a snapshot, to positions in the binary log.
 *
 * MariaDB and Percona Server tell any user the position of a snapshot. MySQL does not. There the
 * end of the log is a snapshot's position only if it stood still around it, and it takes
 * REPLICATION CLIENT to see that.
 */
#include <stdlib.h>
#include <strings.h>

#include "freshet/base/clock.h"
#include "mysql_driver.h"

/* A transaction is in the log a moment before other sessions can see it. */
enum { COMMIT_WAIT_MS = 200, QUIET_ATTEMPTS = 25, VERSION_WITH_LOG_STATUS = 80200 };

/* The same number as an event's `position`. */
static uint64_t position_of(const char *file, uint64_t offset)
{
    const char *dot = file ? strrchr(file, '.') : NULL;
    return dot ? strtoull(dot + 1, NULL, 10) << 32 | MIN(offset, UINT32_MAX) : 0;
}

/* Outside a transaction, this is the end of the log. It is 0 if the server does not tell. */
static bool read_snapshot_position(MysqlSession *session, uint64_t *position, Error *err)
{
    if (!mysql_session_run(session, "SHOW SESSION STATUS LIKE 'binlog\\_snapshot\\_%'", err))
        return false;
    const char *file = NULL;
    uint64_t offset = 0;
    while (mysql_session_next(session)) {
        const char *name = mysql_session_text(session, "Variable_name");
        if (strcasecmp(name, "binlog_snapshot_file") == 0)
            file = mysql_session_text(session, "Value");
        else if (strcasecmp(name, "binlog_snapshot_position") == 0)
            offset = (uint64_t)mysql_session_int(session, "Value");
    }
    *position = position_of(file, offset);
    return true;
}

/* The position is 0 without a log, or without the privilege. */
static bool read_log_end(MysqlSession *session, uint64_t *position, Error *err)
{
    if (session->is_mariadb)
        return read_snapshot_position(session, position, err);
    *position = 0;
    bool is_recent = mysql_get_server_version(session->conn) >= VERSION_WITH_LOG_STATUS;
    if (!mysql_session_run(session, is_recent ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS",
                           err)) {
        if (!error_is(err, SQLSTATE_INSUFFICIENT_PRIVILEGE))
            return false;
        error_clear(err);
    } else if (mysql_session_next(session)) {
        *position = position_of(mysql_session_text(session, "File"),
                                (uint64_t)mysql_session_int(session, "Position"));
    }
    return true;
}

static bool read_clock(MysqlSession *session, int64_t *time_ms, Error *err)
{
    if (!mysql_session_run(session, "SELECT FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000) AS time_ms", err))
        return false;
    *time_ms = mysql_session_next(session) ? mysql_session_int(session, "time_ms") : 0;
    return true;
}

bool mysql_read_progress(Connection *connection, LogProgress *progress, Error *err)
{
    MysqlSession *session = session_of(connection);
    return read_log_end(session, &progress->end_position, err) &&
           read_clock(session, &progress->time_ms, err);
}

/* Takes the snapshot. `position` is 0 if the log moved on meanwhile, or cannot be seen. */
static bool start_while_quiet(Connection *connection, size_t attempts, uint64_t *position,
                              Error *err)
{
    MysqlSession *session = session_of(connection);
    uint64_t before, after;
    do {
        if (!read_log_end(session, &before, err))
            return false;
        clock_sleep_ms(COMMIT_WAIT_MS);
        if (!mysql_driver_start(connection, err) || !read_snapshot_position(session, position, err))
            return false;
        if (*position || !before)
            return true;
        if (!read_log_end(session, &after, err))
            return false;
    } while (after != before && --attempts);
    *position = after == before ? after : 0;
    return true;
}

bool mysql_begin_bootstrap(Connection *connection, const CatalogTable *const *tables, size_t count,
                           bool needs_position, Arena *arena, BootstrapSnapshot *snapshot,
                           Error *err)
{
    (void)arena;
    *snapshot = (BootstrapSnapshot){ 0 };
    if (!mysql_driver_connect(connection, PATIENCE_COMMAND, err) ||
        !start_while_quiet(connection, needs_position ? QUIET_ATTEMPTS : 1, &snapshot->end_lsn,
                           err) ||
        !read_clock(session_of(connection), &snapshot->time_ms, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (tables[i]->lacks_snapshots)
            snapshot->end_lsn = 0;
    }
    if (snapshot->end_lsn || !needs_position)
        return true;
    error_fill(err, SQLSTATE_WRONG_STATE,
               "the server does not tell which events a snapshot of the table includes");
    error_detail(err, "A source without a primary key needs that. It takes an InnoDB table, and in "
                      "MySQL also REPLICATION CLIENT and a moment without writes on the server.");
    error_hint(err, "Use freshet source resync, or let the worker reconcile the source.");
    return false;
}
