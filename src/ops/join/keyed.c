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

static bool has_order(const JoinInput *side, Bytes key, Bytes order)
{
    IndexRow row = { .order = order };
    return index_seek(side->rows, key, INDEX_AT_OR_AFTER, &row) && bytes_equal(row.order, order);
}

/*
 * Counts the matches in `side` of a row with that key and order, but only as far as the row result
 * depends on the count.
 */
static MatchCount count_matches(JoinOp *self, const JoinInput *side, Bytes key, Bytes order)
{
    IndexRow first = { 0 };
    if (!index_seek(side->rows, key, INDEX_FIRST, &first))
        return (MatchCount){ 0 };
    if (self->join->unknown_in_range) {
        bool any_null = !order.len || !first.order.len;
        return (MatchCount){ .matches = order.len && has_order(side, key, order),
                             .unknown = any_null };
    }
    MatchCount match_count = { .matches = first.weight };
    if (self->join->kind == JOIN_SINGLE) {
        match_count.only_match = arena_copy(&self->op.scratch, first.payload);
        match_count.matches += index_seek(side->rows, key, INDEX_AFTER, &first);
    }
    return match_count;
}

static MatchCount emit_pairs(JoinOp *self, const JoinInput *side, const JoinChange *change)
{
    MatchCount match_count = { 0 };
    JoinScan scan = { .side = other_side(self, side), .key = change->key };
    for (; join_scan_next(self, &scan); match_count.matches++) {
        join_add_pair(self, side, change, &scan.row);
        if (slice_is_full(&self->pairs))
            join_emit_slice(self, &self->pairs, &self->pairs.delta);
    }
    return match_count;
}

static void apply_one(JoinOp *self, const JoinInput *side, JoinChange *change)
{
    MatchCount match_count = { 0 };
    if (!change->never_matches) {
        join_store(side, change);
        if (join_yields_pairs(self->join->kind))
            match_count = emit_pairs(self, side, change);
        else if (side->counted)
            match_count = count_matches(self, other_side(self, side), change->key, change->order);
    }
    if (side->counted)
        join_put_row_result(self, side, change->payload, match_count, change->weight);
}

static void replace_row_result(JoinOp *self, const JoinScan *scan, MatchCount before,
                               MatchCount after)
{
    join_put_row_result(self, scan->side, scan->row.payload, before, -scan->row.weight);
    join_put_row_result(self, scan->side, scan->row.payload, after, scan->row.weight);
}

/*
 * After `side` has changed, updates the results of the other side's rows with that key and order.
 * Their match count was `before`.
 */
static void update_row_results(JoinOp *self, const JoinInput *side, Bytes key, Bytes order,
                               MatchCount before)
{
    MatchCount after = count_matches(self, side, key, order);
    if (join_same_row_result(self, before, after))
        return;
    for (JoinScan scan = { .side = other_side(self, side), .key = key };
         join_scan_next_at(self, &scan, order);)
        replace_row_result(self, &scan, before, after);
}

/*
 * `side` has gained its first NULL or lost its last, so unmatched rows switch between false and
 * unknown.
 */
static void update_unmatched(JoinOp *self, const JoinInput *side, Bytes key, bool had_null)
{
    for (JoinScan scan = { .side = other_side(self, side), .key = key };
         join_scan_next(self, &scan);) {
        if (scan.row.order.len && !has_order(side, key, scan.row.order))
            replace_row_result(self, &scan, (MatchCount){ .unknown = had_null },
                               (MatchCount){ .unknown = !had_null });
    }
}

/* Applies changes that share a key and order, and then updates the other side's row results. */
static void apply_run(JoinOp *self, const JoinInput *side, JoinChange *changes, size_t count)
{
    const Bytes key = changes->key, order = changes->order, no_order = { 0 };
    bool is_null = self->join->unknown_in_range && !order.len;
    bool had_null = is_null && has_order(side, key, no_order);
    MatchCount before = count_matches(self, side, key, order);
    MatchCount before_for_nulls = order.len ? count_matches(self, side, key, no_order) : before;
    for (size_t i = 0; i < count; i++)
        apply_one(self, side, &changes[i]);
    update_row_results(self, side, key, order, before);
    if (order.len)
        update_row_results(self, side, key, no_order, before_for_nulls);
    else if (is_null && had_null != has_order(side, key, no_order))
        update_unmatched(self, side, key, had_null);
}

static size_t run_length(const JoinChange *changes, size_t count)
{
    size_t length = 1;
    while (length < count && !changes[length].never_matches &&
           bytes_equal(changes[length].key, changes->key) &&
           bytes_equal(changes[length].order, changes->order))
        length++;
    return length;
}

void join_apply_keyed(JoinOp *self, const JoinInput *side, JoinChange *changes, size_t count)
{
    bool updates_other_side = other_side(self, side)->counted;
    for (size_t i = 0; i < count;) {
        if (updates_other_side && !changes[i].never_matches) {
            size_t length = run_length(&changes[i], count - i);
            apply_run(self, side, &changes[i], length);
            i += length;
        } else {
            apply_one(self, side, &changes[i++]);
        }
    }
    join_emit_slice(self, &self->pairs, &self->pairs.delta);
}
