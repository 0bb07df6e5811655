/* What the files of the join operator share. See join.c. */
#pragma once

#include "freshet/ops/op.h"
#include "freshet/state/index.h"
#include "freshet/state/map.h"

/* One input. A row's payload is the exact form of its stored columns. */
typedef struct Side {
    size_t input;
    Index *rows; /* key to (order, payload) */
    Map *
        tallies; /* (key, order, payload) to its Tally, unless that is zero; only with a residual */
    bool counted; /* what its rows yield depends on how many matches they have */
    Schema stored;
    size_t *columns; /* of the input, for each stored column */
    size_t first;    /* where the input's columns start in a pair */
} Side;

/* A row's matches. */
typedef struct Tally {
    int64_t matches;
    int64_t unknown; /* pairs on which a mark join's condition is NULL */
    Bytes sole;      /* in a single join with one match, its payload and perhaps zeros after it */
} Tally;

/*
 * A row that arrives. An empty `order` sorts first and is within every range; so are all rows of a
 * join without ranges. An empty bound is no bound.
 */
typedef struct Change {
    Bytes key, order, payload;
    Bytes low, high;
    int64_t weight;
    bool alone;  /* a NULL keeps it from ever matching, so it is not stored */
    bool stays;  /* copies of it are stored after this change */
    Tally tally; /* gathered while the residual is tested */
} Change;

/* Rows on their way out. Columns that are not stored share one that is all NULL. */
typedef struct Slice {
    Delta delta;
    Arena bytes;
} Slice;

/* A pair that waits for the residual. Its bytes are in the slice. */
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
    Slice verdicts;        /* the rows that follow from a tally */
    Buf encoded, cursor, tally_key;
} JoinOp;

/* join_input.c */

/* The delta's rows, less those that cancel or on which a key fails. They live in the scratch. */
size_t join_read(JoinOp *self, const Side *side, const Delta *delta, Change **changes);

/* Goes through the stored rows of a key that are within bounds. One runs at a time. */
typedef struct Scan {
    const Side *side;
    Bytes key, low, high;
    bool started;
    IndexRow row; /* a copy, which outlasts whatever is done to the store */
} Scan;

bool join_scan_next(JoinOp *self, Scan *scan);

/* Like a scan, but only of the rows with exactly this order, which may be the empty one. */
bool join_scan_next_at(JoinOp *self, Scan *scan, Bytes order);

/* join_output.c */

void join_open_slices(JoinOp *self);

/* Adds a pair, and returns the copy of `other`'s payload. The caller empties a full slice. */
Bytes join_add_pair(JoinOp *self, const Side *side, const Change *change, const IndexRow *other);

bool slice_is_full(const Slice *slice);

/* Emits `rows`, which are the slice's or some of them, and empties it. */
void join_send(JoinOp *self, Slice *slice, const Delta *rows);

/* Yields what a row with that tally comes to, apart from the pairs of an outer join. */
void join_put_verdict(JoinOp *self, const Side *side, Bytes payload, Tally tally, int64_t weight);

/* Whether a row would come to the same under either. */
bool join_same_verdict(const JoinOp *self, Tally a, Tally b);

/* Each applies changes of one side: join_keyed.c if there is no residual, or join_residual.c. */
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
