/* Finds the rows in a row's window frame, and the rows whose frames contain a changed row. */
#pragma once

#include "partition.h"

/* EXCLUDE cuts a frame in two, and EXCLUDE TIES leaves the row itself between the halves. */
enum { FRAME_SPANS = 3 };

/* The row or peer group that a ROWS or GROUPS bound refers to. */
typedef struct BoundRow {
    WindowEntry entry;
    int64_t steps_outside; /* the steps by which the bound lies outside the partition */
} BoundRow;

/* The frame of one particular row. */
typedef struct FrameExtent {
    RowSpan spans[FRAME_SPANS]; /* in order; none ends before it starts */
    /*
     * A change after this span cannot affect the row. A change before this span can affect later
     * rows only through this row's stored state.
     */
    RowSpan influence;
    BoundRow start, end;
} FrameExtent;

/*
 * A unit is what a result is computed for: a row or, if the WindowPlan has `by_peers`, a group of
 * peers.
 */
typedef struct WindowUnit {
    WindowEntry entry;
    RowSpan span;
    const Value *row;
} WindowUnit;

/*
 * Computes a unit's frame, in `arena`. If the preceding unit and its frame are given, the bounds
 * advance from there instead of being counted again.
 */
FrameExtent frame_extent(WindowPartition *partition, const WindowCall *call, const WindowUnit *unit,
                         const WindowUnit *previous, const FrameExtent *previous_extent,
                         Arena *arena);

/*
 * Returns a position before which `change` affects no row. The search stops early once it reaches
 * `floor`, and may then return any position up to `floor`.
 */
Bytes frame_first_affected(WindowPartition *partition, const WindowFrame *frame,
                           const WindowEntry *change, Bytes floor, Arena *arena);
