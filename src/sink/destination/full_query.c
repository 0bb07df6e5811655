/*
 * A refresh in full mode: PostgreSQL runs the query into a temporary table, and the difference goes
 * into the storage table. Nothing is known of the result's key, so a row's `freshet_key` is a
 * digest of its text and the number of the copy.
 */
#include "freshet/types/zone.h"
#include "sink/publish/jobs.h"

const char *full_query_column_list(Pg *pg, const FullQuery *full)
{
    const char *list = "";
    for (size_t i = 0; i < full->column_name_count; i++)
        list = arena_printf(&pg->arena, "%s%s%s%s", list, i ? ", " : "(",
                            pg_identifier(pg, full->column_names[i]),
                            i + 1 == full->column_name_count ? ")" : "");
    return list;
}

static bool run_query(Pg *pg, const FullQuery *full, bool with_data, Error *err)
{
    Buf sql = { 0 };
    buf_printf(
        &sql,
        "CREATE TEMP TABLE built AS WITH result %s AS MATERIALIZED (SELECT * FROM (%s\n) query) "
        "SELECT substr(sha256(textsend(ROW(result.*)::text)), 1, 16)"
        "  || int8send(row_number() OVER (PARTITION BY ROW(result.*)::text COLLATE \"C\"))"
        "  AS freshet_key, result.* FROM result%s",
        full_query_column_list(pg, full), full->sql, with_data ? "" : " WITH NO DATA");
    bool ok = pg_run_with(pg, buf_str(&sql), NULL, 0, err);
    buf_free(&sql);
    return ok;
}

/* A copy is a view. `SELECT id, name ... GROUP BY id` needs a table that has the primary key. */
static bool stand_in(Pg *pg, const KeyedCopy *copy, Error *err)
{
    const SourceDef *source = copy->source;
    Buf sql = { 0 };
    buf_printf(&sql, "CREATE TEMP TABLE %s ON COMMIT DROP AS TABLE freshet_data.%s;", copy->name,
               copy->name);
    buf_printf(&sql, "ALTER TABLE pg_temp.%s ADD PRIMARY KEY (", copy->name);
    for (size_t i = 0; i < source->key_count; i++)
        buf_printf(&sql, "%s%s", i ? ", " : "",
                   pg_identifier(pg, source->schema.columns[source->key[i]].name));
    buf_printf(&sql, "); ANALYZE pg_temp.%s", copy->name);
    bool ok = pg_run(pg, buf_str(&sql), err);
    buf_free(&sql);
    return ok;
}

static bool build(Pg *pg, const FullQuery *full, bool with_data, Error *err)
{
    if (!pg_run(pg, "SAVEPOINT over_views", err))
        return false;
    if (run_query(pg, full, with_data, err))
        return true;
    if (!error_is(err, SQLSTATE_GROUPING_ERROR) && !error_is(err, SQLSTATE_WRONG_OBJECT_TYPE))
        return false;
    error_clear(err);
    bool ok = pg_run(pg, "ROLLBACK TO over_views", err);
    for (size_t i = 0; ok && i < full->keyed_count; i++)
        ok = stand_in(pg, &full->keyed[i], err);
    return ok && run_query(pg, full, with_data, err);
}

bool full_use_settings(Pg *pg, const Zone *zone, Error *err)
{
    /* The user's functions are found as in the user's own sessions, and before Freshet's. */
    static const char settings[] =
        "SELECT set_config('timezone', $1, true), set_config('search_path',"
        "  concat_ws(', ', nullif(current_setting('search_path'), ''), 'freshet_data, freshet'), "
        "true)";
    return pg_run(pg, "SET LOCAL search_path TO DEFAULT", err) &&
           PG_RUN(pg, settings, err, zone_name(zone));
}

bool full_query_build(Pg *pg, const TargetTable *table, bool with_data, Error *err)
{
    return full_use_settings(pg, table->def->zone, err) && build(pg, table->full, with_data, err) &&
           pg_run(pg, "SET LOCAL search_path = pg_catalog", err);
}

bool full_query_drop_copies(Pg *pg, Name table, const char *instance, Error *err)
{
    static const char find[] =
        "SELECT string_agg(format('DROP TABLE IF EXISTS freshet_data.%I CASCADE;"
        "  CALL freshet.forget_table(%s)', storage_name, id), ';') AS drops "
        "FROM freshet.publications WHERE schema_name = 'freshet_data'"
        "  AND starts_with(table_name, $1) AND instance IS DISTINCT FROM $2";
    if (!PG_RUN(pg, find, err, full_copy_prefix(&pg->arena, table), instance))
        return false;
    const char *drops = pg_text(pg, 0, "drops");
    return !drops || pg_run(pg, drops, err);
}
