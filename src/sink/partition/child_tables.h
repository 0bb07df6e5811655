/*
 * The relations that a partitioned or distributed table has beside its storage table, which is
 * their parent and holds no rows. They are all in freshet_data, and listed in freshet.pieces.
 */
#pragma once

#include "freshet/catalog/partitioning.h"
#include "sink/rows/rows.h"

/* A piece that takes rows, directly or through its buckets. The texts are not SQL, but `bound`. */
typedef struct ChildTable {
    const char *name;
    const char *value;      /* of its period, or NULL */
    const char *bound;      /* what follows FOR VALUES; NULL for one that is not attached */
    const char *tablespace; /* for its files, should it have to be created; or NULL */
} ChildTable;

/* A name in freshet_data, quoted and qualified. */
const char *child_table_sql(Pg *pg, const char *name);

/*
 * Creates and attaches what is missing of a piece and its buckets, or of the buckets of the storage
 * table itself. These wait for no reader, and make none wait.
 */
bool child_table_ensure(const DestinationWrite *write, const ChildTable *child, Error *err);

/* The same for the buckets of a storage table that is distributed by hash alone. */
bool child_tables_ensure_buckets(const DestinationWrite *write, Error *err);

/* The columns whose hash chooses a bucket, quoted and with commas between; NULL without buckets. */
const char *child_tables_hash_columns(Pg *pg, const Partitioning *options);

/* Fills the attached pieces of fresh storage from pg_temp.built, with frozen rows. */
bool child_tables_fill_frozen(DestinationWrite *write, Error *err);

/* As a Destination has them. */
const char *child_tables_layout(Pg *pg, const TableDef *def);
bool child_tables_are_intact(Pg *pg, const PublicationRecord *record, bool *intact, Error *err);
bool child_tables_drop(Pg *pg, const PublicationRecord *record, Error *err);
