/*
 * A spool holds rows on their way to the target. It is written once, and then read as often as
 * retries need. The first few megabytes stay in memory, and the rest goes to an unlinked temporary
 * file. To make one, set `dir` to the folder for that file and zero the rest.
 */
#pragma once

#include <sys/types.h>

#include "freshet/base/error.h"

/* A run of whole records: about as many as one round trip to the server should carry. */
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

/* Appends a record: the row's key and then the row, each as buf_put_sized writes it. */
void spool_put(Spool *spool, Bytes key, Bytes row);

/* Gives one chunk's records. Those of a chunk in the file are read into `scratch`. */
bool spool_read(const Spool *spool, size_t chunk, Buf *scratch, Bytes *records, Error *err);

void spool_free(Spool *spool);
