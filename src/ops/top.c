/*
 * This operator implements TopN, deduplication, LIMIT and OFFSET: it outputs the rows whose rank
 * lies between two bounds.
 *
 * Every row is kept in order, since any may enter the output. No rank is stored. Instead a
 * partition has a cut for each bound: a position in the order, and the count of what lies before
 * it. A change beyond a cut costs one comparison. A change before it alters the count, and the cut
 * then steps over its neighbours until the count is right again. So the cost depends on neither
 * bound:
 *
 *   top 2      a b | c d       insert A:   A a b | c d       A a | b c d, which retracts b
 *
 * At every moment, the output is the rows before CUT_LAST and not before CUT_SKIPPED. If the query
 * needs the ranks themselves, the planner puts a window operator above this one.
 *
 * Under rank and dense_rank, a cut steps over whole groups of peers. Updating a leading row could
 * let a huge group in and then push it out again, so those cuts move only at the flush.
 */
#include "freshet/ops/bag.h"
#include "ordering.h"
#include "output_buffer.h"

enum { CUT_SKIPPED, CUT_LAST, CUT_COUNT };

#define ALL_COPIES INT64_MAX

typedef struct TopCut {
    int64_t limit;
    int64_t count; /* of the rows before it; under dense_rank, of the groups */
    /* Before the cut lie all lesser rows, and `weight` copies of this row or of its peers. */
    IndexRow boundary;
    Buf boundary_bytes; /* owns the boundary's bytes */
} TopCut;

typedef struct TopOp {
    Op op;
    const TopPlan *plan;
    bool by_peers;
    Index *rows;
    Map *stored_cuts;
    /* With `by_peers`: maps (cut, partition, peers) to the size of a group before the cut. */
    Map *sizes;
    DirtyPartitions dirty;
    OutputBuffer output;
    MapKey partition;       /* the current partition */
    TopCut cuts[CUT_COUNT]; /* its cuts */
    bool moved;             /* whether they differ from the stored cuts */
    Buf encoded, key, scratch;
} TopOp;

static void top_open(Op *op)
{
    TopOp *self = (TopOp *)op;
    self->plan = &op->plan->top;
    self->by_peers = self->plan->ranking != WINDOW_ROW_NUMBER;
    self->rows = op_index(op, "rows");
    self->stored_cuts = op_map(op, "cuts");
    if (self->by_peers) {
        self->sizes = op_map(op, "sizes");
        self->dirty.index = op_index(op, "agenda");
    }
    self->output.op = op;
    self->cuts[CUT_SKIPPED].limit = self->plan->skipped;
    self->cuts[CUT_LAST].limit = self->plan->last;
}

static void top_close(Op *op)
{
    TopOp *self = (TopOp *)op;
    for (size_t i = 0; i < CUT_COUNT; i++)
        buf_free(&self->cuts[i].boundary_bytes);
    dirty_partitions_free(&self->dirty);
    output_buffer_free(&self->output);
    buf_free(&self->encoded);
    buf_free(&self->key);
    buf_free(&self->scratch);
}

/* The cuts borrow from the map. A cut that is all zeros lies before every row. */
static void load_cuts(TopOp *self, MapKey partition)
{
    Bytes stored;
    if (!map_get(self->stored_cuts, &partition, &stored))
        stored = (Bytes){ 0 };
    for (TopCut *cut = self->cuts + (self->plan->skipped == 0); cut < self->cuts + CUT_COUNT;
         cut++) {
        cut->count = take_signed(&stored);
        cut->boundary.weight = take_signed(&stored);
        cut->boundary.order = take_sized(&stored);
        cut->boundary.payload = take_sized(&stored);
    }
    self->partition = partition;
    self->moved = false;
}

static void save_cuts(TopOp *self)
{
    if (!self->moved)
        return;
    Buf *out = &self->scratch;
    out->len = 0;
    for (TopCut *cut = self->cuts + (self->plan->skipped == 0); cut < self->cuts + CUT_COUNT;
         cut++) {
        buf_put_signed(out, cut->count);
        buf_put_signed(out, cut->boundary.weight);
        buf_put_sized(out, cut->boundary.order);
        buf_put_sized(out, cut->boundary.payload);
    }
    map_put(self->stored_cuts, &self->partition, buf_bytes(out));
}

static int compare_with_boundary(const TopOp *self, const TopCut *cut, const IndexRow *row)
{
    int order = bytes_compare(row->order, cut->boundary.order);
    return order || self->by_peers ? order : bytes_compare(row->payload, cut->boundary.payload);
}

