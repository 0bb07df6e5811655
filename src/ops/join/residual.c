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

static MapKey match_count_key(JoinOp *self, const JoinInput *side, Bytes key, Bytes order,
                              Bytes payload)
{
    self->match_count_key.len = 0;
    buf_put_bytes(&self->match_count_key, key);
    buf_put_sized(&self->match_count_key, order);
    buf_put_bytes(&self->match_count_key, payload);
    return map_key(side->match_counts, buf_bytes(&self->match_count_key));
}

static MatchCount load_match_count(const JoinInput *side, const MapKey *key, Arena *arena)
{
    MatchCount match_count = { 0 };
    Bytes stored;
    if (map_get(side->match_counts, key, &stored)) {
        match_count.matches = take_signed(&stored);
        match_count.unknown = take_signed(&stored);
        match_count.only_match = arena_copy(arena, stored);
    }
    return match_count;
}

static void save_match_count(JoinOp *self, const JoinInput *side, const MapKey *key,
                             MatchCount match_count)
{
    if (!match_count.matches && !match_count.unknown) {
        map_delete(side->match_counts, key);
        return;
    }
    self->encoded.len = 0;
    buf_put_signed(&self->encoded, match_count.matches);
    buf_put_signed(&self->encoded, match_count.unknown);
    buf_put_bytes(&self->encoded, match_count.only_match);
    map_put(side->match_counts, key, buf_bytes(&self->encoded));
}

static Bytes bytes_xor(Arena *arena, Bytes a, Bytes b)
{
    size_t len = MAX(a.len, b.len);
    uint8_t *result = arena_alloc(arena, len);
    for (size_t i = 0; i < len; i++)
        result[i] = (uint8_t)((i < a.len ? a.data[i] : 0) ^ (i < b.len ? b.data[i] : 0));
    return bytes_of(result, len);
}

static void count_match(MatchCount *match_count, Value outcome, int64_t weight)
{
    *(outcome.null ? &match_count->unknown : &match_count->matches) += weight;
}

/* Updates the candidate's stored row, which has gained or lost matches. */
static void update_row_results(JoinOp *self, const JoinInput *side, const CandidatePair *candidate,
                               Value outcome)
{
    const JoinChange *change = candidate->change;
    const IndexRow *row = &candidate->other;
    Arena *arena = &self->pairs.bytes;
    MapKey key = match_count_key(self, side, change->key, row->order, row->payload);
    MatchCount before = load_match_count(side, &key, arena), after = before;
    count_match(&after, outcome, change->weight);
    if (self->join->kind == JOIN_SINGLE && change->weight % 2)
        after.only_match = bytes_xor(arena, before.only_match, change->payload);
    save_match_count(self, side, &key, after);
    if (!join_same_row_result(self, before, after)) {
        join_put_row_result(self, side, row->payload, before, -row->weight);
        join_put_row_result(self, side, row->payload, after, row->weight);
    }
}

/*
 * Adds a match to the count of a changed row. Its `only_match` is a private copy in the scratch
 * arena, so it can be changed in place.
 */
static void count_own_match(JoinOp *self, const CandidatePair *candidate, Value outcome)
{
    MatchCount *match_count = &candidate->change->match_count;
    Bytes payload = candidate->other.payload;
    count_match(match_count, outcome, candidate->other.weight);
    if (self->join->kind != JOIN_SINGLE || candidate->other.weight % 2 == 0)
        return;
    if (payload.len > match_count->only_match.len) {
        match_count->only_match = bytes_xor(&self->op.scratch, match_count->only_match, payload);
        return;
    }
    for (size_t i = 0; i < payload.len; i++)
        ((uint8_t *)match_count->only_match.data)[i] ^= payload.data[i];
}

static void fail_pair(JoinOp *self, size_t index, const char *message)
{
    const Delta *pairs = &self->pairs.delta;
    Value *row = ARENA_NEW(&self->pairs.bytes, Value, pairs->width);
    delta_get(pairs, index, row);
    op_fail(&self->op, &self->join->pair, row, pairs->weights[index], message);
}

/* The residual's outcome for each pair of a slice. The arrays are in the slice's arena. */
typedef struct PairOutcomes {
    JoinOp *self;
    Value *values;
    const char **failures; /* NULL if no pair has failed */
} PairOutcomes;

