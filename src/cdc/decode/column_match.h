/*
 * Matches the fields of a row with a source's declared columns: by exact name, and failing that in
 * any case and under any of the sanitising rules of field_name.h.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/drift.h"

typedef struct ColumnMatcher ColumnMatcher;

ColumnMatcher *column_matcher_new(const SourceDef *source);
void column_matcher_free(ColumnMatcher *matcher);

typedef enum RowRole {
    ROW_BEFORE, /* may lack any column */
    ROW_AFTER,  /* must have the columns that the source needs; also a flat event's row */
    ROW_KEY     /* must have exactly the primary key's columns */
} RowRole;

/*
 * Sets columns[i] to the column that names[i] stands for, or to the count of columns if there is
 * none. It is slow: call it once for a schema or a layout.
 */
bool column_matcher_match(ColumnMatcher *matcher, RowRole role, const Bytes *names, size_t count,
                          size_t *columns, Error *err);

/* The column that a field of this name can stand for, or the count of columns. */
size_t column_matcher_find(const ColumnMatcher *matcher, Bytes name);

/* The drift that the matcher has found in rows and schemas so far. */
Drift *column_matcher_drift(ColumnMatcher *matcher);
