/*
 * Arrays, of up to six dimensions with any lower bounds. A value's `data` and `len` hold the shape
 * and then the elements' exact forms in row-major order, so elements are read from first to last.
 *
 *   ArrayBuilder builder = array_builder(type, &scratch);    ArrayReader in = array_read(type, v);
 *   array_add(&builder, element);                            Value element;
 *   return array_finish(&builder, arena, out, err);          while (array_next(&in, &element))
 *
 * Every Type here is the array's, not the element's.
 */
#pragma once

#include "freshet/types/value.h"

#define SQLSTATE_ARRAY_SUBSCRIPT "2202E"

/* PostgreSQL's limits. */
enum { ARRAY_MAX_DIMS = 6, ARRAY_MAX_ELEMENTS = (1 << 27) - 1, ARRAY_MAX_BYTES = (1 << 30) - 1 };

/* An empty array has no dimensions. */
typedef struct ArrayShape {
    int dims;
    int32_t length[ARRAY_MAX_DIMS];
    int32_t lower[ARRAY_MAX_DIMS];
} ArrayShape;

/* The number of elements; some number above ARRAY_MAX_ELEMENTS if it is larger. */
size_t array_shape_count(const ArrayShape *shape);
bool array_shape_equal(const ArrayShape *a, const ArrayShape *b);

/* Fails if there are too many dimensions or elements, or a bound does not fit an integer. */
bool array_check_dims(int64_t dims, Error *err);
bool array_shape_check(const ArrayShape *shape, Error *err);

/* As "[1:2][0:3]". */
void array_format_bounds(const ArrayShape *shape, Buf *out);

/* Makes `shape` that of `count` such arrays, stacked along a new first dimension. */
bool array_shape_stack(ArrayShape *shape, size_t count, Error *err);

typedef struct ArrayReader {
    Type element;
    ArrayShape shape;
    size_t count; /* of all the elements, read or not */
    Bytes rest;
} ArrayReader;

/* NULL reads as an empty array. */
ArrayReader array_read(Type type, Value array);

/* False at the end. The element may be NULL, and borrows from the array. */
bool array_next(ArrayReader *reader, Value *element);
void array_skip(ArrayReader *reader, size_t count);

/* It owns nothing, so it can be abandoned at any point. */
typedef struct ArrayBuilder {
    Type element;
    size_t count;
    Buf *elements;
} ArrayBuilder;

/* Empties `scratch`, and uses it until the array is finished. */
ArrayBuilder array_builder(Type type, Buf *scratch);

/* These copy the elements, which may be NULL. The second takes a reader that is at its start. */
void array_add(ArrayBuilder *builder, Value element);
void array_add_all(ArrayBuilder *builder, const ArrayReader *reader);

/* Fails at once if they would not fit. */
bool array_add_copies(ArrayBuilder *builder, Value element, size_t count, Error *err);

/* One dimension, counted from 1; or a shape with room for exactly the elements that were added. */
bool array_finish(const ArrayBuilder *builder, Arena *arena, Value *out, Error *err);
bool array_finish_shaped(const ArrayBuilder *builder, const ArrayShape *shape, Arena *arena,
                         Value *out, Error *err);

Value array_empty(void);
