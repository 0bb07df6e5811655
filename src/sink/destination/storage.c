/*
 * Replaces all of a table's rows, and drops and renames tables, whatever their destination.
 *
 * A build whose columns and layout are unchanged writes only the difference into the existing
 * storage, and takes no lock that a reader would notice. Any other build fills new storage beside
 * the old, and at its very end points the view to it.
 */
#include "storage.h"
#include "full_query.h"
#include "sink/rows/columns.h"
#include "view.h"

/* `definitions` is NULL if there is no such table. */
static bool read_columns(Pg *pg, const char *relation, SqlColumns *columns, Error *err)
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
    *columns = (SqlColumns){ pg_text(pg, 0, "definitions"), pg_text(pg, 0, "names") };
    return true;
}

static bool columns_of_table(Pg *pg, const TargetTable *table, TypePolicy types,
                             SqlColumns *columns, Error *err)
{
    const Schema *schema = table->full ? &table->full->plan->schema : table->schema;
    ColumnRules rules = { .types = types, .is_input = target_table_is_copy(table) };
    *columns = (SqlColumns){ columns_definitions(pg, schema, rules, err),
                             columns_names(pg, schema, false) };
    return columns->definitions != NULL;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* What must be done to turn the existing table into the one that is defined. */
typedef struct StorageChange {
    const Destination *destination;
    const char *layout;
    bool has_view;
    bool new_storage;
} StorageChange;

static bool plan_change(Pg *pg, const TargetTable *table, const PublicationRecord *record,
                        SqlColumns columns, StorageChange *change, Error *err)
{
    const Destination *destination = destination_for(table->def);
    *change = (StorageChange){ destination, .layout = destination->layout
                                                          ? destination->layout(pg, table->def)
                                                          : NULL };
    change->new_storage =
        destination != record->destination || !same_text(change->layout, record->layout);
    if ((destination->has_storage || record->view_query) &&
        !view_find(pg, table->def->name, record, &change->has_view, err))
        return false;
    if (destination->has_storage && !change->new_storage) {
        SqlColumns present;
        if (!read_columns(pg, record->storage, &present, err))
            return false;
        change->new_storage = !same_text(present.definitions, columns.definitions);
    }
    if (change->new_storage && change->has_view &&
        (columns.definitions || !destination->has_storage) &&
        !view_check_dependants(pg, record, destination->has_storage ? &columns : NULL, err))
        return false;
    return !destination->check || destination->check(pg, table, record, columns, err);
}

static const char *view_query(const DestinationWrite *write)
{
    Arena *arena = &write->pg->arena;
    const PublicationRecord *record = write->record;
    const char *from =
        record->destination->from_item ? record->destination->from_item(write) : record->storage;
    const char *query = arena_printf(arena, "SELECT %s FROM %s", write->columns.names, from);
    return write->publication->no_data
               ? arena_printf(arena, "%s WHERE freshet.refuse_unpopulated(%s)", query, record->id)
               : query;
}

static bool drop_rows(Pg *pg, const PublicationRecord *record, Error *err)
{
    const Destination *destination = record->destination;
    return !destination || !destination->drop || destination->drop(pg, record, err);
}

bool storage_replace(DestinationWrite *write, Error *err)
{
    Pg *pg = write->pg;
    const TargetTable *table = write->table;
    PublicationRecord *record = write->record;
    const PublicationRecord former = *record;
    StorageChange change;
    bool ok = table->full ? full_query_build(pg, table, !write->publication->no_data, err) &&
                                read_columns(pg, "pg_temp.built", &write->columns, err)
                          : columns_of_table(pg, table, TYPES_FIXED, &write->columns, err);
    if (!ok || !plan_change(pg, table, record, write->columns, &change, err))
        return false;

    const Destination *destination = change.destination;
    write->new_storage = change.new_storage;
    if (change.new_storage || !change.has_view)
        record->indexes_grants_hash = 1; /* matches no declaration, so all is applied again */
    if (change.new_storage &&
        ((change.has_view && !view_check_lockable(pg, record, err)) ||
         !publication_record_assign_storage(pg, record, destination, change.layout, err)))
        return false;
    if (!(table->full ? destination->replace_from_built : destination->replace)(write, err) ||
        !pg_run(pg, "DROP TABLE IF EXISTS pg_temp.built", err))
        return false;
    if (change.new_storage && destination->has_storage)
        write->counts.deleted = (uint64_t)former.published.checksum.count;

    ok = destination->has_storage
             ? view_install(pg, record, change.has_view, write->columns, view_query(write), err)
             : !change.has_view || view_drop(pg, record, false, err);
    return ok && (!change.new_storage || drop_rows(pg, &former, err));
}

/*
 * Finds the result's columns. They stay zeroed for a full-mode query that cannot be prepared before
 * the copies of its inputs are published.
 */
static bool predict_columns(Pg *pg, const TargetTable *table, SqlColumns *columns, Error *err)
{
    if (!table->full || table->full->plan)
        return columns_of_table(pg, table, TYPES_TRIAL, columns, err);
    *columns = (SqlColumns){ 0 };
    if (full_query_build(pg, table, false, err))
        return read_columns(pg, "pg_temp.built", columns, err);
    error_clear(err);
    return pg_run(pg, "ROLLBACK TO checking", err);
}

bool storage_check_change(Pg *pg, const TargetTable *table, Error *err)
{
    PublicationRecord record;
    SqlColumns columns;
    StorageChange change;
    return publication_record_read(pg, table->def->name, &record, err) &&
           pg_run(pg, "SAVEPOINT checking", err) && predict_columns(pg, table, &columns, err) &&
           plan_change(pg, table, &record, columns, &change, err) &&
           pg_run(pg, "ROLLBACK TO checking; RELEASE checking", err);
}

/* If someone else's relation has taken the table's name, it is left alone. */
static bool has_own_view(Pg *pg, const PublicationRecord *record, bool *found, Error *err)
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
    PublicationRecord record;
    bool has_view;
    if (!publication_record_lock(pg, name, &record, err))
        return false;
    return !record.id ||
           (has_own_view(pg, &record, &has_view, err) &&
            (!has_view || view_drop(pg, &record, cascade, err)) && drop_rows(pg, &record, err) &&
            full_query_drop_copies(pg, name, NULL, err) &&
            PG_RUN(pg, "CALL freshet.forget_table($1)", err, record.id));
}

/*
 * The copies of a full-mode table's inputs are named after it, so they are dropped and made anew.
 */
bool storage_rename(Pg *pg, Name from, Name to, Error *err)
{
    PublicationRecord record;
    bool has_view;
    if (!publication_record_lock(pg, from, &record, err))
        return false;
    return !record.id || (has_own_view(pg, &record, &has_view, err) &&
                          (!has_view || view_rename(pg, &record, to, err)) &&
                          full_query_drop_copies(pg, from, NULL, err) &&
                          PG_RUN(pg, "CALL freshet.rename_table($1, $2, $3, $4)", err, record.id,
                                 to.schema, to.name, to.display));
}
