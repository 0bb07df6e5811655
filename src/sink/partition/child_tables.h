/*
 * The child tables of a partitioned or distributed table: its partitions, their hash buckets, and
 * its strays and held tables. The storage table is the parent, and holds no rows. They are all in
 * the schema freshet_data. The catalog calls them pieces, and lists them in freshet.pieces.
 */
#pragma once

#include "freshet/catalog/partitioning.h"
#include "sink/rows/rows.h"

/*
 * A table that takes rows, directly or through its buckets. Only `bound` is SQL; the other texts
 * are unquoted.
 */
typedef struct ChildTable {
    const char *name;
    const char *value;      /* of its period, or NULL */
    const char *bound;      /* what follows FOR VALUES; NULL if it is not attached */
    const char *tablespace; /* where to create it, if it is missing; or NULL */
} ChildTable;

/* A name in freshet_data, quoted and qualified. */
const char *child_table_sql(Pg *pg, const char *name);

/*
 * Creates and attaches a child table and its buckets, where they are missing. This waits for no
 * reader, and makes no reader wait.
 */
bool child_table_ensure(const DestinationWrite *write, const ChildTable *child, Error *err);

/* The same for the buckets of a storage table that is distributed by hash alone. */
bool child_tables_ensure_buckets(const DestinationWrite *write, Error *err);

/* The columns whose hash chooses a bucket, quoted and with commas between; NULL without buckets. */
const char *child_tables_hash_columns(Pg *pg, const Partitioning *options);

/* Fills the attached child tables of new storage from pg_temp.built, with frozen rows. */
bool child_tables_fill_frozen(DestinationWrite *write, Error *err);

/* The `layout`, `is_intact` and `drop` functions of both destinations. */
const char *child_tables_layout(Pg *pg, const TableDef *def);
bool child_tables_are_intact(Pg *pg, const PublicationRecord *record, bool *intact, Error *err);
bool child_tables_drop(Pg *pg, const PublicationRecord *record, Error *err);
