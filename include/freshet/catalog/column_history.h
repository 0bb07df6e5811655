/*
 * A source's topic has events from before its columns were added or renamed. A column's history
 * says how to read those events, and which column of an earlier definition it is.
 */
#pragma once

#include "freshet/catalog/raw_def.h"

struct ColumnHistory {
    const char **former_names; /* oldest first */
    size_t former_name_count;
    bool rename_is_inferred; /* an edit put the new name in the old one's place; nobody said so */
    /* So many of the oldest names may be another column's: a rename could be a drop and an add. */
    size_t doubtful_name_count;
    /* Older events have another column under one of its names, and nothing in them shows that. */
    bool reuses_name;

    bool is_added;      /* older events lack it */
    bool has_old_value; /* if not, their rows are in doubt, and `old_value` is a placeholder */
    Value old_value;    /* what the rows that existed got when it was added */

    /* How many earlier columns of the source began under the same name. */
    uint32_t generation;
};

/* All zero for a column that has not changed. */
static inline ColumnHistory source_column_history(const SourceDef *source, size_t column)
{
    const ColumnHistory *history = source_column_options(source, column).history;
    return history ? *history : (ColumnHistory){ 0 };
}

/* The name that the column began under. With its generation, that identifies it for good. */
static inline const char *source_column_first_name(const SourceDef *source, size_t column)
{
    ColumnHistory history = source_column_history(source, column);
    return history.former_name_count ? history.former_names[0]
                                     : source->schema.columns[column].name;
}

/* A value that the column can hold while its real one is unknown. It is NULL if that is allowed. */
Value column_placeholder(Arena *arena, const Column *column);

/* For a source that is still being built. It gives the column a history if it has none. */
ColumnHistory *source_edit_history(Arena *arena, SourceDef *source, size_t column);

/* As raw_def_set_option, but an error in the value is located at the definition's name. */
void raw_def_replace_option(Arena *arena, RawDef *raw_def, const char *name, const char *value);

/* These two are in options_column.c. The first adds a column to an option that lists columns. */
void raw_def_list_column(Arena *arena, RawDef *source, const char *option, const char *column);

/* Renames a column in each such option, or removes it there if `to` is NULL. */
void raw_def_rename_listed_column(Arena *arena, RawDef *source, const char *from, const char *to);
