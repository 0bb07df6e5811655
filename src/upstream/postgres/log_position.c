/* Relates the present moment, and a snapshot, to positions in the write-ahead log. */
#include "freshet/base/clock.h"
#include "postgres.h"

enum { WRITERS_WAIT_MS = 2000 };

#define CLOCK_SQL "(extract(epoch FROM clock_timestamp()) * 1000)::bigint AS time_ms"

/* Unless the connector's slot is known, the one that is furthest behind stands for it. */
bool postgres_read_progress(Connection *connection, LogProgress *progress, Error *err)
{
    static const char sql[] =
        "WITH slots AS (SELECT * FROM pg_replication_slots WHERE database = current_database()) "
        "SELECT " CLOCK_SQL ", min(confirmed_flush_lsn - '0/0') AS delivered,"
        "  CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() - '0/0' END AS lsn,"
        "  NOT bool_or(active) AS is_absent "
        "FROM slots WHERE slot_name = $1 OR NOT EXISTS (SELECT FROM slots WHERE slot_name = $1)";
    Pg *pg = postgres_of(connection);
    if (!PG_RUN(pg, sql, err, connection->connector.slot))
        return false;
    *progress = (LogProgress){ .time_ms = pg_int(pg, 0, "time_ms"),
                               .end_position = (uint64_t)pg_int(pg, 0, "lsn"),
                               .delivered_position = (uint64_t)pg_int(pg, 0, "delivered"),
                               .is_connector_absent = pg_bool(pg, 0, "is_absent") };
    return true;
}

static const char *oids_of(Pg *pg, const CatalogTable *const *tables, size_t count)
{
    const char *list = "";
    for (size_t i = 0; i < count; i++)
        list = arena_printf(&pg->arena, "%s,%u%s", list, (unsigned)tables[i]->id,
                            oids_of(pg, (const CatalogTable *const *)tables[i]->partitions,
                                    tables[i]->partition_count));
    return list;
}

/*
 * A commit that waits for a synchronous standby reaches the connector before other sessions can see
 * it. Such a writer cannot be told from one that is merely slow, so this gives all the tables'
 * present writers a moment to finish.
 */
static bool await_writers(Pg *pg, const CatalogTable *const *tables, size_t count, Error *err)
{
    static const char sql[] = "SELECT array_agg(virtualtransaction) AS writers FROM pg_locks "
                              "WHERE mode = 'RowExclusiveLock' AND relation = ANY ($1::oid[])"
                              "  AND ($2::text[] IS NULL OR virtualtransaction = ANY ($2))";
    const char *oids = arena_printf(&pg->arena, "{0%s}", oids_of(pg, tables, count));
    const char *writers = NULL;
    for (int64_t deadline_ms = clock_steady_ms() + WRITERS_WAIT_MS;; clock_sleep_ms(20)) {
        if (!PG_RUN(pg, sql, err, oids, writers))
            return false;
        writers = pg_text(pg, 0, "writers");
        if (!writers || clock_steady_ms() >= deadline_ms)
            return true;
    }
}

static bool read_snapshot(Pg *pg, Arena *arena, BootstrapSnapshot *snapshot, Error *err)
{
    static const char sql[] =
        "SELECT pg_current_wal_insert_lsn() - '0/0' AS lsn, txid_snapshot_xmax(s) AS next, "
        "running, " CLOCK_SQL
        " FROM txid_current_snapshot() s LEFT JOIN txid_snapshot_xip(s) running ON true";
    if (!pg_run(pg, sql, err))
        return false;
    *snapshot = (BootstrapSnapshot){ .oldest_lsn = snapshot->oldest_lsn,
                                     .end_lsn = (uint64_t)pg_int(pg, 0, "lsn"),
                                     .time_ms = pg_int(pg, 0, "time_ms"),
                                     .next_xid = (uint32_t)pg_int(pg, 0, "next") };
    for (size_t i = 0; i < pg_rows(pg) && pg_text(pg, i, "running"); i++)
        *ARENA_PUSH(arena, snapshot->running, snapshot->running_count) =
            (uint32_t)pg_int(pg, i, "running");
    return true;
}

bool postgres_begin_bootstrap(Connection *connection, const CatalogTable *const *tables,
                              size_t count, bool needs_position, Arena *arena,
                              BootstrapSnapshot *snapshot, Error *err)
{
    (void)needs_position;
    PostgresConnection *postgres = (PostgresConnection *)connection;
    Pg *pg = &postgres->pg;
    *snapshot = (BootstrapSnapshot){ .oldest_lsn = postgres->oldest_lsn };
    return pg_connect(pg, err) && await_writers(pg, tables, count, err) &&
           postgres_begin(connection, PATIENCE_COMMAND, tables, count, err) &&
           (snapshot->oldest_lsn ? read_snapshot(pg, arena, snapshot, err)
                                 : pg_run(pg, "SELECT", err));
}
