/* What the files of the partitioned destination share, and what claims and verification need. */
#pragma once

#include "partition_set.h"

/* Locks the table's partitions, stores its ageing options, and loads the partitions. */
bool partitioned_open(const DestinationWrite *write, PartitionKey key, PartitionSet *set,
                      Error *err);

/* The destination's `apply` function. */
bool partitioned_apply(DestinationWrite *write, Error *err);

/*
 * Stores the ageing options during a claim. Call it before reading the publication record, since a
 * longer retention makes the record ask for a build.
 */
bool partitioned_claim(Pg *pg, const TargetTable *table, Error *err);

/* A FROM item with all the stored rows of any table, strays included. */
const char *partitioned_rows(Pg *pg, const PublicationRecord *record);

/*
 * The rows that verification must skip because they are not meant to equal the query's. Zeroed if
 * there are none.
 */
typedef struct ExcludedRows {
    const char *condition; /* SQL: the row `t` is in a stale or an expired period */
    const char *note;      /* tells the user how many partitions were skipped */
} ExcludedRows;

/* `expected` is a relation with the query's result, or NULL. Changes and locks nothing. */
bool partitioned_excluded_rows(Pg *pg, const TableDef *def, const PublicationRecord *record,
                               const char *expected, ExcludedRows *excluded, Error *err);
