/*
 * Reads and edits the pages of an index. A page is stored as:
 *
 *   1 byte    1 for a leaf, 0 for a branch
 *   4 bytes   the number of cells
 *   4 bytes   for each cell, where it ends, counted from the start of the first
 *   cells     order and payload (each a varint length and the bytes), weight (a zigzag varint)
 *
 * Fixed-size numbers are little-endian.
 */
#include "page.h"

#include <assert.h>

enum { HEADER_SIZE = 1 + sizeof(uint32_t) };

static size_t load_u32(const uint8_t *array, size_t position)
{
    uint32_t value;
    memcpy(&value, array + position * sizeof value, sizeof value);
    return value;
}

static void store_u32(uint8_t *array, size_t position, size_t value)
{
    uint32_t narrow = (uint32_t)value;
    memcpy(array + position * sizeof narrow, &narrow, sizeof narrow);
}

IndexPage page_open(Bytes bytes)
{
    size_t count = load_u32(bytes.data + 1, 0);
    const uint8_t *ends = bytes.data + HEADER_SIZE;
    return (IndexPage){ bytes.data[0], count, ends, ends + count * sizeof(uint32_t) };
}

size_t page_offset(const IndexPage *page, size_t position)
{
    return position ? load_u32(page->ends, position - 1) : 0;
}

static Bytes cells_between(const IndexPage *page, size_t from, size_t to)
{
    if (from == to)
        return (Bytes){ 0 };
    size_t start = page_offset(page, from);
    return bytes_of(page->cells + start, page_offset(page, to) - start);
}

IndexRow page_row(const IndexPage *page, size_t position)
{
    Bytes cell = cells_between(page, position, position + 1);
    IndexRow row;
    row.order = take_sized(&cell);
    row.payload = take_sized(&cell);
    row.weight = take_signed(&cell);
    return row;
}

int index_row_compare(const IndexRow *a, const IndexRow *b)
{
    int order = bytes_compare(a->order, b->order);
    return order ? order : bytes_compare(a->payload, b->payload);
}

size_t page_search(const IndexPage *page, size_t first, const IndexRow *row, bool or_equal)
{
    size_t end = page->count;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        Bytes cell = cells_between(page, middle, middle + 1);
        int order = bytes_compare(take_sized(&cell), row->order);
        if (order == 0)
            order = bytes_compare(take_sized(&cell), row->payload);
        if (order > 0 || (order == 0 && or_equal))
            end = middle;
        else
            first = middle + 1;
    }
    return first;
}

IndexPage page_splice(Buf *out, const IndexPage *page, size_t from, size_t to, const IndexRow *row)
{
    size_t count = page->count - (to - from) + (row != NULL);
    size_t cells_start = HEADER_SIZE + count * sizeof(uint32_t);
    out->len = 0;
    buf_reserve(out, cells_start);
    out->len = cells_start;
    buf_put_bytes(out, cells_between(page, 0, from));
    if (row) {
        buf_put_sized(out, row->order);
        buf_put_sized(out, row->payload);
        buf_put_signed(out, row->weight);
    }
    size_t rest_start = out->len - cells_start;
    buf_put_bytes(out, cells_between(page, to, page->count));
    assert(out->len < UINT32_MAX);

    out->data[0] = page->is_leaf;
    store_u32(out->data + 1, 0, count);
    uint8_t *ends = out->data + HEADER_SIZE;
    if (from)
        memcpy(ends, page->ends, from * sizeof(uint32_t));
    size_t position = from;
    if (row)
        store_u32(ends, position++, rest_start);
    size_t shift = rest_start - page_offset(page, to);
    for (size_t i = to; i < page->count; i++)
        store_u32(ends, position++, load_u32(page->ends, i) + shift);
    return page_open(buf_bytes(out));
}
