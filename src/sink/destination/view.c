/*
 * Creates, changes, renames and drops a table's view.
 *
 * PostgreSQL binds users' objects to a view's OID, and lets a view change only by gaining columns
 * at its end. For any other change, a new view takes over the name, the grants and the comments,
 * and users' views are redefined over it.
 *
 * What cannot be redefined, such as a materialized view or another owner's view, stays bound to the
 * old view. The old view then becomes a "relay": it is moved to freshet_data and selects from the
 * new view, with NULL for the columns that are gone. The first change that finds a relay unused
 * drops it.
 */
#include "view.h"

/*
 * New readers queue behind DDL that waits for a lock, so DDL waits only for LOCK_WAIT at a time.
 * That is also far below deadlock_timeout, so in a deadlock the DDL fails, and never the reader.
 */
#define LOCK_WAIT "100ms"
enum { LOCK_ATTEMPTS = 3 };

static const char *view_name(Pg *pg, Name name)
{
    return pg_qualified(pg, name.schema, name.name);
}

bool view_find(Pg *pg, Name name, const PublicationRecord *record, bool *found, Error *err)
{
    static const char sql[] =
        "SELECT to_regclass($1) IS NOT NULL AS name_taken,"
        "  EXISTS (SELECT FROM pg_rewrite r"
        "            JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid"
        "          WHERE r.ev_class = to_regclass($1) AND d.refclassid = 'pg_class'::regclass"
        "            AND d.refobjid = to_regclass($2)) AS is_ours";
    if (!PG_RUN(pg, sql, err, view_name(pg, name), record->storage))
        return false;
    *found = pg_bool(pg, 0, "is_ours");
    if (*found || !pg_bool(pg, 0, "name_taken"))
        return true;
    error_fill(err, SQLSTATE_DUPLICATE_TABLE,
               "relation \"%s\" exists in the target, and Freshet did not create it", name.display);
    error_hint(err, "Rename or drop that relation, or give the dynamic table another name. If it "
                    "is a table that Freshet is to fill, set adopt = true.");
    return false;
}

/* Creates an empty table that shows the catalog's functions which columns the view is to have. */
static bool create_shape_table(Pg *pg, const SqlColumns *columns, Error *err)
{
    return pg_runf(pg, err, "CREATE TEMP TABLE shape (%s); ALTER TABLE shape DROP freshet_key",
                   columns->definitions);
}

bool view_check_dependants(Pg *pg, const PublicationRecord *record, const SqlColumns *columns,
                           Error *err)
{
    static const char sql[] =
        "SELECT string_agg(DISTINCT dependant, ', ') AS names, count(DISTINCT dependant) AS count,"
        "  string_agg(DISTINCT upper(left(dependant, 1)) || substr(dependant, 2) || ' uses ' ||"
        "    coalesce('column ' || quote_ident(column_name), 'the row type') || '.', ' ') AS uses "
        "FROM freshet.broken_by($1, $2::regclass)";
    if ((columns && !create_shape_table(pg, columns, err)) ||
        !PG_RUN(pg, sql, err, record->id, columns ? "pg_temp.shape" : NULL))
        return false;
    const char *names = pg_text(pg, 0, "names");
    if (!names)
        return !columns || pg_run(pg, "DROP TABLE pg_temp.shape", err);
    if (columns) {
        error_fill(err, SQLSTATE_HAS_DEPENDANTS,
                   "cannot change the columns of \"%s\": that would break %s", record->name.display,
                   names);
        error_detail(err, "%s", pg_text(pg, 0, "uses"));
        error_hint(err, "Keep those columns with their types, or first change what uses them.");
    } else {
        error_fill(err, SQLSTATE_HAS_DEPENDANTS, "cannot drop \"%s\": %s %s on it",
                   record->name.display, names, pg_int(pg, 0, "count") > 1 ? "depend" : "depends");
        error_hint(err, "Drop those first, or use DROP ... CASCADE.");
    }
    return false;
}

