/* The events that a source has passed over: the latest, and those still due at the dead-letter
 * topic. */
#pragma once

#include "freshet/sink/target.h"
#include "freshet/state/map.h"
#include "freshet/state/store.h"

enum { REJECTS_LISTED = 100 };

/* They are numbered from 0, in the order in which they were met. */
typedef struct Rejects {
    Map *map;
    uint64_t count;
    uint64_t posted;    /* those before this need no more sending */
    uint64_t forgiven;  /* those before this no longer count against the source */
    uint64_t discarded; /* those before this are gone from the map */
} Rejects;

void rejects_open(Rejects *rejects, Store *store, const char *prefix);
void rejects_save(const Rejects *rejects);

void rejects_add(Rejects *rejects, const Reject *reject);
void rejects_note_posted(Rejects *rejects, uint64_t posted);

static inline uint64_t rejects_standing(const Rejects *rejects)
{
    return rejects->count - rejects->forgiven;
}

/* Those not yet posted, oldest first; or the latest that are not forgiven. */
size_t rejects_unposted(const Rejects *rejects, size_t limit, Arena *arena, Reject **out);
size_t rejects_latest(const Rejects *rejects, size_t limit, Arena *arena, Reject **out);
