/*
 * The aggregate calls of one operator, applied to one group at a time.
 *
 * A group's `slots` hold an accumulator or the last result for each call, and are saved with the
 * group. The inputs that a call must remember, as min and DISTINCT do, are kept beside them, in
 * state that is keyed by the group.
 */
#pragma once

#include "freshet/ops/op.h"

typedef struct Calls Calls;

typedef struct GroupSlots {
    Bytes key;
    uint8_t *slots; /* calls_slots_size bytes, aligned to 16, zeroed for a new group */
} GroupSlots;

Calls *calls_new(Op *op);
void calls_free(Calls *calls);
size_t calls_slots_size(const Calls *calls);

/* Applies each row of `delta` to its entry in `groups`. The slots may grow into `arena`. */
void calls_add(Calls *calls, const Delta *delta, const GroupSlots *groups, Arena *arena);

/*
 * Brings the slots up to date after calls_add, and encodes them. They then borrow from the
 * operator's scratch arena, and take no more rows.
 */
void calls_save(Calls *calls, GroupSlots group, Buf *out);

/* Into zeroed slots. They may borrow from `in`. */
void calls_load(const Calls *calls, uint8_t *slots, Bytes *in, Arena *arena);

/* A value for each call, from slots that were just saved or loaded. */
bool calls_finish(const Calls *calls, const uint8_t *slots, Arena *arena, Value *out, Error *err);
