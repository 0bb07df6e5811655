/*
 * Applies changes to a join with a residual, which is tested on one slice of candidate pairs at a
 * time. A pair on which the residual raises an error is a failing row, and does not match.
 *
 * Rows with the same key can have different matches here, so a `counted` side stores a MatchCount
 * for each row. A change adjusts the counts of the rows that it is paired with, and reads no
 * others. `only_match` is the XOR of the payloads of all matches, so when one match is left it is
 * that match's payload.
 */
#include "join_internal.h"

static MapKey tally_key(JoinOp *self, const Side *side, Bytes key, Bytes order, Bytes payload)
{
    self->tally_key.len = 0;
    buf_put_bytes(&self->tally_key, key);
    buf_put_sized(&self->tally_key, order);
    buf_put_bytes(&self->tally_key, payload);
    return map_key(side->tallies, buf_bytes(&self->tally_key));
}

static Tally load_tally(const Side *side, const MapKey *key, Arena *arena)
{
    Tally tally = { 0 };
    Bytes stored;
    if (map_get(side->tallies, key, &stored)) {
        tally.matches = take_signed(&stored);
        tally.unknown = take_signed(&stored);
        tally.sole = arena_copy(arena, stored);
    }
    return tally;
}

static void save_tally(JoinOp *self, const Side *side, const MapKey *key, Tally tally)
{
    if (!tally.matches && !tally.unknown) {
        map_delete(side->tallies, key);
        return;
    }
    self->encoded.len = 0;
    buf_put_signed(&self->encoded, tally.matches);
    buf_put_signed(&self->encoded, tally.unknown);
    buf_put_bytes(&self->encoded, tally.sole);
    map_put(side->tallies, key, buf_bytes(&self->encoded));
}

static Bytes bytes_xor(Arena *arena, Bytes a, Bytes b)
{
    size_t len = MAX(a.len, b.len);
    uint8_t *result = arena_alloc(arena, len);
    for (size_t i = 0; i < len; i++)
        result[i] = (uint8_t)((i < a.len ? a.data[i] : 0) ^ (i < b.len ? b.data[i] : 0));
    return bytes_of(result, len);
}

static void count_match(Tally *tally, Value outcome, int64_t weight)
{
    *(outcome.null ? &tally->unknown : &tally->matches) += weight;
}

/* Updates the candidate's stored row, which has gained or lost matches. */
static void revise(JoinOp *self, const Side *side, const Candidate *candidate, Value outcome)
{
    const Change *change = candidate->change;
    const IndexRow *row = &candidate->other;
    Arena *arena = &self->pairs.bytes;
    MapKey key = tally_key(self, side, change->key, row->order, row->payload);
    Tally before = load_tally(side, &key, arena), after = before;
    count_match(&after, outcome, change->weight);
    if (self->join->kind == JOIN_SINGLE && change->weight % 2)
        after.sole = bytes_xor(arena, before.sole, change->payload);
    save_tally(self, side, &key, after);
    if (!join_same_verdict(self, before, after)) {
        join_put_verdict(self, side, row->payload, before, -row->weight);
        join_put_verdict(self, side, row->payload, after, row->weight);
    }
}

/*
 * Adds a match to the count of a changed row. Its `only_match` is a private copy in the scratch
 * arena, so it can be changed in place.
 */
static void gather(JoinOp *self, const Candidate *candidate, Value outcome)
{
    Tally *tally = &candidate->change->tally;
    Bytes payload = candidate->other.payload;
    count_match(tally, outcome, candidate->other.weight);
    if (self->join->kind != JOIN_SINGLE || candidate->other.weight % 2 == 0)
        return;
    if (payload.len > tally->sole.len) {
        tally->sole = bytes_xor(&self->op.scratch, tally->sole, payload);
        return;
    }
    for (size_t i = 0; i < payload.len; i++)
        ((uint8_t *)tally->sole.data)[i] ^= payload.data[i];
}

static void fail_pair(JoinOp *self, size_t index, const char *message)
{
    const Delta *pairs = &self->pairs.delta;
    Value *row = ARENA_NEW(&self->pairs.bytes, Value, pairs->width);
    delta_get(pairs, index, row);
    op_fail(&self->op, &self->join->pair, row, pairs->weights[index], message);
}

static void test_pairs(JoinOp *self, const Side *side)
{
    Slice *slice = &self->pairs;
    if (slice->delta.count == 0)
        return;
    const Side *other = other_side(self, side);
    Eval eval = op_eval(&self->op, &slice->delta);
    eval.arena = &slice->bytes;
    const Value *outcomes = expr_eval(&eval, self->join->residual);
    uint32_t *matched = arena_alloc(&slice->bytes, slice->delta.count * sizeof *matched);
    size_t count = 0;
    for (size_t i = 0; i < slice->delta.count; i++) {
        if (eval.failures && eval.failures[i]) {
            fail_pair(self, i, eval.failures[i]);
            continue;
        }
        if (outcomes[i].null ? self->join->kind != JOIN_MARK : !outcomes[i].i)
            continue;
        if (side->counted)
            gather(self, &self->candidates[i], outcomes[i]);
        if (other->counted)
            revise(self, other, &self->candidates[i], outcomes[i]);
        if (join_yields_pairs(self->join->kind))
            matched[count++] = (uint32_t)i;
    }
    Delta rows = count == slice->delta.count
                     ? slice->delta
                     : delta_select(&slice->bytes, &slice->delta, matched, count);
    join_send(self, slice, &rows);
}

static void find_candidates(JoinOp *self, const Side *side, Change *change)
{
    if (change->alone)
        return;
    join_store(side, change);
    Scan scan = {
        .side = other_side(self, side), .key = change->key, .low = change->low, .high = change->high
    };
    while (join_scan_next(self, &scan)) {
        Candidate *candidate = &self->candidates[self->pairs.delta.count];
        *candidate = (Candidate){ change, scan.row };
        candidate->other.order = arena_copy(&self->pairs.bytes, scan.row.order);
        candidate->other.payload = join_add_pair(self, side, change, &scan.row);
        if (slice_is_full(&self->pairs))
            test_pairs(self, side);
    }
}

static void settle(JoinOp *self, const Side *side, const Change *change)
{
    join_put_verdict(self, side, change->payload, change->tally, change->weight);
    if (change->alone)
        return;
    MapKey key = tally_key(self, side, change->key, change->order, change->payload);
    save_tally(self, side, &key, change->stays ? change->tally : (Tally){ 0 });
}

void join_apply_residual(JoinOp *self, const Side *side, Change *changes, size_t count)
{
    /*
     * An update's new row goes first, so that no match count drops to zero in between. In a single
     * join it goes last, because two matches would be an error.
     */
    bool in_two_passes = other_side(self, side)->counted;
    bool insertions_first = self->join->kind != JOIN_SINGLE;
    for (size_t i = 0; i < count; i++) {
        if (!in_two_passes || (changes[i].weight > 0) == insertions_first)
            find_candidates(self, side, &changes[i]);
    }
    for (size_t i = 0; in_two_passes && i < count; i++) {
        if ((changes[i].weight > 0) != insertions_first)
            find_candidates(self, side, &changes[i]);
    }
    test_pairs(self, side);
    for (size_t i = 0; side->counted && i < count; i++)
        settle(self, side, &changes[i]);
}
