/*
 * Brings a table's state into agreement with the target, after a start or a crash.
 *
 * Recovery rests on two facts: a table is a pure function of its frontier, and a checksum
 * identifies its contents. So whatever crashed and whenever, the target's checksum is either one
 * that the checkpoint knows, or the one that the state will have at the target's frontier. If it is
 * neither, the table is built again.
 */
#pragma once

#include "table.h"

/* Takes what the claim has found. If the target is ahead of the state, the table is recovering. */
void table_recover(Table *table, const StoredTableState *claimed);

/* Whether reading can still bring a recovering table to the target's frontier. */
bool table_can_recover(const Table *table);

/* Whether its sources must stop at the target's frontier. */
bool table_needs_frontier(const Table *table);

/*
 * If a recovering table's sources have reached the target's frontier, starts the comparison of the
 * checksums there. Returns whether the sources may go on.
 */
bool table_advance_recovery(Table *table);

/* Call it every turn. It ends the recovery once that comparison can be made. */
void table_poll_comparison(Table *table);
