/*
 * Writes changes to a partitioned table. The partition column is part of every row's key, so no
 * change spans two partitions. Changes are routed into one spool for each partition, so that a
 * statement then probes only that partition's index.
 */
#include "freshet/types/row.h"
#include "partitioned_table.h"

/* How many chunks are routed at a time: few enough that no partition's spool needs a file. */
enum { BATCH_CHUNKS = 7 };

typedef enum RoutedChangeKind { ROWS_GONE, ROWS_CHANGED, ROWS_ADDED } RoutedChangeKind;

typedef struct RowRouter {
    DestinationWrite *write;
    PartitionSet set;
    Spool strays;
    TablePartition *last_partition; /* the next row is often in the same one */
    bool discarded;
} RowRouter;

static Value key_of(const TargetTable *table, Bytes row)
{
    size_t column = table->def->partitioning->routing_columns[0];
    for (size_t i = 0; i < column; i++)
        value_decode(table->schema->columns[i].type, &row);
    return value_decode(table->schema->columns[column].type, &row);
}

static bool route_row(RowRouter *router, Bytes key, Bytes row, Error *err)
{
    PartitionSet *set = &router->set;
    Value value = key_of(router->write->table, row);
    TablePartition *partition = router->last_partition;
    if (!partition || value.null || !partition_key_is_range(&set->key) ||
        value.i < partition->period.keys.lower || value.i >= partition->period.keys.upper) {
        PartitionPeriod period;
        if (!period_of(&set->key, value, &period)) {
            spool_put(&router->strays, key, row);
            return true;
        }
        partition = router->last_partition = partition_set_add(set, &period, err);
        if (!partition)
            return false;
    }
    if (partition->mode == PARTITION_DISCARDED)
        router->discarded = true;
    else
        spool_put(&partition->rows, key, row);
    return true;
}

static bool write_rows(DestinationWrite *write, const char *relation, RoutedChangeKind change,
                       const Spool *rows, Error *err)
{
    Pg *pg = write->pg;
    const Schema *schema = write->table->schema;
    if (change == ROWS_ADDED) {
        write->counts.inserted += rows->record_count;
        return rows_copy(pg, relation, schema, rows, err);
    }
    if (change == ROWS_GONE) {
        write->counts.deleted += rows->record_count;
        return rows_delete(pg, relation, rows, err);
    }
    write->counts.updated += rows->record_count;
    return rows_update(pg, relation, write->record, schema, rows, err);
}

static bool hold_rows(const RowRouter *router, TablePartition *partition, RoutedChangeKind change,
                      Error *err)
{
    static const char mark[] = "UPDATE freshet.periods SET stale_since = freshet.partition_clock() "
                               "WHERE storage_name = $1 AND value = $2";
    const DestinationWrite *write = router->write;
    Pg *pg = write->pg;
    const char *storage = write->record->storage;
    const char *sql =
        arena_printf(&pg->arena,
                     "INSERT INTO %s SELECT n.freshet_key, %s, %s::%s FROM unnest($1::%s[]) n "
                     "ON CONFLICT (freshet_key) DO UPDATE SET wanted = excluded.wanted",
                     router->set.held, pg_literal(pg, partition->period.value),
                     change == ROWS_GONE ? "NULL" : "ROW(n.*)", storage, storage);
    bool was_stale = partition->stale;
    partition->stale = true;
    return rows_run(pg, sql, write->record->row_type, write->table->schema, &partition->rows,
                    err) &&
           (was_stale || PG_RUN(pg, mark, err, router->set.storage_name, partition->period.value));
}

static bool write_routed(RowRouter *router, RoutedChangeKind change, Error *err)
{
    DestinationWrite *write = router->write;
    PartitionSet *set = &router->set;
    bool ok = write_rows(write, set->strays, change, &router->strays, err);
    for (size_t i = 0; ok && i < set->count; i++) {
        TablePartition *partition = set->items[i];
        if (partition->rows.record_count == 0)
            continue;
        ok = (partition->relation || partition_ensure(set, write, partition, err)) &&
             (partition->mode == PARTITION_HELD
                  ? hold_rows(router, partition, change, err)
                  : write_rows(write, child_table_sql(write->pg, partition->relation), change,
                               &partition->rows, err));
    }
    return ok;
}

static bool write_changes(RowRouter *router, RoutedChangeKind change, const Spool *rows, Error *err)
{
    Buf scratch = { 0 };
    bool ok = true;
    for (size_t first = 0; ok && first < rows->chunk_count; first += BATCH_CHUNKS) {
        for (size_t i = first; ok && i < MIN(first + BATCH_CHUNKS, rows->chunk_count); i++) {
            Bytes records;
            ok = spool_read(rows, i, &scratch, &records, err);
            while (ok && records.len) {
                Bytes key = take_sized(&records);
                ok = route_row(router, key, take_sized(&records), err);
            }
        }
        ok = ok && write_routed(router, change, err);
        spool_free(&router->strays);
        for (size_t i = 0; i < router->set.count; i++)
            spool_free(&router->set.items[i]->rows);
    }
    buf_free(&scratch);
    return ok;
}

/* Before a stale partition is written again, it gets the changes that were held for it. */
static bool apply_held_changes(RowRouter *router, Error *err)
{
    DestinationWrite *write = router->write;
    PartitionSet *set = &router->set;
    if (set->revived_us != INT64_MIN)
        return error_set(err, SQLSTATE_DIVERGED, "a longer retention brings partitions back");
    TablePartition *named = partition_set_named(set, write->publication->partition);
    if (named && named->mode == PARTITION_HELD)
        named->mode = PARTITION_WRITTEN;
    for (size_t i = 0; i < set->count; i++) {
        const TablePartition *partition = set->items[i];
        if (partition->bounds_changed)
            return error_set(err, SQLSTATE_DIVERGED, "the rules of the table's zone have changed");
        if (partition->stale && partition->mode == PARTITION_WRITTEN &&
            !partition_apply_held(write->pg, set->storage_name, partition->period.value,
                                  partition->relation, &write->counts, err))
            return false;
    }
    return true;
}

bool partitioned_apply(DestinationWrite *write, Error *err)
{
    const Publication *publication = write->publication;
    const TableDef *def = write->table->def;
    RowRouter router = { .write = write };
    PartitionKey key;
    PartitionPeriod named;
    write->counts = (WriteCounts){ 0 };
    if (!partition_key_init(def, def->partitioning->key_type, &key, err) ||
        !partitioned_open(write, key, &router.set, err))
        return false;
    /* The named partition may not exist yet, since its first rows may be among these changes. */
    if (publication->partition && period_parse(&key, publication->partition, &named) &&
        !partition_set_add(&router.set, &named, err))
        return false;
    return apply_held_changes(&router, err) &&
           write_changes(&router, ROWS_GONE, &publication->gone, err) &&
           write_changes(&router, ROWS_CHANGED, &publication->changed, err) &&
           write_changes(&router, ROWS_ADDED, &publication->added, err) &&
           (!router.discarded || partitions_raise_cutoff(write->pg, router.set.storage_name, err));
}
