/* Buffers output rows, and emits them every DELTA_ROWS rows, or sooner if they are large. */
#include "output_buffer.h"

enum { SLICE_BYTES = 4 << 20 };

void output_buffer_put(OutputBuffer *output, Bytes front, Bytes back, int64_t weight)
{
    if (weight == 0)
        return;
    const Schema *schema = &output->op->plan->schema;
    if (!output->delta.weights)
        output->delta = delta_new(&output->columns, schema->count, DELTA_ROWS);
    uint8_t *row = arena_alloc(&output->rows, front.len + back.len);
    if (front.len)
        memcpy(row, front.data, front.len);
    if (back.len)
        memcpy(row + front.len, back.data, back.len);
    delta_append_encoded(&output->delta, schema, bytes_of(row, front.len + back.len), weight);
    if (output->delta.count == DELTA_ROWS || output->rows.size > SLICE_BYTES)
        output_buffer_emit(output);
}

void output_buffer_emit(OutputBuffer *output)
{
    if (output->delta.count == 0)
        return;
    op_emit_borrowing(output->op, &output->delta);
    output->delta.count = 0;
    arena_reset(&output->rows);
}

void output_buffer_free(OutputBuffer *output)
{
    arena_free(&output->columns);
    arena_free(&output->rows);
}
