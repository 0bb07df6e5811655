/* Refills a read buffer from its file descriptor. */
#include "read_buffer.h"

#include <errno.h>
#include <unistd.h>

enum { READ_SIZE = 256 * 1024, SMALL_READ_SIZE = 8 * 1024 };

void read_buffer_seek(ReadBuffer *in, uint64_t position, uint64_t wanted_end)
{
    in->bytes.len = in->start = 0;
    in->exhausted = false;
    in->bytes_read = position;
    in->is_positioned = true;
    in->wanted_end = wanted_end;
}

static ssize_t read_some(ReadBuffer *in, uint8_t *to)
{
    if (in->before_read && !in->before_read(in->context, in->fd))
        return 0;
    if (!in->is_positioned)
        return read(in->fd, to, READ_SIZE);
    uint64_t wanted = MAX(in->wanted_end, in->bytes_read) - in->bytes_read + SMALL_READ_SIZE;
    return pread(in->fd, to, MIN(wanted, READ_SIZE), (off_t)in->bytes_read);
}

bool read_buffer_want(ReadBuffer *in, size_t len, Error *err)
{
    Buf *bytes = &in->bytes;
    while (bytes->len - in->start < len && !in->exhausted) {
        if (in->start) {
            bytes->len -= in->start;
            memmove(bytes->data, bytes->data + in->start, bytes->len);
            in->start = 0;
        }
        ssize_t count = read_some(in, buf_reserve(bytes, READ_SIZE));
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return error_system(err, "cannot read \"%s\"", in->name);
        bytes->len += (size_t)count;
        in->bytes_read += (uint64_t)count;
        in->exhausted = count == 0;
    }
    return true;
}
