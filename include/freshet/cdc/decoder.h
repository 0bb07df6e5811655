/* Turns one source's messages into events. A decoder belongs to one thread. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"
#include "freshet/kafka/message.h"

typedef struct Decoder Decoder;

/* `source` must outlive the decoder. */
Decoder *decoder_new(const SourceDef *source);
void decoder_free(Decoder *decoder);

/*
 * The event's bytes live in `arena`. An error names the field and the cause; the caller adds where
 * the message came from.
 */
bool decoder_decode(Decoder *decoder, const Message *message, Arena *arena, Event *out, Error *err);
