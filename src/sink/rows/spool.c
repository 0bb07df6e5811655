/*
 * Keeps records in chunks, and spills the later chunks to a temporary file. A chunk that cannot be
 * written to the file simply stays in memory.
 */
#include "freshet/sink/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include "freshet/base/memory.h"

enum { CHUNK_SIZE = 512 * 1024, RESIDENT_CHUNKS = 8 };

static void spill(Spool *spool, SpoolChunk *chunk)
{
    if (!spool->has_file) {
        spool->fd = open(spool->dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
        spool->has_file = spool->fd >= 0;
    }
    if (!spool->has_file || pwrite(spool->fd, chunk->records.data, chunk->size, spool->file_size) !=
                                (ssize_t)chunk->size)
        return;
    chunk->file_offset = spool->file_size;
    spool->file_size += (off_t)chunk->size;
    buf_free(&chunk->records);
}

void spool_put(Spool *spool, Bytes key, Bytes row)
{
    SpoolChunk *chunk = spool->chunk_count ? &spool->chunks[spool->chunk_count - 1] : NULL;
    if (!chunk || chunk->size >= CHUNK_SIZE) {
        if (chunk && spool->chunk_count > RESIDENT_CHUNKS)
            spill(spool, chunk);
        chunk = MEM_PUSH(spool->chunks, spool->chunk_count);
        *chunk = (SpoolChunk){ 0 };
    }
    buf_put_sized(&chunk->records, key);
    buf_put_sized(&chunk->records, row);
    chunk->size = chunk->records.len;
    spool->record_count++;
}

bool spool_read(const Spool *spool, size_t chunk, Buf *scratch, Bytes *records, Error *err)
{
    const SpoolChunk *wanted = &spool->chunks[chunk];
    *records = buf_bytes(&wanted->records);
    if (records->len)
        return true;
    scratch->len = 0;
    uint8_t *space = buf_reserve(scratch, wanted->size);
    ssize_t size = pread(spool->fd, space, wanted->size, wanted->file_offset);
    if (size < 0)
        return error_system(err, "cannot read a temporary file in \"%s\"", spool->dir);
    if ((size_t)size < wanted->size)
        return error_set(err, SQLSTATE_IO_ERROR,
                         "cannot read a temporary file in \"%s\": it has been cut short",
                         spool->dir);
    *records = bytes_of(space, wanted->size);
    return true;
}

void spool_free(Spool *spool)
{
    for (size_t i = 0; i < spool->chunk_count; i++)
        buf_free(&spool->chunks[i].records);
    free(spool->chunks);
    if (spool->has_file)
        close(spool->fd);
    *spool = (Spool){ .dir = spool->dir };
}
