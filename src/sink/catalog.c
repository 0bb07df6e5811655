/*
 * The `freshet` schema in the target, and its format version.
 *
 * A table's row in `publications` is written only with its rows, and is the lock that orders
 * workers. Its state is in `statuses`, so that reporting never waits for a long publish.
 */
#include "jobs.h"

/* migrations[n] takes the schema from version n to n + 1. A released one never changes. */
static const char *const migrations[] = {
    "CREATE TABLE freshet.format (version int PRIMARY KEY);"
    "INSERT INTO freshet.format VALUES (0);"

    "CREATE TABLE freshet.workers ("
    "  instance text PRIMARY KEY,"
    "  name text NOT NULL,"
    "  seen_at timestamptz NOT NULL);"

    "CREATE TABLE freshet.publications ("
    "  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    "  schema_name text NOT NULL,"
    "  table_name text NOT NULL,"
    "  storage_name text NOT NULL GENERATED ALWAYS AS"
    "    (left(regexp_replace(table_name COLLATE \"C\", '[^a-z0-9]+', '_', 'g'), 40)"
    "     || '_' || id::text) STORED,"
    "  instance text NOT NULL,"
    "  token bigint NOT NULL,"
    "  storage_node oid,"
    "  build_id bigint,"
    "  refresh_id bigint NOT NULL DEFAULT 0,"
    "  row_count bigint,"
    "  row_hash bigint,"
    "  clock timestamptz,"
    "  last_refresh timestamptz,"
    "  source_time timestamptz,"
    "  kafka_time timestamptz,"
    "  UNIQUE (schema_name, table_name));"

    "CREATE TABLE freshet.progress ("
    "  table_name text NOT NULL,"
    "  topic text NOT NULL,"
    "  partition int,"
    "  next_offset bigint NOT NULL,"
    "  source_name text,"
    "  table_id int,"
    "  PRIMARY KEY (table_id, source_name, partition));"

    "CREATE TABLE freshet.statuses ("
    "  table_id int PRIMARY KEY,"
    "  owner text NOT NULL DEFAULT current_user,"
    "  definition text NOT NULL,"
    "  refresh_mode text NOT NULL,"
    "  freshness interval,"
    "  schedule text,"
    "  state text NOT NULL,"
    "  reason text,"
    "  behind_since timestamptz);"

    "CREATE TABLE freshet.sources ("
    "  source_name text PRIMARY KEY,"
    "  topic text,"
    "  state text NOT NULL,"
    "  reason text,"
    "  worker text NOT NULL);"

    "CREATE TABLE freshet.errors ("
    "  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    "  table_name text,"
    "  message text NOT NULL,"
    "  row_text text,"
    "  row_count bigint,"
    "  table_id int);"

    "CREATE VIEW freshet.dynamic_tables AS"
    "  SELECT p.schema_name, p.table_name, s.owner, s.definition, s.refresh_mode, s.freshness,"
    "    s.schedule, s.state, s.reason, p.last_refresh IS NOT NULL AS is_populated,"
    "    p.last_refresh, p.source_time, w.seen_at AS worker_seen_at,"
    "    CASE WHEN p.last_refresh IS NULL THEN NULL"
    "         WHEN s.behind_since IS NULL THEN clock_timestamp() - w.seen_at"
    "         ELSE clock_timestamp() - greatest(s.behind_since, least(p.kafka_time, "
    "p.last_refresh))"
    "    END AS lag,"
    "    w.name AS worker, p.storage_name"
    "  FROM freshet.publications p"
    "  JOIN freshet.statuses s ON s.table_id = p.id"
    "  LEFT JOIN freshet.workers w USING (instance)"
    "  WHERE p.schema_name <> 'freshet_data';"

#include "functions.inc"
    ,
};

/* The lock's number spells "freshet". */
bool catalog_begin(Pg *pg, Error *err)
{
    return pg_run(pg, "BEGIN; SELECT pg_advisory_xact_lock(28836227677971828)", err);
}

/* IF NOT EXISTS would need the privilege to create, and fail beside a concurrent creator. */
static bool add_schema(Pg *pg, const char *name, Error *err)
{
    static const char find[] = "SELECT FROM pg_namespace WHERE nspname = $1";
    if (!PG_RUN(pg, find, err, name))
        return false;
    if (pg_rows(pg))
        return true;
    const char *create = arena_printf(&pg->arena, "CREATE SCHEMA %s", pg_name(pg, name));
    return catalog_begin(pg, err) && PG_RUN(pg, find, err, name) &&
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
    if (!pg_run(pg, "SELECT FROM pg_tables WHERE schemaname = 'freshet' AND tablename = 'format'",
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

bool catalog_heartbeat(Pg *pg, Error *err)
{
    return PG_RUN(pg,
                  "INSERT INTO freshet.workers VALUES ($1, $2, now()) "
                  "ON CONFLICT (instance) DO UPDATE SET seen_at = now()",
                  err, pg->instance, pg->worker);
}
