/*
 * An index is one B+ tree for each prefix. The pages (see page.c) are entries of a map, which
 * evicts and checkpoints them like any other entries. Their keys are:
 *
 *   'r' | prefix           the root, which for a small group is its only page
 *   'p' | page number      any other page; the number is 8 bytes, little-endian
 *   'n'                    the last page number used, as a varint
 *
 * In a branch page, a cell's weight is the number of a child page, and no row under that child is
 * less than the cell. The first cell is the exception: all lesser rows go under it too. A page is
 * split when it is too large, and deleted when it is empty.
 */
#include "freshet/base/memory.h"
#include "page.h"
#include "store_internal.h"

enum {
    PAGE_SPLIT_SIZE = 1536,
    CACHED_PAGES = 256, /* fewer pages than this stay in the processor's cache anyway */
    MAX_DEPTH = 64,     /* a split leaves each branch at least two children */
    ROOT = 0,           /* stands in for the root's page number */
};

typedef struct PathLevel {
    uint64_t number;
    IndexPage page;
    size_t position;
} PathLevel;

struct Index {
    Map *pages;
    Buf root_key;
    uint8_t page_key[1 + sizeof(uint64_t)];

    /*
     * The pages from the root to a leaf. After a seek, the path leads to the row that was found,
     * and the next seek may continue from there.
     */
    PathLevel path[MAX_DEPTH];
    size_t depth;
    bool positioned;
    uint64_t epoch; /* the store's epoch when the path was recorded */

    Buf edited;
    Buf half;
    Buf separator;
};

Index *index_new(Map *pages)
{
    Index *index = MEM_NEW(Index, 1);
    index->pages = pages;
    return index;
}

void index_forget_position(Index *index)
{
    index->positioned = false;
}

void index_free(Index *index)
{
    buf_free(&index->root_key);
    buf_free(&index->edited);
    buf_free(&index->half);
    buf_free(&index->separator);
    free(index);
}

static MapKey page_key(Index *index, uint64_t number)
{
    if (number == ROOT)
        return map_key(index->pages, buf_bytes(&index->root_key));
    index->page_key[0] = 'p';
    memcpy(index->page_key + 1, &number, sizeof number);
    return map_key(index->pages, bytes_of(index->page_key, sizeof index->page_key));
}

/*
 * A search of a cold page would miss the processor's cache at every step, one miss after another.
 * Asking for all of its lines at once, before even its length is known, makes the misses overlap.
 */
static void prefetch_page(const Index *index, const MapKey *key)
{
    const HashTable *table = &index->pages->body.ranges->table; /* an index has one range */
    if (table->count < CACHED_PAGES)
        return;
    const Slot *slot = segment_probe(hash_table_segment(table, key->hash), key->hash);
    for (size_t at = 0; slot->ref && at < PAGE_SPLIT_SIZE; at += CACHE_LINE)
        __builtin_prefetch((const uint8_t *)slot_entry(slot) + at);
}

static bool read_page(Index *index, uint64_t number, Bytes *bytes)
{
    MapKey key = page_key(index, number);
    if (number != ROOT)
        prefetch_page(index, &key);
    if (map_get(index->pages, &key, bytes))
        return true;
    if (number != ROOT)
        disk_report_damage(index->pages->store->shared->disk, "An index has lost a page.");
    return false;
}

static void write_page(Index *index, uint64_t number, Bytes bytes)
{
    MapKey key = page_key(index, number);
    map_put(index->pages, &key, bytes);
}

static void delete_page(Index *index, uint64_t number)
{
    MapKey key = page_key(index, number);
    map_delete(index->pages, &key);
}

static uint64_t new_page_number(Index *index)
{
    MapKey key = map_key(index->pages, bytes_str("n"));
    Bytes last = { 0 };
    map_get(index->pages, &key, &last);
    uint64_t number = take_varint(&last) + 1;
    index->half.len = 0;
    buf_put_varint(&index->half, number);
    map_put(index->pages, &key, buf_bytes(&index->half));
    return number;
}

static void start_path(Index *index, Bytes prefix)
{
    index->root_key.len = 0;
    buf_put_byte(&index->root_key, 'r');
    buf_put_bytes(&index->root_key, prefix);
    index->depth = 0;
    index->positioned = false;
}

void index_prepare(Index *index, const Bytes *prefixes, size_t count, Arena *scratch)
{
    MapKey *keys = arena_alloc(scratch, count * sizeof *keys);
    for (size_t i = 0; i < count; i++) {
        start_path(index, prefixes[i]);
        keys[i].bytes = arena_copy(scratch, buf_bytes(&index->root_key));
    }
    map_prepare(index->pages, keys, count);
    /* map_prepare has prefetched each page's first cache lines, which hold its length. */
    const HashTable *table = &index->pages->body.ranges->table;
    for (size_t i = 0; table->count >= CACHED_PAGES && i < count; i++) {
        const Slot *slot = segment_probe(hash_table_segment(table, keys[i].hash), keys[i].hash);
        size_t size = slot->hash == keys[i].hash && slot->ref ? entry_size(slot_entry(slot)) : 0;
        for (size_t at = 2 * CACHE_LINE; at < MIN(size + CACHE_LINE, PAGE_SPLIT_SIZE);
             at += CACHE_LINE)
            __builtin_prefetch((const uint8_t *)slot_entry(slot) + at, 0, 2);
    }
}

