/* What the files of the partitioned destination share, and what claims and verification need. */
#pragma once

#include "partition_set.h"

/* Stores the table's windows, and loads its partitions under a lock. */
bool partitioned_open(const DestinationWrite *write, PartitionKey key, PartitionSet *set,
                      Error *err);

/* partitioned_apply.c. As a Destination has it. */
bool partitioned_apply(DestinationWrite *write, Error *err);

/* Stores the windows before the record is read, since a longer retention calls for a build. */
bool partitioned_claim(Pg *pg, const TargetTable *table, Error *err);

/* A FROM item with all the stored rows of any table, strays included. */
const char *partitioned_rows(Pg *pg, const PublicationRecord *record);

/* The rows of a table that are not meant to equal its query's. Zeroed if there are none. */
typedef struct ExcludedRows {
    const char *condition; /* SQL about the row `t`: it is in a stale or an expired period */
    const char *note;      /* says so */
} ExcludedRows;

/* `expected` is a relation with the query's result, or NULL. Changes and locks nothing. */
bool partitioned_excluded_rows(Pg *pg, const TableDef *def, const PublicationRecord *record,
                               const char *expected, ExcludedRows *excluded, Error *err);