/* How many of a row's `copies` are before the cut. */
static int64_t copies_before(const TopOp *self, const TopCut *cut, const IndexRow *row,
                             int64_t copies)
{
    int order = compare_with_boundary(self, cut, row);
    return order < 0 ? copies : order == 0 ? MIN(copies, cut->boundary.weight) : 0;
}

static int64_t copies_in_output(const TopOp *self, const IndexRow *row, int64_t copies)
{
    int64_t in_output = copies_before(self, &self->cuts[CUT_LAST], row, copies);
    if (in_output && self->plan->skipped)
        in_output -= copies_before(self, &self->cuts[CUT_SKIPPED], row, copies);
    return MAX(in_output, 0);
}

/* Emits the change in output when the row's copies before `cut` go from `had` to `has`. */
static void emit_crossing(TopOp *self, const TopCut *cut, const IndexRow *row, int64_t had,
                          int64_t has)
{
    bool is_last = cut == &self->cuts[CUT_LAST];
    int64_t other = copies_before(self, &self->cuts[!is_last], row, row->weight);
    int64_t change =
        is_last ? MAX(has, other) - MAX(had, other) : MIN(had, other) - MIN(has, other);
    output_buffer_put(&self->output, row->payload, (Bytes){ 0 }, change);
}

static void set_boundary(TopOp *self, TopCut *cut, IndexRow boundary)
{
    index_row_copy(&boundary, &cut->boundary_bytes);
    cut->boundary = boundary;
    self->moved = true;
}

/* Moves the cut over single rows, ahead or back as `direction` says, while its count is wrong. */
static void move_by_rows(TopOp *self, TopCut *cut, int direction)
{
    IndexRow row = cut->boundary;
    IndexSeek seek = direction > 0 ? INDEX_AT_OR_AFTER : INDEX_AT_OR_BEFORE;
    while ((cut->limit - cut->count) * direction > 0 &&
           index_seek(self->rows, self->partition.bytes, seek, &row)) {
        seek = direction > 0 ? INDEX_AFTER : INDEX_BEFORE;
        int64_t had = copies_before(self, cut, &row, row.weight);
        int64_t lacking = cut->limit - cut->count;
        int64_t has = had + (direction > 0 ? MIN(row.weight - had, lacking) : MAX(-had, lacking));
        if (has == had)
            continue;
        emit_crossing(self, cut, &row, had, has);
        cut->count += has - had;
        set_boundary(self, cut, (IndexRow){ row.order, row.payload, has });
    }
}

/* Adds to the size of a group that is before the cut, and returns its old size. */
static int64_t resize_group(TopOp *self, const TopCut *cut, Bytes peers, int64_t change)
{
    self->key.len = 0;
    buf_put_byte(&self->key, (uint8_t)(cut - self->cuts));
    buf_put_bytes(&self->key, self->partition.bytes);
    buf_put_bytes(&self->key, peers);
    MapKey key = map_key(self->sizes, buf_bytes(&self->key));
    return count_add_stored(self->sizes, &key, change, &self->scratch);
}

/* How many ranks a group of that size uses up. */
static int64_t ranks_taken(const TopOp *self, int64_t size)
{
    return self->plan->ranking == WINDOW_DENSE_RANK ? size > 0 : size;
}

/* The nearest row on one side of a cut that lies between groups. */
static bool seek_beside(TopOp *self, const TopCut *cut, IndexSeek seek, IndexRow *row)
{
    self->key.len = 0;
    buf_put_bytes(&self->key, cut->boundary.order);
    if (cut->boundary.weight)
        buf_put_byte(&self->key, 0); /* no key is a prefix of another, so this passes the group */
    *row = (IndexRow){ .order = buf_bytes(&self->key) };
    return index_seek(self->rows, self->partition.bytes, seek, row);
}

/* Moves the cut over the group that `row` begins or, going back, ends. Returns its size. */
static int64_t cross_group(TopOp *self, TopCut *cut, IndexRow row, bool ahead)
{
    set_boundary(self, cut, (IndexRow){ .order = row.order, .weight = ahead ? ALL_COPIES : 0 });
    int64_t size = 0;
    do {
        emit_crossing(self, cut, &row, ahead ? 0 : row.weight, ahead ? row.weight : 0);
        size += row.weight;
        index_row_copy(&row, &self->encoded);
        op_allow_eviction(&self->op);
    } while (
        index_seek(self->rows, self->partition.bytes, ahead ? INDEX_AFTER : INDEX_BEFORE, &row) &&
        bytes_equal(row.order, cut->boundary.order));
    return size;
}

