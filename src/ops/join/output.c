/* Builds a join's output, and emits it one slice at a time, however far a change fans out. */
#include "freshet/types/row.h"
#include "join_internal.h"

enum { SLICE_BYTES = 4 << 20 };

static void open_slice(JoinOp *self, JoinSlice *slice, size_t width, size_t from_pair, Value *nulls)
{
    Arena *arena = &self->arena;
    slice->delta = (Delta){ .width = width,
                            .weights = ARENA_NEW(arena, int64_t, DELTA_ROWS),
                            .columns = ARENA_NEW(arena, Value *, width) };
    for (size_t i = 0; i < width; i++) {
        bool filled = i >= from_pair || self->join->stored[i];
        slice->delta.columns[i] = filled ? ARENA_NEW(arena, Value, DELTA_ROWS) : nulls;
    }
}

void join_open_slices(JoinOp *self)
{
    const Join *join = self->join;
    Value *nulls = ARENA_NEW(&self->arena, Value, DELTA_ROWS);
    for (size_t i = 0; i < DELTA_ROWS; i++)
        nulls[i] = VALUE_NULL;
    size_t width = self->op.plan->schema.count;
    if (join->residual || join_yields_pairs(join->kind))
        open_slice(self, &self->pairs, join->pair.count, join->pair.count, nulls);
    if (join->residual)
        self->candidates = ARENA_NEW(&self->arena, CandidatePair, DELTA_ROWS);
    if (join->kind != JOIN_INNER)
        open_slice(self, &self->row_results, width, width - (join->kind == JOIN_MARK), nulls);
}

/* Sets one side's columns in the slice's next row, which then borrows from `payload`. */
static void fill(JoinSlice *slice, const JoinInput *side, Bytes payload)
{
    Value **columns = slice->delta.columns + side->first;
    for (size_t i = 0; i < side->stored.count; i++)
        columns[side->columns[i]][slice->delta.count] =
            value_decode(side->stored.columns[i].type, &payload);
}

static void pad(JoinSlice *slice, const JoinInput *side)
{
    for (size_t i = 0; i < side->stored.count; i++)
        slice->delta.columns[side->first + side->columns[i]][slice->delta.count] = VALUE_NULL;
}

Bytes join_add_pair(JoinOp *self, const JoinInput *side, const JoinChange *change,
                    const IndexRow *other)
{
    JoinSlice *slice = &self->pairs;
    Bytes copy = arena_copy(&slice->bytes, other->payload);
    slice->shared_bytes += change->payload.len;
    fill(slice, side, change->payload);
    fill(slice, other_side(self, side), copy);
    slice->delta.weights[slice->delta.count++] = change->weight * other->weight;
    return copy;
}

bool slice_is_full(const JoinSlice *slice)
{
    return slice->delta.count == DELTA_ROWS ||
           slice->bytes.size + slice->shared_bytes > SLICE_BYTES;
}

void join_emit_slice(JoinOp *self, JoinSlice *slice, const Delta *rows)
{
    op_emit(&self->op, rows);
    slice->delta.count = slice->shared_bytes = 0;
    arena_reset(&slice->bytes);
}

static void fail_multiple_matches(JoinOp *self, const JoinInput *side, Bytes payload,
                                  int64_t weight)
{
    Arena arena = { 0 };
    Value *row = ARENA_NEW(&arena, Value, side->stored.count);
    row_decode(&side->stored, payload, row);
    op_fail(&self->op, &side->stored, row, weight,
            "more than one row returned by a subquery used as an expression");
    arena_free(&arena);
}

static Value mark_of(MatchCount match_count)
{
    return !match_count.matches && match_count.unknown ? VALUE_NULL
                                                       : value_int(match_count.matches > 0);
}

void join_put_row_result(JoinOp *self, const JoinInput *side, Bytes payload, MatchCount match_count,
                         int64_t weight)
{
    JoinKind kind = self->join->kind;
    if (kind == JOIN_SINGLE && match_count.matches > 1) {
        fail_multiple_matches(self, side, payload, weight);
        return;
    }
    if (kind != JOIN_SINGLE && kind != JOIN_MARK &&
        (match_count.matches > 0) != (kind == JOIN_SEMI))
        return;

    JoinSlice *slice = &self->row_results;
    fill(slice, side, arena_copy(&slice->bytes, payload));
    if (kind == JOIN_MARK)
        slice->delta.columns[slice->delta.width - 1][slice->delta.count] = mark_of(match_count);
    else if (kind == JOIN_SINGLE && match_count.matches)
        fill(slice, other_side(self, side), arena_copy(&slice->bytes, match_count.only_match));
    else if (join_yields_right(kind))
        pad(slice, other_side(self, side));
    slice->delta.weights[slice->delta.count++] = weight;
    if (slice_is_full(slice))
        join_emit_slice(self, slice, &slice->delta);
}

bool join_same_row_result(const JoinOp *self, MatchCount a, MatchCount b)
{
    if (!a.matches || !b.matches)
        return a.matches == b.matches && !a.unknown == !b.unknown;
    if (self->join->kind != JOIN_SINGLE || (a.matches > 1 && b.matches > 1))
        return true;
    return a.matches == b.matches && bytes_equal(a.only_match, b.only_match);
}
