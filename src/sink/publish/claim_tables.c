/*
 * The Claim job, with which a starting worker takes its tables over. A running worker makes a
 * *partial* claim, of the tables that a change of the definitions concerns.
 *
 * A predecessor that is frozen keeps its locks through any timeout, so its connections are
 * terminated first. What stops it for good is the raised fencing token, which makes its next write
 * fail.
 *
 * Behind a pooler, a session has a worker's application_name only during that worker's transaction,
 * so sessions that are idle or serve other clients are left alone.
 */
#include "freshet/base/json_text.h"
#include "jobs.h"
#include "sink/catalog/catalog.h"
#include "sink/destination/full_query.h"
#include "sink/destination/indexes_grants.h"
#include "sink/partition/partitioned_table.h"

#define TERMINATE_OTHERS                                                                           \
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "                                      \
    "WHERE datname = current_database() AND application_name <> $1 AND "

/*
 * Terminates the sessions of other instances of this worker's name. Without the privilege to do so
 * this fails, and the claim waits for their locks instead.
 */
static void terminate_same_name(Pg *pg)
{
    Error ignored = { 0 };
    PG_RUN(pg, TERMINATE_OTHERS "starts_with(application_name, substring($1 FROM '^.*:'))",
           &ignored, pg->instance);
    error_clear(&ignored);
}

static void terminate_owner(Pg *pg, const Name *name)
{
    Error ignored = { 0 };
    PG_RUN(pg,
           TERMINATE_OTHERS "application_name = (SELECT instance FROM freshet.publications "
                            "WHERE schema_name = $2 AND table_name = $3)",
           &ignored, pg->instance, name->schema, name->name);
    error_clear(&ignored);
}

static bool read_hold(Pg *pg, Name name, Hold *hold, Error *err)
{
    if (!PG_RUN(
            pg,
            "SELECT is_stopped FROM freshet.holds WHERE (worker, schema_name, name) = ($1, $2, $3)",
            err, pg->worker, name.schema, name.name))
        return false;
    *hold = !pg_rows(pg) ? HOLD_NONE : pg_bool(pg, 0, "is_stopped") ? HOLD_STOPPED : HOLD_PAUSED;
    return true;
}

static bool read_source(Pg *pg, Name name, StoredSourceStatus *status, Error *err)
{
    static const char sql[] = "SELECT (extract(epoch FROM lag) * 1000)::bigint AS lag_ms "
                              "FROM freshet.sources WHERE source_name = $1 AND lag IS NOT NULL";
    if (!PG_RUN(pg, sql, err, name.display))
        return false;
    status->lag_ms = pg_rows(pg) ? MAX(pg_int(pg, 0, "lag_ms"), 0) : -1;
    return read_hold(pg, name, &status->hold, err);
}

static bool update_build_id(Pg *pg, const TargetTable *table, Error *err)
{
    return PG_RUN(pg,
                  "UPDATE freshet.publications SET build_id = $4 "
                  "WHERE (schema_name, table_name, build_id) = ($1, $2, $3)",
                  err, table->def->name.schema, table->def->name.name,
                  pg_number(pg, (int64_t)table->former_build_id),
                  pg_number(pg, (int64_t)table->build_id));
}

/*
 * A running worker must not take a table back from its successor. So in a partial claim it is
 * fenced off, as in a refresh, from a table that it has claimed before.
 */
static bool check_still_owned(Pg *pg, const TargetTable *table, Error *err)
{
    PublicationRecord record;
    if (!table->token || (publication_record_read(pg, table->def->name, &record, err) &&
                          publication_record_check_owner(pg, table, &record, err)))
        return true;
    if (!error_is(err, SQLSTATE_DIVERGED))
        return false;
    error_clear(err);
    return true;
}

static bool claim_table(Pg *pg, TargetTable *table, StoredTableState *published, Error *err)
{
    PublicationRecord record;
    if (!update_build_id(pg, table, err) || !partitioned_claim(pg, table, err) ||
        !publication_record_claim(pg, table, &record, err))
        return false;
    table->token = record.token;
    bool ok = publication_record_read_state(pg, &record, table, published, err) &&
              read_hold(pg, table->def->name, &published->hold, err);
    published->lacks_indexes_grants =
        published->populated && indexes_grants_are_outdated(table->def, &record);
    return ok;
}

static void append_name(json_t *names, Name name)
{
    json_array_append_new(names, json_pack("[ooo]", json_text(name.schema), json_text(name.name),
                                           json_text(name.display)));
}

/*
 * A JSON array with the schema, the name and the display name of each definition; or for a partial
 * claim, of each table that was removed.
 */
static const char *list_names(Pg *pg, const Claim *claim)
{
    json_t *names = json_array();
    for (size_t i = 0; !claim->is_partial && i < claim->project->raw_def_count; i++)
        append_name(names, claim->project->raw_defs[i].name);
    for (size_t i = 0; i < claim->removed_count; i++)
        append_name(names, claim->removed[i]);
    Buf text = { 0 };
    json_put(&text, names, JSON_COMPACT);
    const char *copy = arena_string(&pg->arena, buf_bytes(&text));
    buf_free(&text);
    json_decref(names);
    return copy;
}

