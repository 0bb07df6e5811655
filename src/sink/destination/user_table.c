/*
 * The destination for `target_table`: a table that the user owns, ordinary or partitioned. Rows are
 * found by its primary key, and columns that the query does not have are left alone. The catalog
 * calls this destination "foreign".
 */
#include "sink/rows/columns.h"
#include "sink/rows/rows.h"

static const char *layout(Pg *pg, const TableDef *def)
{
    return pg_qualified(pg, def->target_table.schema, def->target_table.name);
}

static bool refuse(const TargetTable *table, const char *sqlstate, const char *fault,
                   const char *hint, Error *err)
{
    error_fill(err, sqlstate, "target_table \"%s\" %s", table->def->target_table.display, fault);
    error_hint(err, "%s", hint);
    return false;
}

static bool check_relation(Pg *pg, const TargetTable *table, const PublicationRecord *record,
                           Error *err)
{
    static const char sql[] =
        "SELECT relkind IN ('r', 'p') AS is_table, relnamespace::regnamespace::text"
        "    IN ('freshet', 'freshet_data') AS is_internal,"
        "  EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary) AS has_key,"
        "  (SELECT min(table_name) FROM freshet.publications WHERE destination = 'foreign'"
        "     AND layout = $1 AND id IS DISTINCT FROM $2::int) AS other_writer "
        "FROM pg_class c WHERE oid = to_regclass($1)";
    const char *relation = layout(pg, table->def);
    if (!PG_RUN(pg, sql, err, relation, record->id))
        return false;
    if (!pg_rows(pg))
        return refuse(table, SQLSTATE_UNDEFINED_TABLE, "does not exist",
                      "Create it, or leave target_table out to have Freshet make a table.", err);
    if (!pg_bool(pg, 0, "is_table") || pg_bool(pg, 0, "is_internal"))
        return refuse(table, SQLSTATE_WRONG_OBJECT_TYPE, "is not a table of the user's",
                      "Name an ordinary or a partitioned table.", err);
    if (!pg_bool(pg, 0, "has_key"))
        return refuse(table, SQLSTATE_INVALID_DEFINITION, "has no primary key",
                      "Add one on the columns that tell the query's rows apart.", err);
    if (pg_text(pg, 0, "other_writer"))
        return refuse(table, SQLSTATE_OBJECT_IN_USE,
                      arena_printf(&pg->arena, "is filled by the dynamic table \"%s\"",
                                   pg_text(pg, 0, "other_writer")),
                      "Drop that one first.", err);

    bool is_ours =
        record->destination == &user_table_destination && strcmp(record->layout, relation) == 0;
    if (is_ours || table->def->adopt)
        return true;
    return pg_runf(pg, err, "SELECT FROM %s LIMIT 1", relation) &&
           (!pg_rows(pg) || refuse(table, SQLSTATE_WRONG_STATE, "has rows already",
                                   "Set adopt = true to have them replaced by the query's.", err));
}

/* A column may be wider than the query's, as long as no value changes on its way in. */
static bool check_columns(Pg *pg, const TargetTable *table, SqlColumns columns, Error *err)
{
    static const char sql[] =
        "WITH q AS (SELECT * FROM pg_attribute WHERE attrelid = 'pg_temp.result'::regclass"
        "    AND attnum > 1),"
        "  t AS (SELECT *, attnum = ANY (SELECT unnest(indkey[:indnkeyatts - 1]) FROM pg_index"
        "      WHERE indrelid = attrelid AND indisprimary) AS in_key"
        "    FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped) "
        "SELECT fault FROM q FULL JOIN t USING (attname), concat(CASE"
        "  WHEN t.attnum IS NULL THEN format('has no column \"%s\"', attname)"
        "  WHEN q.attnum IS NULL THEN CASE WHEN in_key"
        "    OR t.attnotnull AND NOT t.atthasdef AND t.attidentity = ''"
        "    THEN format('needs a value for column \"%s\", which the query lacks', attname) END"
        "  WHEN t.attgenerated <> '' OR t.attidentity = 'a'"
        "    THEN format('generates column \"%s\" itself', attname)"
        "  WHEN NOT freshet.holds(t.atttypid, t.atttypmod, q.atttypid, q.atttypmod)"
        "    THEN format('has column \"%s\" as %s, which does not hold every %s', attname,"
        "      format_type(t.atttypid, t.atttypmod), format_type(q.atttypid, q.atttypmod))"
        "  END) fault WHERE fault <> '' ORDER BY q.attnum, t.attnum";
    if (!pg_runf(pg, err, "CREATE TEMP TABLE result (%s)", columns.definitions) ||
        !PG_RUN(pg, sql, err, layout(pg, table->def)))
        return false;
    if (pg_rows(pg))
        return refuse(
            table, SQLSTATE_DATATYPE_MISMATCH, pg_text(pg, 0, "fault"),
            "Columns are matched by name. Alter the table, or rename or cast in the query.", err);
    return pg_run(pg, "DROP TABLE pg_temp.result", err);
}

#define KEY_COLUMNS                                                                                \
    "FROM pg_index JOIN pg_attribute ON attrelid = indrelid"                                       \
    "  AND attnum = ANY (indkey[:indnkeyatts - 1]) WHERE indrelid = $1::regclass AND indisprimary"

