/*
 * Tells the kind of a file from its start, and splits each entry of a text into a key and a value.
 * Messages point into the read buffer. Whether they are valid is for the decoder to say.
 */
#include "freshet/cdc/event_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "avro_container.h"
#include "cdc/json/token.h"
#include "event_text.h"
#include "freshet/base/file_kind.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/recording.h"
#include "kcat_line.h"

struct EventFile {
    char *name;
    ReadBuffer in;
    bool owns_fd;
    bool is_copy; /* the heading and the container are the original's */
    bool is_one_value;
    EventText text;
    Bytes first; /* the entry that was read to check for a heading, until it is returned */
    uint64_t line;
    uint64_t total;
    int64_t next_offset;
    Arena unescaped; /* the key and value of a kcat line */
    json_t *heading;
    AvroContainer *container; /* if the file is one */
};

static bool take_input(void *context, size_t len, Bytes *out, Error *err)
{
    ReadBuffer *in = context;
    if (!read_buffer_want(in, len, err))
        return false;
    Bytes rest = read_buffer_unused(in);
    *out = take_bytes(&rest, len);
    in->start += out->len;
    return true;
}

/* Reads a file that is a single binary Kafka value, and so has no lines. */
static bool read_whole(EventFile *file, Error *err)
{
    size_t limit = (size_t)EVENT_LINE_MAX_MB << 20;
    file->is_one_value = true;
    return read_buffer_want(&file->in, limit + 1, err) &&
           (file->in.bytes.len <= limit ||
            error_set(err, SQLSTATE_LIMIT_EXCEEDED,
                      "\"%s\" begins like an Avro message, but is larger than %d MB", file->name,
                      EVENT_LINE_MAX_MB));
}

static bool fail_at_line(const EventFile *file, Error *err)
{
    error_context(err, "%s:%" PRIu64, file->name, file->line);
    return false;
}

/* Returns false at the end of the file too, with no error. */
static bool next_entry(EventFile *file, Bytes *entry, Error *err)
{
    *entry = file->first;
    file->first = (Bytes){ 0 };
    bool found = entry->len > 0 || event_text_next(&file->text, entry, err);
    file->line = file->text.line;
    return found || (error_is_set(err) && fail_at_line(file, err));
}

/* A tool such as jq may have changed the heading's spacing, or the order of its members. */
static bool is_heading(Bytes entry)
{
    JsonToken object;
    return bytes_starts_with(entry, bytes_str(RECORDING_MARK)) ||
           (token_scan(entry.data, entry.data + entry.len, 0, &object) &&
            token_member(object, "freshet_recording").kind != TOKEN_ABSENT);
}

static bool read_heading(EventFile *file, Error *err)
{
    Bytes entry;
    if (!next_entry(file, &entry, err))
        return !error_is_set(err);
    if (!is_heading(entry)) {
        file->first = entry;
        return true;
    }
    file->heading = recording_read_heading(entry, err);
    if (!file->heading)
        error_context(err, "%s", file->name);
    file->text.rows_are_arrays = json_object_get(file->heading, "columns") != NULL;
    return file->heading != NULL;
}

static bool check_signature(EventFile *file, Error *err)
{
    if (!read_buffer_want(&file->in, FILE_KIND_HEAD_SIZE, err))
        return false;
    Bytes head = read_buffer_unused(&file->in);
    if (!file_kind_check_text(file->name, head, err))
        return false;
    if (bytes_starts_with(head, bytes_str(AVRO_CONTAINER_MAGIC))) {
        file->container = avro_container_open(take_input, &file->in, err);
        if (!file->container)
            error_context(err, "%s", file->name);
        return file->container != NULL;
    }
    return head.len && head.data[0] == 0 ? read_whole(file, err) : read_heading(file, err);
}

static bool check_file(EventFile *file, Error *err)
{
    struct stat status;
    if (file->in.fd < 0 || fstat(file->in.fd, &status) != 0)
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
    file->in.fd = file->owns_fd ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    file->in.name = file->name;
    file->text.in = &file->in;
    if (check_file(file, err))
        return file;
    event_file_close(file);
    return NULL;
}

void event_file_close(EventFile *file)
{
    if (!file)
        return;
    if (file->owns_fd && file->in.fd >= 0)
        close(file->in.fd);
    if (!file->is_copy) {
        avro_container_close(file->container);
        json_decref(file->heading);
    }
    buf_free(&file->in.bytes);
    arena_free(&file->unescaped);
    free(file->name);
    free(file);
}

static Bytes trim_start(Bytes text)
{
    take_bytes(&text, (size_t)(skip_json_space(text.data, text.data + text.len) - text.data));
    return text;
}

