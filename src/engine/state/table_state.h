/*
 * A table's state outlasts changes to its sources' columns, as long as its build id stays the same.
 * A note in the state says which mirrors it has followed, and how its operators were numbered.
 */
#pragma once

#include "freshet/dataflow/table_node.h"

/* Moves the state that the table has under its former build id, if any, to its present one. */
void table_state_adopt_former(const TableNode *table, uint64_t former_build_id, uint64_t build_id);

/*
 * Call it before the table is opened on the state under `prefix`. It removes state that has
 * followed other mirrors than the table has now, and adapts the rest. Returns whether a mirror has
 * been converted meanwhile.
 */
bool table_state_prepare(const TableNode *table, const char *prefix);

/* Whether the open table must be built again although the converted columns are not its own. */
bool table_state_depends_on_layout(const TableNode *table);
