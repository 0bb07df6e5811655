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
    uint64_t bytes_read; /* the place in the file where `bytes` ends */

    bool is_positioned;  /* it reads at `bytes_read`, so the descriptor can be shared */
    uint64_t wanted_end; /* if so, it reads little at a time beyond this place */

    /* If set, it is called before each read. Returning false ends the file there. */
    bool (*before_read)(void *context, int fd);
    void *context;
} ReadBuffer;

/* Valid until the next read. */
static inline Bytes read_buffer_unused(const ReadBuffer *in)
{
    return bytes_of(in->bytes.data + in->start, in->bytes.len - in->start);
}

/* The place in the file of the first unused byte. */
static inline uint64_t read_buffer_position(const ReadBuffer *in)
{
    return in->bytes_read - (in->bytes.len - in->start);
}

/* Drops what has been read, and goes on at `position`. The file must be a regular one. */
void read_buffer_seek(ReadBuffer *in, uint64_t position, uint64_t wanted_end);

/* Reads until `len` bytes are unused, or the file ends. */
bool read_buffer_want(ReadBuffer *in, size_t len, Error *err);
