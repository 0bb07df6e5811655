/*
 * If a column has the name of one that was dropped, no event says which of the two its field is.
 * The events that a source has still to read when it gets the column can be of either. So the
 * column is put in doubt once the source has caught up with them.
 */
#pragma once

#include "freshet/cdc/mirror.h"

/* Notes that the mirror under `prefix` has no values yet in that column. */
void reused_names_note_column(Store *store, const char *prefix, const SourceDef *source,
                              size_t column);

/* The same for all columns. */
void reused_names_note_empty_mirror(Store *store, const char *prefix, const SourceDef *source);

/* Call it when the source has caught up. */
void reused_names_raise_doubts(Store *store, const char *prefix, const SourceDef *source,
                               Mirror *mirror);
