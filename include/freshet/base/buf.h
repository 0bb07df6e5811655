/*
 * A Buf is a growable buffer of bytes or text. A zeroed Buf is empty. Set `len` to 0 to reuse its
 * memory.
 */
#pragma once

#include <stdarg.h>

#include "freshet/base/bytes.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Freshet needs a little-endian machine");

typedef struct Buf {
    uint8_t *data;
    size_t len;
    size_t capacity;
} Buf;

void buf_free(Buf *buf);
void buf_grow(Buf *buf, size_t extra);
void buf_printf(Buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(Buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Makes room for `extra` more bytes and returns where they go; the caller adds to `len`. */
static inline uint8_t *buf_reserve(Buf *buf, size_t extra)
{
    if (__builtin_expect(buf->capacity - buf->len <= extra, 0))
        buf_grow(buf, extra);
    return buf->data + buf->len;
}

/* Returns the contents as a C string, which is valid until the buffer next changes. */
static inline const char *buf_str(Buf *buf)
{
    *buf_reserve(buf, 1) = '\0';
    return (const char *)buf->data;
}

static inline Bytes buf_bytes(const Buf *buf)
{
    return bytes_of(buf->data, buf->len);
}

static inline void buf_put(Buf *buf, const void *data, size_t len)
{
    if (len) {
        memcpy(buf_reserve(buf, len), data, len);
        buf->len += len;
    }
}

static inline void buf_put_bytes(Buf *buf, Bytes bytes)
{
    buf_put(buf, bytes.data, bytes.len);
}

static inline void buf_put_str(Buf *buf, const char *text)
{
    buf_put(buf, text, strlen(text));
}

static inline void buf_put_byte(Buf *buf, uint8_t byte)
{
    *buf_reserve(buf, 1) = byte;
    buf->len++;
}

static inline void buf_put_varint(Buf *buf, uint64_t value)
{
    uint8_t *at = buf_reserve(buf, 10);
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    buf->len = (size_t)(at - buf->data);
}

static inline void buf_put_signed(Buf *buf, int64_t value)
{
    buf_put_varint(buf, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

/* Appends the length as a varint, and then the bytes. */
static inline void buf_put_sized(Buf *buf, Bytes bytes)
{
    buf_put_varint(buf, bytes.len);
    buf_put_bytes(buf, bytes);
}

static inline void buf_put_be16(Buf *buf, uint16_t value)
{
    value = __builtin_bswap16(value);
    buf_put(buf, &value, sizeof value);
}

static inline void buf_put_be32(Buf *buf, uint32_t value)
{
    value = __builtin_bswap32(value);
    buf_put(buf, &value, sizeof value);
}

static inline void buf_put_be64(Buf *buf, uint64_t value)
{
    value = __builtin_bswap64(value);
    buf_put(buf, &value, sizeof value);
}

/* Fills in a length that was reserved at `offset` before it was known. */
static inline void buf_patch_be32(Buf *buf, size_t offset, uint32_t value)
{
    value = __builtin_bswap32(value);
    memcpy(buf->data + offset, &value, sizeof value);
}
