/*
 * The rows that are left out of a table's result because an expression fails on them. Retracting
 * such a row makes the same expression fail in the same way, which takes it out of the set again.
 * So a table recovers by itself when the row is corrected.
 *
 * All the shards of a table share one set, and any thread may use it.
 */
#pragma once

#include <stdatomic.h>

#include "freshet/state/map.h"

typedef struct FailingRows {
    Store *part; /* holds only the map, and is its lock */
    Map *counts; /* by message and row */
    _Atomic uint64_t count;
} FailingRows;

typedef struct FailingRow {
    const char *message;
    const char *row;
    int64_t count;
} FailingRow;

/* Takes its map, which is under `prefix`, from the store's root. The caller closes `part`. */
void failing_rows_open(FailingRows *rows, Store *store, const char *prefix);

/* `row` is the row as text. A negative weight removes it. */
void failing_rows_add(FailingRows *rows, const char *message, Bytes row, int64_t weight);

/* Copies up to `limit` of the rows to `arena`, and returns their number. */
size_t failing_rows_list(FailingRows *rows, size_t limit, Arena *arena, FailingRow **list);

/* Fails if there are any, with an error that describes one of them. */
bool failing_rows_check(FailingRows *rows, Error *err);
