/*
 * Declares what calls.c shares with counted.c, ordered.c and percentile.c, each of which maintains
 * one family of aggregates.
 *
 * Each call has a slot in every group. For a fold, such as sum, the slot is the accumulator. Any
 * other call keeps its inputs in a map or an index, under a key made of the group and the call. Its
 * slot begins with a CachedResult: the result as of the last save, which is also what the operator
 * retracts when the group changes.
 */
#pragma once

#include "calls.h"
#include "freshet/state/index.h"
#include "freshet/state/map.h"

typedef struct CachedResult {
    Value value;
    Bytes failure; /* the message, if computing the value failed */
    bool present;  /* false for NULL, as in a zeroed slot */
    bool needs_compute;
} CachedResult;

typedef struct CallMethod CallMethod;

typedef struct CallState {
    const AggregateCall *plan;
    const Fold *fold;         /* one of these two is NULL */
    const CallMethod *method; /* calls.c lists the methods */
    Type types[AGGREGATE_MAX_ARGS];
    size_t first_kept; /* the arguments before this one are the same in all rows of a group */
    Type result;
    size_t offset; /* of its slot */
    size_t owner;  /* the call that writes the ordered inputs that this one reads */
} CallState;

struct AggregateCalls {
    Op *op;
    CallState *list;
    size_t count;
    size_t slots_size;
    Map *distinct;  /* maps (group, call, arguments' key) to the bag of their representations */
    Index *ordered; /* maps (group, call) to the inputs, in order */
    Buf key, item, bag;
};

/* The rows of a delta that one call takes. */
typedef struct CallInput {
    const Delta *delta;
    const GroupSlots *groups; /* for each row of the delta */
    const uint32_t *rows;
    size_t count;
    Arena *arena; /* lives as long as the slots */
} CallInput;

struct CallMethod {
    size_t size; /* of the slot */
    /* Adds the rows, and marks each result that may have changed as `needs_compute`. */
    void (*add)(AggregateCalls *calls, const CallState *call, const CallInput *in);
    bool (*compute)(AggregateCalls *calls, const CallState *call, GroupSlots group, Value *out,
                    Error *err);
    /* Optional: these encode and decode the rest of the slot. `load` may borrow from `in`. */
    void (*save)(const CallState *call, const void *slot, Buf *out);
    void (*load)(const CallState *call, void *slot, Bytes *in, Arena *arena);
};

extern const CallMethod method_extreme, method_list; /* ordered.c */
extern const CallMethod method_set, method_mode;     /* counted.c */
extern const CallMethod method_percentile;           /* percentile.c */

static inline void *call_slot(const CallState *call, GroupSlots group)
{
    return group.slots + call->offset;
}

static inline void call_args(const CallState *call, const Delta *delta, size_t row, Value *args)
{
    for (size_t i = 0; i < call->plan->aggregate->arg_count; i++)
        args[i] = delta->columns[call->plan->args[i]][row];
}

/* Starts a key in `calls->key` for the call's state in that group. */
Bytes call_key(AggregateCalls *calls, const CallState *call, GroupSlots group);

/* These encode and decode the arguments that differ from row to row, keeping their representation.
 */
void call_encode(const CallState *call, const Value *args, Buf *out);
void call_decode(const CallState *call, Bytes encoded, Value *args);

/* Encodes a row for the index of ordered inputs. The result points into `calls->item`. */
IndexRow call_entry(AggregateCalls *calls, const CallState *call, const Delta *delta, size_t row);

/* Returns the key in `calls->distinct` of each input row, after map_prepare. */
MapKey *call_distinct_keys(AggregateCalls *calls, const CallState *call, const CallInput *in);

/*
 * A `compute` function that returns the first ordered input or, for AGGREGATE_GREATEST, the last.
 */
bool call_first_or_last_input(AggregateCalls *calls, const CallState *call, GroupSlots group,
                              Value *out, Error *err);
