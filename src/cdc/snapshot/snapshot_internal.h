/* Declares the tests on a snapshot that detect.c defines and settle.c also uses. */
#pragma once

#include "cdc/mirror/mirror_internal.h"

/* Whether the mirror has rows from before the snapshot that could belong to its table. */
bool snapshot_has_older_rows(const Mirror *mirror, const MirrorTable *table,
                             const TableSnapshot *snapshot);

/* Whether the snapshot's first row has come, and a row that is marked last must still follow. */
bool snapshot_awaits_last_mark(const TableSnapshot *snapshot);

/* The table's newest snapshot, or NULL if it has none or that snapshot is settled. */
const TableSnapshot *table_newest_open_snapshot(const MirrorTable *table);
