/*
 * Freezing sets a range's dirty entries apart for a checkpoint, without copying them.
 *
 * The checkpoint needs a list of their slots. Making it takes time in proportion to the table, so
 * it can be done in steps: a segment is listed when its turn comes, or just before it is changed.
 * Thawing can be done in steps too. A step reduces `*work` by about the slots that it has scanned.
 */
#pragma once

#include "contents.h"

struct Freeze {
    /* These belong to the checkpoint's thread from the end of the listing until it has finished. */
    Slot *slots;
    size_t slot_count, capacity;
    DiskChanges *runs; /* one for each segment, in any order */
    size_t run_count;
    bool written;

    uint64_t next_hash; /* the segments before it are listed */
    HashEntry **replaced;
    size_t replaced_count;
};

/* The range must have a dirty entry. The frozen entries do not change or move until the thaw. */
Freeze *contents_freeze(MapContents *contents);

/* Lists the segment of `hash` if it is unlisted. Some segment must be. */
void contents_list_segment(MapContents *contents, uint64_t hash);

/* Returns true once all frozen slots are listed. */
bool contents_list(MapContents *contents, size_t *work);

/* The checkpoint's thread calls this last. Unless the entries were `written`, they become dirty. */
void freeze_finish(Freeze *freeze, bool written);

/* Call it after freeze_finish. Returns true once the range has no `freeze`. */
bool contents_thaw(MapContents *contents, size_t *work);

void freeze_free(Freeze *freeze);
