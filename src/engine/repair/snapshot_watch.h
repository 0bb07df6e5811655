/* Runs a snapshot finder on a thread of its own, again and again, until it has found a snapshot. */
#pragma once

#include "engine/source/source.h"
#include "snapshot_finder.h"

typedef struct SnapshotWatch SnapshotWatch;

/* `wakeup` is signalled after each search. If the finder cannot start, that is logged. */
SnapshotWatch *snapshot_watch_of_source(const Config *config, const Source *source, Wakeup *wakeup);

/* NULL is allowed. */
void snapshot_watch_free(SnapshotWatch *watch);

/* Whether the source still has the same partitions, and a wait that began at the same offsets. */
bool snapshot_watch_is_current(const SnapshotWatch *watch, const Source *source);

/*
 * The last search's result. Its `from` is valid once a snapshot is found, until the watch is freed.
 */
SearchResult snapshot_watch_result(SnapshotWatch *watch);
