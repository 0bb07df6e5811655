/*
 * Prints rows of text on stdout, as psql does. Control characters are escaped, so no value can send
 * commands to a terminal.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "freshet/base/arena.h"

/*
 * Prints the label and the text, with further lines aligned under the first. Prints nothing if
 * `text` is NULL.
 */
void print_line(FILE *out, const char *label, const char *text);

/* Prints JSON, on one line unless it is `indented`. */
void print_json(const json_t *value, bool indented);
size_t print_json_flags(void); /* those of json_dumps that make JSON safe for stdout */

/* An iterator over rows of text. A struct that implements it has this as its first member. */
typedef struct TextGrid {
    size_t width;
    const char **names;
    const char **cells; /* the current row; SQL's NULL is a null pointer */
    bool *numeric;
    bool (*next)(struct TextGrid *grid);
    void (*rewind)(struct TextGrid *grid); /* call it only after `next` has returned false */
    /*
     * A long result is printed in parts, through one grid. Set this to the number of rows in the
     * earlier parts. A later part has no header, and keeps the widths unless it needs more.
     */
    size_t rows_before;
    size_t *widths;
} TextGrid;

/* Sets the width, and makes the arrays. */
void grid_allocate(TextGrid *grid, Arena *arena, size_t width);

/* Each returns the number of rows. */
size_t grid_print_aligned(TextGrid *grid);
size_t grid_print_expanded(TextGrid *grid); /* a line for each cell */
void grid_print_count(size_t count);

/* Prints CSV as COPY does. Control characters are escaped only on a terminal. */
void grid_print_csv(TextGrid *grid, bool with_header);

/* A grid over JSON: the rows of a statement's result, or a list of objects. */
typedef struct JsonGrid {
    TextGrid grid;
    const json_t *rows;
    const struct GridField *fields; /* NULL for a result */
    size_t at;
    Arena layout, text;
} JsonGrid;

typedef enum GridFieldKind {
    FIELD_TEXT,
    FIELD_NUMBER,
    FIELD_DURATION_MS,
    FIELD_BYTES,
    FIELD_SHARE
} GridFieldKind;

/* A column that shows one member of each object. */
typedef struct GridField {
    const char *title;
    const char *member;
    GridFieldKind kind;
} GridField;

void json_grid_of_result(JsonGrid *out, const json_t *result);

/* `fields` ends with a zeroed element. */
void json_grid_of_objects(JsonGrid *out, const json_t *objects, const GridField *fields);
void json_grid_free(JsonGrid *grid);

/* Prints a list of objects as an aligned grid, and returns the number of rows. */
size_t grid_print_objects(const json_t *objects, const GridField *fields);
