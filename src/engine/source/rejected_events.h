/*
 * The events that a source has skipped because they could not be decoded or applied. The list keeps
 * the latest ones for reports, and all that worker/dead_letter_sender.h has yet to send to the
 * dead-letter topic.
 */
#pragma once

#include "freshet/kafka/partition_map.h"
#include "freshet/sink/target.h"
#include "freshet/state/map.h"
#include "freshet/state/store.h"

enum { REJECTS_LISTED = 100 };

/* The events are numbered from 0, in the order in which they were rejected. */
typedef struct RejectedEvents {
    Map *map;
    const PartitionMap *partitions; /* the source's */
    uint64_t count;
    uint64_t sent;      /* events before this number need no more sending */
    uint64_t forgotten; /* events before this number no longer count against the source */
    uint64_t discarded; /* events before this number have been deleted from the map */
} RejectedEvents;

void rejected_events_open(RejectedEvents *rejects, const PartitionMap *partitions, Store *store,
                          const char *prefix);
void rejected_events_save(const RejectedEvents *rejects);

void rejected_events_add(RejectedEvents *rejects, const RejectedEvent *event);
void rejected_events_note_sent(RejectedEvents *rejects, uint64_t sent);

/* The events that have been rejected so far no longer count against the source. */
void rejected_events_forget(RejectedEvents *rejects);

/*
 * Starts a list under another prefix with the events that have not been sent. There they are only
 * sent, and do not count against the source.
 */
void rejected_events_copy_unsent(const RejectedEvents *rejects, Store *store, const char *prefix);

static inline uint64_t rejected_events_count(const RejectedEvents *rejects)
{
    return rejects->count - rejects->forgotten;
}

/*
 * Each returns up to `limit` events, oldest first: the earliest that have not been sent, or the
 * latest that have not been forgotten.
 */
size_t rejected_events_unsent(const RejectedEvents *rejects, size_t limit, Arena *arena,
                              RejectedEvent **out);
size_t rejected_events_latest(const RejectedEvents *rejects, size_t limit, Arena *arena,
                              RejectedEvent **out);
