/*
 * There are three ways to make chunks:
 *
 *   - With one thread, the caller reads and decodes a small chunk, and applies it.
 *   - Text in a regular file is divided into parts, which tasks of the pool read and decode.
 *   - A pipe, an Avro container or a topic can only be read in order. A thread does that, and
 *     passes the messages to the pool.
 *
 * The first and the last are a *feed*. When its input pauses, it passes on what it has.
 */
#include "decoding.h"

#include <poll.h>

#include "chunk_jobs.h"
#include "freshet/base/background.h"
#include "freshet/base/clock.h"

enum {
    INLINE_EVENTS = 1024, /* so that a chunk is still in the cache when it is applied */
    LINGER_MS = 10,       /* how long a message of a pipe waits for more */
    STOP_POLL_MS = 20,
    FIRST_PART_BYTES = 64 << 10,
    MAX_PART_BYTES = 32 << 20,
};

/* A part's text is not kept, so its size follows from the events that the last part gave. */
static uint64_t next_part_bytes(const ChunkJob *job)
{
    double fill = MAX((double)job->chunk.message_count / JOB_EVENTS,
                      (double)job->chunk.arena.size * 2 / JOB_BYTES);
    double bytes = fill > 0 ? (double)(job->stop.position - job->start.position) / fill : 0;
    return (uint64_t)MIN(MAX(bytes, FIRST_PART_BYTES), MAX_PART_BYTES);
}

static bool read_in_parts(const Decoding *decoding, const EventFile *file, Error *err)
{
    ChunkJobs jobs;
    chunk_jobs_init(&jobs, &decoding->format, decoding->decoder, decoding->pool, file);
    uint64_t position = jobs.place.position, part_bytes = FIRST_PART_BYTES;
    size_t pushed = 0, applied = 0;
    bool ok = true;
    for (bool has_ended = false; ok && !has_ended; applied++) {
        for (; pushed < applied + (applied ? jobs.count : 1); pushed++) {
            ChunkJob *job = &jobs.list[pushed % jobs.count];
            job->begin = position;
            job->end = position += part_bytes;
            decode_queue_push(jobs.queue, &job->job, false);
        }
        ChunkJob *job = chunk_jobs_wait(&jobs);
        has_ended = job->is_last;
        part_bytes = next_part_bytes(job);
        ok = decoding->apply(decoding->context, &job->chunk, err);
    }
    chunk_jobs_free(&jobs);
    return ok;
}

typedef struct Feed {
    const Decoding *decoding;
    EventFile *file; /* or NULL, for these three: */
    BlockingReader *reader;
    const Offsets *from, *until;

    size_t count, bytes; /* of the messages that have not been passed on */
    int64_t due_ms;      /* when they are passed on, if the input pauses */
    bool has_stopped;    /* no more are wanted */
    Error error;         /* of the input; it is reported after the errors of earlier events */

    /* With one thread. */
    EventChunk chunk;
    Error *apply_error;

    /* With several. */
    bool has_pool;
    ChunkJobs jobs;
    ChunkJob *filling;
    Queue unused;
    Background thread;
    _Atomic double progress;
} Feed;

static double file_progress(const EventFile *file)
{
    uint64_t done = 0, total = 0;
    if (file)
        event_file_progress(file, &done, &total);
    return total ? (double)done / (double)total : -1;
}

static void push_job(Feed *feed)
{
    bool is_last = feed->filling->is_last;
    feed->progress = file_progress(feed->file);
    decode_queue_push(feed->jobs.queue, &feed->filling->job, feed->bytes < SMALL_JOB_BYTES);
    while (!is_last && !feed->has_stopped && !(feed->filling = queue_pop(&feed->unused)))
        feed->has_stopped = !background_wait(&feed->thread, NEVER_MS);
}

static void pass_on(Feed *feed)
{
    const Decoding *decoding = feed->decoding;
    if (feed->has_pool) {
        push_job(feed);
    } else {
        feed->chunk.progress = file_progress(feed->file);
        feed->has_stopped = !decoding->apply(decoding->context, &feed->chunk, feed->apply_error);
        event_chunk_clear(&feed->chunk);
    }
    feed->count = feed->bytes = 0;
}

static void note_added(Feed *feed, size_t count, size_t bytes)
{
    if (feed->count == 0)
        feed->due_ms = clock_steady_ms() + LINGER_MS;
    feed->count += count;
    feed->bytes += bytes;
    if (feed->count >= (feed->has_pool ? JOB_EVENTS : INLINE_EVENTS) || feed->bytes >= JOB_BYTES ||
        error_is_set(&feed->chunk.error))
        pass_on(feed);
}

static bool is_readable(int fd, int64_t timeout_ms)
{
    return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, (int)MAX(timeout_ms, 0)) > 0;
}

