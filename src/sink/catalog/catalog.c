/*
 * Installs the `freshet` schema from the files in src/sink/schema, checks its format version, and
 * writes and reads workers' heartbeats.
 */
#include "catalog.h"

/* migrations[n] takes the schema from version n to n + 1. A released one never changes. */
static const char *const migrations[] = {
#include "schema.inc"
};

/* The lock's number is "freshet" in ASCII. */
bool catalog_begin(Pg *pg, Error *err)
{
    return pg_run(pg, "BEGIN; SELECT pg_advisory_xact_lock(28836227677971828)", err);
}

/*
 * CREATE SCHEMA IF NOT EXISTS would need the privilege to create even when the schema exists, and
 * would fail if another session creates it at the same time.
 */
static bool add_schema(Pg *pg, const char *name, Error *err)
{
    const char *find = arena_printf(&pg->arena, "SELECT FROM pg_namespace WHERE nspname = %s",
                                    pg_literal(pg, name));
    if (!pg_run(pg, find, err))
        return false;
    if (pg_rows(pg))
        return true;
    const char *create = arena_printf(&pg->arena, "CREATE SCHEMA %s", pg_identifier(pg, name));
    return catalog_begin(pg, err) && pg_run(pg, find, err) &&
           (pg_rows(pg) || pg_run(pg, create, err)) && pg_run(pg, "COMMIT", err);
}

bool catalog_add_schemas(Pg *pg, const TableDef *table, Error *err)
{
    bool ok = add_schema(pg, "freshet_data", err) && add_schema(pg, table->name.schema, err);
    for (size_t i = 0; ok && i < table->mappings.count; i++)
        ok = add_schema(pg, table->mappings.items[i].name.schema, err);
    return ok;
}

static bool read_version(Pg *pg, size_t *version, Error *err)
{
    *version = 0;
    if (!pg_check_encoding(pg, err) ||
        !pg_run(pg, "SELECT FROM pg_tables WHERE schemaname = 'freshet' AND tablename = 'format'",
                err))
        return false;
    if (pg_rows(pg) == 0)
        return true;
    if (!pg_run(pg, "SELECT max(version) AS version FROM freshet.format", err))
        return false;
    *version = (size_t)pg_int(pg, 0, "version");
    if (*version <= COUNT_OF(migrations))
        return true;
    error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
               "the target's freshet schema has format version %zu, and this Freshet knows only "
               "up to %zu",
               *version, COUNT_OF(migrations));
    error_hint(err, "Run the newer Freshet that wrote it.");
    return false;
}

bool catalog_is_installed(Pg *pg, bool *installed, Error *err)
{
    size_t version;
    bool ok = read_version(pg, &version, err);
    *installed = version > 0;
    return ok;
}

bool catalog_install(Pg *pg, Error *err)
{
    size_t version;
    if (!read_version(pg, &version, err))
        return false;
    if (version == COUNT_OF(migrations))
        return true;

    bool ok =
        add_schema(pg, "freshet", err) && catalog_begin(pg, err) && read_version(pg, &version, err);
    for (; ok && version < COUNT_OF(migrations); version++)
        ok = pg_run(pg, migrations[version], err);
    return ok &&
           PG_RUN(pg, "UPDATE freshet.format SET version = $1", err,
                  pg_number(pg, (int64_t)version)) &&
           pg_run(pg, "COMMIT", err);
}

bool catalog_install_uncommitted(Pg *pg, Error *err)
{
    bool ok = pg_run(pg, "SELECT FROM pg_namespace WHERE nspname = 'freshet'", err) &&
              (pg_rows(pg) || pg_run(pg, "CREATE SCHEMA freshet", err));
    for (size_t version = 0; ok && version < COUNT_OF(migrations); version++)
        ok = pg_run(pg, migrations[version], err);
    return ok;
}

bool catalog_heartbeat(Pg *pg, const char *reason, bool is_last, Error *err)
{
    static const char sql[] =
        "INSERT INTO freshet.workers (instance, name, seen_at, reason, alive_until)"
        "VALUES ($1, $2, now(), $3, CASE WHEN $4 THEN now() + freshet.grace() END) "
        "ON CONFLICT (instance) DO UPDATE"
        "  SET seen_at = now(), reason = $3, alive_until = excluded.alive_until";
    return PG_RUN(pg, sql, err, pg->instance, pg->worker, reason,
                  pg->is_pooled && !is_last ? "t" : "f");
}

bool catalog_find_worker(Pg *pg, const char *instance, bool *found, Error *err)
{
    bool ok = PG_RUN(pg,
                     "SELECT FROM freshet.workers w "
                     "WHERE coalesce(instance = $1, name = $2) AND " WORKER_IS_CONNECTED,
                     err, instance, pg->worker);
    *found = ok && pg_rows(pg) > 0;
    return ok;
}
