/* Works out a table's columns from the schema of one of its events. */
#pragma once

#include "freshet/catalog/sketch.h"
#include "freshet/cdc/generic.h"

/* Whether it is an insert, an update or a delete; or, being no other kind of event, a flat row. */
bool event_has_row(const Generic *value);

/* For such an event. Without a schema, the sketch is skipped: values do not tell their types. */
Sketch event_sketch(Arena *arena, const char *topic, const Generic *key, const Generic *value);
