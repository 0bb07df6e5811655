/*
 * Finds where entries end, and leaves it to the decoder to say whether they are valid JSON.
 *
 * A line that ends with a closing brace is an entry, and nothing in it is looked at. Any other line
 * goes on while it has brackets open, as in pretty-printed JSON. It stops before a line that begins
 * another event, so a line that was cut short does not take the next one with it.
 *
 * Offsets count from the start of the entry, since a read moves the buffer.
 */
#include "event_text.h"

#include "freshet/cdc/event_file.h"

typedef struct Nesting {
    size_t depth;
    bool in_string, escaped;
} Nesting;

static void nesting_step(Nesting *nesting, uint8_t byte)
{
    if (nesting->in_string) {
        nesting->in_string = nesting->escaped || byte != '"';
        nesting->escaped = !nesting->escaped && byte == '\\';
    } else if (byte == '{' || byte == '[') {
        nesting->depth++;
    } else if (byte == '}' || byte == ']') {
        nesting->depth -= nesting->depth > 0;
    } else {
        nesting->in_string = byte == '"';
    }
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

/* The unused bytes whose line ends have all been converted to LF. */
static Bytes available(const EventText *text)
{
    Bytes unused = read_buffer_unused(text->in);
    unused.len -= text->unchecked;
    return unused;
}

/* A CR without LF becomes LF. One at the very end waits for the byte after it. */
static void convert_line_ends(EventText *text)
{
    uint8_t *end = text->in->bytes.data + text->in->bytes.len;
    uint8_t *at = end - text->unchecked;
    text->unchecked = 0;
    for (; (at = memchr(at, '\r', (size_t)(end - at))); at++) {
        if (at + 1 == end && !text->in->exhausted)
            text->unchecked = 1;
        else if (at + 1 == end || at[1] != '\n')
            *at = '\n';
    }
}

static bool check_size(size_t len, Error *err)
{
    return len <= (size_t)EVENT_LINE_MAX_MB << 20 ||
           error_set(err, SQLSTATE_LIMIT_EXCEEDED, "the line is longer than %d MB",
                     EVENT_LINE_MAX_MB);
}

/* Makes the byte at `offset` available. False at the end of the file too. */
static bool read_up_to(EventText *text, size_t offset, Error *err)
{
    ReadBuffer *in = text->in;
    while (available(text).len <= offset) {
        if (text->unchecked)
            convert_line_ends(text);
        if (available(text).len > offset)
            break;
        uint64_t before = in->bytes_read;
        if (in->exhausted || !check_size(offset, err) ||
            !read_buffer_want(in, read_buffer_unused(in).len + 1, err))
            return false;
        text->unchecked += (size_t)(in->bytes_read - before);
    }
    return true;
}

static uint8_t byte_at(const EventText *text, size_t offset)
{
    return text->in->bytes.data[text->in->start + offset];
}

/* Where the line that has `offset` ends: at its LF, or at the end of the file. */
static size_t end_of_line(EventText *text, size_t offset, Error *err)
{
    while (read_up_to(text, offset, err)) {
        Bytes rest = available(text);
        const uint8_t *newline = memchr(rest.data + offset, '\n', rest.len - offset);
        if (newline)
            return (size_t)(newline - rest.data);
        offset = rest.len;
    }
    return offset;
}

static Bytes slice(const EventText *text, size_t from, size_t to)
{
    return bytes_of(available(text).data + from, to - from);
}

/* Skips what stands between entries. Returns false at the end of the file too. */
static bool skip_separators(EventText *text, Error *err)
{
    for (; read_up_to(text, 0, err); text->in->start++) {
        uint8_t byte = byte_at(text, 0);
        text->newlines += byte == '\n';
        if (text->array_line && byte == ']')
            text->array_line = 0;
        else if (byte == 0xef && read_up_to(text, 2, err) &&
                 bytes_equal(slice(text, 0, 3), bytes_str("\xef\xbb\xbf")))
            text->in->start += 2; /* a byte order mark, also where files were joined */
        else if (!is_space(byte) && !(text->array_line && byte == ','))
            return !error_is_set(err);
    }
    return false;
}

/* A key or a recorded row can be an array too, but it holds no objects. */
static bool opens_array_of_events(EventText *text, Error *err)
{
    if (byte_at(text, 0) != '[')
        return false;
    size_t next = 1;
    while (read_up_to(text, next, err) && is_space(byte_at(text, next)))
        next++;
    uint8_t first = next < available(text).len ? byte_at(text, next) : '{';
    return first == '{' || first == ']' || (first == 'n' && !text->rows_are_arrays);
}

static size_t end_of_element(EventText *text, Error *err)
{
    Nesting nesting = { 0 };
    size_t offset = 0;
    while (read_up_to(text, offset, err)) {
        for (Bytes rest = available(text); offset < rest.len; offset++) {
            uint8_t byte = rest.data[offset];
            if (nesting.depth == 0 && !nesting.in_string && offset > 0 &&
                (byte == ',' || byte == ']' || is_space(byte)))
                return offset;
            text->newlines += byte == '\n';
            nesting_step(&nesting, byte);
        }
    }
    return offset;
}

/* Whether the line has a value at its start, or a key and a tab. */
static bool begins_event(Bytes line)
{
    if (line.len == 0 || is_space(line.data[0]))
        return bytes_starts_with(line, bytes_str("\t{"));
    const uint8_t *tab = memchr(line.data, '\t', line.len);
    return line.data[0] == '{' || (tab && tab[-1] != ':' && tab[-1] != ',');
}

/* `end` is that of the entry's first line. */
static size_t end_of_open_brackets(EventText *text, size_t end, Error *err)
{
    Nesting nesting = { 0 };
    for (size_t offset = 0;;) {
        for (; offset < end; offset++)
            nesting_step(&nesting, byte_at(text, offset));
        if (nesting.depth == 0 || nesting.in_string || !read_up_to(text, end + 1, err))
            return end;
        size_t next_end = end_of_line(text, end + 1, err);
        if (error_is_set(err) || begins_event(slice(text, end + 1, next_end)))
            return end;
        text->newlines++;
        end = next_end;
    }
}

/* Whether the line is a comment, a Markdown fence or kcat's log. With a tab it could be a key. */
static bool is_comment(Bytes line)
{
    static const char *const marks[] = { "//", "#", "```", "% " };
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (bytes_starts_with(line, bytes_str(marks[i])))
            return !memchr(line.data, '\t', line.len);
    }
    return false;
}

