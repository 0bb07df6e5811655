/* Buffers output rows, and emits them every DELTA_ROWS rows, or sooner if they are large. */
#include "output_buffer.h"

enum { SLICE_BYTES = 4 << 20 };

void outbox_put(Outbox *outbox, Bytes front, Bytes back, int64_t weight)
{
    if (weight == 0)
        return;
    const Schema *schema = &outbox->op->plan->schema;
    if (!outbox->delta.weights)
        outbox->delta = delta_new(&outbox->columns, schema->count, DELTA_ROWS);
    uint8_t *row = arena_alloc(&outbox->rows, front.len + back.len);
    if (front.len)
        memcpy(row, front.data, front.len);
    if (back.len)
        memcpy(row + front.len, back.data, back.len);
    delta_append_encoded(&outbox->delta, schema, bytes_of(row, front.len + back.len), weight);
    if (outbox->delta.count == DELTA_ROWS || outbox->rows.size > SLICE_BYTES)
        outbox_send(outbox);
}

void outbox_send(Outbox *outbox)
{
    if (outbox->delta.count == 0)
        return;
    op_emit_borrowing(outbox->op, &outbox->delta);
    outbox->delta.count = 0;
    arena_reset(&outbox->rows);
}

void outbox_free(Outbox *outbox)
{
    arena_free(&outbox->columns);
    arena_free(&outbox->rows);
}
