/* Reads the index that sorted_rows.c writes. */
#include "freshet/engine/row_cursor.h"

#include "freshet/types/row.h"

bool row_cursor_next(RowCursor *cursor, Value *row, int64_t *weight)
{
    IndexSeek seek = cursor->started ? INDEX_AFTER : INDEX_FIRST;
    cursor->started = true;
    if (!index_seek(cursor->index, bytes_str(""), seek, &cursor->at))
        return false;
    row_decode(&cursor->table->plan->schema, cursor->at.payload, row);
    *weight = cursor->at.weight;
    return true;
}
