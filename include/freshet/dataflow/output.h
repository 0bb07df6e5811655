/* The dataflow's output: it receives the net changes to a table, some hundreds at a time. */
#pragma once

#include "freshet/base/bytes.h"

typedef enum RowChangeKind { ROW_INSERTED, ROW_UPDATED, ROW_DELETED } RowChangeKind;

/* Rows are as row_encode writes them. */
typedef struct RowChange {
    RowChangeKind kind;
    Bytes key;    /* identifies the row within its table, even if the query has no unique key */
    Bytes before; /* the row as it was last published; not for an insert */
    Bytes after;  /* the row as it is now; not for a delete */
} RowChange;

typedef struct Output {
    /*
     * Is called on a thread of the pool. Changes come in no particular order, and are borrowed for
     * the call. It may be NULL, if the changes are not wanted.
     */
    void (*write)(void *context, size_t shard, const RowChange *changes, size_t count);
    void *context;
    /*
     * Different shards may write at the same time. The barrier must then not be ended while it is
     * still running.
     */
    bool is_parallel;
} Output;
