/* The events that a source has passed over: the latest, and those still due at the dead-letter
 * topic. */
#pragma once

#include "freshet/sink/target.h"
#include "freshet/state/map.h"
#include "freshet/state/store.h"

enum { REJECTS_LISTED = 100 };

/* They are numbered from 0, in the order in which they were met. */
typedef struct RejectedEvents {
    Map *map;
    uint64_t count;
    uint64_t sent;      /* those before this need no more sending */
    uint64_t forgotten; /* those before this no longer count against the source */
    uint64_t discarded; /* those before this are gone from the map */
} RejectedEvents;

void rejected_events_open(RejectedEvents *rejects, Store *store, const char *prefix);
void rejected_events_save(const RejectedEvents *rejects);

void rejected_events_add(RejectedEvents *rejects, const RejectedEvent *reject);
void rejected_events_note_sent(RejectedEvents *rejects, uint64_t sent);

/* The events that have been rejected so far no longer count against the source. */
void rejected_events_forget(RejectedEvents *rejects);

static inline uint64_t rejected_events_count(const RejectedEvents *rejects)
{
    return rejects->count - rejects->forgotten;
}

/* Those not yet posted, oldest first; or the latest that are not forgiven. */
size_t rejected_events_unsent(const RejectedEvents *rejects, size_t limit, Arena *arena,
                              RejectedEvent **out);
size_t rejected_events_latest(const RejectedEvents *rejects, size_t limit, Arena *arena,
                              RejectedEvent **out);
