/* Infers a table's columns from the schema of one of its events. */
#pragma once

#include "freshet/catalog/discovered_table.h"
#include "freshet/cdc/generic_record.h"

/* Whether the value is an insert, an update, a delete or a flat row, and no other kind of event. */
bool event_has_row(const GenericRecord *value);

/* Takes such an event. Without a schema the table is skipped, since values do not show types. */
DiscoveredTable event_infer_columns(Arena *arena, const char *topic, const GenericRecord *key,
                                    const GenericRecord *value);
