/*
 * Taking a server's last connections would lock out the worker's own statements, and other clients.
 * So each new connection counts what is left under the limits of the server, the database and the
 * role. A pooler does not tell the size of its pool, so behind one the default is the usual few.
 */
#include "connection_limit.h"

#include "freshet/base/log.h"
#include "job_schedule.h"

enum { DEFAULT_MOST = 16, LEFT_TO_OTHERS = 4 };

ServerRoom server_room_measure(Pg *pg)
{
    static const char sql[] =
        "SELECT least(current_setting('max_connections')::int"
        "    - current_setting('superuser_reserved_connections')::int - count(*),"
        "  nullif(datconnlimit, -1) - count(*) FILTER (WHERE datid = d.oid),"
        "  nullif(rolconnlimit, -1) - count(*) FILTER (WHERE usesysid = r.oid)) AS unused "
        "FROM pg_database d, pg_roles r, pg_stat_activity "
        "WHERE d.datname = current_database() AND rolname = session_user AND datid IS NOT NULL "
        "GROUP BY datconnlimit, rolconnlimit";
    if (pg->is_pooled)
        return (ServerRoom){ .is_pooled = true, .unused = INT32_MAX };
    Error ignored = { 0 };
    bool is_known = pg_run(pg, sql, &ignored) && pg_rows(pg);
    error_clear(&ignored);
    return (ServerRoom){ .unused = is_known ? MAX(pg_int(pg, 0, "unused"), 0) : LEFT_TO_OTHERS };
}

ConnectionLimit connection_limit_of(size_t configured)
{
    size_t most = configured ? configured : DEFAULT_MOST;
    return (ConnectionLimit){ configured, most, .present = MIN(most, USUAL_CONNECTIONS) };
}

void connection_limit_note_success(ConnectionLimit *limit, size_t open, ServerRoom room,
                                   int64_t now_ms)
{
    if (!limit->configured)
        limit->most = room.is_pooled ? USUAL_CONNECTIONS : DEFAULT_MOST;
    int64_t accepted = (int64_t)open + room.unused;
    int64_t possible = MAX(accepted - LEFT_TO_OTHERS, MIN(accepted, USUAL_CONNECTIONS));
    limit->present = MIN((size_t)possible, limit->most);
    if (open <= limit->present)
        limit->backoff = (Backoff){ 0 };
    limit->retry_ms = now_ms + backoff_next_ms(&limit->backoff);
}

void connection_limit_note_failure(ConnectionLimit *limit, size_t open, const Error *cause,
                                   int64_t now_ms)
{
    if (open > 0 && !limit->has_logged_refusal)
        log_error(LOG_INFO, cause, "refreshes share %zu connections, since no more can be opened",
                  open);
    limit->has_logged_refusal |= open > 0;
    limit->present = MIN(MAX(open, 1), limit->most);
    limit->retry_ms = now_ms + backoff_next_ms(&limit->backoff);
}

bool connection_limit_allows(const ConnectionLimit *limit, size_t count, int64_t now_ms)
{
    return count < limit->present ||
           (count == limit->present && count < limit->most && now_ms >= limit->retry_ms);
}
