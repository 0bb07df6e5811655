/* Infers a table's columns from the schema of one of its events. */
#pragma once

#include "freshet/catalog/sketch.h"
#include "freshet/cdc/generic.h"

/* Whether the value is an insert, an update, a delete or a flat row, and no other kind of event. */
bool event_has_row(const Generic *value);

/* Takes such an event. Without a schema the table is skipped, since values do not show types. */
Sketch event_sketch(Arena *arena, const char *topic, const Generic *key, const Generic *value);
