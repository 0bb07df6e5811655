/*
 * A table's partitions, as one transaction sees them. Everything lives in the connection's arena.
 *
 * Beside its partitions a table has two more pieces. Its strays are the rows whose key belongs to
 * no period; the view reads them too, and they are always fresh. Its held changes are what inactive
 * partitions have missed: for each key, the row that it should have now, or NULL.
 */
#pragma once

#include "child_tables.h"

/* What becomes of a period's changes. */
typedef enum PartitionMode {
    PARTITION_WRITTEN = 1,
    PARTITION_HELD = 2,
    PARTITION_DISCARDED = 4
} PartitionMode;

enum { ANY_PARTITION_MODE = PARTITION_WRITTEN | PARTITION_HELD | PARTITION_DISCARDED };

typedef struct TablePartition {
    Period period;
    const char *relation; /* its name; NULL if the period has only been met in a row */
    PartitionMode mode;
    bool stale;
    bool lost;           /* a piece of it was truncated, dropped or detached */
    bool bounds_changed; /* the zone's rules have changed since its bounds were set */
    Spool rows;          /* for whoever sorts changes, and is then to free them */
} TablePartition;

typedef struct PartitionSet {
    Pg *pg;
    const TableDef *def;
    const char *storage_name;
    PartitionKey key;
    const char *column; /* the key's, quoted */
    const char *strays; /* these two are quoted and qualified */
    const char *held;
    TablePartition **items; /* in the order of their values */
    size_t count;
    size_t kept_count; /* of those that are not discarded */

    /* As timestamptz. Each is INT64_MIN if the table has no such thing. */
    int64_t active_after_us;
    int64_t hot_after_us;
    int64_t cutoff_us;
    int64_t revived_us;
    const char *cold_tablespace; /* NULL unless tables can be created in it */
} PartitionSet;

/* The options by which partitions age, which can change without a build. NULL for none. */
typedef struct AgeingOptions {
    const char *zone;
    const char *active;
    const char *retention;
    const char *hot;
    const char *cold_tablespace;
} AgeingOptions;

AgeingOptions ageing_options_of(const TableDef *def);

/* A longer retention lowers the cutoff, after which the table is not intact until it is built. */
bool ageing_options_store(Pg *pg, const char *storage_name, const AgeingOptions *ageing,
                          Error *err);

/* Keeps others from writing or dropping the table's partitions until the transaction ends. */
bool partitions_lock(Pg *pg, const char *storage_name, Error *err);

/* Records that nothing which has expired by now is to come back. */
bool partitions_raise_cutoff(Pg *pg, const char *storage_name, Error *err);

/* The names of the two pieces. */
const char *partition_strays_name(Pg *pg, const char *storage_name);
const char *partition_held_name(Pg *pg, const char *storage_name);

/* Writes what was held for a partition, and counts it. */
bool partition_apply_held(Pg *pg, const char *storage_name, const char *value, const char *relation,
                          RowCounts *counts, Error *err);

/* Drops it, with its held changes. This waits for the table's readers, and new ones wait for it. */
bool partition_drop(Pg *pg, const char *storage_name, const char *value, const char *relation,
                    Error *err);

/* Takes the key from the column of `relation`, which has the table's columns. */
bool partition_key_read(Pg *pg, const TableDef *def, const char *relation, PartitionKey *key,
                        Error *err);

/* Each partition gets the fate that its age gives it. */
bool partition_set_load(PartitionSet *set, Pg *pg, const TableDef *def,
                        const PublicationRecord *record, PartitionKey key, Error *err);

/* The partition of a period, added if it is new. NULL if the table would have too many. */
TablePartition *partition_set_add(PartitionSet *set, const Period *period, Error *err);

/* The one that REFRESH ... PARTITION means by `text`, which may be NULL; or NULL. */
TablePartition *partition_set_named(const PartitionSet *set, const char *text);

/* Adds the periods of all the rows of `relation`. */
bool partition_set_add_periods_of(PartitionSet *set, const char *relation, Error *err);

/* Creates a partition, or what is missing of it. */
bool partition_ensure(PartitionSet *set, const DestinationWrite *write, TablePartition *partition,
                      Error *err);

/*
 * SQL about the row `alias`. Whether it is of a period in the set with one of these fates, which
 * is NULL for a NULL key; and, if it is of any, the period's value.
 */
const char *partition_set_condition(const PartitionSet *set, unsigned modes, const char *alias);
const char *partition_set_value(const PartitionSet *set, const char *alias);

/* A key within a range, as a literal of its type. */
const char *partition_set_literal(const PartitionSet *set, int64_t key);
