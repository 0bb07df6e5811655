/*
 * Loads, creates and drops a table's partitions. Only Freshet's calendar assigns keys to periods;
 * SQL is given the resulting bounds, and never computes a period itself.
 */
#include "partition_set.h"

#include "freshet/base/hash.h"
#include "freshet/types/datetime.h"
#include "freshet/types/zone.h"

/* A timestamptz column as microseconds since 1970, under its own name. */
#define MICROSECONDS(column) "(extract(epoch FROM " column ") * 1000000)::bigint AS " column

AgeingOptions ageing_options_of(const TableDef *def)
{
    const Partitioning *options = def->partitioning;
    return (AgeingOptions){ zone_name(def->zone), options->active.text, options->retention.text,
                            options->hot.text, options->cold_tablespace.text };
}

/* Intervals are compared as text, since '30 days' would equal '1 month'. */
bool ageing_options_store(Pg *pg, const char *storage_name, const AgeingOptions *ageing, Error *err)
{
    static const char sql[] =
        "UPDATE freshet.partitionings SET zone = $2, active = $3, retention = $4, hot = $5,"
        "  cold_tablespace = $6, (cutoff, revived) = ("
        "    SELECT CASE WHEN keeps THEN cutoff END,"
        "      greatest(revived, CASE WHEN NOT keeps THEN cutoff END)"
        "    FROM coalesce($4 < retention OR $4::text = retention::text, false) AS keeps)"
        "WHERE storage_name = $1 AND (zone, active, retention, hot, cold_tablespace)::text"
        "  <> ($2::text, $3::interval, $4::interval, $5::interval, $6::text)::text";
    return PG_RUN(pg, sql, err, storage_name, ageing->zone, ageing->active, ageing->retention,
                  ageing->hot, ageing->cold_tablespace);
}

bool partitions_lock(Pg *pg, const char *storage_name, Error *err)
{
    return PG_RUN(pg, "SELECT FROM freshet.partitionings WHERE storage_name = $1 FOR UPDATE", err,
                  storage_name);
}

bool partitions_raise_cutoff(Pg *pg, const char *storage_name, Error *err)
{
    return PG_RUN(pg,
                  "UPDATE freshet.partitionings "
                  "SET cutoff = greatest(cutoff, freshet.ago(retention, zone)) "
                  "WHERE storage_name = $1",
                  err, storage_name);
}

const char *partition_strays_name(Pg *pg, const char *storage_name)
{
    return arena_printf(&pg->arena, "%s_strays", storage_name);
}

const char *partition_held_name(Pg *pg, const char *storage_name)
{
    return arena_printf(&pg->arena, "%s_held", storage_name);
}

bool partition_apply_held(Pg *pg, const char *storage_name, const char *value, const char *relation,
                          WriteCounts *counts, Error *err)
{
    const char *held = child_table_sql(pg, partition_held_name(pg, storage_name));
    const char *table = child_table_sql(pg, relation), *period = pg_literal(pg, value);
    if (!pg_runf(pg, err,
                 "WITH old AS (DELETE FROM %s s USING %s h"
                 "  WHERE h.value = %s AND h.freshet_key = s.freshet_key"
                 "  RETURNING (h.wanted).freshet_key)"
                 "SELECT count(*) AS removed, count(freshet_key) AS replaced FROM old",
                 table, held, period))
        return false;
    uint64_t replaced = (uint64_t)pg_int(pg, 0, "replaced");
    counts->updated += replaced;
    counts->deleted += (uint64_t)pg_int(pg, 0, "removed") - replaced;
    if (!pg_runf(pg, err,
                 "WITH h AS (DELETE FROM %s WHERE value = %s RETURNING wanted)"
                 "INSERT INTO %s SELECT (wanted).* FROM h WHERE (wanted).freshet_key IS NOT NULL",
                 held, period, table))
        return false;
    counts->inserted += pg_affected(pg) - replaced;
    return PG_RUN(
        pg, "UPDATE freshet.periods SET stale_since = NULL WHERE storage_name = $1 AND value = $2",
        err, storage_name, value);
}

