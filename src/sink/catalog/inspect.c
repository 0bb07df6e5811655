/*
 * Reads the catalog for `freshet status`, `freshet history` and the API. PostgreSQL builds the
 * JSON, so a column that is added to a relation appears without a change here.
 */
#include "freshet/sink/inspect.h"

#include <stdio.h>

#include "catalog.h"
#include "freshet/pg/short_connection.h"

enum { TIMEOUT_S = 10 };

#define ISO_TIME(column) "to_char(" column ", 'YYYY-MM-DD\"T\"HH24:MI:SS.MS\"Z\"')"
#define MS(column) "round(extract(epoch FROM " column ") * 1000)"
#define DISPLAY_NAME "concat(nullif(schema_name, 'public') || '.', table_name)"

/* A query that returns one row, with one column named "json". */
typedef struct JsonQuery {
    const char *sql;
    const char *params[3];
    size_t param_count;
    json_t *answer;
} JsonQuery;

static bool run_json_query(Pg *pg, void *context, Error *err)
{
    JsonQuery *query = context;
    pg->settings = "SET TRANSACTION READ ONLY; SET LOCAL timezone = 'UTC'";
    bool installed;
    if (!catalog_is_installed(pg, &installed, err))
        return false;
    if (!installed)
        return error_set(err, SQLSTATE_WRONG_STATE, "no worker has run against this target yet");
    if (!pg_run_with(pg, query->sql, query->params, query->param_count, err))
        return false;
    query->answer = pg_rows(pg) ? json_loads(pg_text(pg, 0, "json"), 0, NULL) : NULL;
    return query->answer || error_set(err, SQLSTATE_UNDEFINED_TABLE,
                                      "there is no dynamic table \"%s\"", query->params[0]);
}

static json_t *fetch_json(const Config *config, JsonQuery query, Error *err)
{
    pg_with_short_connection(config, "freshet status", TIMEOUT_S, run_json_query, &query, err);
    return query.answer;
}

json_t *inspect_status(const Config *config, Error *err)
{
    /*
     * A frozen worker stays connected, but its heartbeat grows old. A table whose definition was
     * removed is left out, as it is from the worker's own report. Columns that version 1 of the
     * schema lacks are read through JSON.
     */
    /* clang-format off */
    static const char sql[] =
        "WITH alive AS (SELECT to_jsonb(w) ->> 'reason' AS reason FROM freshet.workers w"
        "  WHERE name = $1 AND seen_at > now() - interval '10 seconds' AND " WORKER_IS_CONNECTED ") "
        "SELECT json_build_object("
        "  'worker_alive', EXISTS (TABLE alive), 'worker_reason', (SELECT min(reason) FROM alive),"
        "  'worker_seen_at', (SELECT " ISO_TIME("max(seen_at)") " FROM freshet.workers WHERE name = $1),"
        "  'sources', ARRAY(SELECT to_json(s) FROM ("
        "    SELECT source_name AS name, state, reason IS NULL AS healthy, reason, topic,"
        "      " MS("(to_jsonb(sources) ->> 'lag')::interval") " AS lag_ms"
        "    FROM freshet.sources WHERE worker = $1 ORDER BY 1) s),"
        "  'tables', ARRAY(SELECT to_json(t) FROM ("
        "    SELECT " DISPLAY_NAME " AS name, state, reason IS NULL AS healthy, reason, refresh_mode,"
        "      " MS("freshness") " AS freshness_ms, schedule, " MS("lag") " AS lag_ms,"
        "      " ISO_TIME("last_refresh") " AS last_refresh"
        "    FROM freshet.dynamic_tables"
        "    WHERE worker = $1 AND reason IS DISTINCT FROM '" REASON_REMOVED "' ORDER BY 1) t)) AS json";
    /* clang-format on */
    return fetch_json(config, (JsonQuery){ sql, { config->name }, .param_count = 1 }, err);
}

json_t *inspect_history(const Config *config, const Name *table, size_t limit, Error *err)
{
    /* clang-format off */
    static const char sql[] =
        "WITH chosen AS (SELECT " DISPLAY_NAME " AS name FROM freshet.dynamic_tables"
        "  WHERE coalesce(" DISPLAY_NAME " = $1, worker = $2)) "
        "SELECT json_build_object('history', ARRAY("
        "  SELECT to_jsonb(h) - 'duration' - 'refresh_latency' || jsonb_build_object("
        "    'refresh_start', " ISO_TIME("refresh_start") ", 'refresh_end', " ISO_TIME("refresh_end") ","
        "    'duration_ms', " MS("duration") ", 'refresh_latency_ms', " MS("refresh_latency") ")"
        "  FROM freshet.refresh_history h WHERE table_name IN (TABLE chosen)"
        "  ORDER BY refresh_start DESC, refresh_id DESC LIMIT $3)) AS json "
        "WHERE $1 IS NULL OR EXISTS (TABLE chosen)";
    /* clang-format on */
    char count[24];
    snprintf(count, sizeof count, "%zu", limit);
    return fetch_json(config,
                      (JsonQuery){ sql,
                                   { table ? table->display : NULL, config->name, count },
                                   .param_count = 3 },
                      err);
}

json_t *inspect_activity(const Config *config, Name table, Error *err)
{
    static const char sql[] =
        "SELECT json_build_object('activity', ARRAY("
        "  SELECT to_json(a) FROM freshet.refresh_activity a WHERE table_name = $1)) AS json";
    return fetch_json(config, (JsonQuery){ sql, { table.display }, .param_count = 1 }, err);
}

json_t *inspect_partitions(const Config *config, Name table, Error *err)
{
    static const char sql[] =
        "SELECT json_build_object('partitions', ARRAY("
        "  SELECT to_json(p) FROM freshet.partitions p WHERE table_name = $1 ORDER BY p)) AS json";
    return fetch_json(config, (JsonQuery){ sql, { table.display }, .param_count = 1 }, err);
}