/* A group belongs before the cut if the groups before it leave a rank free. */
static void move_by_groups(TopOp *self, TopCut *cut, int direction)
{
    IndexRow row;
    while (direction > 0 && cut->count < cut->limit &&
           seek_beside(self, cut, INDEX_AT_OR_AFTER, &row)) {
        int64_t size = cross_group(self, cut, row, true);
        resize_group(self, cut, cut->boundary.order, size);
        cut->count += ranks_taken(self, size);
    }
    while (direction < 0 && cut->count > cut->limit && seek_beside(self, cut, INDEX_BEFORE, &row)) {
        int64_t size = resize_group(self, cut, row.order, 0);
        if (cut->count - ranks_taken(self, size) < cut->limit)
            break;
        cross_group(self, cut, row, false);
        resize_group(self, cut, cut->boundary.order, -size);
        cut->count -= ranks_taken(self, size);
    }
}

/*
 * Moves both cuts until their counts are right. The moves that shrink the output go first, so that
 * a row which only passes between the cuts is never emitted.
 */
static void move_cuts(TopOp *self)
{
    void (*move)(TopOp *, TopCut *, int) = self->by_peers ? move_by_groups : move_by_rows;
    move(self, &self->cuts[CUT_SKIPPED], 1);
    move(self, &self->cuts[CUT_LAST], -1);
    move(self, &self->cuts[CUT_LAST], 1);
    move(self, &self->cuts[CUT_SKIPPED], -1);
    if (self->cuts[CUT_LAST].count == 0)
        map_delete(self->stored_cuts, &self->partition);
    else
        save_cuts(self);
}

/* Updates the cut's count for a change to a row, of which there are now `copies`. */
static void count_change(TopOp *self, TopCut *cut, const IndexRow *change, int64_t copies)
{
    int64_t has = copies_before(self, cut, change, copies);
    int64_t gain = has - copies_before(self, cut, change, copies - change->weight);
    if (gain == 0)
        return;
    self->moved = true;
    if (self->by_peers) {
        int64_t size = resize_group(self, cut, change->order, gain);
        gain = ranks_taken(self, size + gain) - ranks_taken(self, size);
    }
    cut->count += gain;
}

static void apply_change(TopOp *self, const IndexRow *change)
{
    int64_t copies = index_add(self->rows, self->partition.bytes, change);
    TopCut *last = &self->cuts[CUT_LAST];
    if (last->count >= last->limit && !self->plan->skipped &&
        compare_with_boundary(self, last, change) > 0)
        return;

    output_buffer_put(&self->output, change->payload, (Bytes){ 0 },
                      copies_in_output(self, change, copies) -
                          copies_in_output(self, change, copies - change->weight));
    count_change(self, &self->cuts[CUT_SKIPPED], change, copies);
    count_change(self, last, change, copies);
    if (!self->by_peers) {
        move_cuts(self);
    } else if (self->moved || last->count < last->limit) {
        save_cuts(self);
        dirty_partitions_add(&self->dirty, self->partition.bytes);
    }
}

static void top_push(Op *op, size_t input, const Delta *delta)
{
    (void)input;
    TopOp *self = (TopOp *)op;
    const Ordering *ordering = &self->plan->ordering;
    Buf *encoded = &self->encoded;
    const Bytes *prefixes = ordering_partitions(op, ordering, delta, encoded);
    MapKey *partitions = arena_alloc(&op->scratch, delta->count * sizeof *partitions);
    for (size_t row = 0; row < delta->count; row++)
        partitions[row].bytes = prefixes[row];
    map_prepare(self->stored_cuts, partitions, delta->count);
    index_prepare(self->rows, prefixes, delta->count, &op->scratch);

    for (size_t row = 0; row < delta->count; row++) {
        encoded->len = 0;
        ordering_put_keys(op, ordering->keys, ordering->key_count, delta, row, encoded);
        size_t order_len = encoded->len;
        delta_encode(delta, &op->plan->schema, row, encoded);
        IndexRow change = { .payload = buf_bytes(encoded), .weight = delta->weights[row] };
        change.order = take_bytes(&change.payload, order_len);
        load_cuts(self, partitions[row]);
        apply_change(self, &change);
    }
    output_buffer_emit(&self->output);
}

static void top_flush(Op *op)
{
    TopOp *self = (TopOp *)op;
    for (Bytes partition; self->by_peers && dirty_partitions_take(&self->dirty, &partition);) {
        load_cuts(self, map_key(self->stored_cuts, partition));
        for (size_t i = self->plan->skipped == 0; i < CUT_COUNT; i++)
            index_row_copy(&self->cuts[i].boundary, &self->cuts[i].boundary_bytes);
        move_cuts(self);
        op_allow_eviction(op);
    }
    output_buffer_emit(&self->output);
}

const OpClass op_top = {
    .size = sizeof(TopOp),
    .open = top_open,
    .push = top_push,
    .flush = top_flush,
    .close = top_close,
};
