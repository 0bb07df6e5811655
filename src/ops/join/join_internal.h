/* Declares what the files of the join operator share. join.c explains the algorithm. */
#pragma once

#include "freshet/ops/op.h"
#include "freshet/state/index.h"
#include "freshet/state/map.h"

/* One input of the join. A row's payload is its stored columns, encoded with value_encode. */
typedef struct JoinInput {
    size_t input;
    Index *rows;       /* maps a key to rows of (order, payload) */
    Map *match_counts; /* with a residual: maps (key, order, payload) to a non-zero MatchCount */
    bool counted;      /* its rows' output depends on how many matches they have */
    Schema stored;
    size_t *columns; /* for each stored column, its index in the input */
    size_t first;    /* where the input's columns start in a pair */
} JoinInput;

/* Counts the rows of the other side that match one row. */
typedef struct MatchCount {
    int64_t matches;
    int64_t unknown;  /* pairs on which a mark join's condition is NULL */
    Bytes only_match; /* in a single join with one match: its payload, perhaps padded with zeros */
} MatchCount;

/*
 * A row of an input delta. An empty `order` sorts first and lies within every range; in a join
 * without ranges, every row has an empty order. An empty `low` or `high` means no bound.
 */
typedef struct JoinChange {
    Bytes key, order, payload;
    Bytes low, high;
    int64_t weight;
    bool never_matches;     /* a NULL keeps it from ever matching, so it is not stored */
    bool still_stored;      /* the index still holds copies of the row after this change */
    MatchCount match_count; /* accumulated while the residual is tested */
} JoinChange;

/* Output rows that wait to be emitted. All columns that are not stored share one array of NULLs. */
typedef struct JoinSlice {
    Delta delta;
    Arena bytes;
    size_t shared_bytes; /* those that its rows borrow from changes, counted for each row */
} JoinSlice;

/* A pair on which the residual has yet to be tested. Its bytes are in the slice. */
typedef struct CandidatePair {
    JoinChange *change;
    IndexRow other;
} CandidatePair;

typedef struct JoinOp {
    Op op;
    const Join *join;
    JoinInput sides[JOIN_INPUTS];
    Arena arena;
    JoinSlice pairs;
    CandidatePair *candidates; /* one for each of the pairs, if there is a residual */
    JoinSlice row_results;     /* the output that follows from match counts */
    Buf encoded, cursor, match_count_key;
} JoinOp;

/* input.c */

/*
 * Turns the input of `eval` into changes, in the scratch arena. Rows that cancel each other are
 * left out, and so are rows on which a key expression fails. There are none if the evaluation
 * stops.
 */
size_t join_read(JoinOp *self, const JoinInput *side, Eval *eval, JoinChange **changes);

/*
 * Iterates over the stored rows of a key that lie within bounds. Only one scan may run at a time.
 */
typedef struct JoinScan {
    const JoinInput *side;
    Bytes key, low, high;
    bool started;
    IndexRow row; /* a copy, which stays valid when the store changes or evicts */
} JoinScan;

bool join_scan_next(JoinOp *self, JoinScan *scan);

/* Like join_scan_next, but returns only the rows with exactly this order, which may be empty. */
bool join_scan_next_at(JoinOp *self, JoinScan *scan, Bytes order);

/* output.c */

void join_open_slices(JoinOp *self);

/*
 * Adds a pair to the output, and returns the slice's copy of `other`'s payload. The caller must
 * emit the slice when it is full.
 */
Bytes join_add_pair(JoinOp *self, const JoinInput *side, const JoinChange *change,
                    const IndexRow *other);

bool slice_is_full(const JoinSlice *slice);

/* Emits `rows`, which are all or some of the slice's rows, and empties the slice. */
void join_emit_slice(JoinOp *self, JoinSlice *slice, const Delta *rows);

/*
 * Outputs the row result (see join.c), if any, of a row with that match count. The matching pairs
 * of an outer join are not part of it.
 */
void join_put_row_result(JoinOp *self, const JoinInput *side, Bytes payload, MatchCount match_count,
                         int64_t weight);

/* Whether both match counts give the same row result. */
bool join_same_row_result(const JoinOp *self, MatchCount a, MatchCount b);

/* These apply the changes of one side: keyed.c without a residual, and residual.c with one. */
void join_apply_keyed(JoinOp *self, const JoinInput *side, JoinChange *changes, size_t count);
void join_apply_residual(JoinOp *self, const JoinInput *side, JoinChange *changes, size_t count);

static inline const JoinInput *other_side(const JoinOp *self, const JoinInput *side)
{
    return &self->sides[!side->input];
}

static inline void join_store(const JoinInput *side, JoinChange *change)
{
    IndexRow row = { change->order, change->payload, change->weight };
    change->still_stored = index_add(side->rows, change->key, &row) > 0;
}
