/* Goes through the rows of a replayed table, or through its changes in one step. */
#pragma once

#include "freshet/sql/project.h"
#include "freshet/state/index.h"

/*
 * Rows have weights, and are sorted by all their columns. To read them twice, copy the cursor
 * first.
 */
typedef struct RowCursor {
    const ProjectTable *table;
    Index *index;
    IndexRow at;
    bool started;
} RowCursor;

/* The values are valid until the replay is next used. */
bool row_cursor_next(RowCursor *cursor, Value *row, int64_t *weight);
