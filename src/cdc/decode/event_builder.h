/* Makes an event's key and rows from its records. */
#pragma once

#include "freshet/cdc/event.h"
#include "parsed_record.h"

typedef struct EventBuilder EventBuilder;

EventBuilder *event_builder_new(const SourceDef *source);
void event_builder_free(EventBuilder *builder);

/* `out` has its partition, and its op: an insert, update or delete. Its bytes go in `arena`. */
bool event_builder_build(EventBuilder *builder, const ParsedRecord *envelope,
                         const ParsedRecord *key, Arena *arena, Event *out, Error *err);