/* Waiting for a pipe's next line must not delay a step or an error, nor the end after an error. */
static bool wait_for_pipe(void *context, int fd)
{
    Feed *feed = context;
    if (feed->count && !is_readable(fd, feed->due_ms - clock_steady_ms()))
        pass_on(feed);
    while (feed->has_pool && !feed->has_stopped && !is_readable(fd, STOP_POLL_MS))
        feed->has_stopped = feed->thread.stopping;
    return !feed->has_stopped;
}

static void feed_file(Feed *feed)
{
    if (file_progress(feed->file) < 0)
        event_file_before_read(feed->file, wait_for_pipe, feed);
    for (FileEntry entry; !feed->has_stopped &&
                          event_file_next_entry(feed->file, &entry, &feed->error) &&
                          !feed->has_stopped;) {
        if (feed->has_pool) {
            entry.text = arena_copy(&feed->filling->text, entry.text);
            buf_put(&feed->filling->entries, &entry, sizeof entry);
        } else {
            event_chunk_add_entry(&feed->chunk, feed->decoding->decoder, feed->file, entry);
        }
        note_added(feed, 1, entry.text.len);
    }
    event_file_before_read(feed->file, NULL, NULL);
}

static bool feed_messages(void *context, Fetch *fetch, const Fetched *fetched, Error *err)
{
    Feed *feed = context;
    (void)err;
    if (fetched->count == 0 && feed->count && clock_steady_ms() >= feed->due_ms)
        pass_on(feed);
    if (fetched->count && feed->has_pool)
        note_added(feed, fetched->count, fetch_keep(fetch, fetched, &feed->filling->messages));
    for (size_t i = 0; i < fetched->count && !feed->has_pool && !feed->has_stopped; i++) {
        event_chunk_add_message(&feed->chunk, feed->decoding->decoder, &fetched->messages[i]);
        note_added(feed, 1, fetched->messages[i].value.len);
    }
    feed->has_stopped |= feed->thread.stopping;
    return !feed->has_stopped;
}

static void run_feed(void *context)
{
    Feed *feed = context;
    if (feed->file)
        feed_file(feed);
    else
        blocking_reader_read_batches(feed->reader, &feed->decoding->format.partitions, feed->from,
                                     feed->until, feed_messages, feed, &feed->error);
    if (feed->has_stopped)
        return;
    if (feed->has_pool)
        feed->filling->is_last = true;
    pass_on(feed);
}

static bool read_with_thread(Feed *feed, Error *err)
{
    const Decoding *decoding = feed->decoding;
    ChunkJobs *jobs = &feed->jobs;
    chunk_jobs_init(jobs, &decoding->format, decoding->decoder, decoding->pool, feed->file);
    background_init(&feed->thread);
    queue_init(&feed->unused, &feed->thread.wakeup);
    feed->filling = &jobs->list[0];
    for (size_t i = 1; i < jobs->count; i++)
        queue_push(&feed->unused, &jobs->list[i].job.item);
    background_start(&feed->thread, "read", run_feed, feed);
    bool ok;
    for (;;) {
        ChunkJob *job = chunk_jobs_wait(jobs);
        job->chunk.progress = feed->progress;
        ok = decoding->apply(decoding->context, &job->chunk, err);
        if (!ok || job->is_last)
            break;
        queue_push(&feed->unused, &job->job.item);
    }
    background_destroy(&feed->thread);
    queue_destroy(&feed->unused);
    chunk_jobs_free(jobs);
    return ok;
}

static bool read_inline(Feed *feed, Error *err)
{
    feed->apply_error = err;
    event_chunk_init(&feed->chunk, &feed->decoding->format);
    run_feed(feed);
    event_chunk_free(&feed->chunk);
    return !feed->has_stopped;
}

static bool read_in_order(Feed *feed, Error *err)
{
    feed->has_pool = decode_queue_width(feed->decoding->pool) > 1;
    bool ok = feed->has_pool ? read_with_thread(feed, err) : read_inline(feed, err);
    if (ok && error_is_set(&feed->error)) {
        error_move(err, &feed->error);
        return false;
    }
    error_clear(&feed->error);
    return ok;
}

bool decoding_read_file(const Decoding *decoding, EventFile *file, Error *err)
{
    if (decode_queue_width(decoding->pool) > 1 && event_file_can_seek(file))
        return read_in_parts(decoding, file, err);
    return read_in_order(&(Feed){ .decoding = decoding, .file = file }, err);
}

bool decoding_read_range(const Decoding *decoding, BlockingReader *reader, const Offsets *from,
                         const Offsets *until, Error *err)
{
    return read_in_order(
        &(Feed){ .decoding = decoding, .reader = reader, .from = from, .until = until }, err);
}
