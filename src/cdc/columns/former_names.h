/* Finds the fields of renamed columns in events from before the rename. */
#pragma once

#include "freshet/catalog/definition.h"

/* The fields of a row, and how far they have been matched with a source's columns. */
typedef struct FieldMatch {
    const Bytes *names;
    size_t *columns; /* by field: its column, or the count of columns */
    size_t count;
    bool *found;     /* by column: whether it has a field */
    bool *ambiguous; /* by column: whether that field may be another column's */
} FieldMatch;

/*
 * Gives each column that has no field the one with a former name of it. Fails if the row shows that
 * a rename which was only inferred is none.
 */
bool former_names_match(const SourceDef *source, FieldMatch row, Error *err);
