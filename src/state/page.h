/*
 * A page of an index's B+ tree holds sorted rows in one byte string, which can be searched in
 * place.
 */
#pragma once

#include "freshet/base/buf.h"
#include "freshet/state/index.h"

typedef struct IndexPage {
    bool is_leaf;
    size_t count;
    const uint8_t *ends;
    const uint8_t *cells;
} IndexPage;

/* The page borrows the bytes. */
IndexPage page_open(Bytes bytes);

IndexRow page_row(const IndexPage *page, size_t position);

/* The total size of the rows before `position`. */
size_t page_offset(const IndexPage *page, size_t position);

int index_row_compare(const IndexRow *a, const IndexRow *b);

/*
 * Returns the first position, from `first` on, whose row is greater than `row` or, with `or_equal`,
 * equal to it. Returns the page's count if there is none.
 */
size_t page_search(const IndexPage *page, size_t first, const IndexRow *row, bool or_equal);

/* Makes `out` a copy of the page with the rows from `from` up to `to` replaced by `row`, if any. */
IndexPage page_splice(Buf *out, const IndexPage *page, size_t from, size_t to, const IndexRow *row);