bool partition_drop(Pg *pg, const char *storage_name, const char *value, const char *relation,
                    Error *err)
{
    static const char forget[] =
        "WITH pieces AS (DELETE FROM freshet.pieces WHERE storage_name = $1 AND value = $2)"
        "DELETE FROM freshet.periods WHERE storage_name = $1 AND value = $2";
    return PG_RUN(pg, forget, err, storage_name, value) &&
           pg_runf(pg, err, "DELETE FROM %s WHERE value = %s; DROP TABLE IF EXISTS %s",
                   child_table_sql(pg, partition_held_name(pg, storage_name)),
                   pg_literal(pg, value), child_table_sql(pg, relation));
}

bool partition_key_read(Pg *pg, const TableDef *def, const char *relation, PartitionKey *key,
                        Error *err)
{
    const char *column = def->partitioning->column.text;
    if (!PG_RUN(pg,
                "WITH RECURSIVE under (depth, type) AS (SELECT 0, atttypid FROM pg_attribute"
                "    WHERE attrelid = $1::regclass AND attname = $2 UNION ALL"
                "  SELECT depth + 1, typbasetype FROM under JOIN pg_type t ON t.oid = type AND "
                "typtype = 'd') "
                "SELECT type AS atttypid FROM under ORDER BY depth DESC",
                err, relation, column))
        return false;
    if (pg_rows(pg) == 0)
        return error_set(err, SQLSTATE_UNDEFINED_COLUMN,
                         "the table has no column \"%s\" to be partitioned by", column);
    TypeId type = TYPE_COUNT - 1;
    while (type != TYPE_UNKNOWN && type_oid(type) != pg_int(pg, 0, "atttypid"))
        type--;
    return partition_key_init(def, type, key, err);
}

static int64_t time_at(Pg *pg, size_t row, const char *column)
{
    return pg_text(pg, row, column) ? pg_int(pg, row, column) - UNIX_EPOCH_US : INT64_MIN;
}

static bool load_age_limits(PartitionSet *set, Error *err)
{
    /* clang-format off */
    static const char sql[] =
        "SELECT " MICROSECONDS("active_after") ", " MICROSECONDS("hot_after") ", "
        MICROSECONDS("cutoff") ", " MICROSECONDS("revived") ","
        "  (SELECT spcname FROM pg_tablespace"
        "   WHERE spcname = cold_tablespace AND has_tablespace_privilege(oid, 'CREATE')) "
        "FROM freshet.partition_windows WHERE storage_name = $1";
    /* clang-format on */
    Pg *pg = set->pg;
    if (!PG_RUN(pg, sql, err, set->storage_name))
        return false;
    if (pg_rows(pg) == 0)
        return error_set(err, SQLSTATE_DIVERGED,
                         "the target has lost its record of the partitions");
    set->active_after_us = time_at(pg, 0, "active_after");
    set->hot_after_us = time_at(pg, 0, "hot_after");
    set->cutoff_us = time_at(pg, 0, "cutoff");
    set->revived_us = time_at(pg, 0, "revived");
    set->cold_tablespace = pg_text(pg, 0, "spcname");
    return true;
}

/* The index at which the period's value is, or at which it would be inserted. */
static size_t index_of(const PartitionSet *set, const char *value)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(set->items[middle]->period.value, value) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static TablePartition *find(const PartitionSet *set, const PartitionPeriod *period)
{
    size_t index = index_of(set, period->value);
    return index < set->count && strcmp(set->items[index]->period.value, period->value) == 0
               ? set->items[index]
               : NULL;
}

static TablePartition *insert(PartitionSet *set, const PartitionPeriod *period)
{
    Arena *arena = &set->pg->arena;
    TablePartition *partition = ARENA_NEW(arena, TablePartition, 1);
    partition->period = *period;
    partition->mode = period->time_us.upper <= set->cutoff_us         ? PARTITION_DISCARDED
                      : period->time_us.lower <= set->active_after_us ? PARTITION_HELD
                                                                      : PARTITION_WRITTEN;
    size_t index = index_of(set, period->value);
    *ARENA_PUSH(arena, set->items, set->count) = partition;
    memmove(set->items + index + 1, set->items + index,
            (set->count - 1 - index) * sizeof(TablePartition *));
    set->items[index] = partition;
    set->kept_count += partition->mode != PARTITION_DISCARDED;
    return partition;
}

