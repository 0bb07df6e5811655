/*
 * Applies changes to a join without a residual, in which rows match exactly when their keys are
 * equal.
 *
 * A row's match count is read from the first rows of its key on the other side. All the changes of
 * one key are applied together, and the other side's rows are revisited only if their row result
 * has changed. So updating a matched row never produces a NULL-padded row, even briefly.
 *
 * NOT IN is also such a join. The compared value is the row's `order`, and NULL is the empty order.
 */
#include "join_internal.h"

static bool has_order(const Side *side, Bytes key, Bytes order)
{
    IndexRow row = { .order = order };
    return index_seek(side->rows, key, INDEX_AT_OR_AFTER, &row) && bytes_equal(row.order, order);
}

/*
 * Counts the matches in `side` of a row with that key and order, but only as far as the row result
 * depends on the count.
 */
static Tally look_up(JoinOp *self, const Side *side, Bytes key, Bytes order)
{
    IndexRow first = { 0 };
    if (!index_seek(side->rows, key, INDEX_FIRST, &first))
        return (Tally){ 0 };
    if (self->join->unknown_in_range) {
        bool any_null = !order.len || !first.order.len;
        return (Tally){ .matches = order.len && has_order(side, key, order), .unknown = any_null };
    }
    Tally tally = { .matches = first.weight };
    if (self->join->kind == JOIN_SINGLE) {
        tally.sole = arena_copy(&self->op.scratch, first.payload);
        tally.matches += index_seek(side->rows, key, INDEX_AFTER, &first);
    }
    return tally;
}

static Tally pair_up(JoinOp *self, const Side *side, const Change *change)
{
    Tally tally = { 0 };
    Scan scan = { .side = other_side(self, side), .key = change->key };
    for (; join_scan_next(self, &scan); tally.matches++) {
        join_add_pair(self, side, change, &scan.row);
        if (slice_is_full(&self->pairs))
            join_send(self, &self->pairs, &self->pairs.delta);
    }
    return tally;
}

static void apply_one(JoinOp *self, const Side *side, Change *change)
{
    Tally tally = { 0 };
    if (!change->alone) {
        join_store(side, change);
        if (join_yields_pairs(self->join->kind))
            tally = pair_up(self, side, change);
        else if (side->counted)
            tally = look_up(self, other_side(self, side), change->key, change->order);
    }
    if (side->counted)
        join_put_verdict(self, side, change->payload, tally, change->weight);
}

static void revise_row(JoinOp *self, const Scan *scan, Tally before, Tally after)
{
    join_put_verdict(self, scan->side, scan->row.payload, before, -scan->row.weight);
    join_put_verdict(self, scan->side, scan->row.payload, after, scan->row.weight);
}

/*
 * After `side` has changed, updates the results of the other side's rows with that key and order.
 * Their match count was `before`.
 */
static void revise(JoinOp *self, const Side *side, Bytes key, Bytes order, Tally before)
{
    Tally after = look_up(self, side, key, order);
    if (join_same_verdict(self, before, after))
        return;
    for (Scan scan = { .side = other_side(self, side), .key = key };
         join_scan_next_at(self, &scan, order);)
        revise_row(self, &scan, before, after);
}

/*
 * `side` has gained its first NULL or lost its last, so unmatched rows switch between false and
 * unknown.
 */
static void revise_unmatched(JoinOp *self, const Side *side, Bytes key, bool had_null)
{
    for (Scan scan = { .side = other_side(self, side), .key = key }; join_scan_next(self, &scan);) {
        if (scan.row.order.len && !has_order(side, key, scan.row.order))
            revise_row(self, &scan, (Tally){ .unknown = had_null },
                       (Tally){ .unknown = !had_null });
    }
}

/* Applies changes that share a key and order, and then updates the other side's row results. */
static void apply_run(JoinOp *self, const Side *side, Change *changes, size_t count)
{
    const Bytes key = changes->key, order = changes->order, no_order = { 0 };
    bool is_null = self->join->unknown_in_range && !order.len;
    bool had_null = is_null && has_order(side, key, no_order);
    Tally before = look_up(self, side, key, order);
    Tally before_for_nulls = order.len ? look_up(self, side, key, no_order) : before;
    for (size_t i = 0; i < count; i++)
        apply_one(self, side, &changes[i]);
    revise(self, side, key, order, before);
    if (order.len)
        revise(self, side, key, no_order, before_for_nulls);
    else if (is_null && had_null != has_order(side, key, no_order))
        revise_unmatched(self, side, key, had_null);
}

static size_t run_length(const Change *changes, size_t count)
{
    size_t length = 1;
    while (length < count && !changes[length].alone &&
           bytes_equal(changes[length].key, changes->key) &&
           bytes_equal(changes[length].order, changes->order))
        length++;
    return length;
}

void join_apply_keyed(JoinOp *self, const Side *side, Change *changes, size_t count)
{
    bool revises = other_side(self, side)->counted;
    for (size_t i = 0; i < count;) {
        if (revises && !changes[i].alone) {
            size_t length = run_length(&changes[i], count - i);
            apply_run(self, side, &changes[i], length);
            i += length;
        } else {
            apply_one(self, side, &changes[i++]);
        }
    }
    join_send(self, &self->pairs, &self->pairs.delta);
}
