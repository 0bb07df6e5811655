/* Declares what the operators that keep sorted partitions (top, window and copies) share. */
#pragma once

#include "freshet/ops/op.h"
#include "freshet/state/index.h"

/* Appends the key of a row's partition. */
void ordering_put_partition(const Op *op, const Ordering *ordering, const Delta *delta, size_t row,
                            Buf *out);

/* Appends `count` of a row's sort keys. */
void ordering_put_keys(const Op *op, const OrderKey *keys, size_t count, const Delta *delta,
                       size_t row, Buf *out);

/* Copies a row that was borrowed from an index into `buffer`, which it must not point into. */
void index_row_copy(IndexRow *row, Buf *buffer);

/*
 * The partitions that have work left for the flush. There may be any number, so they are kept in
 * state.
 */
typedef struct DirtyPartitions {
    Index *index;
    Buf latest;
    bool has_latest;
} DirtyPartitions;

void dirty_partitions_add(DirtyPartitions *dirty, Bytes partition);

/* Removes one partition, whose key is valid until the next call. Returns false if none is left. */
bool dirty_partitions_take(DirtyPartitions *dirty, Bytes *partition);
void dirty_partitions_free(DirtyPartitions *dirty);

/* The partition keys of all the rows, in the operator's scratch arena. */
const Bytes *ordering_partitions(Op *op, const Ordering *ordering, const Delta *delta,
                                 Buf *scratch);
