/*
 * Matches the fields of a row with a source's declared columns: by exact name, and failing that in
 * any case and under any of the sanitising rules of field_name.h.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/drift.h"
#include "freshet/cdc/event.h"

typedef struct ColumnMatcher ColumnMatcher;

ColumnMatcher *column_matcher_new(const SourceDef *source);
void column_matcher_free(ColumnMatcher *matcher);

/* It rises whenever a row has shown something new: drift, or a column that keys have. */
size_t column_matcher_version(const ColumnMatcher *matcher);

/* Tells a new matcher all that rows have shown to `original`. */
void column_matcher_inherit(ColumnMatcher *matcher, const ColumnMatcher *original);

typedef enum RowRole {
    ROW_BEFORE, /* may lack any column */
    ROW_AFTER,  /* must have the columns that the source needs; also a flat event's row */
    ROW_KEY     /* may have any fields; `after` need not have the columns that keys have */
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

/* How the last ROW_KEY that was matched relates to the primary key. */
KafkaKeyKind column_matcher_key_kind(const ColumnMatcher *matcher);

/*
 * In the last row that was matched, the columns whose field may be another column's. That is NULL
 * if there are none, and otherwise a flag for each column, which lives as long as the matcher.
 */
const bool *column_matcher_ambiguous(ColumnMatcher *matcher);

/*
 * For a Kafka key that has none of the declared columns. Fails unless such keys have a field that
 * the rows have too, since the messages are then hardly what the source was defined for.
 */
bool column_matcher_check_undeclared_key(ColumnMatcher *matcher, Error *err);

bool column_is_in_key(const SourceDef *source, size_t column);

/* Whether it is __topic or __source_table, which Freshet fills in unless the event has the field.
 */
static inline bool column_is_filled(const SourceDef *source, size_t column)
{
    ColumnOrigin origin = source_column_options(source, column).origin;
    return origin == COLUMN_TOPIC || origin == COLUMN_SOURCE_TABLE;
}

/* Whether Debezium's topic router has added the field to a key. */
static inline bool field_is_from_router(Bytes name)
{
    return bytes_starts_with(name, bytes_str("__dbz__"));
}

/* Adds a hint, and returns true, if it is known why events lack this column. */
bool column_hint_missing(const SourceDef *source, size_t column, Error *err);
