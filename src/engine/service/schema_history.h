/*
 * What a worker has learnt about how its sources' columns and its enums' labels have changed.
 * Definitions say only how things are now, but topics still have older events. So each change of
 * the definitions is compared with what was there before, and the result is kept in the target.
 * That way it outlasts the state folder, and `freshet verify` and other workers have it too.
 *
 * The history is a JSON object with a member for each source and each enum that has changed. A
 * member is stored as a row of freshet.definitions whose schema_name is empty. history_columns.c
 * and history_labels.c describe the two kinds.
 */
#pragma once

#include <jansson.h>

#include "engine/state/mirror_layout.h"
#include "freshet/sink/admin.h"

/* Adds a stored row to the history. Returns false if the row is a definition. */
bool schema_history_take_row(json_t *history, const StoredDefinition *stored);

/* Adds to `change` the rows that turn the history `before` into `after`. */
void schema_history_add_rows(Arena *arena, json_t *before, json_t *after, CatalogChange *change);

bool schema_history_equal(json_t *a, json_t *b);

/* Removes what is known of the source or the type of that name. */
void schema_history_forget(json_t *history, Name name);

/*
 * The rest of the functions change `history` in place. `before` has, for each of the project's
 * sources, the layout that it had before; that has no columns if it is not known.
 *
 * This one notes the columns that have been added, dropped or renamed, and gives the sources of a
 * project that nobody shares yet their ColumnHistory.
 */
void schema_history_follow_columns(json_t *history, Project *project, const MirrorLayout *before);

/* Notes that a column has been dropped, even if another of its name is added at the same time. */
void schema_history_forget_column(json_t *history, const SourceDef *source, size_t column);

/* Notes the labels that have been added or renamed. Returns whether the project is out of date. */
bool schema_history_follow_labels(json_t *history, const Project *project,
                                  const MirrorLayout *before);

/* Notes that a statement has changed the running enum to `declared`, by one label. */
void schema_history_declare_labels(json_t *history, const NamedType *running,
                                   const RawType *declared);

/* Puts the upstream database's labels in the place of those that are declared. */
void schema_history_replace_labels(json_t *history, const RawType *declared,
                                   const char *const *labels, size_t count);

/* Lists what project_build_with_enums needs. Unless `with_labels`, it has only the renames. */
size_t schema_history_enums(Arena *arena, json_t *history, bool with_labels, RawType **enums);
