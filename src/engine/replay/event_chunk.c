/* Decodes messages into a chunk. It touches nothing that the replay's main thread changes. */
#include "event_chunk.h"

#include "freshet/base/memory.h"
#include "freshet/cdc/recording.h"
#include "freshet/cdc/schema_registry.h"

void event_chunk_init(EventChunk *chunk, const ChunkFormat *format)
{
    *chunk = (EventChunk){ .format = format,
                           .events = mem_alloc(CHUNK_CAPACITY * sizeof(Event)),
                           .lines = mem_alloc(CHUNK_CAPACITY * sizeof(uint64_t)) };
    event_chunk_clear(chunk);
}

void event_chunk_clear(EventChunk *chunk)
{
    for (size_t i = 0; i < chunk->skipped_count; i++)
        error_clear(&chunk->skipped[i].cause);
    error_clear(&chunk->error);
    partition_map_free(&chunk->partitions);
    arena_reset(&chunk->arena);
    *chunk = (EventChunk){ .format = chunk->format,
                           .arena = chunk->arena,
                           .events = chunk->events,
                           .lines = chunk->lines,
                           .progress = -1 };
}

void event_chunk_free(EventChunk *chunk)
{
    event_chunk_clear(chunk);
    arena_free(&chunk->arena);
    free(chunk->events);
    free(chunk->lines);
}

bool event_chunk_add_message(EventChunk *chunk, Decoder *decoder, const Message *message)
{
    const ChunkFormat *format = chunk->format;
    Event *event = &chunk->events[chunk->count];
    Error *err = &chunk->error;
    bool ok = format->row_heading ? recording_read_row(format->source, format->row_heading,
                                                       message->value, &chunk->arena, event, err)
                                  : decoder_decode(decoder, message, &chunk->arena, event, err);
    if (!ok) {
        *event = (Event){ .partition = message->partition, .offset = message->offset };
        chunk->has_bad_message = !format->source->tolerates_errors || registry_is_awaited(err);
        if (chunk->has_bad_message)
            return false;
        SkippedMessage *skipped = ARENA_PUSH(&chunk->arena, chunk->skipped, chunk->skipped_count);
        skipped->index = chunk->count;
        error_move(&skipped->cause, err);
    }
    chunk->count++;
    return true;
}

/* With several topics, a file whose messages name none counts as a topic of its own. */
static void number_partition(EventChunk *chunk, Message *message)
{
    const ChunkFormat *format = chunk->format;
    if (!chunk->partitions.is_set)
        partition_map_copy(&chunk->partitions, &format->partitions);
    if (!message->topic)
        message->topic = format->topic ? format->topic : "";
    message->topic_partition = message->partition;
    message->partition = (int32_t)partition_map_add(
        &chunk->partitions, *message->topic ? message->topic : format->path, message->partition);
}

bool event_chunk_add_entry(EventChunk *chunk, Decoder *decoder, EventFile *file, FileEntry entry)
{
    const ChunkFormat *format = chunk->format;
    Message message;
    if (!event_file_parse_entry(file, entry, &message, &chunk->error))
        return false;
    if (format->partitions.is_set)
        number_partition(chunk, &message);
    chunk->message_count++;
    chunk->lines[chunk->count] = entry.line;
    /* In a keyless source, an event that is covered would count twice. */
    return message.offset < offsets_get(&format->covered, (size_t)message.partition) ||
           event_chunk_add_message(chunk, decoder, &message);
}

/* A row of a recording has no offset. */
void event_chunk_shift_offsets(EventChunk *chunk, int64_t base)
{
    for (Event *event = chunk->events; event < chunk->events + chunk->count; event++)
        event->offset += event->snapshot == SNAPSHOT_LOADED ? 0 : base;
}