static bool fail_naming_readers(Pg *pg, const PublicationRecord *record, Error *err)
{
    static const char sql[] = "SELECT string_agg(DISTINCT pid::text, ', ') AS pids FROM pg_locks "
                              "WHERE relation = to_regclass($1) AND pid <> pg_backend_pid()"
                              "  AND database = (SELECT oid FROM pg_database"
                              "                  WHERE datname = current_database())";
    if (!PG_RUN(pg, sql, err, view_name(pg, record->name)))
        return false;
    const char *pids = pg_text(pg, 0, "pids");
    error_fill(err, SQLSTATE_LOCK_NOT_AVAILABLE,
               "cannot change \"%s\" while a transaction that has read it is open",
               record->name.display);
    if (pids)
        error_detail(err, "It is in use by PID %s.", pids);
    return false;
}

/* Runs DDL on the view. After each lock timeout it pauses, to let the queued readers through. */
static bool run_with_short_lock_waits(Pg *pg, const PublicationRecord *record, const char *sql,
                                      Error *err)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (pg_runf(pg, err,
                    "SAVEPOINT short_wait; SET LOCAL lock_timeout = '" LOCK_WAIT "'; %s;"
                    "SET LOCAL lock_timeout = '" PG_LOCK_TIMEOUT "'; RELEASE short_wait",
                    sql))
            return true;
        if (!error_is(err, SQLSTATE_LOCK_NOT_AVAILABLE))
            return false;
        error_clear(err);
        if (!pg_run(pg, "ROLLBACK TO short_wait; RELEASE short_wait; SELECT pg_sleep(0.02)", err))
            return false;
    }
    return fail_naming_readers(pg, record, err);
}

bool view_check_lockable(Pg *pg, const PublicationRecord *record, Error *err)
{
    const char *sql =
        arena_printf(&pg->arena, "SAVEPOINT probe; LOCK %s; ROLLBACK TO probe; RELEASE probe",
                     view_name(pg, record->name));
    return run_with_short_lock_waits(pg, record, sql, err);
}

bool view_install(Pg *pg, PublicationRecord *record, bool exists, SqlColumns columns,
                  const char *query, Error *err)
{
    if (exists && record->view_query && strcmp(record->view_query, query) == 0)
        return true;
    const char *change = arena_printf(
        &pg->arena, "CALL freshet.change_view(%s, 'pg_temp.shape', %s); DROP TABLE pg_temp.shape",
        record->id, pg_literal(pg, query));
    bool ok = exists ? create_shape_table(pg, &columns, err) &&
                           run_with_short_lock_waits(pg, record, change, err)
                     : pg_runf(pg, err, "CREATE VIEW %s AS %s", view_name(pg, record->name), query);
    record->view_query = query;
    return ok && PG_RUN(pg, "UPDATE freshet.publications SET view_query = $2 WHERE id = $1", err,
                        record->id, query);
}

bool view_drop(Pg *pg, const PublicationRecord *record, bool cascade, Error *err)
{
    static const char find[] = "SELECT string_agg(v::text, ', ') AS views "
                               "FROM freshet.views_of($1) v";
    if ((!cascade && !view_check_dependants(pg, record, NULL, err)) ||
        !PG_RUN(pg, find, err, record->id))
        return false;
    const char *drop = arena_printf(&pg->arena, "DROP VIEW %s%s", pg_text(pg, 0, "views"),
                                    cascade ? " CASCADE" : "");
    return run_with_short_lock_waits(pg, record, drop, err) &&
           PG_RUN(pg, "UPDATE freshet.publications SET view_query = NULL WHERE id = $1", err,
                  record->id);
}

/* Goes through an interim name, since either name may be taken in the other schema. */
bool view_rename(Pg *pg, const PublicationRecord *record, Name to, Error *err)
{
    const char *interim = arena_printf(&pg->arena, "freshet_renaming_%s", record->id);
    const char *schema = pg_identifier(pg, to.schema);
    bool found;
    if (!view_find(pg, to, &(PublicationRecord){ 0 }, &found, err) ||
        !PG_RUN(pg, "SELECT WHERE to_regnamespace($1) IS NOT NULL", err, schema) ||
        (!pg_rows(pg) && !pg_runf(pg, err, "CREATE SCHEMA %s", schema)))
        return false;
    const char *sql = arena_printf(
        &pg->arena,
        "ALTER VIEW %s RENAME TO %s; ALTER VIEW %s SET SCHEMA %s; ALTER VIEW %s RENAME TO %s",
        view_name(pg, record->name), interim, pg_qualified(pg, record->name.schema, interim),
        schema, pg_qualified(pg, to.schema, interim), pg_identifier(pg, to.name));
    return run_with_short_lock_waits(pg, record, sql, err);
}
