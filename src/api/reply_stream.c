/*
 * The unsent bytes are those of the file from `file_sent` to `file_size`, followed by those of
 * `recent` from `recent_sent` on. Each of the two ends with a whole line. A client that keeps up is
 * served from `recent` alone.
 */
#include "reply_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/base/queue.h"
#include "freshet/base/result_text.h"

enum {
    START_BYTES = 256 << 10,
    SEND_BYTES = 64 << 10, /* fewer are sent only after CHECK_INTERVAL_MS */
    MAX_RECENT_BYTES = 1 << 20,
    MAX_UNSENT_BYTES = 256 << 20,
    FREE_SENT_BYTES = 8 << 20, /* the file gives its space back in steps of this size */
    MAX_STALL_MS = 30000,      /* how long a client with MAX_UNSENT_BYTES may read nothing */
    CHECK_INTERVAL_MS = 50,
};

struct ReplyStream {
    const char *dir;
    int socket;
    atomic_bool is_abandoned;
    Wakeup for_connection, for_handler;

    pthread_mutex_t mutex; /* guards the rest */
    bool has_started, has_ended, has_failed;
    Buf recent;
    size_t recent_sent;
    int file; /* -1 until it is needed */
    off_t file_freed, file_sent, file_size;
};

ReplyStream *reply_stream_new(const char *dir, int socket)
{
    ReplyStream *stream = MEM_NEW(ReplyStream, 1);
    stream->dir = dir;
    stream->socket = socket;
    stream->file = -1;
    wakeup_init(&stream->for_connection);
    wakeup_init(&stream->for_handler);
    pthread_mutex_init(&stream->mutex, NULL);
    return stream;
}

static void close_file(ReplyStream *stream)
{
    if (stream->file >= 0)
        close(stream->file);
    stream->file = -1;
    stream->file_freed = stream->file_sent = stream->file_size = 0;
}

void reply_stream_free(ReplyStream *stream)
{
    close_file(stream);
    buf_free(&stream->recent);
    wakeup_destroy(&stream->for_connection);
    wakeup_destroy(&stream->for_handler);
    pthread_mutex_destroy(&stream->mutex);
    free(stream);
}

bool reply_stream_is_abandoned(ReplyStream *stream)
{
    struct pollfd peer = { .fd = stream->socket, .events = POLLRDHUP };
    return stream->is_abandoned || poll(&peer, 1, 0) > 0;
}

void reply_stream_abandon(ReplyStream *stream)
{
    stream->is_abandoned = true;
    wakeup_signal(&stream->for_handler);
}

static Bytes recent_unsent(const ReplyStream *stream)
{
    Bytes unsent = buf_bytes(&stream->recent);
    take_bytes(&unsent, stream->recent_sent);
    return unsent;
}

static size_t count_unsent(ReplyStream *stream)
{
    pthread_mutex_lock(&stream->mutex);
    size_t count = (size_t)(stream->file_size - stream->file_sent) + recent_unsent(stream).len;
    pthread_mutex_unlock(&stream->mutex);
    return count;
}

/* Waits until at most `wanted` bytes are unsent. Fails if none is sent for `max_stall_ms`. */
static bool await_client(ReplyStream *stream, size_t wanted, int64_t max_stall_ms,
                         const atomic_bool *stop, Error *err)
{
    int64_t progress_ms = 0;
    for (size_t before = SIZE_MAX;;) {
        if (*stop || stream->is_abandoned)
            return error_set(err, SQLSTATE_CANCELED, "the result is no longer wanted");
        size_t unsent = count_unsent(stream);
        if (unsent <= wanted)
            return true;
        int64_t now_ms = clock_steady_ms();
        progress_ms = unsent < before ? now_ms : progress_ms;
        before = unsent;
        if (now_ms - progress_ms >= max_stall_ms) {
            error_fill(err, SQLSTATE_CANCELED,
                       "canceling statement because its client has stopped reading");
            error_detail(err, "It is %d MiB behind, and has read nothing for %d seconds.",
                         MAX_UNSENT_BYTES >> 20, MAX_STALL_MS / 1000);
            return false;
        }
        wakeup_wait(&stream->for_handler, now_ms + CHECK_INTERVAL_MS);
    }
}

