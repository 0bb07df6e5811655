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

/* The dimensions and bounds of an array. An empty array has no dimensions. */
typedef struct ArrayShape {
    int dims;
    int32_t length[ARRAY_MAX_DIMS];
    int32_t lower[ARRAY_MAX_DIMS];
} ArrayShape;

/* Returns the number of elements. If there are too many, it returns ARRAY_MAX_ELEMENTS + 1. */
size_t array_shape_count(const ArrayShape *shape);
bool array_shape_equal(const ArrayShape *a, const ArrayShape *b);

/* These fail if there are too many dimensions or elements, or if a bound does not fit 32 bits. */
bool array_check_dims(int64_t dims, Error *err);
bool array_check_bytes(size_t element_bytes, Error *err);
bool array_shape_check(const ArrayShape *shape, Error *err);

/* Appends the bounds in PostgreSQL's notation, such as "[1:2][0:3]". */
void array_format_bounds(const ArrayShape *shape, Buf *out);

/* Adds a first dimension of length `count`, for stacking that many arrays of this shape. */
bool array_shape_stack(ArrayShape *shape, size_t count, Error *err);

typedef struct ArrayReader {
    Type element;
    ArrayShape shape;
    size_t count; /* of all the elements, including those already read */
    Bytes rest;
} ArrayReader;

/* Starts reading an array. A NULL array is read as an empty one. */
ArrayReader array_read(Type type, Value array);

/*
 * Reads the next element, which may be NULL and borrows from the array. Returns false at the end.
 */
bool array_next(ArrayReader *reader, Value *element);
void array_skip(ArrayReader *reader, size_t count);

/* An array under construction. It owns no memory, so it can be abandoned at any point. */
typedef struct ArrayBuilder {
    Type element;
    size_t count;
    Buf *elements;
} ArrayBuilder;

/* Empties `scratch`, and uses it until the array is finished. */
ArrayBuilder array_builder(Type type, Buf *scratch);

/* These copy the elements, which may be NULL. array_add_all needs a reader that is at its start. */
void array_add(ArrayBuilder *builder, Value element);
void array_add_all(ArrayBuilder *builder, const ArrayReader *reader);

/* Adds `count` copies of `element`. It fails before copying if the array would become too large. */
bool array_add_copies(ArrayBuilder *builder, Value element, size_t count, Error *err);

/*
 * array_finish makes an array of one dimension whose lower bound is 1. array_finish_shaped uses
 * `shape`, which must have room for exactly the elements that were added.
 */
bool array_finish(const ArrayBuilder *builder, Arena *arena, Value *out, Error *err);
bool array_finish_shaped(const ArrayBuilder *builder, const ArrayShape *shape, Arena *arena,
                         Value *out, Error *err);

Value array_empty(void);
