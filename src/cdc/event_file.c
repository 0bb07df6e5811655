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

#include "freshet/base/memory.h"
#include "freshet/cdc/json.h"

enum { READ_SIZE = 256 * 1024, SIGNATURE_SIZE = 4 };

struct EventFile {
    char *name;
    int fd;
    bool owns_fd;
    bool exhausted;
    Buf buffer;
    size_t start;    /* of the next line in `buffer` */
    size_t searched; /* how much after `start` is known to hold no newline */
    uint64_t line;
    uint64_t bytes_read;
    uint64_t total;
    int64_t next_offset;
    Arena unescaped; /* the key and value of a kcat line */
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

static bool is_utf16(Bytes head)
{
    return bytes_starts_with(head, bytes_str("\xff\xfe")) ||
           bytes_starts_with(head, bytes_str("\xfe\xff")) ||
           bytes_starts_with(head, bytes_of("{\0", 2)) ||
           bytes_starts_with(head, bytes_of("\0{", 2));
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
    if (bytes_starts_with(head, bytes_str("Obj\x01")))
        return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "\"%s\" is an Avro container, which is not supported yet", file->name);
    Bytes mark = bytes_str("\xef\xbb\xbf");
    if (bytes_starts_with(head, mark))
        file->start = mark.len;
    return true;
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

/* Spares most lines a scan. Tools like jq can reorder the members, so any of kcat's will do. */
static bool starts_like_kcat(Bytes line)
{
    static const char *const names[] = { "topic",  "partition", "offset", "tstype", "ts",
                                         "broker", "headers",   "key",    "payload" };
    const uint8_t *end = line.data + line.len;
    Token name;
    if (line.data[0] != '{' || !token_scan(skip_json_space(line.data + 1, end), end, 1, &name))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (json_token_is(name, names[i]))
            return true;
    return false;
}

typedef struct KcatLine {
    Token partition, offset, key, payload;
} KcatLine;

static bool parse_kcat(Bytes line, KcatLine *out)
{
    const uint8_t *end = line.data + line.len;
    Token object;
    if (!starts_like_kcat(line) || !token_scan(line.data, end, 0, &object) ||
        skip_json_space(line.data + object.text.len, end) != end)
        return false;
    *out = (KcatLine){ 0 };
    for (TokenWalk walk = token_walk(object); token_next(&walk);) {
        if (json_token_is(walk.name, "partition"))
            out->partition = walk.value;
        else if (json_token_is(walk.name, "offset"))
            out->offset = walk.value;
        else if (json_token_is(walk.name, "key"))
            out->key = walk.value;
        else if (json_token_is(walk.name, "payload"))
            out->payload = walk.value;
    }
    return out->partition.kind != TOKEN_ABSENT && out->offset.kind != TOKEN_ABSENT &&
           out->payload.kind != TOKEN_ABSENT;
}

/* kcat quotes what it read, unless it deserialised it. */
static bool read_kcat_part(EventFile *file, Token part, Bytes *out, Error *err)
{
    if (token_is_string(part))
        return token_unescape(part, &file->unescaped, out, err);
    *out = token_is_nothing(part) ? (Bytes){ 0 } : part.text;
    return true;
}

static bool read_kcat(EventFile *file, const KcatLine *line, Message *out, Error *err)
{
    int64_t partition;
    if (!token_to_int64(line->partition, &partition) || partition < 0 || partition > INT32_MAX)
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "field \"partition\" is not a partition");
    if (!token_to_int64(line->offset, &out->offset) || out->offset < 0 || out->offset == INT64_MAX)
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "field \"offset\" is not an offset");
    out->partition = (int32_t)partition;
    arena_reset(&file->unescaped);
    return read_kcat_part(file, line->key, &out->key, err) &&
           read_kcat_part(file, line->payload, &out->value, err);
}

bool event_file_next(EventFile *file, Message *out, Error *err)
{
    Bytes line;
    do {
        if (!next_line(file, &line, err))
            return false;
        line = trim_start(line);
    } while (line.len == 0);
    if (line.data[line.len - 1] == '\r')
        line.len--;

    const uint8_t *tab = find_separator(line);
    KcatLine kcat;
    if (!tab && parse_kcat(line, &kcat))
        return read_kcat(file, &kcat, out, err) || blame_line(file, err);
    *out = (Message){ .offset = file->next_offset++, .value = line };
    if (tab) {
        out->key = take_bytes(&out->value, (size_t)(tab - line.data));
        out->value = trim_start(out->value);
    }
    return true;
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
