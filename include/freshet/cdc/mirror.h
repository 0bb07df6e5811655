/*
 * A source's current rows. Events may repeat, and their `before` may be missing or filler; the
 * mirror turns them into exact deltas by retracting the row that it stored.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"
#include "freshet/state/map.h"
#include "freshet/types/delta.h"

typedef struct Mirror Mirror;

typedef struct MirrorOptions {
    const SourceDef *source;
    Store *store;
    const char *prefix; /* of the names of its state, which it resumes from */
    /* `places` gives each row's place in a scan, for map_cursor_passed. All is borrowed. */
    void (*emit)(void *context, const Delta *delta, const uint64_t *places);
    void *context;
} MirrorOptions;

Mirror *mirror_new(const MirrorOptions *options);
void mirror_free(Mirror *mirror);

/*
 * How many partitions the topic has, if that is known. With only one, nothing can be late: so less
 * is remembered, and an event that lacks a TOAST value fails at once instead of waiting for it.
 */
void mirror_set_partitions(Mirror *mirror, size_t partitions);

/* Whether no row is left out for want of a TOAST value. The second names an event that lacks one.
 */
bool mirror_is_whole(const Mirror *mirror);
bool mirror_check(Mirror *mirror, Error *err);

typedef enum MirrorOutcome {
    MIRROR_APPLIED,
    /* The event at `*applied` cannot be applied, and changed nothing. */
    MIRROR_FAILED,
    /*
     * The last event applied emptied a keyless source, as a TRUNCATE or a new snapshot does, after
     * other partitions had delivered later rows, which a bag cannot tell from earlier ones. Those
     * are gone too: read the other partitions again from their beginning.
     */
    MIRROR_REWIND
} MirrorOutcome;

MirrorOutcome mirror_apply(Mirror *mirror, const Event *events, size_t count, size_t *applied,
                           Error *err);

/* For a keyless mirror that holds a dynamic table's result instead: adds changes, or empties it. */
void mirror_apply_delta(Mirror *mirror, const Delta *delta);
void mirror_clear(Mirror *mirror);

/* For a keyed mirror whose state was made when the source had only its first `width` columns. */
void mirror_widen(Mirror *mirror, size_t width);

/* Distinct rows, and the few deleted keys that it still remembers. */
uint64_t mirror_row_count(const Mirror *mirror);

/* The next rows as insertions, in `arena`. */
Delta mirror_scan(Mirror *mirror, MapCursor *cursor, Arena *arena);

/* Puts into the store what a checkpoint must hold beside the rows. */
void mirror_save(Mirror *mirror);
