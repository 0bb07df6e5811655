/*
 * Turns one source's messages into events. One thread at a time may use a decoder; decode_queue.h
 * spreads the work over several.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"
#include "freshet/kafka/message.h"

typedef struct Decoder Decoder;
typedef struct Registry Registry; /* schema_registry.h */

/* The ways to read JSON. All give the same events and errors; tests compare them. */
typedef enum DecoderPath {
    DECODER_FASTEST,  /* learned layouts, with the best instructions that the processor has */
    DECODER_PORTABLE, /* learned layouts, with the instructions that every processor has */
    DECODER_FULL_SCAN /* a full scan of every message */
} DecoderPath;

typedef struct DecoderOptions {
    DecoderPath path;
    Registry *registry; /* for Avro; may be NULL, and must outlive the decoder */
} DecoderOptions;

/* `source` must outlive the decoder. */
Decoder *decoder_new(const SourceDef *source, DecoderOptions options);
void decoder_free(Decoder *decoder);

/*
 * Describes how the events have differed from the definition, or NULL. Valid until the next event.
 */
const char *decoder_drift(const Decoder *decoder);

/* How many keys and values have needed a full scan. */
uint64_t decoder_full_scans(const Decoder *decoder);

/*
 * The event's bytes live in `arena`. An error names the field and the cause; the caller adds where
 * the message came from. If registry_is_awaited(err), the message is not bad: try it again later.
 */
bool decoder_decode(Decoder *decoder, const Message *message, Arena *arena, Event *out, Error *err);
