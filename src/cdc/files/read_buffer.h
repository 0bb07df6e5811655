/* Buffers the part of a file or a pipe that has been read, and not yet used. */
#pragma once

#include "freshet/base/buf.h"
#include "freshet/base/error.h"

typedef struct ReadBuffer {
    const char *name; /* for errors */
    int fd;
    Buf bytes;
    size_t start; /* where the unused bytes begin; the caller advances it */
    bool exhausted;
    uint64_t bytes_read;
} ReadBuffer;

/* Valid until the next read. */
static inline Bytes read_buffer_unused(const ReadBuffer *in)
{
    return bytes_of(in->bytes.data + in->start, in->bytes.len - in->start);
}

/* Reads until `len` bytes are unused, or the file ends. */
bool read_buffer_want(ReadBuffer *in, size_t len, Error *err);