static Bytes without_ending(Bytes text, uint8_t byte)
{
    text.len -= text.len > 0 && text.data[text.len - 1] == byte;
    return text;
}

/* Returns how many bytes of the file the entry takes. A comment gives an empty entry. */
static size_t read_lines(EventText *text, Bytes *entry, Error *err)
{
    size_t end = end_of_line(text, 0, err);
    *entry = without_ending(slice(text, 0, end), '\r');
    if (entry->data[0] != '{' && is_comment(*entry)) {
        entry->len = 0;
    } else if (!error_is_set(err) && entry->data[entry->len - 1] != '}') {
        end = end_of_open_brackets(text, end, err);
        *entry = without_ending(slice(text, 0, end), '\r');
        if (entry->len > 1 && entry->data[entry->len - 2] == '}')
            *entry = without_ending(*entry, ','); /* copied out of an array */
    }
    return end;
}

/* The fast path: the previous entry's LF is followed by a line in braces that is fully buffered. */
static bool take_plain_line(EventText *text, Bytes *entry)
{
    Bytes rest = available(text);
    if (text->array_line || rest.len < 2 || rest.data[0] != '\n' || rest.data[1] != '{')
        return false;
    const uint8_t *start = rest.data + 1, *end = memchr(start, '\n', rest.len - 1);
    if (!end || end[-1] != '}')
        return false;
    *entry = bytes_of(start, (size_t)(end - start));
    text->in->start += 1 + entry->len;
    text->line = ++text->newlines + 1;
    return true;
}

bool event_text_next(EventText *text, Bytes *entry, Error *err)
{
    if (text->line == 0)
        text->unchecked = read_buffer_unused(text->in).len;
    if (take_plain_line(text, entry))
        return true;
    for (*entry = (Bytes){ 0 }; entry->len == 0 && skip_separators(text, err);) {
        text->line = text->newlines + 1;
        size_t len = 1;
        if (text->array_line) {
            len = end_of_element(text, err);
            *entry = slice(text, 0, len);
        } else if (opens_array_of_events(text, err)) {
            text->array_line = text->line;
        } else {
            len = read_lines(text, entry, err);
        }
        if (error_is_set(err) || !check_size(len, err))
            return false;
        text->in->start += len;
    }
    if (entry->len > 0 || error_is_set(err) || !text->array_line)
        return entry->len > 0;
    text->line = text->array_line;
    return error_set(err, SQLSTATE_INVALID_TEXT, "the file ends before this array is closed");
}

/* An error will come again when the entries are read. */
void event_text_guess_entry_end(EventText *text, uint64_t limit)
{
    Error ignored = { 0 };
    size_t len = end_of_line(text, 0, &ignored);
    text->in->start += len;
    while (!error_is_set(&ignored) && read_buffer_position(text->in) < limit &&
           read_up_to(text, 1, &ignored) && (byte_at(text, 1) == ' ' || byte_at(text, 1) == '}')) {
        len = end_of_line(text, 1, &ignored);
        text->in->start += len;
    }
    error_clear(&ignored);
}
