/* Refills a read buffer from its file descriptor. */
#include "read_buffer.h"

#include <errno.h>
#include <unistd.h>

enum { READ_SIZE = 256 * 1024 };

bool read_buffer_want(ReadBuffer *in, size_t len, Error *err)
{
    Buf *bytes = &in->bytes;
    while (bytes->len - in->start < len && !in->exhausted) {
        if (in->start) {
            bytes->len -= in->start;
            memmove(bytes->data, bytes->data + in->start, bytes->len);
            in->start = 0;
        }
        ssize_t count = read(in->fd, buf_reserve(bytes, READ_SIZE), READ_SIZE);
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
