/*
 * Splits a file into lines, and each line into a key and a value. Messages point into the read
 * buffer. Whether they are valid is for the decoder to say.
 */
#include "freshet/cdc/event_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "avro_container.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/json.h"
#include "freshet/cdc/recording.h"
#include "kcat_line.h"

enum { READ_SIZE = 256 * 1024, SIGNATURE_SIZE = 4 };

struct EventFile {
    char *name;
    int fd;
    bool owns_fd;
    bool exhausted;
    bool is_one_value;
    Buf buffer;
    size_t start;    /* of the next line in `buffer` */
    size_t searched; /* how much after `start` is known to hold no newline */
    uint64_t line;
    uint64_t bytes_read;
    uint64_t total;
    int64_t next_offset;
    Arena unescaped; /* the key and value of a kcat line */
    json_t *heading;
    AvroContainer *container; /* if the file is one */
};

static Bytes unread(const EventFile *file)
{
    return bytes_of(file->buffer.data + file->start, file->buffer.len - file->start);
}

static bool fill(EventFile *file, Error *err)
{
    Buf *buffer = &file->buffer;
    if (file->start) {
        buffer->len -= file->start;
        memmove(buffer->data, buffer->data + file->start, buffer->len);
        file->start = 0;
    }
    ssize_t count;
    do
        count = read(file->fd, buf_reserve(buffer, READ_SIZE), READ_SIZE);
    while (count < 0 && errno == EINTR);
    if (count < 0)
        return error_system(err, "cannot read \"%s\"", file->name);
    buffer->len += (size_t)count;
    file->bytes_read += (uint64_t)count;
    file->exhausted = count == 0;
    return true;
}

static bool take_input(void *context, size_t len, Bytes *out, Error *err)
{
    EventFile *file = context;
    while (unread(file).len < len && !file->exhausted) {
        if (!fill(file, err))
            return false;
    }
    Bytes rest = unread(file);
    *out = take_bytes(&rest, len);
    file->start += out->len;
    return true;
}

static bool is_utf16(Bytes head)
{
    return bytes_starts_with(head, bytes_str("\xff\xfe")) ||
           bytes_starts_with(head, bytes_str("\xfe\xff")) ||
           bytes_starts_with(head, bytes_of("{\0", 2)) ||
           bytes_starts_with(head, bytes_of("\0{", 2));
}

/* One Kafka value, saved as it is: binary, so it has no lines. */
static bool read_whole(EventFile *file, Error *err)
{
    while (!file->exhausted) {
        if (file->buffer.len > (size_t)EVENT_LINE_MAX_MB << 20)
            return error_set(err, SQLSTATE_LIMIT_EXCEEDED,
                             "\"%s\" begins like an Avro message, but is larger than %d MB",
                             file->name, EVENT_LINE_MAX_MB);
        if (!fill(file, err))
            return false;
    }
    file->is_one_value = true;
    return true;
}

static bool next_line(EventFile *file, Bytes *line, Error *err);

static bool read_heading(EventFile *file, Error *err)
{
    while (unread(file).len < strlen(RECORDING_MARK) && !file->exhausted) {
        if (!fill(file, err))
            return false;
    }
    Bytes line;
    if (!bytes_starts_with(unread(file), bytes_str(RECORDING_MARK)))
        return true;
    if (next_line(file, &line, err) && !(file->heading = recording_read_heading(line, err)))
        error_context(err, "%s", file->name);
    return file->heading != NULL;
}

static bool check_signature(EventFile *file, Error *err)
{
    do {
        if (!fill(file, err))
            return false;
    } while (file->buffer.len < SIGNATURE_SIZE && !file->exhausted);
    Bytes head = unread(file);
    if (is_utf16(head)) {
        error_fill(err, SQLSTATE_INVALID_CHARACTER, "\"%s\" is UTF-16, not UTF-8", file->name);
        error_hint(err, "Convert it with iconv -f UTF-16 -t UTF-8.");
        return false;
    }
    if (bytes_starts_with(head, bytes_str(AVRO_CONTAINER_MAGIC))) {
        file->container = avro_container_open(take_input, file, err);
        if (!file->container)
            error_context(err, "%s", file->name);
        return file->container != NULL;
    }
    if (head.len && head.data[0] == 0)
        return read_whole(file, err);
    Bytes mark = bytes_str("\xef\xbb\xbf");
    if (bytes_starts_with(head, mark))
        file->start = mark.len;
    return read_heading(file, err);
}

