/*
 * Reads ahead in the topic of a stopped source, to find where a finished snapshot begins. An empty
 * mirror that reads on from there ends up equal to the upstream table, whatever events were lost
 * before, unless the snapshot had a filter. The calls block.
 */
#pragma once

#include "engine/source/repair_state.h"
#include "freshet/kafka/blocking_reader.h"

typedef struct SnapshotFinder SnapshotFinder;

/* `search` is copied, and the other arguments must outlive the finder. `stop` may be NULL. */
SnapshotFinder *snapshot_finder_new(const Config *config, const SourceDef *source,
                                    const PartitionMap *partitions, const SnapshotSearch *search,
                                    const atomic_bool *stop, Error *err);
void snapshot_finder_free(SnapshotFinder *finder);

/* What the user or the connector knows about a snapshot that the events cannot show. */
typedef enum SnapshotHint {
    HINT_NONE,
    HINT_FINISHED, /* a snapshot has ended, and Kafka has all of it */
    HINT_EMPTY,    /* a snapshot has been taken, and had no rows */
    HINT_EITHER    /* a snapshot has ended, with or without rows */
} SnapshotHint;

typedef enum SearchState {
    SEARCH_WAITING,
    SEARCH_SETTLING, /* the snapshot has ended, but rows may still be on their way */
    SEARCH_FOUND
} SearchState;

typedef struct SearchResult {
    SearchState state;
    char detail[256];     /* while waiting: a sentence on what has been seen so far, or empty */
    Offsets from;         /* once found: where the snapshot begins; the caller frees this */
    bool may_be_filtered; /* once found: the events suggest that the snapshot had a filter */
} SearchResult;

/*
 * Reads on to the topic's present end, and says whether a snapshot has been found. It may be called
 * again, even after a failure.
 */
bool snapshot_finder_search(SnapshotFinder *finder, SnapshotHint hint, SearchResult *out,
                            Error *err);
