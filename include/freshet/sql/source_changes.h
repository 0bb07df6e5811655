/* The actions of ALTER SOURCE that change a source's columns. Each rewrites the source's RawDef. */
#pragma once

#include "freshet/sql/project.h"

typedef enum SourceChangeKind {
    SOURCE_ADD_COLUMN,
    SOURCE_DROP_COLUMN,
    SOURCE_RENAME_COLUMN,
    SOURCE_CHANGE_TYPE,
    SOURCE_ADD_KEY
} SourceChangeKind;

typedef struct SourceChange {
    SourceChangeKind kind;
    Span column;
    Span text;       /* the column's definition, its new name, its type, or the key's clause */
    bool is_lenient; /* it has IF EXISTS or IF NOT EXISTS */
} SourceChange;

/* Sets `*is_skipped`, and changes nothing, if a lenient change does not apply. */
bool source_change_apply(Arena *arena, const SourceChange *change, RawDef *source, bool *is_skipped,
                         Error *err);

/* Applies a SOURCE_RENAME_COLUMN to the expressions of a source's generated columns. */
void source_rename_in_generated(Arena *arena, SourceDef *source, const SourceChange *change);

/*
 * Finds the value that the rows of a table got when the column was added, which is its DEFAULT.
 * Returns false, and gives a placeholder, if that is not the same for all rows and all sessions.
 */
bool source_column_old_value(Arena *arena, const Project *project, const RawDef *raw_def,
                             const SourceDef *source, size_t column, Value *out);

/* The definitions that a query is planned against, before and after a column is renamed. */
typedef struct ColumnRenaming {
    const Project *project;
    const SourceDef *before, *after; /* both are like the project's `sources` */
    size_t relation_count;
    const char *old_name, *new_name;
} ColumnRenaming;

/*
 * Rewrites a table's RawDef to read the column by its new name. As with a view in PostgreSQL, its
 * result and the names of its columns stay the same. Fails if the query cannot be planned.
 */
bool table_rename_column(Arena *arena, const ColumnRenaming *renaming, const TableDef *def,
                         RawDef *table, Error *err);
