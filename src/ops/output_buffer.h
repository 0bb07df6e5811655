/* Collects encoded output rows, and emits them a slice at a time. */
#pragma once

#include "freshet/ops/op.h"

/* Set `op`, and zero the rest. */
typedef struct Outbox {
    Op *op;
    Arena columns; /* of the delta */
    Arena rows;    /* that its values borrow from */
    Delta delta;
} Outbox;

/* The row's exact form is `front` and then `back`. Both are copied. A weight of 0 does nothing. */
void outbox_put(Outbox *outbox, Bytes front, Bytes back, int64_t weight);

/* Emits what is left. */
void outbox_send(Outbox *outbox);
void outbox_free(Outbox *outbox);
