/*
 * Decodes a replay's file, or its range of topics, and gives the chunks to the calling thread in
 * order. The events and errors are the same with any pool; only the sizes of the chunks differ.
 */
#pragma once

#include "event_chunk.h"
#include "freshet/kafka/blocking_reader.h"

typedef struct Decoding {
    ChunkFormat format;
    Decoder *decoder;
    ThreadPool *pool; /* or NULL */
    /* Returning false ends the input. It must do so for a chunk with an error. */
    bool (*apply)(void *context, EventChunk *chunk, Error *err);
    void *context;
} Decoding;

/* When these return, none of their tasks or threads is left. */
bool decoding_read_file(const Decoding *decoding, EventFile *file, Error *err);
bool decoding_read_range(const Decoding *decoding, BlockingReader *reader, const Offsets *from,
                         const Offsets *until, Error *err);
