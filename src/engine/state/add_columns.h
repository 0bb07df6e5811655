/*
 * Remembers the fields that a source's events have had while no column stored them. If such a field
 * is declared later, the mirror does not know its values.
 */
#pragma once

#include "freshet/state/store.h"

/* Notes one field of the source whose state is under `prefix`. */
void add_columns_note_fields(Store *store, const char *prefix, const char *name);

/* Notes the fields that a description of schema drift calls not declared. */
void add_columns_note_drift(Store *store, const char *prefix, const char *drift);

/* It may be true for a field that no event has had, but is never false for one that has. */
bool add_columns_may_have_seen(Store *store, const char *prefix, const char *name);