static PathLevel *path_end(Index *index)
{
    return &index->path[index->depth - 1];
}

/*
 * Extends the path with the root if it is empty, and otherwise with the child that its last level
 * points to. Returns NULL if that page does not exist.
 */
static PathLevel *descend(Index *index)
{
    uint64_t number = ROOT;
    if (index->depth)
        number = (uint64_t)page_row(&path_end(index)->page, path_end(index)->position).weight;
    Bytes bytes;
    if (!read_page(index, number, &bytes))
        return NULL;
    index->path[index->depth++] = (PathLevel){ .number = number, .page = page_open(bytes) };
    return path_end(index);
}

/* Continues the path to the first or the last row below its end. */
static bool descend_to_edge(Index *index, bool first)
{
    for (PathLevel *level; (level = descend(index));) {
        level->position = first ? 0 : level->page.count - 1;
        if (level->page.is_leaf)
            return true;
    }
    return false;
}

/* Extends the path to the leaf where `row` belongs, at the position that page_search finds. */
static PathLevel *descend_to_row(Index *index, const IndexRow *row, bool or_equal)
{
    PathLevel *level;
    while ((level = descend(index)) && !level->page.is_leaf)
        level->position = page_search(&level->page, 1, row, false) - 1;
    if (level)
        level->position = page_search(&level->page, 0, row, or_equal);
    return level;
}

/* Moves the path to the neighbouring row. */
static bool step(Index *index, bool forward)
{
    for (; index->depth; index->depth--) {
        PathLevel *level = path_end(index);
        if (forward ? level->position + 1 < level->page.count : level->position > 0) {
            level->position = forward ? level->position + 1 : level->position - 1;
            return level->page.is_leaf || descend_to_edge(index, forward);
        }
    }
    return false;
}

static IndexRow path_row(Index *index)
{
    return page_row(&path_end(index)->page, path_end(index)->position);
}

static bool same_bytes(Bytes a, Bytes b)
{
    return (a.data == b.data && a.len == b.len) || bytes_equal(a, b);
}

static bool is_positioned_at(Index *index, Bytes prefix, const IndexRow *row)
{
    if (!index->positioned || index->epoch != index->pages->store->epoch)
        return false;
    IndexRow current = path_row(index);
    return bytes_equal(prefix, bytes_of(index->root_key.data + 1, index->root_key.len - 1)) &&
           same_bytes(current.order, row->order) && same_bytes(current.payload, row->payload);
}

static bool position(Index *index, Bytes prefix, IndexSeek seek, const IndexRow *row)
{
    if ((seek == INDEX_AFTER || seek == INDEX_BEFORE) && is_positioned_at(index, prefix, row))
        return step(index, seek == INDEX_AFTER);
    start_path(index, prefix);
    if (seek == INDEX_FIRST || seek == INDEX_LAST)
        return descend_to_edge(index, seek == INDEX_FIRST);

    /* The search ends at the answer going forward, and just past it going back. */
    PathLevel *leaf = descend_to_row(index, row, seek == INDEX_AT_OR_AFTER || seek == INDEX_BEFORE);
    if (!leaf)
        return false;
    if (seek == INDEX_BEFORE || seek == INDEX_AT_OR_BEFORE)
        return step(index, false);
    return leaf->position < leaf->page.count || step(index, true);
}

bool index_seek(Index *index, Bytes prefix, IndexSeek seek, IndexRow *row)
{
    const Store *store = index->pages->store;
    index->positioned = !store->is_cancelled && position(index, prefix, seek, row);
    index->epoch = store->epoch;
    if (index->positioned)
        *row = path_row(index);
    return index->positioned;
}

/* The shortest prefix of `high` that is greater than `low`. `low` must be less than `high`. */
static Bytes shortest_above(Bytes low, Bytes high)
{
    size_t shared = 0;
    while (shared < low.len && low.data[shared] == high.data[shared])
        shared++;
    return bytes_of(high.data, shared + 1);
}

/*
 * Makes a short branch cell that separates the rows before `position` from the rest. It is valid
 * until the next call.
 */
