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

/* `"name" type, ...`, with the key first; or NULL. */
static const char *column_definitions(Pg *pg, const Schema *schema, Error *err)
{
    Buf list = { 0 };
    buf_put_str(&list, "\"freshet_key\" bytea");
    bool ok = true;
    for (size_t i = 0; ok && i < schema->count; i++) {
        buf_printf(&list, ", %s ", pg_name(pg, schema->columns[i].name));
        type_format(schema->columns[i].type, &list);
        ok = put_collation(pg, schema->columns[i].type.collation, &list, err);
    }
    const char *text = ok ? arena_string(&pg->arena, buf_bytes(&list)) : NULL;
    buf_free(&list);
    return text;
}

typedef struct Existing {
    bool view;
    const char *columns; /* of the storage table, as column_definitions gives them; or NULL */
} Existing;

static bool inspect(Pg *pg, const TargetTable *table, const Record *record, Existing *existing,
                    Error *err)
{
    static const char sql[] =
        "SELECT to_regclass($1) IS NOT NULL AS name_taken,"
        "  EXISTS (SELECT FROM pg_class v JOIN pg_rewrite r ON r.ev_class = v.oid"
        "            JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid"
        "          WHERE v.oid = to_regclass($1) AND v.relkind = 'v'"
        "            AND d.refclassid = 'pg_class'::regclass"
        "            AND d.refobjid = to_regclass($2)) AS is_ours,"
        "  (SELECT string_agg('\"' || replace(attname, '\"', '\"\"') || '\" '"
        "                     || format_type(atttypid, atttypmod)"
        "                     || coalesce(' COLLATE \"' || collname || '\"', ''), ', ' ORDER BY "
        "attnum)"
        "   FROM pg_attribute LEFT JOIN pg_collation c"
        "     ON c.oid = attcollation AND collname <> 'default'"
        "   WHERE attrelid = to_regclass($2) AND attnum > 0 AND NOT attisdropped) AS columns";
    if (!PG_RUN(pg, sql, err, view_name(pg, table), record->storage))
        return false;
    *existing = (Existing){ pg_bool(pg, 0, "is_ours"), pg_text(pg, 0, "columns") };
    if (existing->view || !pg_bool(pg, 0, "name_taken"))
        return true;
    error_fill(err, SQLSTATE_DUPLICATE_TABLE,
               "relation \"%s\" exists in the target, and Freshet did not create it",
               table->def->name.display);
    error_hint(err, "Rename or drop that relation, or give the dynamic table another name.");
    return false;
}

static bool create_storage(Pg *pg, const TargetTable *table, const Record *record,
                           const char *columns, const Spool *rows, Error *err)
{
    /* Room in each page lets an update stay there, and leave the index alone. */
    const char *create = arena_printf(&pg->arena, "CREATE TABLE %s (%s) WITH (fillfactor = 85)",
                                      record->storage, columns);
    const char *index =
        arena_printf(&pg->arena, "ALTER TABLE %s ADD PRIMARY KEY (freshet_key); ANALYZE %s",
                     record->storage, record->storage);
    return pg_run(pg, create, err) && rows_copy(pg, record->storage, table->schema, rows, err) &&
           pg_run(pg, index, err);
}

static bool write_difference(Pg *pg, const TargetTable *table, const Record *record,
                             const Spool *rows, Error *err)
{
    const char *storage = record->storage;
    const char *stage = arena_printf(&pg->arena, "CREATE TEMP TABLE built (LIKE %s)", storage);
    /* Comparing images tells 1.0 from 1.00, and takes NULL as equal to NULL. */
    const char *merge = arena_printf(
        &pg->arena,
        "ANALYZE pg_temp.built (freshet_key);"
        "DELETE FROM %s s"
        "  WHERE NOT EXISTS (SELECT FROM pg_temp.built n WHERE n.freshet_key = s.freshet_key);"
        "UPDATE %s s SET (%s) = ROW(n.*) FROM pg_temp.built n"
        "  WHERE n.freshet_key = s.freshet_key AND record_image_ne(s.*, n.*);"
        "INSERT INTO %s SELECT * FROM pg_temp.built n"
        "  WHERE NOT EXISTS (SELECT FROM %s s WHERE s.freshet_key = n.freshet_key);"
        "DROP TABLE pg_temp.built",
        storage, storage, rows_columns(pg, table->schema, true), storage, storage);
    return pg_run(pg, stage, err) && rows_copy(pg, "pg_temp.built", table->schema, rows, err) &&
           pg_run(pg, merge, err);
}

static bool create_view(Pg *pg, const TargetTable *table, const Record *record, Error *err)
{
    const char *sql =
        arena_printf(&pg->arena, "CREATE VIEW %s AS SELECT %s FROM %s", view_name(pg, table),
                     rows_columns(pg, table->schema, false), record->storage);
    return pg_run(pg, sql, err) && storage_describe(pg, table, err);
}

/* No CASCADE: if a view of the user's depends on the table, the change waits until it is dropped.
 */
static bool drop_existing(Pg *pg, const TargetTable *table, const Record *record,
                          Existing *existing, Error *err)
{
    const char *sql = arena_printf(&pg->arena, "DROP VIEW IF EXISTS %s; DROP TABLE %s",
                                   view_name(pg, table), record->storage);
    *existing = (Existing){ 0 };
    if (pg_run(pg, sql, err))
        return true;
    error_context(err, "cannot change the table's columns");
    return false;
}

bool storage_replace(Pg *pg, const TargetTable *table, const Record *record, const Spool *rows,
                     Error *err)
{
    const char *columns = column_definitions(pg, table->schema, err);
    Existing existing;
    if (!columns || !inspect(pg, table, record, &existing, err))
        return false;
    if (existing.columns && strcmp(existing.columns, columns) != 0 &&
        !drop_existing(pg, table, record, &existing, err))
        return false;
    bool filled = existing.columns ? write_difference(pg, table, record, rows, err)
                                   : create_storage(pg, table, record, columns, rows, err);
    return filled && (existing.view || create_view(pg, table, record, err));
}

bool storage_describe(Pg *pg, const TargetTable *table, Error *err)
{
    const char *description = table->def->description;
    return !description || pg_run(pg,
                                  arena_printf(&pg->arena, "COMMENT ON VIEW %s IS %s",
                                               view_name(pg, table), pg_literal(pg, description)),
                                  err);
}
