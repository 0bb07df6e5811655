/*
 * What calls.c shares with the call_*.c files, each of which keeps one kind of aggregate.
 *
 * A fold's slot is its accumulator. Any other call's inputs live in a map or an index, under a key
 * made of the group and the call, and its slot begins with an Outcome: the result as of the last
 * save, which is also what the operator retracts when the group changes.
 */
#pragma once

#include "calls.h"
#include "freshet/state/index.h"
#include "freshet/state/map.h"

typedef struct Outcome {
    Value value;
    Bytes failure; /* the message, if computing the value failed */
    bool present;  /* false for NULL, as in a zeroed slot */
    bool stale;
} Outcome;

typedef struct Method Method;

typedef struct Call {
    const AggregateCall *plan;
    const Fold *fold;     /* one of these two is NULL */
    const Method *method; /* calls.c names them all */
    Type types[AGGREGATE_MAX_ARGS];
    size_t first_kept; /* the arguments before this one are the same in all rows of a group */
    Type result;
    size_t offset; /* of its slot */
    size_t owner;  /* the call that writes the ordered inputs that this one reads */
} Call;

struct Calls {
    Op *op;
    Call *list;
    size_t count;
    size_t slots_size;
    Map *distinct;  /* (group, call, arguments' key) to the bag of their spellings */
    Index *ordered; /* (group, call) to the inputs */
    Buf key, item, bag;
};

/* The rows of a delta that one call takes. */
typedef struct Input {
    const Delta *delta;
    const GroupSlots *groups; /* for each row of the delta */
    const uint32_t *rows;
    size_t count;
    Arena *arena; /* lives as long as the slots */
} Input;

struct Method {
    size_t size; /* of the slot */
    /* Marks the outcomes that may have changed as stale. */
    void (*add)(Calls *calls, const Call *call, const Input *in);
    bool (*compute)(Calls *calls, const Call *call, GroupSlots group, Value *out, Error *err);
    /* Optional: for what the slot holds after the outcome. It may borrow from `in`. */
    void (*save)(const Call *call, const void *slot, Buf *out);
    void (*load)(const Call *call, void *slot, Bytes *in, Arena *arena);
};

extern const Method method_extreme, method_list; /* call_ordered.c */
extern const Method method_set, method_mode;     /* call_counted.c */
extern const Method method_percentile;           /* call_percentile.c */

static inline void *call_slot(const Call *call, GroupSlots group)
{
    return group.slots + call->offset;
}

static inline void call_args(const Call *call, const Delta *delta, size_t row, Value *args)
{
    for (size_t i = 0; i < call->plan->aggregate->arg_count; i++)
        args[i] = delta->columns[call->plan->args[i]][row];
}

/* Starts a key in `calls->key` for the call's state in that group. */
Bytes call_key(Calls *calls, const Call *call, GroupSlots group);

/* The arguments that differ from row to row, in their exact form. */
void call_encode(const Call *call, const Value *args, Buf *out);
void call_decode(const Call *call, Bytes encoded, Value *args);

/* A row as the ordered inputs hold it. It lives in `calls->item`. */
IndexRow call_entry(Calls *calls, const Call *call, const Delta *delta, size_t row);

/* The keys in `calls->distinct` of the input's rows, prepared. */
MapKey *call_distinct_keys(Calls *calls, const Call *call, const Input *in);

/* A Method's `compute`: the first of the ordered inputs, or for AGGREGATE_GREATEST the last. */
bool call_take_end(Calls *calls, const Call *call, GroupSlots group, Value *out, Error *err);
