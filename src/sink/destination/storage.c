/*
 * Replacing all of a table's rows, whatever its destination.
 *
 * A build whose columns and layout are unchanged writes only the difference into the existing
 * storage, and takes no lock that a reader would notice. Any other fills new storage beside the
 * old, and at its very end turns the view to it.
 */
#include "freshet/types/collation.h"
#include "sink/publish/jobs.h"
#include "view.h"

bool storage_find_collation(Pg *pg, const Collation *collation, const char **name, Error *err)
{
    static const char sql[] =
        "SELECT collname FROM pg_collation WHERE collname IN ($1, $2)"
        "  AND collnamespace = 'pg_catalog'::regnamespace"
        "  AND collencoding IN (-1, pg_char_to_encoding(getdatabaseencoding())) "
        "ORDER BY collname <> $1";
    if (!PG_RUN(pg, sql, err, collation->name, collation_usual_name(collation)))
        return false;
    *name = pg_rows(pg) ? pg_text(pg, 0, "collname") : NULL;
    return true;
}

/* Nothing if the server has no such collation, so that the column gets its default. */
static bool put_collation(Pg *pg, const Collation *collation, Buf *out, Error *err)
{
    const char *name = NULL;
    if (collation && !storage_find_collation(pg, collation, &name, err))
        return false;
    if (name)
        buf_printf(out, " COLLATE %s", pg_name(pg, name));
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

/* `definitions` is NULL if there is no such table. */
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

static bool columns_of_schema(Pg *pg, const Schema *schema, Columns *columns, Error *err)
{
    *columns = (Columns){ storage_columns(pg, schema, NULL, err), rows_columns(pg, schema, false) };
    return columns->definitions != NULL;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* What it takes to get from the table that there is to the one that is wanted. */
typedef struct Change {
    const Destination *destination;
    const char *layout;
    bool has_view;
    bool fresh;
} Change;

static bool plan_change(Pg *pg, const TargetTable *table, const Record *record, Columns columns,
                        Change *change, Error *err)
{
    const Destination *destination = destination_for(table->def);
    *change =
        (Change){ destination,
                  .layout = destination->layout ? destination->layout(pg, table->def) : NULL };
    change->fresh =
        destination != record->destination || !same_text(change->layout, record->layout);
    if ((destination->has_storage || record->view_query) &&
        !view_find(pg, table->def->name, record, &change->has_view, err))
        return false;
    if (destination->has_storage && !change->fresh) {
        Columns present;
        if (!read_columns(pg, record->storage, &present, err))
            return false;
        change->fresh = !same_text(present.definitions, columns.definitions);
    }
    if (change->fresh && change->has_view && (columns.definitions || !destination->has_storage) &&
        !view_check_dependants(pg, record, destination->has_storage ? &columns : NULL, err))
        return false;
    return !destination->check || destination->check(pg, table, record, columns, err);
}

static const char *view_query(const Write *write)
{
    Arena *arena = &write->pg->arena;
    const Record *record = write->record;
    const char *from =
        record->destination->from_item ? record->destination->from_item(write) : record->storage;
    const char *query = arena_printf(arena, "SELECT %s FROM %s", write->columns.names, from);
    return write->publication->no_data
               ? arena_printf(arena, "%s WHERE freshet.refuse_unpopulated(%s)", query, record->id)
               : query;
}

static bool drop_rows(Pg *pg, const Record *record, Error *err)
{
    const Destination *destination = record->destination;
    return !destination || !destination->drop || destination->drop(pg, record, err);
}

bool storage_replace(Write *write, Error *err)
{
    Pg *pg = write->pg;
    const TargetTable *table = write->table;
    Record *record = write->record;
    const Record former = *record;
    Change change;
    bool ok = table->full ? full_build(pg, table, !write->publication->no_data, err) &&
                                read_columns(pg, "pg_temp.built", &write->columns, err)
                          : columns_of_schema(pg, table->schema, &write->columns, err);
    if (!ok || !plan_change(pg, table, record, write->columns, &change, err))
        return false;

    const Destination *destination = change.destination;
    write->fresh = change.fresh;
    if (change.fresh || !change.has_view)
        record->furnished = 1;
    if (change.fresh && ((change.has_view && !view_probe(pg, record, err)) ||
                         !record_start_afresh(pg, record, destination, change.layout, err)))
        return false;
    if (!(table->full ? destination->adopt : destination->replace)(write, err) ||
        !pg_run(pg, "DROP TABLE IF EXISTS pg_temp.built", err))
        return false;
    if (change.fresh && destination->has_storage)
        write->counts.deleted = (uint64_t)former.published.tally.count;

    ok = destination->has_storage
             ? view_install(pg, record, change.has_view, write->columns, view_query(write), err)
             : !change.has_view || view_drop(pg, record, false, err);
    return ok && (!change.fresh || drop_rows(pg, &former, err));
}

/* Those of a full table's query, if that can be told before its copies are published. */
static bool foresee_columns(Pg *pg, const TargetTable *table, Columns *columns, Error *err)
{
    if (!table->full || table->full->plan)
        return columns_of_schema(pg, table->full ? &table->full->plan->schema : table->schema,
                                 columns, err);
    *columns = (Columns){ 0 };
    if (full_build(pg, table, false, err))
        return read_columns(pg, "pg_temp.built", columns, err);
    error_clear(err);
    return pg_run(pg, "ROLLBACK TO checking", err);
}

bool storage_check_change(Pg *pg, const TargetTable *table, Error *err)
{
    Record record;
    Columns columns;
    Change change;
    return record_read(pg, table->def->name, &record, err) &&
           pg_run(pg, "SAVEPOINT checking", err) && foresee_columns(pg, table, &columns, err) &&
           plan_change(pg, table, &record, columns, &change, err) &&
           pg_run(pg, "ROLLBACK TO checking; RELEASE checking", err);
}

/* Someone else's relation that has come to bear the name is not ours to touch. */
static bool has_own_view(Pg *pg, const Record *record, bool *found, Error *err)
{
    if (view_find(pg, record->name, record, found, err))
        return true;
    if (!error_is(err, SQLSTATE_DUPLICATE_TABLE))
        return false;
    error_clear(err);
    return true;
}

bool storage_drop(Pg *pg, Name name, bool cascade, Error *err)
{
    Record record;
    bool has_view;
    if (!record_lock(pg, name, &record, err))
        return false;
    return !record.id || (has_own_view(pg, &record, &has_view, err) &&
                          (!has_view || view_drop(pg, &record, cascade, err)) &&
                          drop_rows(pg, &record, err) && full_drop_copies(pg, name, NULL, err) &&
                          PG_RUN(pg, "CALL freshet.forget_table($1)", err, record.id));
}

/* A full table's copies are named after it, so it gets new ones. */
bool storage_rename(Pg *pg, Name from, Name to, Error *err)
{
    Record record;
    bool has_view;
    if (!record_lock(pg, from, &record, err))
        return false;
    return !record.id || (has_own_view(pg, &record, &has_view, err) &&
                          (!has_view || view_rename(pg, &record, to, err)) &&
                          full_drop_copies(pg, from, NULL, err) &&
                          PG_RUN(pg, "CALL freshet.rename_table($1, $2, $3, $4)", err, record.id,
                                 to.schema, to.name, to.display));
}
