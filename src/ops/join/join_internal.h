/* Declares what the files of the join operator share. join.c explains the algorithm. */
#pragma once

#include "freshet/ops/op.h"
#include "freshet/state/index.h"
#include "freshet/state/map.h"

/* One input of the join. A row's payload is its stored columns, encoded with value_encode. */
typedef struct Side {
    size_t input;
    Index *rows; /* maps a key to rows of (order, payload) */
    Map *
        tallies; /* with a residual: maps (key, order, payload) to a non-zero MatchCount */
    bool counted; /* its rows' output depends on how many matches they have */
    Schema stored;
    size_t *columns; /* for each stored column, its index in the input */
    size_t first;    /* where the input's columns start in a pair */
} Side;

/* Counts the rows of the other side that match one row. */
typedef struct Tally {
    int64_t matches;
    int64_t unknown; /* pairs on which a mark join's condition is NULL */
    Bytes sole;      /* in a single join with one match: its payload, perhaps padded with zeros */
} Tally;

/*
 * A row of an input delta. An empty `order` sorts first and lies within every range; in a join
 * without ranges, every row has an empty order. An empty `low` or `high` means no bound.
 */
typedef struct Change {
    Bytes key, order, payload;
    Bytes low, high;
    int64_t weight;
    bool alone;  /* a NULL keeps it from ever matching, so it is not stored */
    bool stays;  /* the index still holds copies of the row after this change */
    Tally tally; /* accumulated while the residual is tested */
} Change;

/* Output rows that wait to be emitted. All columns that are not stored share one array of NULLs. */
typedef struct Slice {
    Delta delta;
    Arena bytes;
} Slice;

/* A pair on which the residual has yet to be tested. Its bytes are in the slice. */
typedef struct Candidate {
    Change *change;
    IndexRow other;
} Candidate;

typedef struct JoinOp {
    Op op;
    const Join *join;
    Side sides[JOIN_INPUTS];
    Arena arena;
    Slice pairs;
    Candidate *candidates; /* one for each of the pairs, if there is a residual */
    Slice verdicts;        /* the output that follows from match counts */
    Buf encoded, cursor, tally_key;
} JoinOp;

/* input.c */

/*
 * Turns a delta into changes, in the scratch arena. Rows that cancel each other are left out, and
 * so are rows on which a key expression fails.
 */
size_t join_read(JoinOp *self, const Side *side, const Delta *delta, Change **changes);

/*
 * Iterates over the stored rows of a key that lie within bounds. Only one scan may run at a time.
 */
typedef struct Scan {
    const Side *side;
    Bytes key, low, high;
    bool started;
    IndexRow row; /* a copy, which stays valid when the store changes or evicts */
} Scan;

bool join_scan_next(JoinOp *self, Scan *scan);

/* Like join_scan_next, but returns only the rows with exactly this order, which may be empty. */
bool join_scan_next_at(JoinOp *self, Scan *scan, Bytes order);

/* output.c */

void join_open_slices(JoinOp *self);

/*
 * Adds a pair to the output, and returns the slice's copy of `other`'s payload. The caller must
 * send the slice when it is full.
 */
Bytes join_add_pair(JoinOp *self, const Side *side, const Change *change, const IndexRow *other);

bool slice_is_full(const Slice *slice);

/* Emits `rows`, which are all or some of the slice's rows, and empties the slice. */
void join_send(JoinOp *self, Slice *slice, const Delta *rows);

/*
 * Outputs the row result, if any, of a row with that match count. It outputs no outer join's pairs.
 */
void join_put_verdict(JoinOp *self, const Side *side, Bytes payload, Tally tally, int64_t weight);

/* Whether both match counts give the same row result. */
bool join_same_verdict(const JoinOp *self, Tally a, Tally b);

/* These apply the changes of one side: keyed.c without a residual, and residual.c with one. */
void join_apply_keyed(JoinOp *self, const Side *side, Change *changes, size_t count);
void join_apply_residual(JoinOp *self, const Side *side, Change *changes, size_t count);

static inline const Side *other_side(const JoinOp *self, const Side *side)
{
    return &self->sides[!side->input];
}

static inline void join_store(const Side *side, Change *change)
{
    IndexRow row = { change->order, change->payload, change->weight };
    change->stays = index_add(side->rows, change->key, &row) > 0;
}
