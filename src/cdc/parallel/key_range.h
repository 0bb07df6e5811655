/*
 * One thread's part of a run (parallel_mirror.h): the events whose keys are in one hash range of
 * `rows`. It applies them through a copy of the mirror, by the same code as any other event. But it
 * only writes the entries, and keeps the changes until it is known where the run ends.
 */
#pragma once

#include "cdc/mirror/keyed_entry.h"

typedef struct KeyRange KeyRange;
typedef struct DeferredChange DeferredChange;

/* What the ranges of a run share. The arrays have an element for each event. */
typedef struct EventRun {
    const Event *events;
    MapKey *keys;
    DeferredChange **deferred; /* NULL unless the event changes more than its entry */
    atomic_size_t count;       /* it only falls */
} EventRun;

/* For any thread: the event at that index is not ordinary. */
void event_run_end_at(EventRun *run, size_t index);

/* Brings the mirror's counts and other maps up to date, once the ranges have applied the run. */
void event_run_finish_deferred(const EventRun *run, Mirror *mirror);

KeyRange *key_range_new(EventRun *run);
void key_range_free(KeyRange *range);

/* These three are for its queue of events. The caller fills in the one that is pushed. */
void key_range_clear(KeyRange *range);
IncomingEvent *key_range_push(KeyRange *range);
size_t key_range_event_count(const KeyRange *range);

/* Applies the queue up to the run's end, and ends the run at an event that is not ordinary. */
void key_range_apply(KeyRange *range, const Mirror *mirror);

/* For entry_replace: the present event replaces `stored`, and so retracts or inserts a row. */
void key_range_record(KeyRange *range, const KeyedEntry *stored, const KeyedEntry *next,
                      bool retracts, bool inserts);

/* Takes back the changes of the events that have turned out to be beyond the run's end. */
void key_range_undo(KeyRange *range);

/* Emits the changes. It does not use the store. */
void key_range_emit(KeyRange *range);
