/*
 * Carries the lines of a result from a request's handler to its connection's thread.
 *
 * A short result is only collected, so that a failure can still get an HTTP status of its own. A
 * longer one *starts* the stream: the status and the lines are then sent while the handler runs.
 *
 * Lines that the client has not read yet wait in memory, and then in an unlinked file. So a slow
 * client does not keep a query's transaction, and with it its locks, open in the target.
 */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "freshet/base/error.h"

typedef struct ReplyStream ReplyStream;

/* `dir` is the folder for the file, and `socket` leads to the client. */
ReplyStream *reply_stream_new(const char *dir, int socket);
void reply_stream_free(ReplyStream *stream);

/* For any thread. Whether the client has closed its connection. */
bool reply_stream_is_abandoned(ReplyStream *stream);

/*
 * These are for the handler, and fail soon after `stop` turns true. The first waits only if the
 * client is very far behind. The second waits until a stream that has started has been sent.
 */
bool reply_stream_put(ReplyStream *stream, Bytes line, const atomic_bool *stop, Error *err);
bool reply_stream_flush(ReplyStream *stream, const atomic_bool *stop, Error *err);

/*
 * Call it when the handler has returned, with its error or NULL. Returns whether the stream has
 * started. If it has not, and a result was put without an error, that is appended to `reply`.
 */
bool reply_stream_end(ReplyStream *stream, const Error *err, Buf *reply);

/* The rest is for the connection's thread. This waits until the stream starts, or ends without. */
bool reply_stream_await_start(ReplyStream *stream);

enum { REPLY_STREAM_ENDED = -1, REPLY_STREAM_FAILED = -2 };

/* Waits for bytes to send, and returns their number or one of the two constants. */
ssize_t reply_stream_take(ReplyStream *stream, char *space, size_t size);

/* Call it when nothing more will be sent. */
void reply_stream_abandon(ReplyStream *stream);
