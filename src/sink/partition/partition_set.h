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
typedef enum Fate { FATE_WRITTEN = 1, FATE_HELD = 2, FATE_DISCARDED = 4 } Fate;

enum { ANY_FATE = FATE_WRITTEN | FATE_HELD | FATE_DISCARDED };

typedef struct Partition {
    Period period;
    const char *relation; /* its name; NULL if the period has only been met in a row */
    Fate fate;
    bool stale;
    bool lost;    /* a piece of it was truncated, dropped or detached */
    bool shifted; /* the zone's rules have changed since its bounds were set */
    Spool rows;   /* for whoever sorts changes, and is then to free them */
} Partition;

typedef struct PartitionSet {
    Pg *pg;
    const TableDef *def;
    const char *storage_name;
    PartitionKey key;
    const char *column; /* the key's, quoted */
    const char *strays; /* these two are quoted and qualified */
    const char *held;
    Partition **items; /* in the order of their values */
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
typedef struct Windows {
    const char *zone;
    const char *active;
    const char *retention;
    const char *hot;
    const char *cold_tablespace;
} Windows;

Windows windows_of(const TableDef *def);

/* A longer retention lowers the cutoff, after which the table is not intact until it is built. */
bool windows_store(Pg *pg, const char *storage_name, const Windows *windows, Error *err);

/* Keeps others from writing or dropping the table's partitions until the transaction ends. */
bool partitions_lock(Pg *pg, const char *storage_name, Error *err);

/* Records that nothing which has expired by now is to come back. */
bool partitions_raise_cutoff(Pg *pg, const char *storage_name, Error *err);

/* The names of the two pieces. */
const char *strays_name(Pg *pg, const char *storage_name);
const char *held_name(Pg *pg, const char *storage_name);

/* Writes what was held for a partition, and counts it. */
bool partition_release(Pg *pg, const char *storage_name, const char *value, const char *relation,
                       RowCounts *counts, Error *err);

/* Drops it, with its held changes. This waits for the table's readers, and new ones wait for it. */
bool partition_drop(Pg *pg, const char *storage_name, const char *value, const char *relation,
                    Error *err);

/* Takes the key from the column of `relation`, which has the table's columns. */
bool partition_key_read(Pg *pg, const TableDef *def, const char *relation, PartitionKey *key,
                        Error *err);

/* Each partition gets the fate that its age gives it. */
bool partition_set_load(PartitionSet *set, Pg *pg, const TableDef *def, const Record *record,
                        PartitionKey key, Error *err);

/* The partition of a period, added if it is new. NULL if the table would have too many. */
Partition *partition_set_add(PartitionSet *set, const Period *period, Error *err);

/* The one that REFRESH ... PARTITION means by `text`, which may be NULL; or NULL. */
Partition *partition_set_named(const PartitionSet *set, const char *text);

/* Adds the periods of all the rows of `relation`. */
bool partition_set_survey(PartitionSet *set, const char *relation, Error *err);

/* Creates a partition, or what is missing of it. */
bool partition_mend(PartitionSet *set, const Write *write, Partition *partition, Error *err);

/*
 * SQL about the row `alias`. Whether it is of a period in the set with one of these fates, which
 * is NULL for a NULL key; and, if it is of any, the period's value.
 */
const char *partition_set_test(const PartitionSet *set, unsigned fates, const char *alias);
const char *partition_set_value(const PartitionSet *set, const char *alias);

/* A key within a range, as a literal of its type. */
const char *partition_set_literal(const PartitionSet *set, int64_t key);
