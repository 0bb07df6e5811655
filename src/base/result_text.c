/* Writes and reads the lines of a result. JSON's strings cannot hold a raw line break. */
#include "freshet/base/result_text.h"

#define ROWS_START ",\"rows\":["
#define ROWS_END "]}"

void result_put_head(Buf *out, const json_t *head, size_t json_flags)
{
    json_put(out, head, json_flags);
    out->len--; /* reopens the object */
    buf_put_str(out, json_flags & JSON_COMPACT ? ROWS_START : ", \"rows\": [");
}

void result_put_row(Buf *out, Bytes row, bool is_first)
{
    if (!is_first)
        buf_put_byte(out, ',');
    buf_put_bytes(out, row);
    buf_put_byte(out, '\n');
}

void result_put_end(Buf *out)
{
    buf_put_str(out, ROWS_END "\n");
}

void result_put_error(Buf *out, const Error *err)
{
    json_t *line = json_pack("{so}", "error", error_to_json(err));
    json_put(out, line, JSON_COMPACT);
    buf_put_byte(out, '\n');
    json_decref(line);
}

static bool fail_malformed(Error *err)
{
    return error_set(err, SQLSTATE_CONNECTION_FAILURE,
                     "the reply is not a complete result from a Freshet worker");
}

/* Parses `line` as a whole result, and passes on its head and whatever rows it has. */
static bool read_object(ResultReader *reader, Error *err)
{
    reader->head = json_loadb(buf_str(&reader->line), reader->line.len, 0, NULL);
    if (!json_is_object(reader->head))
        return fail_malformed(err);
    json_t *rows = json_incref(json_object_get(reader->head, "rows"));
    json_object_del(reader->head, "rows");
    bool ok = !rows || reader->sink->begin(reader->sink, reader->head, err);
    for (size_t i = 0; ok && i < json_array_size(rows); i++) {
        reader->line.len = 0;
        json_put(&reader->line, json_array_get(rows, i), JSON_COMPACT);
        ok = reader->sink->put(reader->sink, buf_bytes(&reader->line), err);
    }
    json_decref(rows);
    reader->line.len = 0;
    return ok;
}

static bool read_error(Bytes line, Error *err)
{
    json_t *object = json_loadb((const char *)line.data, line.len, 0, NULL);
    if (!error_from_json(json_object_get(object, "error"), err))
        fail_malformed(err);
    json_decref(object);
    return false;
}

static bool ends_with(Bytes text, const char *suffix)
{
    size_t len = strlen(suffix);
    return text.len >= len && memcmp(text.data + text.len - len, suffix, len) == 0;
}

/* A reply that is not laid out in lines stays in `line`, and result_reader_finish parses it. */
static bool read_line(ResultReader *reader, Error *err)
{
    Bytes line = buf_bytes(&reader->line);
    if (!reader->head) {
        if (!ends_with(line, ROWS_START))
            return true;
        buf_put_str(&reader->line, ROWS_END);
        return read_object(reader, err);
    }
    reader->line.len = 0;
    if (reader->has_ended)
        return fail_malformed(err);
    reader->has_ended = bytes_equal(line, bytes_str(ROWS_END));
    if (reader->has_ended)
        return true;
    if (bytes_starts_with(line, bytes_str(",")))
        take_byte(&line);
    return bytes_starts_with(line, bytes_str("[")) ? reader->sink->put(reader->sink, line, err)
                                                   : read_error(line, err);
}

bool result_reader_feed(void *context, Bytes piece, Error *err)
{
    ResultReader *reader = context;
    for (const uint8_t *end; piece.len && (end = memchr(piece.data, '\n', piece.len));) {
        buf_put_bytes(&reader->line, take_bytes(&piece, (size_t)(end - piece.data)));
        take_byte(&piece);
        if (!read_line(reader, err))
            return false;
    }
    buf_put_bytes(&reader->line, piece);
    return true;
}

json_t *result_reader_finish(ResultReader *reader, Error *err)
{
    bool ok = reader->head ? reader->has_ended || fail_malformed(err) : read_object(reader, err);
    return ok ? json_incref(reader->head) : NULL;
}

void result_reader_free(ResultReader *reader)
{
    buf_free(&reader->line);
    json_decref(reader->head);
}
