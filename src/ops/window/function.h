/* Computes one window function for a unit, going on from what it left at the unit before. */
#pragma once

#include "frame.h"

/* Set `plan` and `partition`, and zero the rest. */
typedef struct Caller {
    const WindowCall *plan;
    Partition *partition;
    Type types[AGGREGATE_MAX_ARGS];
    Map *sizes;    /* rank: each group's rows */
    Index *groups; /* min and max by peers: each group's values */
    Index *framed; /* min and max: the values in one wide frame of each partition, */
    Map *frames;   /* and that frame's spans */
    Value *row;
    Buf key, item, best;
} Caller;

/* What a call knows about a unit. It starts zeroed, as for a unit before the first. */
typedef struct Progress {
    Extent extent;
    Bytes state;
    bool steady; /* the state is as it was before this step */
} Progress;

typedef struct Turn {
    const Unit *unit;
    const Extent *extent;
    const Progress *previous;
    const Bytes *stored; /* the unit's state before this step; NULL if the unit is new */
    Arena *arena;
    Buf *state; /* where the new one goes */
} Turn;

/* `number` tells the window's calls apart. */
void caller_open(Caller *caller, size_t number);
void caller_close(Caller *caller);

/* Takes note of a change as it arrives. `unit` is the partition's key and then the unit's. */
void caller_note(Caller *caller, Bytes unit, const Entry *change);

/* Writes the state even if it fails. */
bool caller_compute(Caller *caller, const Turn *turn, Value *out, Error *err);