/*
 * Whether an object is an event and not a key. No key has an "op" beside a "source", "before" or
 * "after" object.
 */
static bool is_envelope(JsonToken object)
{
    JsonToken payload = token_member(object, "payload");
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
    if (!tab)
        return NULL;
    JsonToken first;
    if (!token_scan(line.data, end, 0, &first)) /* on a later line, a tab only indents */
        return memchr(line.data, '\n', (size_t)(tab - line.data)) ? NULL : tab;
    const uint8_t *after = line.data + first.text.len;
    if (skip_json_space(after, end) == end && is_envelope(first))
        return NULL;
    return memchr(after, '\t', (size_t)(end - after));
}

static bool next_record(EventFile *file, Bytes *record, Error *err)
{
    file->line++;
    if (avro_container_next(file->container, record, err))
        return true;
    return error_is_set(err) && fail_at_line(file, err);
}

static bool next_value(EventFile *file, Bytes *value)
{
    *value = read_buffer_unused(&file->in);
    file->in.start = file->in.bytes.len;
    file->line = 1;
    return value->len > 0;
}

bool event_file_next_entry(EventFile *file, FileEntry *out, Error *err)
{
    bool found = file->container      ? next_record(file, &out->text, err)
                 : file->is_one_value ? next_value(file, &out->text)
                                      : next_entry(file, &out->text, err);
    out->line = file->line;
    return found;
}

static bool parse_line(EventFile *file, Bytes line, Message *out, Error *err)
{
    if (file->heading && bytes_starts_with(line, bytes_str(RECORDING_MARK))) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION, "a second recording begins here");
        error_hint(err, "Keep recordings in files of their own, and give each with --input.");
        return fail_at_line(file, err);
    }

    const uint8_t *tab = find_separator(line);
    if (!tab && kcat_line_read(line, &file->unescaped, out, err))
        return true;
    if (error_is_set(err))
        return fail_at_line(file, err);
    *out = (Message){ .offset = file->next_offset++, .value = line };
    if (tab) {
        out->key = take_bytes(&out->value, (size_t)(tab - line.data));
        out->value = trim_start(out->value);
    }
    return true;
}

bool event_file_parse_entry(EventFile *file, FileEntry entry, Message *out, Error *err)
{
    file->line = entry.line;
    if (!file->container && !file->is_one_value)
        return parse_line(file, entry.text, out, err);
    *out = file->container ? avro_container_message(file->container, entry.text)
                           : (Message){ .value = entry.text };
    out->offset = file->next_offset++;
    return true;
}

bool event_file_next(EventFile *file, Message *out, Error *err)
{
    FileEntry entry;
    return event_file_next_entry(file, &entry, err) &&
           event_file_parse_entry(file, entry, out, err);
}

void event_file_before_read(EventFile *file, bool (*function)(void *context, int fd), void *context)
{
    file->in.before_read = function;
    file->in.context = context;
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
    *bytes_read = read_buffer_position(&file->in);
    *total = file->total;
}

/* An entry that was read to check for a heading is the file's first. */
FilePlace event_file_place(const EventFile *file)
{
    if (file->first.len)
        return (FilePlace){ 0 };
    return (FilePlace){ read_buffer_position(&file->in), file->text.newlines, file->text.array_line,
                        file->next_offset };
}

/* Standard input may be a regular file that has been read in part. */
bool event_file_can_seek(const EventFile *file)
{
    return file->owns_fd && file->total && !file->container && !file->is_one_value;
}

EventFile *event_file_copy(const EventFile *file)
{
    EventFile *copy = MEM_NEW(EventFile, 1);
    *copy = (EventFile){ .name = mem_strdup(file->name),
                         .is_copy = true,
                         .is_one_value = file->is_one_value,
                         .text = { .in = &copy->in, .rows_are_arrays = file->text.rows_are_arrays },
                         .total = file->total,
                         .heading = file->heading,
                         .container = file->container };
    copy->in = (ReadBuffer){ .name = copy->name, .fd = file->in.fd };
    return copy;
}

void event_file_seek(EventFile *copy, FilePlace place, uint64_t end)
{
    read_buffer_seek(&copy->in, place.position, end);
    copy->text.line = place.newlines + 1;
    copy->text.newlines = place.newlines;
    copy->text.array_line = place.array_line;
    copy->text.unchecked = 0;
    copy->next_offset = place.next_offset;
}

void event_file_seek_near(EventFile *copy, uint64_t begin, uint64_t end)
{
    event_file_seek(copy, (FilePlace){ .position = begin }, end);
    event_text_guess_entry_end(&copy->text, end);
}