/* If this fails, the file is as before. */
static bool append_to_file(ReplyStream *stream, Bytes bytes, Error *err)
{
    if (stream->file < 0)
        stream->file = open(stream->dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    off_t end = stream->file_size;
    for (ssize_t written; bytes.len; end += written) {
        if (stream->file < 0 || (written = pwrite(stream->file, bytes.data, bytes.len, end)) < 0)
            return error_system(err, "cannot keep unsent rows in \"%s\"", stream->dir);
        take_bytes(&bytes, (size_t)written);
    }
    stream->file_size = end;
    return true;
}

static bool append(ReplyStream *stream, Bytes line, Error *err)
{
    if (stream->recent.len > MAX_RECENT_BYTES) {
        if (!append_to_file(stream, recent_unsent(stream), err))
            return false;
        stream->recent.len = stream->recent_sent = 0;
    }
    size_t before = recent_unsent(stream).len;
    buf_put_bytes(&stream->recent, line);
    size_t threshold = stream->has_started ? SEND_BYTES : START_BYTES;
    if (before < threshold && before + line.len >= threshold) {
        stream->has_started = true;
        wakeup_signal(&stream->for_connection);
    }
    return true;
}

bool reply_stream_put(ReplyStream *stream, Bytes line, const atomic_bool *stop, Error *err)
{
    if (!await_client(stream, MAX_UNSENT_BYTES, MAX_STALL_MS, stop, err))
        return false;
    pthread_mutex_lock(&stream->mutex);
    bool ok = append(stream, line, err);
    pthread_mutex_unlock(&stream->mutex);
    return ok;
}

/* The query holds nothing in the target now, so only the connection's timeout limits a stall. */
bool reply_stream_flush(ReplyStream *stream, const atomic_bool *stop, Error *err)
{
    if (!stream->has_started)
        return true;
    wakeup_signal(&stream->for_connection);
    return await_client(stream, 0, NEVER_MS, stop, err);
}

static ssize_t take_from_file(ReplyStream *stream, void *space, size_t size)
{
    size = MIN(size, (size_t)(stream->file_size - stream->file_sent));
    ssize_t count = pread(stream->file, space, size, stream->file_sent);
    if (count <= 0)
        return REPLY_STREAM_FAILED;
    stream->file_sent += count;
    if (stream->file_sent == stream->file_size) {
        close_file(stream);
    } else if (stream->file_sent - stream->file_freed >= FREE_SENT_BYTES) {
        fallocate(stream->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, stream->file_freed,
                  FREE_SENT_BYTES);
        stream->file_freed += FREE_SENT_BYTES;
    }
    return count;
}

/* Returns 0 if nothing is unsent. */
static ssize_t take_unsent(ReplyStream *stream, void *space, size_t size)
{
    if (stream->file_sent < stream->file_size)
        return take_from_file(stream, space, size);
    size = MIN(size, recent_unsent(stream).len);
    if (size)
        memcpy(space, recent_unsent(stream).data, size);
    stream->recent_sent += size;
    if (stream->recent_sent == stream->recent.len)
        stream->recent.len = stream->recent_sent = 0;
    return (ssize_t)size;
}

/* Drops the unsent lines, except the one that the client may have begun to read. */
static void keep_first_line(ReplyStream *stream)
{
    Buf line = { 0 };
    for (const uint8_t *end = NULL; !end;) {
        uint8_t *piece = buf_reserve(&line, SEND_BYTES);
        ssize_t count = take_unsent(stream, piece, SEND_BYTES);
        if (count <= 0)
            break;
        end = memchr(piece, '\n', (size_t)count);
        line.len += (size_t)(end ? end + 1 - piece : count);
    }
    close_file(stream);
    buf_free(&stream->recent);
    stream->recent = line;
    stream->recent_sent = 0;
}

bool reply_stream_end(ReplyStream *stream, const Error *err, Buf *reply)
{
    pthread_mutex_lock(&stream->mutex);
    bool has_started = stream->has_started;
    if (has_started && err) {
        keep_first_line(stream);
        result_put_error(&stream->recent, err);
    } else if (has_started) {
        result_put_end(&stream->recent);
    } else if (stream->recent.len && !err) {
        buf_put_bytes(reply, buf_bytes(&stream->recent));
        result_put_end(reply);
    }
    stream->has_ended = true;
    stream->has_failed = err != NULL;
    pthread_mutex_unlock(&stream->mutex);
    wakeup_signal(&stream->for_connection);
    return has_started;
}

bool reply_stream_await_start(ReplyStream *stream)
{
    for (;; wakeup_wait(&stream->for_connection, NEVER_MS)) {
        pthread_mutex_lock(&stream->mutex);
        bool has_started = stream->has_started, has_ended = stream->has_ended;
        pthread_mutex_unlock(&stream->mutex);
        if (has_started || has_ended)
            return has_started;
    }
}

ssize_t reply_stream_take(ReplyStream *stream, char *space, size_t size)
{
    for (;; wakeup_wait(&stream->for_connection, clock_steady_ms() + CHECK_INTERVAL_MS)) {
        pthread_mutex_lock(&stream->mutex);
        ssize_t count = take_unsent(stream, space, size);
        if (count == 0 && stream->has_ended)
            count = stream->has_failed ? REPLY_STREAM_FAILED : REPLY_STREAM_ENDED;
        pthread_mutex_unlock(&stream->mutex);
        wakeup_signal(&stream->for_handler);
        if (count)
            return count;
    }
}
