/*
 * Computes one window function for a unit, continuing from the function's state at the preceding
 * unit.
 */
#pragma once

#include "frame.h"

/* Set `plan` and `partition`, and zero the rest. */
typedef struct Caller {
    const WindowCall *plan;
    Partition *partition;
    Type types[AGGREGATE_MAX_ARGS];
    Map *sizes;    /* for rank: the number of rows in each peer group */
    Index *groups; /* for min and max by peers: each group's values */
    Index *framed; /* for min and max: the values in one wide frame of each partition */
    Map *frames;   /* the spans of those frames */
    Value *row;
    Buf key, item, best;
} Caller;

/* A function's frame and state at one unit. All zeros stands for the start of the partition. */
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
    Buf *state; /* receives the unit's new state */
} Turn;

/* `number` is the function's index in the window, and is part of the names of its state. */
void caller_open(Caller *caller, size_t number);
void caller_close(Caller *caller);

/* Records a change when it is pushed. `unit` is the partition's key followed by the unit's key. */
void caller_note(Caller *caller, Bytes unit, const Entry *change);

/* Computes the function's result for a unit. It writes the new state even if it fails. */
bool caller_compute(Caller *caller, const Turn *turn, Value *out, Error *err);
