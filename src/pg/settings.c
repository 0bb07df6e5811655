/* Groups of settings that several kinds of transaction need. Each lasts until the transaction ends.
 */
#include "freshet/pg/pg.h"

bool pg_use_plain_formats(Pg *pg, Error *err)
{
    return pg_run(pg,
                  "SET LOCAL datestyle = 'ISO, MDY'; SET LOCAL intervalstyle = postgres;"
                  "SET LOCAL extra_float_digits = 1; SET LOCAL bytea_output = hex;"
                  "SET LOCAL standard_conforming_strings = on",
                  err);
}

bool pg_use_user_settings(Pg *pg, const char *timezone, const char *more_schemas, Error *err)
{
    /* The user's path is in force while this runs, so the functions are named with their schema. */
    static const char sql[] =
        "SELECT pg_catalog.set_config('timezone', $1, true), pg_catalog.set_config('search_path',"
        "  pg_catalog.concat_ws(', ', nullif(pg_catalog.current_setting('search_path'), ''),"
        "    $2::pg_catalog.text), true)";
    return pg_run(pg, "SET LOCAL search_path TO DEFAULT", err) &&
           PG_RUN(pg, sql, err, timezone, more_schemas);
}

bool pg_restore_search_path(Pg *pg, Error *err)
{
    return pg_run(pg, "SET LOCAL search_path = pg_catalog", err);
}
