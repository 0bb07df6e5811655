/*
 * A job for a part of a file reads that part itself. Ahead of its turn it must guess where its
 * first entry begins, and it cannot know that entry's line or offset. In its turn, the guess is
 * compared with the place where the job before it stopped, and the numbers are corrected.
 */
#include "chunk_jobs.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/consumer.h"

static bool has_room(const EventChunk *chunk)
{
    return chunk->count < CHUNK_CAPACITY && chunk->arena.size < JOB_BYTES;
}

/* If it stops early for lack of room, the next job's guess is wrong, so that one goes on from
 * there. */
static void decode_part(ChunkJob *job, Decoder *decoder)
{
    EventChunk *chunk = &job->chunk;
    uint64_t position, size;
    event_file_progress(job->file, &position, &size);
    job->is_last = false;
    for (FileEntry entry; position < job->end && has_room(chunk) && !job->is_last;) {
        job->is_last = !event_file_next_entry(job->file, &entry, &chunk->error) ||
                       !event_chunk_add_entry(chunk, decoder, job->file, entry);
        event_file_progress(job->file, &position, &size);
    }
    chunk->progress = (double)position / (double)size;
}

static void decode_entries(ChunkJob *job, Decoder *decoder)
{
    const FileEntry *entries = (const FileEntry *)job->entries.data;
    for (size_t i = 0; i < job->entries.len / sizeof(FileEntry); i++) {
        if (!event_chunk_add_entry(&job->chunk, decoder, job->file, entries[i]))
            return;
    }
}

static void decode_messages(ChunkJob *job, Decoder *decoder)
{
    const Message *messages = (const Message *)job->messages.data;
    for (size_t i = 0; i < job->messages.len / sizeof(Message); i++) {
        if (!event_chunk_add_message(&job->chunk, decoder, &messages[i]))
            return;
    }
}

static void decode(DecodeJob *decode_job, Decoder *decoder, bool is_ahead)
{
    ChunkJob *job = (ChunkJob *)decode_job;
    event_chunk_clear(&job->chunk);
    job->is_ahead = is_ahead;
    if (!job->file) {
        decode_messages(job, decoder);
        return;
    }
    if (is_ahead && job->end)
        event_file_seek_near(job->file, job->begin, job->end);
    else
        event_file_seek(job->file, is_ahead ? (FilePlace){ 0 } : job->jobs->place, job->end);
    job->start = event_file_place(job->file);
    if (job->end)
        decode_part(job, decoder);
    else
        decode_entries(job, decoder);
    job->stop = event_file_place(job->file);
}

/* An error names a line. Offsets can be corrected only if all were counted, and none has been used.
 */
static bool accept(const DecodeJob *decode_job)
{
    const ChunkJob *job = (const ChunkJob *)decode_job;
    const EventChunk *chunk = &job->chunk;
    const FilePlace *place = &job->jobs->place;
    size_t counted = (size_t)job->stop.next_offset;
    return !error_is_set(&chunk->error) &&
           (!counted || (counted == chunk->message_count && !chunk->format->covered.count)) &&
           (!job->end || (job->start.position == place->position && !place->array_line));
}

static JobOutcome finish(DecodeJob *decode_job)
{
    ChunkJob *job = (ChunkJob *)decode_job;
    FilePlace *place = &job->jobs->place;
    if (job->is_ahead) {
        if (job->stop.next_offset)
            event_chunk_shift_offsets(&job->chunk, place->next_offset);
        job->chunk.line_base = job->end ? place->newlines : 0;
        job->stop.newlines += job->chunk.line_base;
        job->stop.array_line += job->stop.array_line ? job->chunk.line_base : 0;
        job->stop.next_offset += place->next_offset;
    }
    *place = job->stop;
    fetch_release(&job->messages);
    job->entries.len = 0;
    arena_reset(&job->text);
    bool is_last = job->is_last || error_is_set(&job->chunk.error);
    queue_push(&job->jobs->finished, &job->job.item);
    return is_last ? JOB_LAST : JOB_DONE;
}

/* There is a job for each decoder, one that is ready, and one that is being applied. */
void chunk_jobs_init(ChunkJobs *jobs, const ChunkFormat *format, Decoder *decoder, ThreadPool *pool,
                     const EventFile *file)
{
    static const DecodeJobClass class = { .decode = decode, .accept = accept, .finish = finish };
    *jobs = (ChunkJobs){ .pool = pool, .count = decode_queue_width(pool) + 2 };
    jobs->queue = decode_queue_new(
        &(DecodeQueueOptions){ .class = &class, .decoder = decoder, .pool = pool });
    jobs->list = MEM_NEW(ChunkJob, jobs->count);
    for (ChunkJob *job = jobs->list; job < jobs->list + jobs->count; job++) {
        job->jobs = jobs;
        job->file = file ? event_file_copy(file) : NULL;
        event_chunk_init(&job->chunk, format);
    }
    if (file)
        jobs->place = event_file_place(file);
    wakeup_init(&jobs->wakeup);
    queue_init(&jobs->finished, &jobs->wakeup);
}

void chunk_jobs_free(ChunkJobs *jobs)
{
    decode_queue_free(jobs->queue);
    for (ChunkJob *job = jobs->list; job < jobs->list + jobs->count; job++) {
        fetch_release(&job->messages);
        buf_free(&job->messages);
        buf_free(&job->entries);
        arena_free(&job->text);
        event_chunk_free(&job->chunk);
        event_file_close(job->file);
    }
    free(jobs->list);
    queue_destroy(&jobs->finished);
    wakeup_destroy(&jobs->wakeup);
}

ChunkJob *chunk_jobs_wait(ChunkJobs *jobs)
{
    ChunkJob *job;
    while (!(job = queue_pop(&jobs->finished)))
        thread_pool_wait(jobs->pool, &jobs->wakeup, NEVER_MS);
    return job;
}
