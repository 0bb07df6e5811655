/*
 * Keeps one table from filling the disk, which would stop the whole worker. RocksDB needs as much
 * free space as the data that it compacts. So a table that is far behind, and has more state than
 * the disk has room, loses that state. Its next build waits until there is room for twice as much.
 */
#include "freshet/base/amounts.h"
#include "freshet/dataflow/dataflow.h"

static void note_shortage(TableNode *node, uint64_t state_bytes, uint64_t free_bytes)
{
    const char *disk_full = "53100";
    Arena arena = { 0 };
    DiskShortage *shortage = &node->disk_shortage;
    shortage->needed_bytes = 2 * state_bytes + free_bytes;
    error_fill(&shortage->error, disk_full,
               "its state had grown to %s, while the state folder's disk had only %s free",
               size_text(&arena, (double)state_bytes), size_text(&arena, (double)free_bytes));
    error_hint(
        &shortage->error,
        "Change its query, or drop it. It is built again once %s are free, or after a restart.",
        size_text(&arena, (double)shortage->needed_bytes));
    arena_free(&arena);
}

void dataflow_check_disk(Dataflow *dataflow, uint64_t free_bytes)
{
    TableNode *largest = NULL;
    uint64_t largest_bytes = MAX(free_bytes, dataflow->memory_budget);
    for (size_t i = 0; i < dataflow->table_count; i++) {
        TableNode *node = dataflow->tables[i];
        DiskShortage *shortage = &node->disk_shortage;
        if (shortage->has_dropped_state && free_bytes >= shortage->needed_bytes) {
            error_clear(&shortage->error);
            *shortage = (DiskShortage){ 0 };
        }
        if (shortage->needed_bytes || !node->executor || !table_node_is_far_behind(node))
            continue;
        uint64_t state_bytes = table_node_usage(node).bytes;
        if (state_bytes > largest_bytes) {
            largest = node;
            largest_bytes = state_bytes;
        }
    }
    if (largest)
        note_shortage(largest, largest_bytes, free_bytes);
}