bool partition_set_load(PartitionSet *set, Pg *pg, const TableDef *def,
                        const PublicationRecord *record, PartitionKey key, Error *err)
{
    /* clang-format off */
    static const char sql[] =
        "SELECT value, relation, " MICROSECONDS("starts_at") ", " MICROSECONDS("ends_at") ","
        "  stale_since IS NOT NULL AS stale "
        "FROM freshet.periods WHERE storage_name = $1 ORDER BY value";
    /* clang-format on */
    *set = (PartitionSet){ .pg = pg,
                           .def = def,
                           .storage_name = record->storage_name,
                           .key = key,
                           .column = pg_identifier(pg, def->partitioning->column.text),
                           .strays =
                               child_table_sql(pg, partition_strays_name(pg, record->storage_name)),
                           .held =
                               child_table_sql(pg, partition_held_name(pg, record->storage_name)) };
    if (!load_age_limits(set, err) || !PG_RUN(pg, sql, err, set->storage_name))
        return false;
    for (size_t row = 0; row < pg_rows(pg); row++) {
        PartitionPeriod period;
        if (!period_parse(&key, pg_text(pg, row, "value"), &period))
            return error_set(err, SQLSTATE_DATA_CORRUPTED, "freshet.periods has a stray value");
        TablePartition *partition = insert(set, &period);
        partition->relation = pg_text(pg, row, "relation");
        partition->stale = pg_bool(pg, row, "stale");
        partition->bounds_changed = key.type == TYPE_TIMESTAMPTZ &&
                                    (time_at(pg, row, "starts_at") != period.time_us.lower ||
                                     time_at(pg, row, "ends_at") != period.time_us.upper);
    }
    return true;
}

TablePartition *partition_set_add(PartitionSet *set, const PartitionPeriod *period, Error *err)
{
    TablePartition *partition = find(set, period);
    if (partition)
        return partition;
    partition = insert(set, period);
    size_t limit = PARTITION_TABLES_MAX / (size_t)MAX(set->def->partitioning->buckets, 1);
    if (set->kept_count <= limit)
        return partition;
    error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "the table would have more than %zu partitions",
               limit);
    error_detail(err, "The first too many is \"%s\". A table can have %d, counting each bucket.",
                 period->value, PARTITION_TABLES_MAX);
    error_hint(err, "Choose a coarser partition_format, set partition_retention, or have the query "
                    "leave out rows with wild keys.");
    return NULL;
}

TablePartition *partition_set_named(const PartitionSet *set, const char *text)
{
    PartitionPeriod period;
    return text && period_parse(&set->key, text, &period) ? find(set, &period) : NULL;
}

static bool add_fetched(PartitionSet *set, Error *err)
{
    Arena scratch = { 0 };
    bool ok = true;
    for (size_t row = 0; ok && row < pg_rows(set->pg); row++) {
        Error unreadable = { 0 };
        Value key;
        PartitionPeriod period;
        /* Not pg_text, whose copies would last as long as the job. */
        Bytes text = bytes_str(PQgetvalue(set->pg->result, (int)row, 0));
        if (value_parse(type_of(set->key.type), text, NULL, &scratch, &key, &unreadable) &&
            period_of(&set->key, key, &period))
            ok = partition_set_add(set, &period, err) != NULL;
        error_clear(&unreadable);
    }
    arena_free(&scratch);
    return ok;
}

/*
 * The keys are read through JSON, which formats times in one way whatever the session's settings.
 */
bool partition_set_add_periods_of(PartitionSet *set, const char *relation, Error *err)
{
    Pg *pg = set->pg;
    bool ok = pg_runf(pg, err,
                      "DECLARE partition_keys CURSOR FOR SELECT to_json(key) #>> '{}'"
                      "  FROM (SELECT DISTINCT %s AS key FROM %s) keys"
                      "  WHERE key IS NOT NULL ORDER BY key",
                      set->column, relation);
    do
        ok = ok && pg_run(pg, "FETCH 10000 FROM partition_keys", err) && add_fetched(set, err);
    while (ok && pg_rows(pg) > 0);
    return ok && pg_run(pg, "CLOSE partition_keys", err);
}

static const char *format_time(Pg *pg, TypeId type, int64_t time)
{
    Buf text = { 0 };
    value_format(type_of(type), value_int(time), NULL, &text);
    const char *copy = arena_string(&pg->arena, buf_bytes(&text));
    buf_free(&text);
    return copy;
}

