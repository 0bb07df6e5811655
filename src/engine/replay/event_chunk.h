/* A chunk: consecutive messages of a replay's file or topics, and the events that they decode to.
 */
#pragma once

#include "freshet/cdc/decode_queue.h"
#include "freshet/cdc/event_file.h"
#include "freshet/kafka/partition_map.h"

enum { CHUNK_CAPACITY = 2 * JOB_EVENTS };

/* How the messages of one file or range are decoded. None of it changes while they are. */
typedef struct ChunkFormat {
    const SourceDef *source;
    const json_t *row_heading; /* of a recording of rows; or NULL */
    const char *path;          /* NULL for a range of topics */
    const char *topic;         /* of a file's messages that name none; or NULL */
    PartitionMap partitions;   /* the source's, as it was at the start */
    Offsets covered;           /* the mirror has the messages before these offsets already */
} ChunkFormat;

typedef struct SkippedMessage {
    size_t index; /* of the EVENT_NONE that stands for it */
    Error cause;
} SkippedMessage;

typedef struct EventChunk {
    const ChunkFormat *format;
    Arena arena;
    Event *events;
    size_t count;
    uint64_t *lines;      /* for each event of a file */
    uint64_t line_base;   /* to be added to each of those */
    size_t message_count; /* also of those that are covered */
    SkippedMessage *skipped;
    size_t skipped_count;
    /*
     * For a file of several topics, the map that numbers the events' partitions. It is the
     * format's, with those that the chunk has added.
     */
    PartitionMap partitions;
    Error error;          /* what ends the input after these events */
    bool has_bad_message; /* the error lacks its place, which is that of the event at `count` */
    double progress;      /* how much of a file has been read after it, from 0 to 1; or negative */
} EventChunk;

void event_chunk_init(EventChunk *chunk, const ChunkFormat *format);
void event_chunk_clear(EventChunk *chunk);
void event_chunk_free(EventChunk *chunk);

/* These add one event, unless the message is covered. They return false if they set `error`. */
bool event_chunk_add_message(EventChunk *chunk, Decoder *decoder, const Message *message);
bool event_chunk_add_entry(EventChunk *chunk, Decoder *decoder, EventFile *file, FileEntry entry);

/* For a chunk whose messages were numbered from offset 0, when they should have been from `base`.
 */
void event_chunk_shift_offsets(EventChunk *chunk, int64_t base);
