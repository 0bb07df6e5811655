/* Collects encoded output rows, and emits them a slice at a time. */
#pragma once

#include "freshet/ops/op.h"

/* Set `op`, and zero the rest. */
typedef struct OutputBuffer {
    Op *op;
    Arena columns; /* holds the delta's arrays */
    Arena rows;    /* holds the bytes that the delta's values point to */
    Delta delta;
} OutputBuffer;

/*
 * Adds the row whose encoding is `front` followed by `back`, copying both. A weight of 0 adds
 * nothing.
 */
void output_buffer_put(OutputBuffer *output, Bytes front, Bytes back, int64_t weight);

/* Emits the rows that are still buffered. */
void output_buffer_emit(OutputBuffer *output);
void output_buffer_free(OutputBuffer *output);
