/*
 * Writes the refresh history. A success is written in the same transaction as its rows, so the
 * history never shows a refresh that did not happen.
 */
#include "refresh_history.h"

static const char *const triggers[] = {
    [TRIGGER_BUILD] = "build",       [TRIGGER_FRESHNESS] = "freshness",
    [TRIGGER_SCHEDULE] = "schedule", [TRIGGER_DOWNSTREAM] = "downstream",
    [TRIGGER_MANUAL] = "manual",     [TRIGGER_WAIT] = "wait",
};

static const char *mode_of(const TargetTable *table, const Publication *publication)
{
    return table->full || (publication && publication->whole) ? "full" : "incremental";
}

bool refresh_history_add_success(const DestinationWrite *write, size_t history_size, Error *err)
{
    /*
     * Usually only one old row is due to be deleted. Searching all older ids would scan dead index
     * entries, so that is done only once in FULL_CLEANUP_EVERY refreshes.
     */
    static const char sql[] =
        "WITH old AS (DELETE FROM freshet.refreshes"
        "  WHERE table_id = $1 AND refresh_id BETWEEN $8 AND $9)"
        "INSERT INTO freshet.refreshes"
        "  SELECT id, $2, 'succeeded', now(), clock_timestamp(), kafka_time, $3, $4, $5, $6, $7"
        "  FROM freshet.publications WHERE id = $1 "
        "ON CONFLICT DO NOTHING";
    enum { FULL_CLEANUP_EVERY = 64 };
    Pg *pg = write->pg;
    const Publication *publication = write->publication;
    int64_t id = publication->refresh_id, oldest = id - (int64_t)history_size;
    return PG_RUN(pg, sql, err, write->record->id, pg_number(pg, id),
                  mode_of(write->table, publication), triggers[publication->trigger],
                  pg_number(pg, (int64_t)write->counts.inserted),
                  pg_number(pg, (int64_t)write->counts.updated),
                  pg_number(pg, (int64_t)write->counts.deleted),
                  pg_number(pg, id % FULL_CLEANUP_EVERY ? oldest : 0), pg_number(pg, oldest));
}

bool refresh_history_add_failure(Pg *pg, const TargetTable *table, const Publication *publication,
                                 const char *cause, Error *err)
{
    static const char sql[] =
        "INSERT INTO freshet.refreshes AS r"
        "  (table_id, refresh_id, status, refresh_start, refresh_end, refresh_mode, trigger, error)"
        "  SELECT id, refresh_id + 1, 'failed', now(), now(), $4, $5, $6"
        "  FROM freshet.publications WHERE (schema_name, table_name, instance) = ($1, $2, $3) "
        "ON CONFLICT (table_id, refresh_id, status) DO UPDATE SET refresh_start = now(),"
        "  refresh_end = now(), error = $6, trigger = coalesce($5, r.trigger)";
    const Name *name = &table->def->name;
    return PG_RUN(pg, sql, err, name->schema, name->name, pg->instance, mode_of(table, publication),
                  publication ? triggers[publication->trigger] : NULL, cause);
}
