/*
 * Records on their way to the target, written once and then read as often as a retry needs. Past a
 * few megabytes they go to an unlinked file. Set `dir` and zero the rest.
 */
#pragma once

#include <sys/types.h>

#include "freshet/base/error.h"

/* Whole records, about as many as one round trip should carry. */
typedef struct SpoolChunk {
    Buf records; /* empty if they are in the file */
    off_t file_offset;
    size_t size;
} SpoolChunk;

typedef struct Spool {
    const char *dir;
    uint64_t record_count;
    SpoolChunk *chunks;
    size_t chunk_count;
    bool has_file;
    int fd;
    off_t file_size;
} Spool;

/* A record is a row's key and the row, each as buf_put_sized writes it. */
void spool_put(Spool *spool, Bytes key, Bytes row);

/* One chunk's records, perhaps in `scratch`. */
bool spool_read(const Spool *spool, size_t chunk, Buf *scratch, Bytes *records, Error *err);

void spool_free(Spool *spool);
