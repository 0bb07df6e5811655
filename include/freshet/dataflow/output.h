/* The dataflow's output: it receives the net changes to a table, one row at a time. */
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
     * Changes come in no particular order, and are borrowed for the call. The function may write to
     * maps and indexes of its own, but must not call any store_ function.
     */
    void (*write)(void *context, const RowChange *change);
    void *context;
} Output;
