/* Shares the scanning of mirrors among the tables that are being built. */
#include "freshet/dataflow/barrier.h"

/*
 * The tables take turns. One that has been scanned is flushed at once, so that the cost of its
 * first flush shows in its backlog before anything comes to wait for it.
 */
bool dataflow_build(Dataflow *dataflow)
{
    enum { TABLES_AT_ONCE = 8, ROWS_AT_ONCE = 4 * DELTA_ROWS };
    size_t served = 0;
    for (size_t i = 0; i < dataflow->table_count && served < TABLES_AT_ONCE; i++) {
        TableNode *node = dataflow->tables[dataflow->next_to_build++ % dataflow->table_count];
        if (!node->backlog.has_room || !table_node_build(node, ROWS_AT_ONCE))
            continue;
        served++;
        if (table_node_has_scanned(node))
            barrier_flush(node);
    }
    return served > 0;
}
