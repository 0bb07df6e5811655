/*
 * The destination for a table that is partitioned by a column. This file writes a whole result, and
 * apply_changes.c writes changes.
 *
 * The engine knows nothing about the ages of partitions. It publishes every change, and its
 * checksum is that of the query's whole result. Here, in the same transaction, each change is
 * written, held or discarded by the age of its period. So the partitions, the strays and the held
 * changes together always equal that result, less what has expired, and recovery needs no special
 * case.
 */
#include "partitioned_table.h"

bool partitioned_open(const DestinationWrite *write, PartitionKey key, PartitionSet *set,
                      Error *err)
{
    Pg *pg = write->pg;
    const TableDef *def = write->table->def;
    const char *storage_name = write->record->storage_name;
    AgeingOptions ageing = ageing_options_of(def);
    return partitions_lock(pg, storage_name, err) &&
           ageing_options_store(pg, storage_name, &ageing, err) &&
           partition_set_load(set, pg, def, write->record, key, err);
}

/* Also makes sure of the table's row in freshet.partitionings, which a restore might have lost. */
static bool create_storage(const DestinationWrite *write, const PartitionKey *key, Error *err)
{
    Pg *pg = write->pg;
    const PublicationRecord *record = write->record;
    return (!write->new_storage ||
            pg_runf(pg, err, "CREATE TABLE %s (%s) PARTITION BY %s (%s)", record->storage,
                    write->columns.definitions, partition_key_is_range(key) ? "RANGE" : "LIST",
                    pg_identifier(pg, write->table->def->partitioning->column.text))) &&
           PG_RUN(pg, "INSERT INTO freshet.partitionings VALUES ($1) ON CONFLICT DO NOTHING", err,
                  record->storage_name);
}

/*
 * The CHECK constraint lets PostgreSQL leave the strays table out of a query for a range of time.
 */
static bool ensure_strays_and_held(const DestinationWrite *write, const PartitionSet *set,
                                   Error *err)
{
    Pg *pg = write->pg;
    const char *check = "";
    if (partition_key_is_range(&set->key)) {
        PeriodRange limits = period_limits(&set->key);
        check = arena_printf(&pg->arena, ", CHECK (%s < %s OR %s >= %s)", set->column,
                             partition_set_literal(set, limits.lower), set->column,
                             partition_set_literal(set, limits.upper));
    }
    const char *storage = write->record->storage;
    return pg_runf(
               pg, err,
               "CREATE TABLE IF NOT EXISTS %s (LIKE %s, PRIMARY KEY (freshet_key)%s);"
               "CREATE TABLE IF NOT EXISTS %s"
               "  (freshet_key bytea PRIMARY KEY, value text COLLATE \"C\" NOT NULL, wanted %s)",
               set->strays, storage, check, set->held, storage) &&
           child_table_ensure(
               write, &(ChildTable){ .name = partition_strays_name(pg, set->storage_name) }, err) &&
           child_table_ensure(
               write, &(ChildTable){ .name = partition_held_name(pg, set->storage_name) }, err);
}

static bool mark_lost(PartitionSet *set, Error *err)
{
    Pg *pg = set->pg;
    if (!PG_RUN(pg, "SELECT value FROM freshet.lost_pieces WHERE storage_name = $1", err,
                set->storage_name))
        return false;
    for (size_t row = 0; row < pg_rows(pg); row++) {
        TablePartition *partition = partition_set_named(set, pg_text(pg, row, "value"));
        if (partition)
            partition->lost = true;
    }
    return true;
}

/*
 * A write is routine if it is only a newer result of the same query, and no user has asked for a
 * full refresh. A routine write leaves inactive partitions alone, so a failover or a repair does
 * not refresh them.
 */
static bool is_routine(const DestinationWrite *write, bool *routine, Error *err)
{
    static const char sql[] = "SELECT FROM freshet.publications WHERE id = $1 AND build_id = $2"
                              "  AND storage_node IS NOT NULL AND NOT no_data";
    Pg *pg = write->pg;
    const Publication *publication = write->publication;
    bool asked =
        publication->whole && publication->trigger == TRIGGER_MANUAL && !publication->partition;
    if (!PG_RUN(pg, sql, err, write->record->id, pg_number(pg, (int64_t)write->table->build_id)))
        return false;
    *routine = pg_rows(pg) > 0 && !write->new_storage && !publication->no_data && !asked;
    return true;
}

