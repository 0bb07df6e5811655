/*
 * What a dynamic table is in PostgreSQL: a view with the query's columns, over a storage table that
 * adds `freshet_key`. That bytea identifies a row even where the result's own key is NULL, too long
 * for a B-tree, or absent.
 *
 * A build whose columns are unchanged writes only the difference into the existing storage table: a
 * new table would look empty to a REPEATABLE READ reader, and lose the user's indexes.
 */
#include "freshet/types/collation.h"
#include "jobs.h"

static const char *view_name(Pg *pg, const TargetTable *table)
{
    return pg_qualified(pg, table->def->name.schema, table->def->name.name);
}

/* Nothing if the server has no collation of that name, so that the column gets its default. */
static bool put_collation(Pg *pg, const Collation *collation, Buf *out, Error *err)
{
    static const char sql[] =
        "SELECT FROM pg_collation WHERE collname = $1 AND collnamespace = "
        "'pg_catalog'::regnamespace"
        "  AND collencoding IN (-1, pg_char_to_encoding(getdatabaseencoding()))";
    if (!collation)
        return true;
    if (!PG_RUN(pg, sql, err, collation->name))
        return false;
    if (pg_rows(pg) > 0)
        buf_printf(out, " COLLATE %s", pg_name(pg, collation->name));
    return true;
}

const char *storage_columns(Pg *pg, const Schema *schema, const char *plain, Error *err)
{
    Buf list = { 0 };
    buf_put_str(&list, "\"freshet_key\" bytea");
    bool ok = true;
    for (size_t i = 0; ok && i < schema->count; i++) {
        buf_printf(&list, ", %s ", pg_name(pg, schema->columns[i].name));
        Type type = schema->columns[i].type;
        type_format(type, &list);
        ok = put_collation(pg, type.collation, &list, err);
        if (plain && !type.collation && type_is_collatable(type.id))
            buf_printf(&list, " COLLATE %s", pg_name(pg, plain));
    }
    const char *text = ok ? arena_string(&pg->arena, buf_bytes(&list)) : NULL;
    buf_free(&list);
    return text;
}

typedef struct Columns {
    const char *definitions; /* as storage_columns gives them; NULL if there is no such table */
    const char *names;       /* quoted, without the key */
} Columns;

static bool read_columns(Pg *pg, const char *relation, Columns *columns, Error *err)
{
    static const char sql[] =
        "SELECT string_agg(name || ' ' || format_type(atttypid, atttypmod)"
        "                  || coalesce(' COLLATE \"' || collname || '\"', ''), ', ' ORDER BY "
        "attnum)"
        "         AS definitions,"
        "  coalesce(string_agg(name, ', ' ORDER BY attnum) FILTER (WHERE attnum > 1), '') AS names "
        "FROM pg_attribute LEFT JOIN pg_collation c ON c.oid = attcollation AND collname <> "
        "'default',"
        "  concat('\"', replace(attname, '\"', '\"\"'), '\"') AS name "
        "WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped";
    if (!PG_RUN(pg, sql, err, relation))
        return false;
    *columns = (Columns){ pg_text(pg, 0, "definitions"), pg_text(pg, 0, "names") };
    return true;
}

typedef struct Existing {
    bool view;
    bool storage;
} Existing;

static bool find_view(Pg *pg, const TargetTable *table, const Record *record, bool *found,
                      Error *err)
{
    static const char sql[] =
        "SELECT to_regclass($1) IS NOT NULL AS name_taken,"
        "  EXISTS (SELECT FROM pg_class v JOIN pg_rewrite r ON r.ev_class = v.oid"
        "            JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid"
        "          WHERE v.oid = to_regclass($1) AND v.relkind = 'v'"
        "            AND d.refclassid = 'pg_class'::regclass"
        "            AND d.refobjid = to_regclass($2)) AS is_ours";
    if (!PG_RUN(pg, sql, err, view_name(pg, table), record->storage))
        return false;
    *found = pg_bool(pg, 0, "is_ours");
    if (*found || !pg_bool(pg, 0, "name_taken"))
        return true;
    error_fill(err, SQLSTATE_DUPLICATE_TABLE,
               "relation \"%s\" exists in the target, and Freshet did not create it",
               table->def->name.display);
    error_hint(err, "Rename or drop that relation, or give the dynamic table another name.");
    return false;
}

/*
 * Finds what there is of the table, and drops it if it has other columns. No CASCADE: if a view of
 * the user's depends on it, the change waits until that is dropped.
 */
