/*
 * Parses a container file: a header with the schema and the codec, and then blocks. Each block has
 * a count, a size, the records and the file's sync marker.
 */
#include "avro_container.h"

#define ZLIB_CONST
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

#include "cdc/avro/datum.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/avro_frame.h"

enum { MARKER_BYTES = 16, BLOCK_MAX = AVRO_BLOCK_MAX_MB << 20, CHUNK = 256 * 1024 };

/* Stops early once `out` is past BLOCK_MAX. False if the block is malformed. */
typedef bool Codec(Bytes block, Buf *out);

struct AvroContainer {
    ContainerInput *input;
    void *context;
    Codec *codec;
    Buf schema_text;
    AvroSchema *schema;
    uint8_t marker[MARKER_BYTES];
    Buf block;
    AvroIn in;
    int64_t left; /* records in the block */
};

static bool expand_null(Bytes block, Buf *out)
{
    buf_put_bytes(out, block);
    return true;
}

static bool expand_deflate(Bytes block, Buf *out)
{
    z_stream stream = { .next_in = block.data, .avail_in = (uInt)block.len };
    int status = inflateInit2(&stream, -MAX_WBITS);
    while (status == Z_OK && out->len <= BLOCK_MAX) {
        stream.next_out = buf_reserve(out, CHUNK);
        stream.avail_out = CHUNK;
        status = inflate(&stream, Z_NO_FLUSH);
        out->len += CHUNK - stream.avail_out;
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

/* In a snappy block, a CRC-32 of the records follows the compressed data. */
static bool expand_snappy(Bytes block, Buf *out)
{
    uint32_t checksum;
    size_t len;
    if (block.len < sizeof checksum)
        return false;
    const char *data = (const char *)block.data;
    size_t size = block.len - sizeof checksum;
    memcpy(&checksum, data + size, sizeof checksum);
    if (snappy_uncompressed_length(data, size, &len) != SNAPPY_OK || len > BLOCK_MAX ||
        snappy_uncompress(data, size, (char *)buf_reserve(out, len), &len) != SNAPPY_OK)
        return false;
    out->len = len;
    return crc32_z(0, out->data, len) == __builtin_bswap32(checksum);
}

static bool expand_zstandard(Bytes block, Buf *out)
{
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    ZSTD_inBuffer in = { block.data, block.len, 0 };
    size_t wanted = 1;
    for (bool more = stream != NULL; more && out->len <= BLOCK_MAX;) {
        ZSTD_outBuffer room = { buf_reserve(out, CHUNK), CHUNK, 0 };
        wanted = ZSTD_decompressStream(stream, &room, &in);
        out->len += room.pos;
        more = !ZSTD_isError(wanted) && (in.pos < in.size || (wanted && room.pos == CHUNK));
    }
    ZSTD_freeDCtx(stream);
    return wanted == 0;
}

static bool choose_codec(AvroContainer *container, Bytes name, Error *err)
{
    static const struct {
        const char *name;
        Codec *codec;
    } codecs[] = { { "null", expand_null },
                   { "deflate", expand_deflate },
                   { "snappy", expand_snappy },
                   { "zstandard", expand_zstandard } };
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        if (bytes_equal(name, bytes_str(codecs[i].name))) {
            container->codec = codecs[i].codec;
            return true;
        }
    }
    return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                     "its codec is none of null, deflate, snappy and zstandard");
}

static bool refuse(const char *cause, Error *err)
{
    return error_set(err, SQLSTATE_INVALID_BINARY, "the Avro container is damaged: %s", cause);
}

static bool refuse_size(Error *err)
{
    return error_set(err, SQLSTATE_LIMIT_EXCEEDED,
                     "a block of the Avro container is larger than %d MB", AVRO_BLOCK_MAX_MB);
}

static bool read_exactly(AvroContainer *container, size_t len, Bytes *out, Error *err)
{
    return container->input(container->context, len, out, err) &&
           (out->len == len || refuse("it ends too soon", err));
}

/* If `may_end`, the end of the file gives false with no error. */
static bool read_long(AvroContainer *container, bool may_end, int64_t *out, Error *err)
{
    uint8_t digits[10];
    size_t len = 0;
    do {
        Bytes byte;
        if (!container->input(container->context, 1, &byte, err))
            return false;
        if (byte.len == 0)
            return !(may_end && len == 0) && refuse("it ends too soon", err);
        digits[len++] = byte.data[0];
    } while (digits[len - 1] >= 0x80 && len < sizeof digits);
    AvroIn in = avro_in(bytes_of(digits, len));
    *out = avro_take_long(&in);
    return !in.fault || refuse("a number is too long", err);
}

