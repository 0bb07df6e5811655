/* Goes through the rows of a replayed table, or through its changes in one step. */
#pragma once

#include "freshet/sql/project.h"
#include "freshet/state/index.h"

/*
 * Rows have weights, and are sorted by all their columns. To read them twice, copy the cursor
 * first, and use one copy after the other.
 */
typedef struct RowCursor {
    const ProjectTable *table;
    IndexRow at; /* the row that was returned last */

    const struct SortedRows *sorted;
    struct SortedShard *last; /* that it came from */
    bool started;
} RowCursor;

/* For the replay itself. The rows must not be written while the cursor is used. */
RowCursor row_cursor_of(const struct SortedRows *sorted);

/* The values are valid until the next call. */
bool row_cursor_next(RowCursor *cursor, Value *row, int64_t *weight);

/* For a cursor that has not been moved. */
bool row_cursor_is_empty(const RowCursor *cursor);
