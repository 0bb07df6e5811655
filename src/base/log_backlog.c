/*
 * stderr cannot be made non-blocking, since other processes share that setting. But once poll calls
 * a pipe writable, it takes PIPE_BUF bytes without blocking.
 */
#include "log_backlog.h"

#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "freshet/base/background.h"
#include "freshet/base/buf.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

enum { MAX_BYTES = 4 << 20, FLUSH_PATIENCE_MS = 100 };

struct LogBacklog {
    void (*report_loss)(size_t line_count);
    Background thread;
    pthread_mutex_t mutex; /* guards the rest, and is held while writing */
    Buf text;
    size_t written; /* of `text` */
    size_t lost_count;
};

static bool is_writable(int timeout_ms)
{
    return poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, timeout_ms) > 0;
}

/* Returns whether nothing is left. If stderr is broken, the text is given up. */
static bool write_what_fits(LogBacklog *backlog)
{
    Buf *text = &backlog->text;
    while (backlog->written < text->len && is_writable(0)) {
        size_t left = text->len - backlog->written;
        ssize_t count = write(STDERR_FILENO, text->data + backlog->written, MIN(left, PIPE_BUF));
        backlog->written += count > 0 ? (size_t)count : left;
    }
    if (backlog->written == text->len)
        backlog->written = text->len = 0;
    return text->len == 0;
}

static void drain(LogBacklog *backlog, int patience_ms)
{
    for (bool is_empty = false; !is_empty && is_writable(patience_ms);) {
        pthread_mutex_lock(&backlog->mutex);
        is_empty = write_what_fits(backlog);
        size_t lost_count = is_empty ? backlog->lost_count : 0;
        backlog->lost_count -= lost_count;
        pthread_mutex_unlock(&backlog->mutex);
        if (lost_count) {
            backlog->report_loss(lost_count);
            is_empty = false;
        }
    }
}

static void run(void *context)
{
    LogBacklog *backlog = context;
    while (background_wait(&backlog->thread, NEVER_MS))
        drain(backlog, -1);
}

LogBacklog *log_backlog_new(void (*report_loss)(size_t line_count))
{
    LogBacklog *backlog = MEM_NEW(LogBacklog, 1);
    backlog->report_loss = report_loss;
    pthread_mutex_init(&backlog->mutex, NULL);
    background_init(&backlog->thread);
    background_start(&backlog->thread, "log", run, backlog);
    return backlog;
}

void log_backlog_write(LogBacklog *backlog, Bytes line)
{
    pthread_mutex_lock(&backlog->mutex);
    if (backlog->text.len < MAX_BYTES)
        buf_put_bytes(&backlog->text, line);
    else
        backlog->lost_count++;
    if (!write_what_fits(backlog) || backlog->lost_count)
        wakeup_signal(&backlog->thread.wakeup);
    pthread_mutex_unlock(&backlog->mutex);
}

void log_backlog_flush(LogBacklog *backlog)
{
    drain(backlog, FLUSH_PATIENCE_MS);
}
