/* Opens the mirror that format 1 stored for a source with COLLATE on a column. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/state/store.h"

/*
 * If the store has state under the source's former prefix, moves it to the present one, in place
 * of what that had. Returns whether it did; then the backup must start afresh.
 */
bool migrate_collated_mirror(Store *store, const SourceDef *source);