static bool read_sized(AvroContainer *container, Bytes *out, Error *err)
{
    int64_t len;
    if (!read_long(container, false, &len, err))
        return false;
    if (len < 0)
        return refuse("a length is negative", err);
    return len <= BLOCK_MAX ? read_exactly(container, (size_t)len, out, err) : refuse_size(err);
}

static bool read_property(AvroContainer *container, Error *err)
{
    Bytes name, value;
    if (!read_sized(container, &name, err))
        return false;
    bool is_schema = bytes_equal(name, bytes_str("avro.schema"));
    bool is_codec = bytes_equal(name, bytes_str("avro.codec"));
    if (!read_sized(container, &value, err))
        return false;
    if (is_schema) {
        container->schema_text.len = 0;
        buf_put_bytes(&container->schema_text, value);
    }
    return !is_codec || choose_codec(container, value, err);
}

static bool read_header(AvroContainer *container, Error *err)
{
    Bytes bytes;
    int64_t count, size;
    if (!read_exactly(container, strlen(AVRO_CONTAINER_MAGIC), &bytes, err))
        return false;
    do {
        if (!read_long(container, false, &count, err) ||
            (count < 0 && !read_long(container, false, &size, err)))
            return false;
        for (int64_t left = count; left; left += count < 0 ? 1 : -1) {
            if (!read_property(container, err))
                return false;
        }
    } while (count);
    if (!read_exactly(container, MARKER_BYTES, &bytes, err))
        return false;
    memcpy(container->marker, bytes.data, MARKER_BYTES);
    container->schema = avro_schema_parse(buf_bytes(&container->schema_text), err);
    return container->schema &&
           (!container->schema->root->is_empty || refuse("its records hold nothing", err));
}

AvroContainer *avro_container_open(ContainerInput *input, void *context, Error *err)
{
    AvroContainer *container = MEM_NEW(AvroContainer, 1);
    *container = (AvroContainer){ .input = input, .context = context, .codec = expand_null };
    if (read_header(container, err))
        return container;
    avro_container_close(container);
    return NULL;
}

void avro_container_close(AvroContainer *container)
{
    if (!container)
        return;
    avro_schema_free(container->schema);
    buf_free(&container->schema_text);
    buf_free(&container->block);
    free(container);
}

static bool read_block(AvroContainer *container, Error *err)
{
    Bytes bytes;
    if (avro_left(&container->in))
        return refuse("a block holds more than its records", err);
    if (!read_long(container, true, &container->left, err) || !read_sized(container, &bytes, err))
        return false;
    container->block.len = 0;
    bool ok = container->codec(bytes, &container->block);
    if (container->block.len > BLOCK_MAX)
        return refuse_size(err);
    if (!ok || container->left < 0)
        return refuse("a block cannot be unpacked", err);
    container->in = avro_in(buf_bytes(&container->block));
    return read_exactly(container, MARKER_BYTES, &bytes, err) &&
           (memcmp(bytes.data, container->marker, MARKER_BYTES) == 0 ||
            refuse("a block does not end with the file's marker", err));
}

static bool schema_header(const void *record, size_t index, Header *out)
{
    const AvroContainer *container = record;
    *out = (Header){ bytes_str(AVRO_SCHEMA_HEADER), buf_bytes(&container->schema_text) };
    return index == 0;
}

static int64_t no_time(const void *record)
{
    (void)record;
    return 0;
}

Message avro_container_message(const AvroContainer *container, Bytes record)
{
    static const MessageClass class = { .header = schema_header, .time_ms = no_time };
    return (Message){ .value = record, .class = &class, .record = container };
}

bool avro_container_next(AvroContainer *container, Bytes *record, Error *err)
{
    while (container->left == 0) {
        if (!read_block(container, err))
            return false;
    }
    container->left--;
    const uint8_t *start = container->in.at;
    avro_skip_value(&container->in, container->schema->root);
    if (container->in.fault)
        return avro_finish(&container->in, err);
    *record = bytes_of(start, (size_t)(container->in.at - start));
    return true;
}