static IndexRow make_separator(Index *index, const IndexPage *page, size_t position)
{
    IndexRow high = page_row(page, position);
    if (page->is_leaf) {
        IndexRow low = page_row(page, position - 1);
        if (bytes_equal(low.order, high.order))
            high.payload = shortest_above(low.payload, high.payload);
        else
            high = (IndexRow){ .order = shortest_above(low.order, high.order) };
    }
    index->separator.len = 0;
    buf_put_sized(&index->separator, high.order);
    buf_put_sized(&index->separator, high.payload);
    Bytes copy = buf_bytes(&index->separator);
    high.order = take_sized(&copy);
    high.payload = take_sized(&copy);
    return high;
}

/* Whether the path leads past the last row of the whole tree. */
static bool is_appending(const Index *index)
{
    for (const PathLevel *level = index->path; level < index->path + index->depth; level++) {
        if (level->position + !level->page.is_leaf < level->page.count)
            return false;
    }
    return true;
}

/* Where to split the edited copy of the path's last page; 0 if it needs no split. */
static size_t split_position(const Index *index, const IndexPage *page)
{
    size_t least = page->is_leaf ? 1 : 2;
    if (index->edited.len <= PAGE_SPLIT_SIZE || page->count < 2 * least)
        return 0;
    /* With rows that arrive in order, splitting in the middle would leave pages half empty. */
    if (is_appending(index))
        return page->count - least;
    size_t middle = page_offset(page, page->count) / 2;
    size_t split = least;
    while (split < page->count - least && page_offset(page, split) < middle)
        split++;
    return split;
}

/* Stores the rows from `split` on as a new page, and returns the cell that leads to it. */
static IndexRow split_off(Index *index, const IndexPage *page, size_t split, uint64_t left_number)
{
    IndexRow cell = make_separator(index, page, split);
    cell.weight = (int64_t)new_page_number(index);
    page_splice(&index->half, page, 0, split, NULL);
    write_page(index, (uint64_t)cell.weight, buf_bytes(&index->half));
    page_splice(&index->half, page, split, page->count, NULL);
    write_page(index, left_number, buf_bytes(&index->half));
    return cell;
}

static void split_root(Index *index, const IndexPage *page, size_t split)
{
    IndexRow left = { .weight = (int64_t)new_page_number(index) };
    IndexRow right = split_off(index, page, split, (uint64_t)left.weight);
    IndexPage root = page_splice(&index->half, &(IndexPage){ .is_leaf = false }, 0, 0, &left);
    page_splice(&index->edited, &root, 1, 1, &right);
    write_page(index, ROOT, buf_bytes(&index->edited));
}

/* Puts `row` where the path ends, in place of `replaced` rows, and splits upward as needed. */
static void insert(Index *index, IndexRow row, size_t replaced)
{
    for (size_t at = path_end(index)->position;; replaced = 0) {
        const PathLevel *level = path_end(index);
        IndexPage page = page_splice(&index->edited, &level->page, at, at + replaced, &row);
        size_t split = split_position(index, &page);
        if (split == 0) {
            write_page(index, level->number, buf_bytes(&index->edited));
            return;
        }
        if (level->number == ROOT) {
            split_root(index, &page, split);
            return;
        }
        row = split_off(index, &page, split, level->number);
        index->depth--;
        at = path_end(index)->position + 1;
    }
}

/* While the root is a branch with one child, that child becomes the root. */
static void collapse_root(Index *index, IndexPage root)
{
    while (!root.is_leaf && root.count == 1) {
        uint64_t number = (uint64_t)page_row(&root, 0).weight;
        Bytes child;
        if (!read_page(index, number, &child))
            return;
        index->edited.len = 0;
        buf_put_bytes(&index->edited, child);
        delete_page(index, number);
        write_page(index, ROOT, buf_bytes(&index->edited));
        root = page_open(buf_bytes(&index->edited));
    }
}

/* Removes the row where the path ends, and the pages that this empties. */
static void remove_row(Index *index)
{
    for (; index->depth && path_end(index)->page.count == 1; index->depth--)
        delete_page(index, path_end(index)->number);
    if (index->depth == 0)
        return;
    const PathLevel *level = path_end(index);
    IndexPage page =
        page_splice(&index->edited, &level->page, level->position, level->position + 1, NULL);
    write_page(index, level->number, buf_bytes(&index->edited));
    if (level->number == ROOT)
        collapse_root(index, page);
}

int64_t index_add(Index *index, Bytes prefix, const IndexRow *row)
{
    start_path(index, prefix);
    const PathLevel *leaf = descend_to_row(index, row, true);
    if (!leaf) {
        index->path[0] = (PathLevel){ .number = ROOT, .page.is_leaf = true };
        index->depth = 1;
        leaf = index->path;
    }

    IndexRow sum = *row;
    bool exists = false;
    if (leaf->position < leaf->page.count) {
        IndexRow found = path_row(index);
        exists = index_row_compare(&found, row) == 0;
        sum.weight += exists ? found.weight : 0;
    }
    if (row->weight == 0)
        return sum.weight;
    if (sum.weight == 0)
        remove_row(index);
    else
        insert(index, sum, exists);
    return sum.weight;
}
