/*
 * Applies events to a keyed mirror on several threads, with exactly the result of applying them one
 * at a time.
 *
 * An event does two things. It tells the mirror about its partition, its table and its connector,
 * which is cheap but must happen in order. And it changes the entry of its key, which is costly,
 * but for an *ordinary* event involves no other key. A *run* is a series of ordinary events:
 *
 *   1. hash     in parallel   hashes the keys
 *   2. plan     in order      takes each event as usual, but only queues it for its key's range
 *   3. apply    in parallel   each range applies its queue to `rows`, and keeps the changes
 *   4. publish  in parallel   each range emits its changes; one more part updates the other maps
 *
 * Any of the first three steps can find that an event is not ordinary, and the run then ends before
 * it. What was already done for that event and for later ones is undone. So the rules for events
 * are in one place, and this code only has to know which of them reach beyond one key.
 */
#pragma once

#include "cdc/mirror/mirror_internal.h"

typedef struct ParallelMirror ParallelMirror;

ParallelMirror *parallel_mirror_new(Mirror *mirror);
void parallel_mirror_free(ParallelMirror *parallel);

/* Whether to try a run over the next `count` events. */
bool parallel_mirror_is_worthwhile(const ParallelMirror *parallel, size_t count);

/* Applies the first events, and returns how many. The caller must apply the next one itself. */
size_t parallel_mirror_apply(ParallelMirror *parallel, const Event *events, size_t count);

/* Call it for events that were applied without trying a run. */
void parallel_mirror_note_events(ParallelMirror *parallel, size_t count);

/* How many events have been applied in runs. */
uint64_t parallel_mirror_event_count(const ParallelMirror *parallel);
