/* Reads a join's rows: the changes in an input delta, and the stored rows in one side's index. */
#include <stdlib.h>

#include "freshet/types/row.h"
#include "join_internal.h"

static void read_payloads(JoinOp *self, const JoinInput *side, const Delta *delta,
                          JoinChange *changes)
{
    for (size_t row = 0; row < delta->count; row++) {
        self->encoded.len = 0;
        for (size_t i = 0; i < side->stored.count; i++)
            value_encode(side->stored.columns[i].type, delta->columns[side->columns[i]][row],
                         &self->encoded);
        changes[row] =
            (JoinChange){ .weight = delta->weights[row],
                          .payload = arena_copy(&self->op.scratch, buf_bytes(&self->encoded)) };
    }
}

static void read_keys(JoinOp *self, const JoinInput *side, Eval *eval, JoinChange *changes)
{
    const Join *join = self->join;
    const Value **values = ARENA_NEW(&self->op.scratch, const Value *, join->key_count);
    for (size_t i = 0; i < join->key_count; i++)
        values[i] = expr_eval(eval, join->keys[i].sides[side->input]);
    for (size_t row = 0; row < eval->input->count && !eval->is_stopped; row++) {
        self->encoded.len = 0;
        for (size_t i = 0; i < join->key_count; i++) {
            key_encode(join->keys[i].sides[side->input]->type, values[i][row], &self->encoded);
            changes[row].never_matches |= values[i][row].null && !join->keys[i].null_safe;
        }
        changes[row].key = arena_copy(&self->op.scratch, buf_bytes(&self->encoded));
    }
}

static void read_ranges(JoinOp *self, const JoinInput *side, Eval *eval, JoinChange *changes)
{
    const JoinRange *range = &self->join->ranges[side->input];
    const Expr *exprs[] = { range->order, range->low, range->high };
    const Value *values[COUNT_OF(exprs)] = { 0 };
    for (size_t i = 0; i < COUNT_OF(exprs); i++) {
        if (exprs[i])
            values[i] = i > 0 && exprs[i] == exprs[0] ? values[0] : expr_eval(eval, exprs[i]);
    }
    for (size_t row = 0; row < eval->input->count && !eval->is_stopped; row++) {
        /*
         * A row whose range expression failed gets no range, so it is paired with every row of its
         * key. The residual then raises the error for the pairs that reach that expression.
         */
        if (eval->failures && eval->failures[row])
            continue;
        bool any_null = false;
        for (size_t i = 0; i < COUNT_OF(exprs); i++)
            any_null |= values[i] && values[i][row].null;
        JoinChange *change = &changes[row];
        change->never_matches |= any_null && !self->join->unknown_in_range;
        Bytes *forms[] = { &change->order, &change->low, &change->high };
        for (size_t i = 0; !any_null && i < COUNT_OF(exprs); i++) {
            if (!values[i])
                continue;
            self->encoded.len = 0;
            Type type = exprs[i]->type;
            type.collation = self->join->range_collation;
            key_encode_ordered(type, values[i][row], (KeyOrder){ 0 }, &self->encoded);
            *forms[i] = arena_copy(&self->op.scratch, buf_bytes(&self->encoded));
        }
    }
}

static void remove_failed_rows(JoinOp *self, const JoinInput *side, const Eval *eval,
                               JoinChange *changes)
{
    if (!eval->failures)
        return;
    Value *values = ARENA_NEW(&self->op.scratch, Value, eval->input->width);
    for (size_t row = 0; row < eval->input->count; row++) {
        if (!eval->failures[row])
            continue;
        delta_get(eval->input, row, values);
        op_fail(&self->op, &self->op.plan->inputs[side->input]->schema, values, changes[row].weight,
                eval->failures[row]);
        changes[row].weight = 0;
    }
}

static int compare_changes(const void *first, const void *second)
{
    const JoinChange *a = first, *b = second;
    int order = a->never_matches - b->never_matches;
    order = order ? order : bytes_compare(a->key, b->key);
    order = order ? order : bytes_compare(a->order, b->order);
    return order ? order : bytes_compare(a->payload, b->payload);
}

/* Merges equal neighbours, such as the two halves of an update to a column that is not stored. */
static size_t consolidate(JoinChange *changes, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && compare_changes(&changes[kept - 1], &changes[i]) == 0)
            changes[kept - 1].weight += changes[i].weight;
        else
            changes[kept++] = changes[i];
        kept -= changes[kept - 1].weight == 0;
    }
    return kept;
}

size_t join_read(JoinOp *self, const JoinInput *side, Eval *eval, JoinChange **changes)
{
    const Delta *delta = eval->input;
    *changes = arena_alloc(&self->op.scratch, delta->count * sizeof **changes);
    read_payloads(self, side, delta, *changes);
    Eval ranges = *eval;
    read_keys(self, side, eval, *changes);
    if (self->join->ranges[side->input].order)
        read_ranges(self, side, self->join->residual ? &ranges : eval, *changes);
    eval->is_stopped |= ranges.is_stopped;
    eval->is_too_large |= ranges.is_too_large;
    if (eval->is_stopped)
        return 0;
    remove_failed_rows(self, side, eval, *changes);
    /* Each row has one net change, so no order can retract a row before it is inserted. */
    if (other_side(self, side)->counted)
        qsort(*changes, delta->count, sizeof **changes, compare_changes);
    return consolidate(*changes, delta->count);
}

static bool advance(JoinScan *scan, Bytes from)
{
    IndexSeek seek = scan->started ? INDEX_AFTER : from.len ? INDEX_AT_OR_AFTER : INDEX_FIRST;
    if (!scan->started)
        scan->row = (IndexRow){ .order = from };
    scan->started = true;
    return index_seek(scan->side->rows, scan->key, seek, &scan->row);
}

/* One change can fan out without limit, so this copies the row and then lets the store evict. */
static void copy_row_and_allow_eviction(JoinOp *self, IndexRow *row)
{
    self->cursor.len = 0;
    buf_put_bytes(&self->cursor, row->order);
    buf_put_bytes(&self->cursor, row->payload);
    row->payload = buf_bytes(&self->cursor);
    row->order = take_bytes(&row->payload, row->order.len);
    op_allow_eviction(&self->op);
}

bool join_scan_next(JoinOp *self, JoinScan *scan)
{
    IndexRow *row = &scan->row;
    if (!advance(scan, (Bytes){ 0 }))
        return false;
    if (row->order.len && bytes_compare(row->order, scan->low) < 0) {
        scan->started = false;
        if (!advance(scan, scan->low))
            return false;
    }
    if (scan->high.len && bytes_compare(row->order, scan->high) > 0)
        return false;
    copy_row_and_allow_eviction(self, row);
    return true;
}

bool join_scan_next_at(JoinOp *self, JoinScan *scan, Bytes order)
{
    if (!advance(scan, order) || !bytes_equal(scan->row.order, order))
        return false;
    copy_row_and_allow_eviction(self, &scan->row);
    return true;
}
