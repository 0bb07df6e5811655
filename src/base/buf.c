/* Implements the functions of buf.h that are too large to inline. */
#include "freshet/base/buf.h"

#include <stdio.h>

#include "freshet/base/memory.h"

void buf_free(Buf *buf)
{
    free(buf->data);
    *buf = (Buf){ 0 };
}

void buf_grow(Buf *buf, size_t extra)
{
    buf->capacity = MAX(buf->capacity * 2, buf->len + extra + 64);
    buf->data = mem_realloc(buf->data, buf->capacity);
}

void buf_printf(Buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_vprintf(Buf *buf, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    char *at = (char *)buf_reserve(buf, 1);
    size_t room = buf->capacity - buf->len;
    int written = vsnprintf(at, room, format, args);
    size_t len = written > 0 ? (size_t)written : 0;
    if (len >= room)
        vsnprintf((char *)buf_reserve(buf, len + 1), len + 1, format, again);
    buf->len += len;
    va_end(again);
}
