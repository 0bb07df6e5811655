/*
 * The destination for a table that is distributed by hash and not partitioned by a column. Its
 * storage table has one child table for each bucket, and PostgreSQL routes rows to them.
 */
#include "child_tables.h"

static bool replace_from_built(DestinationWrite *write, Error *err)
{
    Pg *pg = write->pg;
    const char *storage = write->record->storage;
    if (write->new_storage)
        return pg_runf(pg, err, "CREATE TABLE %s (%s) PARTITION BY HASH (%s)", storage,
                       write->columns.definitions,
                       child_tables_hash_columns(pg, write->table->def->partitioning)) &&
               child_tables_ensure_buckets(write, err) && child_tables_fill_frozen(write, err) &&
               pg_runf(pg, err, "ANALYZE %s", storage);
    bool intact;
    return child_tables_are_intact(pg, write->record, &intact, err) &&
           (intact || child_tables_ensure_buckets(write, err)) &&
           rows_merge(write, storage, "pg_temp.built", err);
}

static bool replace(DestinationWrite *write, Error *err)
{
    return rows_stage_built(write, err) && replace_from_built(write, err);
}

static bool apply(DestinationWrite *write, Error *err)
{
    return plain_destination.apply(write, err);
}

const Destination distributed_destination = {
    .kind = "distributed",
    .has_storage = true,
    .layout = child_tables_layout,
    .replace = replace,
    .replace_from_built = replace_from_built,
    .apply = apply,
    .is_intact = child_tables_are_intact,
    .drop = child_tables_drop,
};
