/* Matches the fields of a row, as some producer names them, with a source's declared columns. */
#pragma once

#include "freshet/catalog/definition.h"

typedef struct Matcher Matcher;

Matcher *matcher_new(const SourceDef *source);
void matcher_free(Matcher *matcher);

typedef enum RowRole {
    ROW_BEFORE, /* may lack any column */
    ROW_AFTER,  /* must have those that the source needs; a flat event's row is one */
    ROW_KEY     /* must have exactly the primary key's */
} RowRole;

/*
 * Sets columns[i] to the column that names[i] stands for, or to the count of columns if there is
 * none. It is slow: call it once for a schema or a layout.
 */
bool matcher_match(Matcher *matcher, RowRole role, const Bytes *names, size_t count,
                   size_t *columns, Error *err);
