/*
 * The usual destination: one storage table that has `freshet_key` and then the query's columns.
 * That bytea identifies a row even where the result's own key is NULL, too long for a B-tree, or
 * absent.
 */
#include "sink/rows/rows.h"

/* Free space in each page allows HOT updates, which leave the index alone. */
static bool create_table(DestinationWrite *write, Error *err)
{
    return pg_runf(write->pg, err, "CREATE TABLE %s (%s) WITH (fillfactor = 85)",
                   write->record->storage, write->columns.definitions);
}

/*
 * Called after the first rows are in, since building an index is quicker than inserting into one.
 */
static bool add_key(DestinationWrite *write, Error *err)
{
    const char *storage = write->record->storage;
    return pg_runf(write->pg, err, "ALTER TABLE %s ADD PRIMARY KEY (freshet_key); ANALYZE %s",
                   storage, storage);
}

static bool replace_from_built(DestinationWrite *write, Error *err)
{
    const char *storage = write->record->storage;
    if (!write->new_storage)
        return rows_merge(write, storage, "pg_temp.built", err);
    return create_table(write, err) &&
           rows_select_frozen(write, storage, "TABLE pg_temp.built", err) && add_key(write, err);
}

static bool replace(DestinationWrite *write, Error *err)
{
    if (!write->new_storage)
        return rows_stage_built(write, err) && replace_from_built(write, err);
    const Spool *rows = &write->publication->added;
    write->counts.inserted = rows->record_count;
    return create_table(write, err) &&
           rows_copy_frozen(write->pg, write->record->storage, write->table->schema, rows, err) &&
           add_key(write, err);
}

static bool apply(DestinationWrite *write, Error *err)
{
    const Publication *publication = write->publication;
    const Schema *schema = write->table->schema;
    return rows_delete(write->pg, write->record->storage, &publication->gone, err) &&
           rows_update(write->pg, write->record->storage, write->record, schema,
                       &publication->changed, err) &&
           rows_copy(write->pg, write->record->storage, schema, &publication->added, err);
}

static bool drop(Pg *pg, const PublicationRecord *record, Error *err)
{
    return pg_runf(pg, err, "DROP TABLE IF EXISTS %s", record->storage);
}

const Destination plain_destination = {
    .kind = "plain",
    .has_storage = true,
    .replace = replace,
    .replace_from_built = replace_from_built,
    .apply = apply,
    .drop = drop,
};
