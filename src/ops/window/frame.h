/* Where a row's frame lies, and which rows' frames a change falls into. */
#pragma once

#include "partition.h"

/* EXCLUDE cuts a frame in two, and EXCLUDE TIES leaves the row itself between the halves. */
enum { FRAME_SPANS = 3 };

/* The row or group that a bound counts its way to. */
typedef struct Mark {
    Entry entry;
    int64_t lacking; /* the steps by which the bound lies outside the partition */
} Mark;

/* A frame, as laid around one row. */
typedef struct Extent {
    Span spans[FRAME_SPANS]; /* in order; none ends before it starts */
    /*
     * A change after this span cannot affect the row. A change before it cannot affect any later
     * row, unless by way of this row's stored state.
     */
    Span influence;
    Mark start, end;
} Extent;

/* A row, or in a window that goes by peers, their group. */
typedef struct Unit {
    Entry entry;
    Span span;
    const Value *row;
} Unit;

/* `previous`, if given, is the unit before, and saves counting. The result lives in `arena`. */
Extent frame_extent(Partition *partition, const WindowCall *call, const Unit *unit,
                    const Unit *previous, const Extent *previous_extent, Arena *arena);

/* A place before which `change` affects no row; or any place up to `floor`, if it is that early. */
Bytes frame_reach(Partition *partition, const Frame *frame, const Entry *change, Bytes floor,
                  Arena *arena);
