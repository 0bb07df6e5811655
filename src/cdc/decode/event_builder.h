/* Builds an event's key and rows from the parsed Kafka key and value. */
#pragma once

#include "freshet/cdc/event.h"
#include "freshet/kafka/message.h"
#include "parsed_record.h"

typedef struct EventBuilder EventBuilder;

EventBuilder *event_builder_new(const SourceDef *source);
void event_builder_free(EventBuilder *builder);

/* Whether a Kafka key has named the wrong row. That is all that a builder learns. */
bool event_builder_has_misleading_keys(const EventBuilder *builder);
void event_builder_inherit(EventBuilder *builder, const EventBuilder *original);

/*
 * The caller has set the partition of `out`, and its op, which is an insert, update or delete. The
 * key and the rows are allocated in `arena`.
 */
bool event_builder_build(EventBuilder *builder, const Message *message,
                         const ParsedRecord *envelope, const ParsedRecord *key, Arena *arena,
                         Event *out, Error *err);
