/*
 * Prefix to ordered rows with weights.
 *
 * A prefix's rows are ordered by memcmp on `order`, then on `payload`. They are kept in pages: a
 * small group is one stored value, a huge one need not be resident, and every call costs a
 * logarithm of the group's size. Bytes that an index returns are borrowed until it is next written,
 * or until the next call on the store; they may be passed to its read functions.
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

/* As map_prepare, for the first page of each prefix. */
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
 * Replaces `row` with the prefix's row that stands so to it, or returns false. Stepping from the
 * row last returned, with INDEX_AFTER or INDEX_BEFORE, usually takes constant time.
 */
bool index_seek(Index *index, Bytes prefix, IndexSeek seek, IndexRow *row);
