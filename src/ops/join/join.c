/*
 * This operator implements every kind of join.
 *
 * Each input's rows are kept in an index by the join key. A delta is joined with the current rows
 * of the other side, and is stored before the next delta arrives. So each pair is inserted by the
 * later of its two rows, and retracted by the first to be removed. The inputs may therefore change
 * in any order, and may even be the same source.
 *
 * All output other than pairs depends only on one row and its count of matches. That is called the
 * row result: the NULL-padded row of an outer join, and the whole output of semi, anti, mark and
 * single joins. The residual is the part of the condition that the key does not cover. Without a
 * residual, the match count can be read from the index (keyed.c). With one, it is stored for each
 * row (residual.c).
 */
#include "join_internal.h"

static void open_side(JoinOp *self, size_t input)
{
    const PlanNode *plan = self->op.plan;
    const Schema *schema = &plan->inputs[input]->schema;
    bool is_left = input == JOIN_LEFT_INPUT;
    JoinInput *side = &self->sides[input];
    *side = (JoinInput){ .input = input,
                         .rows = op_index(&self->op, is_left ? "left" : "right"),
                         .counted = join_counts_matches(self->join->kind, input),
                         .stored.columns = ARENA_NEW(&self->arena, Column, schema->count),
                         .columns = ARENA_NEW(&self->arena, size_t, schema->count),
                         .first = is_left ? 0 : plan->inputs[JOIN_LEFT_INPUT]->schema.count };
    if (side->counted && self->join->residual)
        side->match_counts = op_map(&self->op, is_left ? "left tallies" : "right tallies");
    for (size_t i = 0; i < schema->count; i++) {
        if (!self->join->stored[side->first + i])
            continue;
        side->columns[side->stored.count] = i;
        side->stored.columns[side->stored.count++] = schema->columns[i];
    }
}

static void join_open(Op *op)
{
    JoinOp *self = (JoinOp *)op;
    self->join = op->plan->join;
    for (size_t input = 0; input < JOIN_INPUTS; input++)
        open_side(self, input);
    join_open_slices(self);
}

static void join_close(Op *op)
{
    JoinOp *self = (JoinOp *)op;
    arena_free(&self->arena);
    arena_free(&self->pairs.bytes);
    arena_free(&self->row_results.bytes);
    buf_free(&self->encoded);
    buf_free(&self->cursor);
    buf_free(&self->match_count_key);
}

static void prepare_keys(JoinOp *self, const JoinChange *changes, size_t count)
{
    Arena *scratch = &self->op.scratch;
    Bytes *keys = arena_alloc(scratch, count * sizeof *keys);
    size_t key_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!changes[i].never_matches)
            keys[key_count++] = changes[i].key;
    }
    for (size_t input = 0; input < JOIN_INPUTS; input++)
        index_prepare(self->sides[input].rows, keys, key_count, scratch);
}

typedef struct JoinPush {
    JoinOp *self;
    const JoinInput *side;
} JoinPush;

static void join_slice(void *context, Eval *eval, size_t first)
{
    (void)first;
    JoinOp *self = ((JoinPush *)context)->self;
    const JoinInput *side = ((JoinPush *)context)->side;
    JoinChange *changes;
    size_t count = join_read(self, side, eval, &changes);
    prepare_keys(self, changes, count);
    if (self->join->residual)
        join_apply_residual(self, side, changes, count);
    else
        join_apply_keyed(self, side, changes, count);
    join_emit_slice(self, &self->row_results, &self->row_results.delta);
}

static void join_push(Op *op, size_t input, const Delta *delta)
{
    JoinOp *self = (JoinOp *)op;
    Eval eval = op_eval(op, delta);
    eval_in_slices(&eval, join_slice, &(JoinPush){ self, &self->sides[input] });
}

const OpClass op_join = {
    .size = sizeof(JoinOp),
    .open = join_open,
    .push = join_push,
    .close = join_close,
};
