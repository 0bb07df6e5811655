/*
 * A batch of rows with signed weights: +1 inserts a row, -1 retracts one.
 *
 * It is stored by column, so that an expression runs down a column and a projection shares its
 * input's. A delta only borrows memory. Keep it near DELTA_ROWS rows, so that it stays in cache.
 */
#pragma once

#include "freshet/types/value.h"

enum { DELTA_ROWS = 512 };

typedef struct Delta {
    size_t count;
    size_t width;
    int64_t *weights;
    Value **columns; /* columns[column][row] */
} Delta;

/* Returns an empty delta with room for `capacity` rows. */
Delta delta_new(Arena *arena, size_t width, size_t capacity);

/* Copies the rows whose indexes `rows` lists. The values still point to the same bytes. */
Delta delta_select(Arena *arena, const Delta *delta, const uint32_t *rows, size_t count);

/* Appends a row given as values, or in the exact form of row.h. The caller ensures room. */
void delta_append(Delta *delta, const Value *row, int64_t weight);
void delta_append_encoded(Delta *delta, const Schema *schema, Bytes encoded, int64_t weight);

/* delta_get copies one row's values to `row`. delta_encode appends the row's exact form. */
void delta_get(const Delta *delta, size_t index, Value *row);
void delta_encode(const Delta *delta, const Schema *schema, size_t index, Buf *out);
