/*
 * Reads a topic ahead of a stopped feed, only to find where a finished snapshot begins. Unless that
 * had a filter, an empty mirror that reads on from there ends up equal to the table, whatever was
 * lost before. Calls block.
 */
#pragma once

#include "engine/source/repair_state.h"
#include "freshet/kafka/blocking_reader.h"

typedef struct SnapshotFinder SnapshotFinder;

/* The search is copied; the rest must outlive the scout. `stop` may be NULL. */
SnapshotFinder *snapshot_finder_new(const Config *config, const SourceDef *source,
                                    const SnapshotSearch *search, const atomic_bool *stop,
                                    Error *err);
void snapshot_finder_free(SnapshotFinder *finder);

/* What the user or the connector knows, and the events cannot show. */
typedef enum SnapshotHint {
    HINT_NONE,
    HINT_FINISHED, /* a snapshot has ended, and Kafka has all of it */
    HINT_EMPTY,    /* one has been taken, and had no rows */
    HINT_EITHER
} SnapshotHint;

typedef enum SearchState {
    SEARCH_WAITING,
    SEARCH_SETTLING, /* it has ended, but rows may still be on their way to other partitions */
    SEARCH_FOUND
} SearchState;

typedef struct SearchResult {
    SearchState state;
    char news[256];       /* while it is awaited: a sentence on what has been seen, or nothing */
    Offsets from;         /* once it is found; the caller frees it */
    bool may_be_filtered; /* likewise: the events give cause to think so */
} SearchResult;

/* Reads on to the topic's present end. After a failure it may be called again. */
bool snapshot_finder_search(SnapshotFinder *finder, SnapshotHint hint, SearchResult *out,
                            Error *err);
