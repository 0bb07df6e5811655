/* Finds the rows in a row's window frame, and the rows whose frames contain a changed row. */
#pragma once

#include "partition.h"

/* EXCLUDE cuts a frame in two, and EXCLUDE TIES leaves the row itself between the halves. */
enum { FRAME_SPANS = 3 };

/* The row or peer group that a ROWS or GROUPS bound refers to. */
typedef struct Mark {
    Entry entry;
    int64_t lacking; /* the steps by which the bound lies outside the partition */
} Mark;

/* The frame of one particular row. */
typedef struct Extent {
    Span spans[FRAME_SPANS]; /* in order; none ends before it starts */
    /*
     * A change after this span cannot affect the row. A change before this span can affect later
     * rows only through this row's stored state.
     */
    Span influence;
    Mark start, end;
} Extent;

/* A unit is what a result is computed for: a row or, if `by_peers` is set, a group of peers. */
typedef struct Unit {
    Entry entry;
    Span span;
    const Value *row;
} Unit;

/*
 * Computes a unit's frame, in `arena`. If the preceding unit and its frame are given, the bounds
 * advance from there instead of being counted again.
 */
Extent frame_extent(Partition *partition, const WindowCall *call, const Unit *unit,
                    const Unit *previous, const Extent *previous_extent, Arena *arena);

/*
 * Returns a position before which `change` affects no row. The search stops early once it reaches
 * `floor`, and may then return any position up to `floor`.
 */
Bytes frame_reach(Partition *partition, const Frame *frame, const Entry *change, Bytes floor,
                  Arena *arena);
