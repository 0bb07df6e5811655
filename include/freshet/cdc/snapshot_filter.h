/*
 * A snapshot filter stands before a mirror that was filled by a bootstrap or a new snapshot,
 * instead of from the start of its topic. It removes the events that must not reach the mirror.
 * They become EVENT_NONE, and so still count towards their transactions.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"
#include "freshet/state/map.h"

/*
 * Which transactions a bootstrap's snapshot includes. A zeroed one includes none. MySQL's has only
 * `end_lsn` and `time_ms`, since its log is in the order of commits.
 */
typedef struct BootstrapSnapshot {
    uint64_t oldest_lsn; /* everything before this position had already reached Kafka */
    uint64_t end_lsn;    /* nothing from this position on had been written yet */
    int64_t time_ms;
    uint32_t next_xid;
    uint32_t *running;
    size_t running_count;
} BootstrapSnapshot;

typedef struct SnapshotFilter SnapshotFilter;

/* Resumes from the state under `prefix`. Without any, it lets everything through. */
SnapshotFilter *snapshot_filter_new(const SourceDef *source, Store *store, const char *prefix);
void snapshot_filter_free(SnapshotFilter *filter);
void snapshot_filter_save(SnapshotFilter *filter);

/* The mirror holds the table as of that snapshot, so the changes that it includes are removed. */
void snapshot_filter_set_bootstrap(SnapshotFilter *filter, const BootstrapSnapshot *bootstrap);

/*
 * The mirror lacks events, and is about to read a snapshot that is mixed with live changes. An
 * update is removed if it leaves out a value of a row that has not been seen yet, since the row
 * should either follow in the snapshot or be deleted.
 */
void snapshot_filter_begin_snapshot(SnapshotFilter *filter);

/* Ends that mode, and returns how many such rows neither followed nor were deleted. */
uint64_t snapshot_filter_end_snapshot(SnapshotFilter *filter);

/*
 * Filters `*count` events in place. If nothing tells whether a keyless mirror already includes an
 * event, it fails and sets `*count` to that event's index.
 */
bool snapshot_filter_apply(SnapshotFilter *filter, Event *events, size_t *count, Error *err);
