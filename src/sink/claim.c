/*
 * Taking over. A predecessor that is frozen keeps its locks through any timeout, so its connections
 * are ended first. What stops it for good is the new token, which its next write runs into.
 */
#include "jobs.h"
#include "partitioned.h"

#define TERMINATE_OTHERS                                                                           \
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "                                      \
    "WHERE datname = current_database() AND application_name <> $1 AND "

/* Without the privilege this fails, and the claim waits for the locks instead. */
static void end_namesakes(Pg *pg)
{
    Error ignored = { 0 };
    PG_RUN(pg, TERMINATE_OTHERS "starts_with(application_name, substring($1 FROM '^.*:'))",
           &ignored, pg->instance);
    error_clear(&ignored);
}

static void end_owner(Pg *pg, const Name *name)
{
    Error ignored = { 0 };
    PG_RUN(pg,
           TERMINATE_OTHERS "application_name = (SELECT instance FROM freshet.publications "
                            "WHERE schema_name = $2 AND table_name = $3)",
           &ignored, pg->instance, name->schema, name->name);
    error_clear(&ignored);
}

static bool claim_table(Pg *pg, TargetTable *table, Published *published, Error *err)
{
    Record record;
    if (!partitioned_claim(pg, table, err) || !record_take(pg, table, &record, err))
        return false;
    table->token = record.token;
    record.published.offsets = published->offsets;
    *published = record.published;
    bool ok = PG_RUN(pg, "SELECT paused FROM freshet.statuses WHERE table_id = $1", err, record.id);
    published->paused = ok && pg_bool(pg, 0, "paused");
    for (size_t i = 0; ok && i < table->source_count; i++)
        ok = record_read_offsets(pg, &record, table->sources[i], &published->offsets[i], err);
    published->unfurnished = published->populated && furnishing_is_due(table->def, &record);
    return ok;
}

/* The tables that this worker ran before, and has not claimed, must not go on looking well. */
static bool mark_abandoned(Pg *pg, Error *err)
{
    static const char sql[] =
        "UPDATE freshet.statuses s SET (state, reason) = ("
        "  SELECT CASE WHEN max(problem) IS NULL THEN 'paused' ELSE 'failed' END,"
        "    coalesce(max(problem), 'its definition was removed')"
        "  FROM freshet.definitions d"
        "  WHERE (d.worker, d.schema_name, d.name) = ($1, p.schema_name, p.table_name)) "
        "FROM freshet.publications p JOIN freshet.workers w USING (instance) "
        "WHERE s.table_id = p.id AND w.name = $1 AND w.instance <> $2";
    return PG_RUN(pg, sql, err, pg->worker, pg->instance);
}

bool claim_run(Pg *pg, Claim *claim, Error *err)
{
    end_namesakes(pg);
    if (!catalog_install(pg, err))
        return false;
    for (size_t i = 0; i < claim->count; i++)
        end_owner(pg, &claim->tables[i]->def->name);

    bool ok = catalog_begin(pg, err);
    for (size_t i = 0; ok && i < claim->count; i++)
        ok = claim_table(pg, claim->tables[i], &claim->published[i], err);
    for (size_t i = 0; ok && i < claim->count; i++)
        ok = full_drop_copies(pg, claim->tables[i]->def->name, pg->instance, err);
    return ok && mark_abandoned(pg, err) &&
           pg_run(pg,
                  "DELETE FROM freshet.workers "
                  "WHERE instance NOT IN (SELECT instance FROM freshet.publications)",
                  err) &&
           PG_RUN(
               pg,
               "WITH gone AS (DELETE FROM freshet.sources WHERE worker = $1 RETURNING source_name) "
               "DELETE FROM freshet.errors WHERE source_name IN (TABLE gone)",
               err, pg->worker) &&
           catalog_heartbeat(pg, err) && pg_run(pg, "COMMIT", err);
}
