/* Reads what a message's headers, timestamp and raw key say about its event. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"
#include "freshet/kafka/message.h"

/* Sets `run` or `sent_ms`, `may_move` and `key_hash` of a decoded event. */
void message_metadata_read(const SourceDef *source, const Message *message, Event *event);

/* Headers cost about as much as all the rest, so they are read only for the events that need it. */
static inline bool message_metadata_is_needed(const SourceDef *source, const Event *event)
{
    return event->op == EVENT_DELETE || event->transaction || source->key_count == 0 ||
           event->defaulted || event->kept_nulls;
}
