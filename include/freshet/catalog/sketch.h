/* An upstream table as `freshet init` finds it, in its database or in its events. */
#pragma once

#include "freshet/catalog/definition.h"

typedef struct SketchColumn {
    const char *name;
    const char *type;        /* as it is to be declared; NULL if it is to be left out */
    const char *upstream;    /* its type upstream, if that is spelt otherwise */
    const char *collation;   /* or NULL */
    const char *encoding;    /* for column_encodings, or NULL */
    const char *default_sql; /* or NULL */
    size_t key_place;        /* from 1; 0 outside the primary key */
    bool not_null;

    /* What can make a connector lose its values. */
    bool has_default;
    bool null_if_toasted;   /* an update that leaves it alone sends null for a large value */
    bool is_toasted_binary; /* likewise, but only as base64 */
    bool is_decimal;        /* and can be NaN */
    bool has_microseconds;
    bool is_lossy_interval; /* unless it is sent as a string */
} SketchColumn;

typedef struct Sketch {
    Name name;
    const char *topic; /* NULL for the default */
    SketchColumn *columns;
    size_t column_count;
    bool is_flat;
    bool is_skipped; /* a warning says why */
    const char **warnings;
    size_t warning_count;
} Sketch;

typedef struct Sketches {
    Sketch *items;
    size_t count;
} Sketches;

void sketch_warn(Arena *arena, Sketch *sketch, const char *format, ...) PRINTF_LIKE(3, 4);

size_t sketch_key_count(const Sketch *sketch);