/* Afterwards every period that is not discarded has an undamaged partition, and its final mode. */
static bool prepare_partitions(const DestinationWrite *write, PartitionSet *set, Error *err)
{
    bool routine, discards = false, ok = is_routine(write, &routine, err) && mark_lost(set, err);
    const TablePartition *named = partition_set_named(set, write->publication->partition);
    for (size_t i = 0; ok && i < set->count; i++) {
        const TablePartition *partition = set->items[i];
        if (partition->bounds_changed ||
            (partition->lost && partition->mode == PARTITION_DISCARDED))
            ok = partition_drop(set->pg, set->storage_name, partition->period.value,
                                partition->relation, err);
    }
    for (size_t i = 0; ok && i < set->count; i++) {
        TablePartition *partition = set->items[i];
        bool damaged = partition->lost || partition->bounds_changed;
        if (partition->mode == PARTITION_DISCARDED) {
            discards = true;
            continue;
        }
        if (!routine || damaged || partition == named ||
            partition->period.time_us.upper <= set->revived_us)
            partition->mode = PARTITION_WRITTEN;
        if (damaged || !partition->relation)
            ok = partition_ensure(set, write, partition, err);
    }
    return ok && (!discards || partitions_raise_cutoff(set->pg, set->storage_name, err)) &&
           (set->revived_us == INT64_MIN ||
            PG_RUN(set->pg,
                   "UPDATE freshet.partitionings SET revived = NULL WHERE storage_name = $1", err,
                   set->storage_name));
}

/* Moves the rows that belong to no period from pg_temp.built into the strays table. */
static bool write_strays(DestinationWrite *write, const PartitionSet *set, Error *err)
{
    Pg *pg = write->pg;
    return pg_runf(pg, err,
                   "CREATE TEMP TABLE strays (LIKE pg_temp.built);"
                   "WITH taken AS (DELETE FROM pg_temp.built n WHERE %s IS NOT TRUE RETURNING *)"
                   "INSERT INTO pg_temp.strays TABLE taken",
                   partition_set_condition(set, ANY_PARTITION_MODE, "n")) &&
           (write->new_storage ? rows_select_frozen(write, set->strays, "TABLE pg_temp.strays", err)
                               : rows_merge(write, set->strays, "pg_temp.strays", err)) &&
           pg_run(pg, "DROP TABLE pg_temp.strays", err);
}

/* A temporary view of the rows whose partitions are in `mode`. PostgreSQL can write through it. */
static bool create_filtered_view(Pg *pg, const PartitionSet *set, const char *name,
                                 const char *relation, PartitionMode mode, Error *err)
{
    return pg_runf(pg, err, "CREATE TEMP VIEW %s AS SELECT * FROM %s t WHERE %s", name, relation,
                   partition_set_condition(set, mode, "t"));
}

static bool merge_written(DestinationWrite *write, const PartitionSet *set, Error *err)
{
    Pg *pg = write->pg;
    return create_filtered_view(pg, set, "present", write->record->storage, PARTITION_WRITTEN,
                                err) &&
           create_filtered_view(pg, set, "wanted", "pg_temp.built", PARTITION_WRITTEN, err) &&
           pg_run(pg, "ANALYZE pg_temp.built (freshet_key)", err) &&
           rows_merge(write, "pg_temp.present", "pg_temp.wanted", err) &&
           pg_run(pg, "DROP VIEW pg_temp.present, pg_temp.wanted", err);
}

/* Replaces the held changes with the difference between the inactive partitions and the result. */
static bool hold_differences(const DestinationWrite *write, const PartitionSet *set, Error *err)
{
    Pg *pg = write->pg;
    const char *storage = write->record->storage;
    bool holds = false;
    for (size_t i = 0; i < set->count; i++)
        holds |= set->items[i]->mode == PARTITION_HELD;
    return pg_runf(pg, err, "DELETE FROM %s", set->held) &&
           (!holds ||
            pg_runf(
                pg, err,
                "INSERT INTO %s SELECT coalesce(n.freshet_key, s.freshet_key), coalesce(%s, %s),"
                "  CASE WHEN n.freshet_key IS NOT NULL THEN ROW(n.*)::%s END "
                "FROM (SELECT * FROM pg_temp.built n WHERE %s) n"
                "  FULL JOIN (SELECT * FROM %s s WHERE %s) s ON n.freshet_key = s.freshet_key "
                "WHERE record_image_ne(ROW(n.*), ROW(s.*))",
                set->held, partition_set_value(set, "n"), partition_set_value(set, "s"), storage,
                partition_set_condition(set, PARTITION_HELD, "n"), storage,
                partition_set_condition(set, PARTITION_HELD, "s"))) &&
           pg_runf(pg, err,
                   "UPDATE freshet.periods"
                   "  SET stale_since = CASE WHEN stale_since IS NULL THEN "
                   "freshet.partition_clock() END "
                   "WHERE storage_name = %s"
                   "  AND (stale_since IS NULL) = (value IN (SELECT DISTINCT value FROM %s))",
                   pg_literal(pg, set->storage_name), set->held);
}

