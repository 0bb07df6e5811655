/*
 * Runs the queries of full-mode tables. In a refresh, PostgreSQL runs the query into a temporary
 * table, and the difference then goes into the storage table. Nothing is known about the result's
 * key, so a row's `freshet_key` is a digest of its text, followed by a number that tells duplicates
 * apart.
 */
#include "full_query.h"
#include "freshet/types/zone.h"
#include "sink/rows/temp_table.h"
#include "sink/types/target_types.h"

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

/*
 * A copy of an input is a view, which has no primary key, and `SELECT id, name ... GROUP BY id`
 * needs one. So this hides the view behind a temporary table of the same name that has the key.
 */
static bool add_keyed_table(Pg *pg, const KeyedCopy *copy, Error *err)
{
    const SourceDef *source = copy->source;
    const char *name = copy->name;
    return pg_runf(pg, err, "CREATE TEMP TABLE %s ON COMMIT DROP AS TABLE freshet_data.%s", name,
                   name) &&
           temp_table_add_key(pg, name, &source->schema, source->key, source->key_count, err) &&
           pg_runf(pg, err, "ANALYZE pg_temp.%s", name);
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
        ok = add_keyed_table(pg, &full->keyed[i], err);
    return ok && run_query(pg, full, with_data, err);
}

bool full_query_use_settings(Pg *pg, const Zone *zone, Error *err)
{
    return pg_use_user_settings(pg, zone_name(zone), "freshet_data, freshet", err) &&
           target_types_find_operators(pg, err);
}

bool full_query_build(Pg *pg, const TargetTable *table, bool with_data, Error *err)
{
    return full_query_use_settings(pg, table->def->zone, err) &&
           (build(pg, table->full, with_data, err) || target_types_explain(err)) &&
           pg_restore_search_path(pg, err) && target_types_check_result(pg, "pg_temp.built", err);
}

bool full_query_run_into(Pg *pg, const char *relation, const ProjectTable *table, const char *sql,
                         Error *err)
{
    const char *create = arena_printf(
        &pg->arena, "CREATE TEMP TABLE %s %s ON COMMIT DROP AS SELECT * FROM (%s\n) query",
        relation, full_query_column_list(pg, table->full), sql);
    return pg_use_user_settings(pg, zone_name(table->def.zone), "freshet", err) &&
           target_types_find_operators(pg, err) &&
           (pg_run_with(pg, create, NULL, 0, err) || target_types_explain(err)) &&
           pg_restore_search_path(pg, err) && target_types_check_result(pg, relation, err);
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

bool full_query_disown_copies(Pg *pg, Name table, Error *err)
{
    return PG_RUN(pg,
                  "UPDATE freshet.publications SET instance = '' "
                  "WHERE schema_name = 'freshet_data' AND starts_with(table_name, $1)",
                  err, full_copy_prefix(&pg->arena, table));
}