const char *partition_set_literal(const PartitionSet *set, int64_t key)
{
    return pg_literal(set->pg, format_time(set->pg, set->key.type, key));
}

/* The name ends in the period's digits or, for a value that could be any text, in its hash. */
static const char *name_partition(const PartitionSet *set, const PartitionPeriod *period)
{
    Arena *arena = &set->pg->arena;
    if (!set->key.format)
        return arena_printf(arena, "%s_x%013llx", set->storage_name,
                            (unsigned long long)hash_bytes(bytes_str(period->value), 0) >> 12);
    char digits[sizeof period->value], *out = digits;
    for (size_t i = 0; period->value[i]; i++) {
        if (set->key.format->mask[i] == '#')
            *out++ = period->value[i];
    }
    return arena_printf(arena, "%s_p%.*s", set->storage_name, (int)(out - digits), digits);
}

bool partition_ensure(PartitionSet *set, const DestinationWrite *write, TablePartition *partition,
                      Error *err)
{
    static const char record[] =
        "INSERT INTO freshet.periods VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
    Pg *pg = set->pg;
    const PartitionPeriod *period = &partition->period;
    ChildTable child = {
        .name = partition->relation = name_partition(set, period),
        .value = period->value,
        .bound = partition_key_is_range(&set->key)
                     ? arena_printf(&pg->arena, "FROM (%s) TO (%s)",
                                    partition_set_literal(set, period->keys.lower),
                                    partition_set_literal(set, period->keys.upper))
                     : arena_printf(&pg->arena, "IN (%s)", pg_literal(pg, period->value)),
        .tablespace = period->time_us.upper <= set->hot_after_us ? set->cold_tablespace : NULL,
    };
    bool timed = set->key.format != NULL;
    return child_table_ensure(write, &child, err) &&
           PG_RUN(pg, record, err, set->storage_name, period->value, child.name,
                  timed ? format_time(pg, TYPE_TIMESTAMPTZ, period->time_us.lower) : NULL,
                  timed ? format_time(pg, TYPE_TIMESTAMPTZ, period->time_us.upper) : NULL);
}

typedef enum PeriodField { PERIOD_VALUE, PERIOD_LOWER_BOUND, PERIOD_BOTH_BOUNDS } PeriodField;

static const char *array_of(const PartitionSet *set, unsigned modes, PeriodField element)
{
    Buf list = { 0 };
    for (size_t i = 0; i < set->count; i++) {
        const PartitionPeriod *period = &set->items[i]->period;
        if (!(set->items[i]->mode & modes))
            continue;
        buf_printf(&list, "%s%s", list.len ? ", " : "",
                   element == PERIOD_VALUE ? pg_literal(set->pg, period->value)
                                           : partition_set_literal(set, period->keys.lower));
        if (element == PERIOD_BOTH_BOUNDS)
            buf_printf(&list, ", %s", partition_set_literal(set, period->keys.upper));
    }
    const char *array = arena_printf(&set->pg->arena, "ARRAY[%s]::%s[]", buf_str(&list),
                                     element == PERIOD_VALUE ? "text" : type_name(set->key.type));
    buf_free(&list);
    return array;
}

/* width_bucket counts the bounds up to the key, by bisection. That count is odd inside a range. */
const char *partition_set_condition(const PartitionSet *set, unsigned modes, const char *alias)
{
    Arena *arena = &set->pg->arena;
    if (partition_key_is_range(&set->key))
        return arena_printf(arena, "(width_bucket(%s.%s, %s) %% 2 = 1)", alias, set->column,
                            array_of(set, modes, PERIOD_BOTH_BOUNDS));
    return arena_printf(arena, "(%s.%s::text = ANY (%s))", alias, set->column,
                        array_of(set, modes, PERIOD_VALUE));
}

const char *partition_set_value(const PartitionSet *set, const char *alias)
{
    Arena *arena = &set->pg->arena;
    if (partition_key_is_range(&set->key))
        return arena_printf(arena, "(%s)[width_bucket(%s.%s, %s)]",
                            array_of(set, ANY_PARTITION_MODE, PERIOD_VALUE), alias, set->column,
                            array_of(set, ANY_PARTITION_MODE, PERIOD_LOWER_BOUND));
    return arena_printf(arena, "%s.%s::text", alias, set->column);
}