static bool make_way(Pg *pg, const TargetTable *table, const Record *record, Columns wanted,
                     Existing *existing, Error *err)
{
    Columns present;
    if (!find_view(pg, table, record, &existing->view, err) ||
        !read_columns(pg, record->storage, &present, err))
        return false;
    existing->storage = present.definitions != NULL;
    if (!existing->storage || strcmp(present.definitions, wanted.definitions) == 0)
        return true;
    *existing = (Existing){ 0 };
    const char *sql = arena_printf(&pg->arena, "DROP VIEW IF EXISTS %s; DROP TABLE %s",
                                   view_name(pg, table), record->storage);
    if (pg_run(pg, sql, err))
        return true;
    error_context(err, "cannot change the table's columns");
    return false;
}

/* Room in each page lets an update stay there, and leave the index alone. */
static bool create_storage(Pg *pg, const Record *record, const char *columns, Error *err)
{
    return pg_run(pg,
                  arena_printf(&pg->arena, "CREATE TABLE %s (%s) WITH (fillfactor = 85)",
                               record->storage, columns),
                  err);
}

/* After the first rows, since building an index is quicker than filling one. */
static bool index_storage(Pg *pg, const Record *record, Error *err)
{
    return pg_run(pg,
                  arena_printf(&pg->arena,
                               "ALTER TABLE %s ADD PRIMARY KEY (freshet_key); ANALYZE %s",
                               record->storage, record->storage),
                  err);
}

/* Comparing images tells 1.0 from 1.00, and takes NULL as equal to NULL. */
static bool merge_built(Pg *pg, const Record *record, Columns columns, Error *err)
{
    const char *storage = record->storage;
    const char *sql = arena_printf(
        &pg->arena,
        "ANALYZE pg_temp.built (freshet_key);"
        "DELETE FROM %s s"
        "  WHERE NOT EXISTS (SELECT FROM pg_temp.built n WHERE n.freshet_key = s.freshet_key);"
        "UPDATE %s s SET (freshet_key%s%s) = ROW(n.*) FROM pg_temp.built n"
        "  WHERE n.freshet_key = s.freshet_key AND record_image_ne(s.*, n.*);"
        "INSERT INTO %s SELECT * FROM pg_temp.built n"
        "  WHERE NOT EXISTS (SELECT FROM %s s WHERE s.freshet_key = n.freshet_key);"
        "DROP TABLE pg_temp.built",
        storage, storage, *columns.names ? ", " : "", columns.names, storage, storage);
    return pg_run(pg, sql, err);
}

static bool create_view(Pg *pg, const TargetTable *table, const Record *record, Columns columns,
                        Error *err)
{
    const char *sql = arena_printf(&pg->arena, "CREATE VIEW %s AS SELECT %s FROM %s",
                                   view_name(pg, table), columns.names, record->storage);
    return pg_run(pg, sql, err) && storage_describe(pg, table, err);
}

bool storage_replace(Pg *pg, const TargetTable *table, const Record *record, const Spool *rows,
                     Error *err)
{
    const Schema *schema = table->schema;
    Columns columns = { storage_columns(pg, schema, NULL, err), rows_columns(pg, schema, false) };
    Existing existing;
    if (!columns.definitions || !make_way(pg, table, record, columns, &existing, err))
        return false;
    const char *stage =
        arena_printf(&pg->arena, "CREATE TEMP TABLE built (LIKE %s)", record->storage);
    bool filled = existing.storage ? pg_run(pg, stage, err) &&
                                         rows_copy(pg, "pg_temp.built", schema, rows, err) &&
                                         merge_built(pg, record, columns, err)
                                   : create_storage(pg, record, columns.definitions, err) &&
                                         rows_copy(pg, record->storage, schema, rows, err) &&
                                         index_storage(pg, record, err);
    return filled && (existing.view || create_view(pg, table, record, columns, err));
}

bool storage_adopt_built(Pg *pg, const TargetTable *table, const Record *record, Error *err)
{
    Columns columns;
    Existing existing;
    return read_columns(pg, "pg_temp.built", &columns, err) &&
           make_way(pg, table, record, columns, &existing, err) &&
           (existing.storage || create_storage(pg, record, "LIKE pg_temp.built", err)) &&
           merge_built(pg, record, columns, err) &&
           (existing.storage || index_storage(pg, record, err)) &&
           (existing.view || create_view(pg, table, record, columns, err));
}

bool storage_describe(Pg *pg, const TargetTable *table, Error *err)
{
    const char *description = table->def->description;
    return !description || pg_run(pg,
                                  arena_printf(&pg->arena, "COMMENT ON VIEW %s IS %s",
                                               view_name(pg, table), pg_literal(pg, description)),
                                  err);
}
