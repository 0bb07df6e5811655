/* Applies row changes to an index, as the target would apply them to a table. */
#include "sorted_rows.h"

#include "freshet/types/row.h"

void sorted_rows_init(SortedRows *sorted, const ProjectTable *table, Index *rows, Arena *arena)
{
    *sorted = (SortedRows){ .table = table,
                            .rows = rows,
                            .values = ARENA_NEW(arena, Value, table->plan->schema.count) };
}

void sorted_rows_free(SortedRows *sorted)
{
    buf_free(&sorted->sort_key);
}

void sorted_rows_record_changes(SortedRows *sorted, Index *changes)
{
    sorted->changes = changes;
}

void sorted_rows_add(SortedRows *sorted, Bytes row, int64_t weight)
{
    const Schema *schema = &sorted->table->plan->schema;
    row_decode(schema, row, sorted->values);
    sorted->sort_key.len = 0;
    for (size_t i = 0; i < schema->count; i++)
        key_encode(schema->columns[i].type, sorted->values[i], &sorted->sort_key);
    IndexRow entry = { .order = buf_bytes(&sorted->sort_key), .payload = row, .weight = weight };
    index_add(sorted->rows, bytes_str(""), &entry);
    if (sorted->changes)
        index_add(sorted->changes, bytes_str(""), &entry);
}

static void write_change(void *sorted, const RowChange *change)
{
    if (change->kind != ROW_INSERTED)
        sorted_rows_add(sorted, change->before, -1);
    if (change->kind != ROW_DELETED)
        sorted_rows_add(sorted, change->after, 1);
}

Output sorted_rows_output(SortedRows *sorted)
{
    return (Output){ write_change, sorted };
}
