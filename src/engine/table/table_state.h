/*
 * A table's state outlasts changes to its sources' columns, as long as its build id stays the same.
 * A note in the state says which mirrors it has followed, and how its operators were numbered.
 */
#pragma once

#include "table.h"

/* Moves the state that the table has under its former build id, if any, to its present one. */
void table_state_adopt_former(const Table *table, Arena *arena);

/*
 * Call it before the table's node is opened. It removes state that has followed other mirrors than
 * the table has now, and adapts the rest. Returns whether a mirror has been converted meanwhile.
 */
bool table_state_prepare(const Table *table);

/* Whether the open table must be built again although the converted columns are not its own. */
bool table_state_depends_on_layout(const Table *table);
