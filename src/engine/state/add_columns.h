/*
 * Keeps a source's state when optional columns are added at the end of its definition. That is
 * correct only if none of the events read so far had those columns. Reading the topic again would
 * then give the same rows, with NULL in the new columns.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/state/store.h"

/*
 * Remembers that the source whose state is under `prefix` has had events with fields that its
 * definition lacks. `text` is the description of the schema drift, which names those fields.
 */
void add_columns_note_fields(Store *store, const char *prefix, const char *text);

/*
 * Looks for state that the source had before its last optional columns were added. If that state
 * can be kept, moves it to `prefix`, which must have no state yet, and returns the number of
 * columns that it has. Otherwise returns 0.
 */
size_t add_columns_inherit(Store *store, const SourceDef *source, const char *prefix);
