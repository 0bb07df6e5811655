/*
 * A replay's output of the dataflow: keeps one table's rows sorted by all columns. Each shard of
 * the table can have an index of its own, so that they all sort at once. A RowCursor merges those.
 */
#pragma once

#include "freshet/dataflow/output.h"
#include "freshet/sql/project.h"
#include "freshet/state/index.h"

typedef struct SortedShard {
    Store *part;
    Index *rows;

    /* The next row of a cursor; row_cursor.c writes these. */
    bool has_head;
    IndexRow head;
    Buf head_bytes;
} SortedShard;

typedef struct SortedRows {
    const ProjectTable *table; /* whose plan gives the columns */
    SortedShard *shards;
    size_t shard_count; /* 0 if it is not open */
} SortedRows;

/* `shard_count` is 1 or the table's. Its indexes are in parts of the store, under `prefix`. */
void sorted_rows_open(SortedRows *sorted, const ProjectTable *table, Store *store,
                      const char *prefix, size_t shard_count);

/* Drops the rows. */
void sorted_rows_close(SortedRows *sorted);

Output sorted_rows_output(SortedRows *sorted);