static void evaluate_some_pairs(void *context, Eval *eval, size_t first)
{
    PairOutcomes *outcomes = context;
    const Value *values = expr_eval(eval, outcomes->self->join->residual);
    for (size_t i = 0; i < eval->input->count && !eval->is_stopped; i++) {
        outcomes->values[first + i] = values[i];
        if (eval->failures && eval->failures[i])
            outcomes->failures[first + i] =
                arena_strdup(&outcomes->self->pairs.bytes, eval->failures[i]);
    }
}

/*
 * The pairs live in the arena of the first attempt, so it cannot be reset between slices. If they
 * need slices, those get an arena of their own. Returns false if the table is cancelled.
 */
static bool evaluate_pairs(JoinOp *self, PairOutcomes *out)
{
    JoinSlice *slice = &self->pairs;
    Eval eval = op_eval(&self->op, &slice->delta);
    eval.arena = &slice->bytes;
    eval.max_bytes = slice->bytes.size + EVAL_SLICE_BYTES;
    *out = (PairOutcomes){ self, expr_eval(&eval, self->join->residual), NULL };
    out->failures = eval.failures;
    if (!eval.is_too_large)
        return !eval.is_stopped;

    out->values = ARENA_NEW(&slice->bytes, Value, slice->delta.count);
    out->failures = ARENA_NEW(&slice->bytes, const char *, slice->delta.count);
    Arena arena = { 0 };
    eval = op_eval(&self->op, &slice->delta);
    eval.arena = &arena;
    bool ok = eval_in_slices(&eval, evaluate_some_pairs, out);
    arena_free(&arena);
    return ok;
}

static void test_pairs(JoinOp *self, const JoinInput *side)
{
    JoinSlice *slice = &self->pairs;
    if (slice->delta.count == 0)
        return;
    const JoinInput *other = other_side(self, side);
    PairOutcomes tested;
    if (!evaluate_pairs(self, &tested))
        slice->delta.count = 0;
    const Value *outcomes = tested.values;
    uint32_t *matched = arena_alloc(&slice->bytes, slice->delta.count * sizeof *matched);
    size_t count = 0;
    for (size_t i = 0; i < slice->delta.count; i++) {
        if (tested.failures && tested.failures[i]) {
            fail_pair(self, i, tested.failures[i]);
            continue;
        }
        if (outcomes[i].null ? self->join->kind != JOIN_MARK : !outcomes[i].i)
            continue;
        if (side->counted)
            count_own_match(self, &self->candidates[i], outcomes[i]);
        if (other->counted)
            update_row_results(self, other, &self->candidates[i], outcomes[i]);
        if (join_yields_pairs(self->join->kind))
            matched[count++] = (uint32_t)i;
    }
    Delta rows = count == slice->delta.count
                     ? slice->delta
                     : delta_select(&slice->bytes, &slice->delta, matched, count);
    join_emit_slice(self, slice, &rows);
}

static void find_candidates(JoinOp *self, const JoinInput *side, JoinChange *change)
{
    if (change->never_matches)
        return;
    join_store(side, change);
    JoinScan scan = {
        .side = other_side(self, side), .key = change->key, .low = change->low, .high = change->high
    };
    while (join_scan_next(self, &scan)) {
        CandidatePair *candidate = &self->candidates[self->pairs.delta.count];
        *candidate = (CandidatePair){ change, scan.row };
        candidate->other.order = arena_copy(&self->pairs.bytes, scan.row.order);
        candidate->other.payload = join_add_pair(self, side, change, &scan.row);
        if (slice_is_full(&self->pairs))
            test_pairs(self, side);
    }
}

static void finish_change(JoinOp *self, const JoinInput *side, const JoinChange *change)
{
    join_put_row_result(self, side, change->payload, change->match_count, change->weight);
    if (change->never_matches)
        return;
    MapKey key = match_count_key(self, side, change->key, change->order, change->payload);
    save_match_count(self, side, &key,
                     change->still_stored ? change->match_count : (MatchCount){ 0 });
}

void join_apply_residual(JoinOp *self, const JoinInput *side, JoinChange *changes, size_t count)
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
        finish_change(self, side, &changes[i]);
}
