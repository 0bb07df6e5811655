/*
 * A table's partitions, as one transaction sees them. Everything lives in the connection's arena.
 *
 * Beside its partitions, a table has two more child tables. The "strays" table has the rows whose
 * key belongs to no period, such as NULL; the view reads it too, and it is always up to date. The
 * "held" table has the changes that inactive partitions have missed: for each key, the row that it
 * should have now, or NULL if it is deleted.
 */
#pragma once

#include "child_tables.h"

/*
 * What is done with the changes to a partition: those of an active one are written, those of an
 * inactive one are held, and those of an expired one are discarded. The values can be combined.
 */
typedef enum PartitionMode {
    PARTITION_WRITTEN = 1,
    PARTITION_HELD = 2,
    PARTITION_DISCARDED = 4
} PartitionMode;

enum { ANY_PARTITION_MODE = PARTITION_WRITTEN | PARTITION_HELD | PARTITION_DISCARDED };

typedef struct TablePartition {
    PartitionPeriod period;
    const char *relation; /* the child table's name; NULL if it is not created yet */
    PartitionMode mode;
    bool stale;          /* it has held changes */
    bool lost;           /* one of its tables was truncated, dropped or detached */
    bool bounds_changed; /* the time zone's rules have changed since it was created */
    Spool rows;          /* the changes that apply_changes.c has routed here, and then frees */
} TablePartition;

typedef struct PartitionSet {
    Pg *pg;
    const TableDef *def;
    const char *storage_name;
    PartitionKey key;
    const char *column; /* the partition key's column, quoted */
    const char *strays; /* these two are quoted and qualified */
    const char *held;
    TablePartition **items; /* in the order of their values */
    size_t count;
    size_t kept_count; /* how many of them are not discarded */

    /* As timestamptz, from freshet.partition_windows. Each is INT64_MIN if it does not apply. */
    int64_t active_after_us;     /* a period that starts after this is active */
    int64_t hot_after_us;        /* a period that ends by then belongs in the cold tablespace */
    int64_t cutoff_us;           /* a period that ends by then has expired */
    int64_t revived_us;          /* the cutoff from before the retention was lengthened */
    const char *cold_tablespace; /* NULL unless tables can be created in it */
} PartitionSet;

/* The options by which partitions age. They can change without a build. Each may be NULL. */
typedef struct AgeingOptions {
    const char *zone;
    const char *active;
    const char *retention;
    const char *hot;
    const char *cold_tablespace;
} AgeingOptions;

AgeingOptions ageing_options_of(const TableDef *def);

/*
 * Stores the options in freshet.partitionings. A longer retention brings expired partitions back,
 * so the table then counts as having lost rows until it is built again.
 */
bool ageing_options_store(Pg *pg, const char *storage_name, const AgeingOptions *ageing,
                          Error *err);

/* Keeps others from writing or dropping the table's partitions until the transaction ends. */
bool partitions_lock(Pg *pg, const char *storage_name, Error *err);

/*
 * Moves the stored cutoff up to now, so that what has expired stays expired if the clock goes back.
 */
bool partitions_raise_cutoff(Pg *pg, const char *storage_name, Error *err);

/* The names of the strays table and of the held table, unquoted. */
const char *partition_strays_name(Pg *pg, const char *storage_name);
const char *partition_held_name(Pg *pg, const char *storage_name);

/* Writes a partition's held changes into it, and adds them to `counts`. */
bool partition_apply_held(Pg *pg, const char *storage_name, const char *value, const char *relation,
                          WriteCounts *counts, Error *err);

/*
 * Drops a partition and its held changes. This waits for the table's readers, and new readers wait
 * for it.
 */
bool partition_drop(Pg *pg, const char *storage_name, const char *value, const char *relation,
                    Error *err);

/*
 * Makes the partition key from the type of its column in `relation`, which has the table's columns.
 */
bool partition_key_read(Pg *pg, const TableDef *def, const char *relation, PartitionKey *key,
                        Error *err);

/* Reads the table's partitions from the catalog, and sets the mode of each from its age. */
bool partition_set_load(PartitionSet *set, Pg *pg, const TableDef *def,
                        const PublicationRecord *record, PartitionKey key, Error *err);

/* The partition of a period, added if it is new. NULL if the table would have too many. */
TablePartition *partition_set_add(PartitionSet *set, const PartitionPeriod *period, Error *err);

/*
 * The partition that `REFRESH ... PARTITION text` means. NULL if there is none, or `text` is NULL.
 */
TablePartition *partition_set_named(const PartitionSet *set, const char *text);

/* Adds the periods of all the rows of `relation`. */
bool partition_set_add_periods_of(PartitionSet *set, const char *relation, Error *err);

/* Creates a partition, or those of its tables that are missing. */
bool partition_ensure(PartitionSet *set, const DestinationWrite *write, TablePartition *partition,
                      Error *err);

/*
 * SQL expressions about the row `alias`. The first is true if the row belongs to a partition in one
 * of `modes`, and is NULL if its key is NULL. The second gives the value of the row's period,
 * provided that the set has that period.
 */
const char *partition_set_condition(const PartitionSet *set, unsigned modes, const char *alias);
const char *partition_set_value(const PartitionSet *set, const char *alias);

/* A bound of a range partition, as an SQL literal for the key's type. */
const char *partition_set_literal(const PartitionSet *set, int64_t key);
