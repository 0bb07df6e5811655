/* Lays out rows of text on stdout, as psql does. No value can drive a terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "freshet/base/arena.h"

/* The label and the text, with any further lines under the first. Nothing if `text` is NULL. */
void print_line(FILE *out, const char *label, const char *text);

/* On one line, unless it is `indented`. */
void print_json(const json_t *value, bool indented);

/* The first member of whatever yields the rows. */
typedef struct Grid {
    size_t width;
    const char **names;
    const char **cells; /* of the present row; NULL for NULL */
    bool *numeric;
    bool (*next)(struct Grid *grid);
    void (*rewind)(struct Grid *grid); /* after `next` has returned false */
} Grid;

/* Sets the width, and makes the arrays. */
void grid_allocate(Grid *grid, Arena *arena, size_t width);

/* Each returns the number of rows. */
size_t grid_print_aligned(Grid *grid);
size_t grid_print_expanded(Grid *grid); /* a line for each cell */
void grid_print_count(size_t count);

/* As COPY does. Only on a terminal are control characters escaped. */
void grid_print_csv(Grid *grid, bool with_header);

/* A grid over JSON: the rows of a statement's result, or a list of objects. */
typedef struct JsonGrid {
    Grid grid;
    const json_t *rows;
    const struct Field *fields; /* NULL for a result */
    size_t at;
    Arena layout, text;
} JsonGrid;

typedef enum FieldKind { FIELD_TEXT, FIELD_NUMBER, FIELD_DURATION_MS } FieldKind;

/* A column that shows one member of each object. */
typedef struct Field {
    const char *title;
    const char *member;
    FieldKind kind;
} Field;

void json_grid_of_result(JsonGrid *out, const json_t *result);

/* `fields` ends with a zeroed one. */
void json_grid_of_objects(JsonGrid *out, const json_t *objects, const Field *fields);
void json_grid_free(JsonGrid *grid);

/* Such a list, aligned. */
size_t grid_print_objects(const json_t *objects, const Field *fields);
