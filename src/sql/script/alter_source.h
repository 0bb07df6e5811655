/* Reads and applies the actions of ALTER SOURCE, for files and for `freshet sql`. */
#pragma once

#include "freshet/sql/source_changes.h"
#include "script.h"
#include "sql/ddl/reader.h"

/* Whether the reader, which is after the source's name, is at such an action. */
bool at_source_change(const DdlReader *reader);

/* Reads one or more actions, with commas between them, and appends them to the list. */
bool read_source_changes(DdlReader *reader, SourceChange **changes, size_t *count);

/* Changes the relation's `columns`, and the options of its RawDef that name columns. */
bool script_change_source(Arena *arena, const SourceChange *change, ScriptRelation *source,
                          bool *is_skipped, Error *err);

/* column_history.c. Applies renamed_columns, and finds the old values of the added columns. */
bool source_read_history(Arena *arena, const Project *project, const RawDef *raw_def,
                         SourceDef *source, Error *err);

/* Adds a rename to the option renamed_columns. A NULL `to` removes a column's renames instead. */
bool source_note_rename(Arena *arena, RawDef *source, const Span *from, const char *to, Error *err);

/* Returns a column's name as SQL, in double quotes only if it needs them. */
const char *ddl_quote_name(Arena *arena, const char *name);
