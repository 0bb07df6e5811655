/*
 * An index is stored state that maps each prefix to a sorted group of rows with weights.
 *
 * A prefix's rows are ordered by memcmp on `order`, and then on `payload`. They are kept in pages,
 * so a small group is one stored value and a huge group need not fit in memory. Every call takes
 * time logarithmic in the group's size.
 *
 * Bytes that an index returns are borrowed: they are valid until the index is next written, or
 * until the next call on the store. They may be passed to the index's read functions.
 */
#pragma once

#include "freshet/state/store.h"

typedef struct IndexRow {
    Bytes order;
    Bytes payload;
    int64_t weight;
} IndexRow;

/* Adds `row->weight` to the row's weight, and returns the sum. A row of weight 0 is removed. */
int64_t index_add(Index *index, Bytes prefix, const IndexRow *row);

/* Like map_prepare: prefetches the root page of each prefix. */
void index_prepare(Index *index, const Bytes *prefixes, size_t count, Arena *scratch);

typedef enum IndexSeek {
    INDEX_FIRST, /* these two ignore what `row` holds */
    INDEX_LAST,
    INDEX_AT_OR_AFTER,
    INDEX_AFTER,
    INDEX_AT_OR_BEFORE,
    INDEX_BEFORE
} IndexSeek;

/*
 * Finds the prefix's row that `seek` describes, relative to `row`, and stores it in `row`. Returns
 * false if there is no such row. Stepping from the row last returned, with INDEX_AFTER or
 * INDEX_BEFORE, usually takes constant time.
 */
bool index_seek(Index *index, Bytes prefix, IndexSeek seek, IndexRow *row);