static bool is_within_key(Pg *pg, const Schema *schema, const UniqueKey *key)
{
    size_t found = 0;
    for (size_t i = 0; i < key->count; i++) {
        for (size_t row = 0; row < pg_rows(pg); row++)
            found +=
                strcmp(pg_text(pg, row, "attname"), schema->columns[key->columns[i]].name) == 0;
    }
    return found == key->count;
}

/*
 * Checks that the primary key covers a unique key of the result. In full mode no key may be known,
 * and the upsert itself refuses a key that comes twice.
 */
static bool check_key(Pg *pg, const TargetTable *table, Error *err)
{
    if (table->full)
        return true;
    if (!PG_RUN(pg, "SELECT attname " KEY_COLUMNS, err, layout(pg, table->def)))
        return false;
    for (size_t i = 0; i < table->keyed->key_count; i++) {
        if (is_within_key(pg, table->schema, &table->keyed->keys[i]))
            return true;
    }
    return refuse(table, SQLSTATE_INVALID_DEFINITION,
                  "has a primary key that two of the query's rows may share",
                  "Group by its columns, or use DISTINCT ON. freshet check shows the query's key.",
                  err);
}

static bool check(Pg *pg, const TargetTable *table, const PublicationRecord *record,
                  SqlColumns columns, Error *err)
{
    return check_relation(pg, table, record, err) &&
           (!columns.definitions || check_columns(pg, table, columns, err)) &&
           check_key(pg, table, err);
}

static const char *read_key(const DestinationWrite *write, Error *err)
{
    Pg *pg = write->pg;
    if (!PG_RUN(pg, "SELECT string_agg(quote_ident(attname), ', ') AS names " KEY_COLUMNS, err,
                write->record->layout))
        return NULL;
    const char *names = pg_text(pg, 0, "names");
    if (!names)
        error_fill(err, SQLSTATE_DIVERGED, "the table has lost its primary key");
    return names;
}

/*
 * Rows that have not changed are not written. They are compared as text, which works for any type.
 */
static bool upsert(DestinationWrite *write, const char *rows, const char *names, const char *key,
                   Error *err)
{
    return pg_runf(write->pg, err,
                   "INSERT INTO %s AS freshet_old (%s) SELECT %s FROM %s ON CONFLICT (%s)"
                   "  DO UPDATE SET (%s) = (SELECT %s FROM (SELECT excluded.*) n)"
                   "  WHERE (SELECT ROW(%s)::text FROM (SELECT freshet_old.*) o)"
                   "    <> (SELECT ROW(%s)::text FROM (SELECT excluded.*) n)",
                   write->record->layout, names, names, rows, key, names, names, names, names);
}

/* Deletes the rows whose keys `candidates` has and `kept` lacks. */
static bool delete_rows(DestinationWrite *write, const char *candidates, const char *kept,
                        const char *key, Error *err)
{
    return pg_runf(write->pg, err,
                   "DELETE FROM %s WHERE (%s) IN (SELECT %s FROM %s EXCEPT SELECT %s FROM %s)",
                   write->record->layout, key, key, candidates, key, kept);
}

static bool replace_from_built(DestinationWrite *write, Error *err)
{
    static const char store_file_node[] =
        "UPDATE freshet.publications SET exported_node ="
        "  (SELECT relfilenode FROM pg_class WHERE oid = $2::regclass) WHERE id = $1";
    Pg *pg = write->pg;
    const char *relation = write->record->layout, *key = read_key(write, err);
    if (!key || !pg_run(pg, "ANALYZE pg_temp.built", err) ||
        !delete_rows(write, relation, "pg_temp.built", key, err))
        return false;
    write->counts.deleted = pg_affected(pg);
    if (!pg_runf(
            pg, err,
            "SELECT (SELECT count(*) FROM pg_temp.built) - (SELECT count(*) FROM %s) AS missing",
            relation))
        return false;
    write->counts.inserted = (uint64_t)pg_int(pg, 0, "missing");
    if (!upsert(write, "pg_temp.built", write->columns.names, key, err))
        return false;
    write->counts.updated = pg_affected(pg) - write->counts.inserted;
    return PG_RUN(pg, store_file_node, err, write->record->id, relation);
}

static bool replace(DestinationWrite *write, Error *err)
{
    return rows_stage_built(write, err) && replace_from_built(write, err);
}

static bool apply(DestinationWrite *write, Error *err)
{
    const Publication *publication = write->publication;
    if (publication->added.record_count + publication->changed.record_count +
            publication->gone.record_count ==
        0)
        return true;
    const char *new_rows, *old_rows, *key = read_key(write, err);
    return key && rows_stage_changes(write, &new_rows, &old_rows, err) &&
           delete_rows(write, old_rows, new_rows, key, err) &&
           upsert(write, new_rows, columns_names(write->pg, write->table->schema, false), key, err);
}

static bool is_intact(Pg *pg, const PublicationRecord *record, bool *intact, Error *err)
{
    static const char sql[] =
        "SELECT FROM pg_class, freshet.publications"
        "  WHERE id = $1 AND oid = to_regclass(layout) AND relfilenode = exported_node";
    bool ok = PG_RUN(pg, sql, err, record->id);
    *intact = ok && pg_rows(pg);
    return ok;
}

const Destination user_table_destination = {
    .kind = "foreign",
    .layout = layout,
    .check = check,
    .replace = replace,
    .replace_from_built = replace_from_built,
    .apply = apply,
    .is_intact = is_intact,
};
