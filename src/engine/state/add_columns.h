/*
 * Keeps a source's state when optional columns are added at its end. That is right exactly if no
 * event that it has read had them: reading the topic again would then give the same rows, with
 * NULL.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/state/store.h"

/* Remembers what the events under `prefix` have had. `text` names fields, among other words. */
void add_columns_note_fields(Store *store, const char *prefix, const char *text);

/* Moves such state to `prefix`, which has none. Returns how many columns it had; or 0. */
size_t add_columns_inherit(Store *store, const SourceDef *source, const char *prefix);