/*
 * Freezing rows needs an index, and copies them out to this process and back. So it is done only if
 * the table already had a view, which older snapshots may be reading.
 */
static bool fill_new_storage(DestinationWrite *write, const PartitionSet *set, Error *err)
{
    Pg *pg = write->pg;
    const char *storage = write->record->storage;
    if (write->record->view_query)
        return pg_runf(pg, err, "CREATE INDEX ON pg_temp.built (%s); ANALYZE pg_temp.built (%s)",
                       set->column, set->column) &&
               child_tables_fill_frozen(write, err);
    if (!pg_runf(pg, err, "INSERT INTO %s SELECT * FROM pg_temp.built n WHERE %s", storage,
                 partition_set_condition(set, PARTITION_WRITTEN, "n")))
        return false;
    write->counts.inserted += pg_affected(pg);
    return true;
}

static bool replace_from_built(DestinationWrite *write, Error *err)
{
    Pg *pg = write->pg;
    PartitionKey key;
    PartitionSet set;
    if (!partition_key_read(pg, write->table->def, "pg_temp.built", &key, err) ||
        !create_storage(write, &key, err) || !partitioned_open(write, key, &set, err) ||
        !ensure_strays_and_held(write, &set, err) ||
        !partition_set_add_periods_of(&set, "pg_temp.built", err) ||
        !prepare_partitions(write, &set, err) || !write_strays(write, &set, err))
        return false;
    if (write->new_storage)
        return fill_new_storage(write, &set, err) &&
               pg_runf(pg, err, "ANALYZE %s, %s", write->record->storage, set.strays);
    return merge_written(write, &set, err) && hold_differences(write, &set, err);
}

static bool replace(DestinationWrite *write, Error *err)
{
    return rows_stage_built(write, err) && replace_from_built(write, err);
}

/* A default partition could hold the strays, but every ATTACH would then wait for its readers. */
const char *partitioned_rows(Pg *pg, const PublicationRecord *record)
{
    if (record->destination != &partitioned_destination)
        return record->storage;
    return arena_printf(&pg->arena, "(TABLE %s UNION ALL TABLE %s) AS pieces", record->storage,
                        child_table_sql(pg, partition_strays_name(pg, record->storage_name)));
}

static const char *from_item(const DestinationWrite *write)
{
    return partitioned_rows(write->pg, write->record);
}

const Destination partitioned_destination = {
    .kind = "partitioned",
    .has_storage = true,
    .layout = child_tables_layout,
    .replace = replace,
    .replace_from_built = replace_from_built,
    .apply = partitioned_apply,
    .from_item = from_item,
    .is_intact = child_tables_are_intact,
    .drop = child_tables_drop,
};

bool partitioned_claim(Pg *pg, const TargetTable *table, Error *err)
{
    static const char find[] = "SELECT storage_name FROM freshet.publications "
                               "WHERE schema_name = $1 AND table_name = $2 AND build_id = $3 "
                               "FOR UPDATE";
    const TableDef *def = table->def;
    if (destination_for(def) != &partitioned_destination)
        return true;
    AgeingOptions ageing = ageing_options_of(def);
    return PG_RUN(pg, find, err, def->name.schema, def->name.name,
                  pg_number(pg, (int64_t)table->build_id)) &&
           (!pg_rows(pg) || ageing_options_store(pg, pg_text(pg, 0, "storage_name"), &ageing, err));
}

bool partitioned_excluded_rows(Pg *pg, const TableDef *def, const PublicationRecord *record,
                               const char *expected, ExcludedRows *excluded, Error *err)
{
    *excluded = (ExcludedRows){ 0 };
    if (record->destination != &partitioned_destination)
        return true;
    PartitionKey key;
    PartitionSet set;
    if (!partition_key_read(pg, def, record->storage, &key, err) ||
        !partition_set_load(&set, pg, def, record, key, err) ||
        (expected && !partition_set_add_periods_of(&set, expected, err)))
        return false;
    size_t stale = 0, expired = 0;
    for (size_t i = 0; i < set.count; i++) {
        TablePartition *partition = set.items[i];
        if (partition->mode != PARTITION_DISCARDED)
            partition->mode = partition->stale ? PARTITION_HELD : PARTITION_WRITTEN;
        stale += partition->mode == PARTITION_HELD;
        expired += partition->mode == PARTITION_DISCARDED;
    }
    if (stale || expired || (!expected && set.cutoff_us != INT64_MIN)) {
        excluded->condition =
            partition_set_condition(&set, PARTITION_HELD | PARTITION_DISCARDED, "t");
        excluded->note = arena_printf(&pg->arena, "left out: %zu stale and %zu expired partitions",
                                      stale, expired);
    }
    return true;
}
