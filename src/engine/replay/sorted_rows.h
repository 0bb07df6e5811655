/* A replay's output of the dataflow: keeps one table's rows in an index, sorted by all columns. */
#pragma once

#include "freshet/dataflow/output.h"
#include "freshet/engine/row_cursor.h"

typedef struct SortedRows {
    const ProjectTable *table; /* whose plan gives the columns */
    Index *rows;
    Index *changes; /* the changes of the present step; NULL unless they are wanted */
    Value *values;
    Buf sort_key;
} SortedRows;

void sorted_rows_init(SortedRows *sorted, const ProjectTable *table, Index *rows, Arena *arena);
void sorted_rows_free(SortedRows *sorted);

/* From now on, changes are also added to that index. */
void sorted_rows_record_changes(SortedRows *sorted, Index *changes);

Output sorted_rows_output(SortedRows *sorted);

/* `row` is as row_encode writes it. */
void sorted_rows_add(SortedRows *sorted, Bytes row, int64_t weight);
