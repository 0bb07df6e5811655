/*
 * Maintains the aggregate calls of one operator, such as its sum(x) and max(y), for each group.
 *
 * A group's `slots` hold an accumulator or the last result for each call, and are saved with the
 * group. Some calls, such as min and those with DISTINCT, must also remember their inputs. Those
 * inputs are kept in separate state that is keyed by the group.
 */
#pragma once

#include "freshet/ops/op.h"

typedef struct AggregateCalls AggregateCalls;

typedef struct GroupSlots {
    Bytes key;
    uint8_t *slots; /* calls_slots_size bytes, aligned to 16, zeroed for a new group */
} GroupSlots;

AggregateCalls *calls_new(Op *op);
void calls_free(AggregateCalls *calls);
size_t calls_slots_size(const AggregateCalls *calls);

/* Applies each row of `delta` to its entry in `groups`. The slots may grow into `arena`. */
void calls_add(AggregateCalls *calls, const Delta *delta, const GroupSlots *groups, Arena *arena);

/*
 * Brings the slots up to date after calls_add, and encodes them. The slots then borrow from the
 * operator's scratch arena, and must not be given more rows.
 */
void calls_save(AggregateCalls *calls, GroupSlots group, Buf *out);

/* Decodes into slots that are zeroed. They may borrow from `in`. */
void calls_load(const AggregateCalls *calls, uint8_t *slots, Bytes *in, Arena *arena);

/* Computes the result of each call, from slots that were just saved or loaded. */
bool calls_finish(const AggregateCalls *calls, const uint8_t *slots, Arena *arena, Value *out,
                  Error *err);
