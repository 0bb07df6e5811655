/* Converts the mirror that format 1 stored for a source with COLLATE on a column. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/state/store.h"

/*
 * If the store has state under the source's prefix of format 1, converts that state and moves it to
 * the present prefix, replacing whatever is there. Returns whether it did so. In that case the
 * source's backup must be written again from the start.
 */
bool migrate_collated_mirror(Store *store, const SourceDef *source);