#define WITH_LISTED                                                                                \
    "WITH listed AS (SELECT n ->> 0 AS schema_name, n ->> 1 AS name, n ->> 2 AS shown"             \
    "    FROM json_array_elements($2) n) "

/* Ends where a test of the table's name is to follow. */
#define MARK_TABLES                                                                                \
    "UPDATE freshet.statuses s SET (state, reason) = ("                                            \
    "  SELECT CASE WHEN max(problem) IS NULL THEN 'paused' ELSE 'failed' END,"                     \
    "    coalesce(max(problem), '" REASON_REMOVED "')"                                             \
    "  FROM freshet.definitions d"                                                                 \
    "  WHERE (d.worker, d.schema_name, d.name) = ($1, p.schema_name, p.table_name)) "              \
    "FROM freshet.publications p JOIN freshet.workers w USING (instance) "                         \
    "WHERE s.table_id = p.id AND w.name = $1 AND p.schema_name <> 'freshet_data'"                  \
    "  AND NOT EXISTS (SELECT FROM freshet.definitions d WHERE problem IS NULL"                    \
    "    AND (d.worker, d.schema_name, d.name) = ($1, p.schema_name, p.table_name))"               \
    "  AND (p.schema_name, p.table_name) "

/*
 * A source or table that this worker ran before, and no longer defines, must not go on looking
 * healthy in the catalog.
 */
static bool mark_removed(Pg *pg, const Claim *claim, Error *err)
{
    static const char listed[] =
        WITH_LISTED MARK_TABLES "IN (SELECT schema_name, name FROM listed)";
    static const char others[] =
        WITH_LISTED ", gone AS (DELETE FROM freshet.source_statuses WHERE worker = $1"
                    "    AND source_name NOT IN (SELECT shown FROM listed) RETURNING source_name),"
                    "  gone_errors AS (DELETE FROM freshet.errors WHERE source_name IN (TABLE "
                    "gone)) " MARK_TABLES "NOT IN (SELECT schema_name, name FROM listed)";
    return (claim->is_partial && claim->removed_count == 0) ||
           PG_RUN(pg, claim->is_partial ? listed : others, err, pg->worker, list_names(pg, claim));
}

/* The copies that a table in full mode has, and that are not claimed with it, are dropped. */
static bool claim_tables(Pg *pg, Claim *claim, Error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && claim->is_partial && i < claim->count; i++)
        ok = full_query_disown_copies(pg, claim->tables[i]->def->name, err);
    for (size_t i = 0; ok && i < claim->count; i++)
        ok = claim_table(pg, claim->tables[i], &claim->published[i], err);
    for (size_t i = 0; ok && i < claim->count; i++)
        ok = full_query_drop_copies(pg, claim->tables[i]->def->name, pg->instance, err);
    return ok;
}

static bool read_sources(Pg *pg, Claim *claim, Error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && !claim->is_partial && i < claim->project->source_count; i++)
        ok = read_source(pg, claim->project->sources[i].name, &claim->sources[i], err);
    return ok;
}

static bool forget_earlier_instances(Pg *pg, const Claim *claim, Error *err)
{
    return (claim->is_shared ||
            PG_RUN(pg, "DELETE FROM freshet.source_statuses WHERE worker = $1", err, pg->worker)) &&
           pg_run(
               pg,
               "DELETE FROM freshet.workers"
               "  WHERE instance NOT IN (SELECT instance FROM freshet.publications)"
               "    AND (instance IN (SELECT instance FROM freshet.source_statuses)) IS NOT TRUE",
               err) &&
           catalog_heartbeat(pg, NULL, false, err);
}

bool claim_run(Pg *pg, Claim *claim, Error *err)
{
    if (!claim->is_shared && !claim->is_partial)
        terminate_same_name(pg);
    if (!catalog_install(pg, err))
        return false;
    for (size_t i = 0; claim->is_partial && i < claim->count; i++) {
        if (!check_still_owned(pg, claim->tables[i], err))
            return false;
        /* A cancelled refresh keeps its locks if the server has not seen its connection end. */
        publication_record_end_refresh(pg, claim->tables[i]->def->name);
    }
    for (size_t i = 0; i < claim->count; i++)
        terminate_owner(pg, &claim->tables[i]->def->name);

    /*
     * A worker that freezes in this transaction holds the catalog's lock, and may own no table by
     * which its successor could find it. The timeout ends such a session.
     */
    return catalog_begin(pg, err) &&
           pg_run(pg, "SET LOCAL idle_in_transaction_session_timeout = '5s'", err) &&
           claim_tables(pg, claim, err) && read_sources(pg, claim, err) &&
           mark_removed(pg, claim, err) &&
           (claim->is_partial || forget_earlier_instances(pg, claim, err)) &&
           pg_commit(pg, DURABLE_CLAIM, err);
}
