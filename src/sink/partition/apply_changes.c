/*
 * Writing changes to a partitioned table. The partition column is part of every row's key, so no
 * change spans two partitions. Changes are sorted into a spool for each partition, and a statement
 * then probes the index of that partition alone.
 */
#include "freshet/types/row.h"
#include "partitioned_table.h"

/* Sorted at a time: few enough that no partition's spool needs a file. */
enum { BATCH_CHUNKS = 7 };

typedef enum Change { CHANGE_GONE, CHANGE_CHANGED, CHANGE_ADDED } Change;

typedef struct Sorter {
    Write *write;
    PartitionSet set;
    Spool strays;
    Partition *recent; /* that of the last row, which often is that of the next */
    bool discarded;
} Sorter;

static Value key_of(const TargetTable *table, Bytes row)
{
    size_t column = table->def->partitioning->placing[0];
    for (size_t i = 0; i < column; i++)
        value_decode(table->schema->columns[i].type, &row);
    return value_decode(table->schema->columns[column].type, &row);
}

static bool sort_row(Sorter *sorter, Bytes key, Bytes row, Error *err)
{
    PartitionSet *set = &sorter->set;
    Value value = key_of(sorter->write->table, row);
    Partition *partition = sorter->recent;
    if (!partition || value.null || !partition_key_is_range(&set->key) ||
        value.i < partition->period.keys.lower || value.i >= partition->period.keys.upper) {
        Period period;
        if (!period_of(&set->key, value, &period)) {
            spool_put(&sorter->strays, key, row);
            return true;
        }
        partition = sorter->recent = partition_set_add(set, &period, err);
        if (!partition)
            return false;
    }
    if (partition->fate == FATE_DISCARDED)
        sorter->discarded = true;
    else
        spool_put(&partition->rows, key, row);
    return true;
}

static bool write_rows(Write *write, const char *relation, Change change, const Spool *rows,
                       Error *err)
{
    Pg *pg = write->pg;
    const Schema *schema = write->table->schema;
    if (change == CHANGE_ADDED) {
        write->counts.inserted += rows->record_count;
        return rows_copy(pg, relation, schema, rows, err);
    }
    if (change == CHANGE_GONE) {
        write->counts.deleted += rows->record_count;
        return rows_delete(pg, relation, rows, err);
    }
    write->counts.updated += rows->record_count;
    return rows_update(pg, relation, write->record, schema, rows, err);
}

static bool hold_rows(const Sorter *sorter, Partition *partition, Change change, Error *err)
{
    static const char mark[] = "UPDATE freshet.periods SET stale_since = freshet.partition_clock() "
                               "WHERE storage_name = $1 AND value = $2";
    const Write *write = sorter->write;
    Pg *pg = write->pg;
    const char *storage = write->record->storage;
    const char *sql =
        arena_printf(&pg->arena,
                     "INSERT INTO %s SELECT n.freshet_key, %s, %s::%s FROM unnest($1::%s[]) n "
                     "ON CONFLICT (freshet_key) DO UPDATE SET wanted = excluded.wanted",
                     sorter->set.held, pg_literal(pg, partition->period.value),
                     change == CHANGE_GONE ? "NULL" : "ROW(n.*)", storage, storage);
    bool was_stale = partition->stale;
    partition->stale = true;
    return rows_run(pg, sql, write->record->row_type, write->table->schema, &partition->rows,
                    err) &&
           (was_stale || PG_RUN(pg, mark, err, sorter->set.storage_name, partition->period.value));
}

static bool write_sorted(Sorter *sorter, Change change, Error *err)
{
    Write *write = sorter->write;
    PartitionSet *set = &sorter->set;
    bool ok = write_rows(write, set->strays, change, &sorter->strays, err);
    for (size_t i = 0; ok && i < set->count; i++) {
        Partition *partition = set->items[i];
        if (partition->rows.record_count == 0)
            continue;
        ok = (partition->relation || partition_mend(set, write, partition, err)) &&
             (partition->fate == FATE_HELD
                  ? hold_rows(sorter, partition, change, err)
                  : write_rows(write, piece_sql(write->pg, partition->relation), change,
                               &partition->rows, err));
    }
    return ok;
}

static bool write_changes(Sorter *sorter, Change change, const Spool *rows, Error *err)
{
    Buf scratch = { 0 };
    bool ok = true;
    for (size_t first = 0; ok && first < rows->chunk_count; first += BATCH_CHUNKS) {
        for (size_t i = first; ok && i < MIN(first + BATCH_CHUNKS, rows->chunk_count); i++) {
            Bytes records;
            ok = spool_read(rows, i, &scratch, &records, err);
            while (ok && records.len) {
                Bytes key = take_sized(&records);
                ok = sort_row(sorter, key, take_sized(&records), err);
            }
        }
        ok = ok && write_sorted(sorter, change, err);
        spool_free(&sorter->strays);
        for (size_t i = 0; i < sorter->set.count; i++)
            spool_free(&sorter->set.items[i]->rows);
    }
    buf_free(&scratch);
    return ok;
}

/* A partition that is to be written first takes what it has missed. */
static bool catch_up(Sorter *sorter, Error *err)
{
    Write *write = sorter->write;
    PartitionSet *set = &sorter->set;
    if (set->revived_us != INT64_MIN)
        return error_set(err, SQLSTATE_DIVERGED, "a longer retention brings partitions back");
    Partition *named = partition_set_named(set, write->publication->partition);
    if (named && named->fate == FATE_HELD)
        named->fate = FATE_WRITTEN;
    for (size_t i = 0; i < set->count; i++) {
        const Partition *partition = set->items[i];
        if (partition->shifted)
            return error_set(err, SQLSTATE_DIVERGED, "the rules of the table's zone have changed");
        if (partition->stale && partition->fate == FATE_WRITTEN &&
            !partition_release(write->pg, set->storage_name, partition->period.value,
                               partition->relation, &write->counts, err))
            return false;
    }
    return true;
}

bool partitioned_apply(Write *write, Error *err)
{
    const Publication *publication = write->publication;
    const TableDef *def = write->table->def;
    Sorter sorter = { .write = write };
    PartitionKey key;
    Period named;
    write->counts = (RowCounts){ 0 };
    if (!partition_key_init(def, def->partitioning->key_type, &key, err) ||
        !partitioned_open(write, key, &sorter.set, err))
        return false;
    /* Its first rows may be among these changes. */
    if (publication->partition && period_parse(&key, publication->partition, &named) &&
        !partition_set_add(&sorter.set, &named, err))
        return false;
    return catch_up(&sorter, err) && write_changes(&sorter, CHANGE_GONE, &publication->gone, err) &&
           write_changes(&sorter, CHANGE_CHANGED, &publication->changed, err) &&
           write_changes(&sorter, CHANGE_ADDED, &publication->added, err) &&
           (!sorter.discarded || partitions_raise_cutoff(write->pg, sorter.set.storage_name, err));
}
