/*
 * A connector's snapshot reads its tables one after another. Until it ends, an empty topic may
 * belong to a table that the snapshot has not reached, and must not be mistaken for an empty table.
 */
#pragma once

#include "source.h"

/*
 * Call it every turn. It puts in doubt the empty sources whose connector is in a snapshot, and
 * tells those without a topic whether the snapshot has ended.
 */
void connector_snapshots_poll(Source *sources, size_t count);
