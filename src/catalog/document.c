/* Reads the files that users write, and turns offsets in them into lines and columns. */
#include "freshet/catalog/document.h"

#include <ctype.h>
#include <stdlib.h>

#include "freshet/base/files.h"
#include "freshet/base/log.h"
#include "freshet/types/utf8.h"

enum { FILE_MAX_BYTES = 64 << 20 }; /* the dump of a large schema has tens of megabytes */

static bool looks_like_utf16(Bytes text)
{
    return bytes_starts_with(text, bytes_str("\xff\xfe")) ||
           bytes_starts_with(text, bytes_str("\xfe\xff")) ||
           (text.len >= 2 && (text.data[0] == 0) != (text.data[1] == 0));
}

/* The offset of the first character that utf8_check refuses. */
static size_t invalid_offset(Bytes text)
{
    Bytes rest = text;
    Error ignored = { 0 };
    while (rest.len && utf8_check(utf8_prefix(rest, 1), &ignored))
        utf8_take(&rest);
    error_clear(&ignored);
    return text.len - rest.len;
}

/* Makes a document of `text`, which is already in the arena, if it is valid UTF-8. */
static const Document *make_document(Arena *arena, const char *path, Bytes text, bool has_secrets,
                                     Error *err)
{
    if (bytes_starts_with(text, bytes_str("\xef\xbb\xbf")))
        take_bytes(&text, 3);

    size_t valid = 0;
    if (looks_like_utf16(text)) {
        error_fill(err, SQLSTATE_INVALID_CHARACTER, "the file is in UTF-16, not UTF-8");
    } else if (utf8_check(text, err)) {
        Document *document = ARENA_NEW(arena, Document, 1);
        *document = (Document){ .path = arena_strdup(arena, path), .text = text };
        return document;
    } else {
        valid = invalid_offset(text);
    }
    error_hint(err, "Save the file as UTF-8.");
    error_locate(err, path, bytes_of(text.data, valid), valid);
    if (has_secrets)
        document_hide_excerpt(err);
    return NULL;
}

const Document *document_read(Arena *arena, const char *path, bool has_secrets, Error *err)
{
    Bytes text;
    if (!file_read(arena, path, FILE_MAX_BYTES, &text, err))
        return NULL;
    /*
     * libconfig does not take a lone CR as a line end, so a comment would swallow the whole file.
     */
    char *own = (char *)text.data;
    for (char *at = strchr(own, '\n') ? NULL : own; at && (at = strchr(at, '\r'));)
        *at = '\n';
    return make_document(arena, path, text, has_secrets, err);
}

const Document *document_of(Arena *arena, const char *path, Bytes text, Error *err)
{
    if (text.len <= DOCUMENT_MAX_SIZE)
        return make_document(arena, path, bytes_of(arena_string(arena, text), text.len), false,
                             err);
    error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "%s is larger than the limit of %d bytes", path,
               DOCUMENT_MAX_SIZE);
    return NULL;
}

Span document_span(const Document *document)
{
    return (Span){ .text = (const char *)document->text.data, .document = document };
}

void document_hide_excerpt(Error *err)
{
    free(err->excerpt);
    err->excerpt = NULL;
}

size_t span_offset(const Span *span, size_t index)
{
    return span->offsets ? span->offsets[strnlen(span->text, index)] : span->offset + index;
}

static bool continues_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

void span_explain_missing_space(const Span *span, Error *err)
{
    if (!span->offsets || err->detail)
        return;
    const char *text = span->text;
    for (size_t i = 0; text[i]; i++) {
        if (!continues_word(text[i]) || !continues_word(text[i + 1]) ||
            span->document->text.data[span->offsets[i] + 1] != '"')
            continue;
        size_t from = i;
        size_t to = i;
        while (from > 0 && continues_word(text[from - 1]))
            from--;
        while (continues_word(text[to]))
            to++;
        error_detail(err, "Two quoted pieces join into \"%.*s\". Is a space missing between them?",
                     (int)(to - from), text + from);
        return;
    }
}

const char *span_place(Arena *arena, const Span *span)
{
    Error located = { 0 };
    span_locate_error(span, &located);
    const char *place = arena_strdup(arena, located.place);
    error_clear(&located);
    return place;
}

/* Skips duplicates, because a definition can be interpreted more than once. */
static void add_notice(Notices *notices, const char *text)
{
    for (size_t i = 0; i < notices->count; i++) {
        if (strcmp(notices->list[i], text) == 0)
            return;
    }
    *ARENA_PUSH(notices->arena, notices->list, notices->count) = arena_strdup(notices->arena, text);
}

void span_notice(const Span *span, const char *format, ...)
{
    Buf text = { 0 };
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);

    Error located = { 0 };
    span_locate_error(span, &located);
    Buf line = { 0 };
    buf_printf(&line, "%s: notice: %s", located.place, buf_str(&text));
    if (span->document->notices)
        add_notice(span->document->notices, buf_str(&line));
    else
        log_write(LOG_INFO, "%s", buf_str(&line));
    buf_free(&line);
    error_clear(&located);
    buf_free(&text);
}