static bool inspect(EventFile *file, Error *err)
{
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return error_system(err, "cannot open \"%s\"", file->name);
    if (S_ISDIR(status.st_mode))
        return error_set(err, SQLSTATE_WRONG_OBJECT_TYPE,
                         "\"%s\" is a folder, not a file of events", file->name);
    if (S_ISREG(status.st_mode))
        file->total = (uint64_t)status.st_size;
    return check_signature(file, err);
}

EventFile *event_file_open(const char *path, Error *err)
{
    EventFile *file = MEM_NEW(EventFile, 1);
    file->owns_fd = strcmp(path, "-") != 0;
    file->name = mem_strdup(file->owns_fd ? path : "standard input");
    file->fd = file->owns_fd ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (inspect(file, err))
        return file;
    event_file_close(file);
    return NULL;
}

void event_file_close(EventFile *file)
{
    if (!file)
        return;
    if (file->owns_fd && file->fd >= 0)
        close(file->fd);
    avro_container_close(file->container);
    json_decref(file->heading);
    buf_free(&file->buffer);
    arena_free(&file->unescaped);
    free(file->name);
    free(file);
}

static bool blame_line(const EventFile *file, Error *err)
{
    error_context(err, "%s:%" PRIu64, file->name, file->line);
    return false;
}

/* False at the end of the file too. */
static bool next_line(EventFile *file, Bytes *line, Error *err)
{
    for (;;) {
        Bytes rest = unread(file);
        const uint8_t *newline =
            memchr(rest.data + file->searched, '\n', rest.len - file->searched);
        *line = bytes_of(rest.data, newline ? (size_t)(newline - rest.data) : rest.len);
        if (line->len > (size_t)EVENT_LINE_MAX_MB << 20) {
            file->line++;
            error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "the line is longer than %d MB",
                       EVENT_LINE_MAX_MB);
            return blame_line(file, err);
        }
        if (newline || (file->exhausted && rest.len)) {
            file->start += line->len + (newline != NULL);
            file->searched = 0;
            file->line++;
            return true;
        }
        file->searched = rest.len;
        if (file->exhausted || !fill(file, err))
            return false;
    }
}

static Bytes trim_start(Bytes text)
{
    take_bytes(&text, (size_t)(skip_json_space(text.data, text.data + text.len) - text.data));
    return text;
}

/* Whether an object is an event rather than a key, whose columns are never objects like these. */
static bool is_envelope(Token object)
{
    Token payload = token_member(object, "payload");
    if (payload.kind == TOKEN_OBJECT)
        object = payload;
    return token_is_string(token_member(object, "op")) &&
           (token_member(object, "source").kind == TOKEN_OBJECT ||
            token_member(object, "before").kind == TOKEN_OBJECT ||
            token_member(object, "after").kind == TOKEN_OBJECT);
}

/* The tab that ends the key, or NULL. Tabs inside the first JSON value are white space. */
static const uint8_t *find_separator(Bytes line)
{
    const uint8_t *end = line.data + line.len;
    const uint8_t *tab = memchr(line.data, '\t', line.len);
    Token first;
    if (!tab || !token_scan(line.data, end, 0, &first))
        return tab;
    const uint8_t *after = line.data + first.text.len;
    if (skip_json_space(after, end) == end && is_envelope(first))
        return NULL;
    return memchr(after, '\t', (size_t)(end - after));
}

static bool next_record(EventFile *file, Message *out, Error *err)
{
    file->line++;
    if (avro_container_next(file->container, out, err))
        return true;
    return error_is_set(err) && blame_line(file, err);
}

bool event_file_next(EventFile *file, Message *out, Error *err)
{
    if (file->container)
        return next_record(file, out, err);
    if (file->is_one_value) {
        *out = (Message){ .value = unread(file) };
        file->start = file->buffer.len;
        file->line = 1;
        return out->value.len > 0;
    }
    Bytes line;
    do {
        if (!next_line(file, &line, err))
            return false;
        line = trim_start(line);
    } while (line.len == 0);
    if (line.data[line.len - 1] == '\r')
        line.len--;

    const uint8_t *tab = find_separator(line);
    if (!tab && kcat_line_read(line, &file->unescaped, out, err))
        return true;
    if (error_is_set(err))
        return blame_line(file, err);
    *out = (Message){ .offset = file->next_offset++, .value = line };
    if (tab) {
        out->key = take_bytes(&out->value, (size_t)(tab - line.data));
        out->value = trim_start(out->value);
    }
    return true;
}

const json_t *event_file_heading(const EventFile *file)
{
    return file->heading;
}

uint64_t event_file_line(const EventFile *file)
{
    return file->line;
}

void event_file_progress(const EventFile *file, uint64_t *bytes_read, uint64_t *total)
{
    *bytes_read = file->bytes_read - unread(file).len;
    *total = file->total;
}
