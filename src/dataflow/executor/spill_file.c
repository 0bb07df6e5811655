/*
 * A record is its length in 8 bytes, the input's number, the number of rows, and then each row's
 * weight and exact form.
 */
#include "spill_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int spill_file_open(const char *dir, Error *err)
{
    int fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        error_system(err, "cannot create a temporary file in \"%s\"", dir);
    return fd;
}

bool spill_file_write(int fd, off_t *offset, size_t input, const Schema *schema, const Delta *delta,
                      Error *err)
{
    Buf record = { 0 }, row = { 0 };
    uint64_t length = 0;
    buf_put(&record, &length, sizeof length);
    buf_put_varint(&record, input);
    buf_put_varint(&record, delta->count);
    for (size_t i = 0; i < delta->count; i++) {
        row.len = 0;
        delta_encode(delta, schema, i, &row);
        buf_put_signed(&record, delta->weights[i]);
        buf_put_sized(&record, buf_bytes(&row));
    }
    length = record.len - sizeof length;
    memcpy(record.data, &length, sizeof length);

    errno = ENOSPC; /* the cause of a short write, which sets none */
    bool ok = pwrite(fd, record.data, record.len, *offset) == (ssize_t)record.len ||
              error_system(err, "cannot write a temporary file");
    *offset += (off_t)record.len;
    buf_free(&record);
    buf_free(&row);
    return ok;
}

static bool read_exactly(int fd, off_t *offset, void *out, size_t size, Error *err)
{
    errno = EIO;
    if (pread(fd, out, size, *offset) != (ssize_t)size)
        return error_system(err, "cannot read a temporary file");
    *offset += (off_t)size;
    return true;
}

bool spill_file_read(int fd, off_t *offset, size_t *input, Bytes *rows, Arena *arena, Error *err)
{
    enum { FREED_AT_ONCE = 4 << 20 };
    off_t kept_from = *offset - *offset % FREED_AT_ONCE;
    uint64_t length;
    if (!read_exactly(fd, offset, &length, sizeof length, err))
        return false;
    void *record = arena_alloc(arena, length);
    if (!read_exactly(fd, offset, record, length, err))
        return false;
    *rows = bytes_of(record, length);
    *input = take_varint(rows);

    off_t freed = *offset - *offset % FREED_AT_ONCE - kept_from;
    if (freed)
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kept_from, freed);
    return true;
}

Delta spill_file_decode(Bytes rows, const Schema *schema, Arena *arena)
{
    size_t count = take_varint(&rows);
    Delta delta = delta_new(arena, schema->count, count);
    while (delta.count < count) {
        int64_t weight = take_signed(&rows);
        delta_append_encoded(&delta, schema, take_sized(&rows), weight);
    }
    return delta;
}
