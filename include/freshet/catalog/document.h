/*
 * A Document is a text that a user wrote, such as a definition. A Span is a piece of text that
 * remembers its position in a document, so that an error can point there.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

enum { DOCUMENT_MAX_SIZE = 4 * 1024 * 1024 };

/* Messages about things that are accepted but have no effect. Each begins with its location. */
typedef struct Notices {
    Arena *arena;
    const char **list;
    size_t count;
} Notices;

typedef struct Document {
    const char *path;
    Bytes text;        /* valid UTF-8 with no byte order mark; a NUL follows it */
    bool is_statement; /* it came over the API, and `path` only describes it */
    Notices *notices;  /* NULL to have them logged */
} Document;

/* `text` may differ from the document's bytes, because quotes and escapes may be resolved. */
typedef struct Span {
    const char *text;
    const Document *document;
    size_t offset; /* where it begins in the document, at its quote if it has one */
    /*
     * The offset in the document of each byte of `text`, and of its end. NULL if `text` is an
     * unchanged copy of the document's bytes.
     */
    const uint32_t *offsets;
} Span;

/* Reads a UTF-8 file. With `has_secrets`, an error has a location but no excerpt. */
const Document *document_read(Arena *arena, const char *path, bool has_secrets, Error *err);

/* Makes a document from a copy of `text`. `path` only describes it in errors. */
const Document *document_of(Arena *arena, const char *path, Bytes text, Error *err);

/* Returns a span that covers the whole document. */
Span document_span(const Document *document);

/* Sets the location of `err` to a byte of the document. Returns false. */
static inline bool document_locate_error(const Document *document, size_t offset, Error *err)
{
    error_locate(err, document->path, document->text, offset);
    if (document->is_statement)
        err->position = offset + 1;
    return false;
}

/* Removes the error's excerpt, which could show a secret. The file, line and column stay. */
void document_hide_excerpt(Error *err);

/* Returns the offset in the document of byte `index` of the span's text. */
size_t span_offset(const Span *span, size_t index);

/*
 * Sets the location of `err` to its `position` within the span's text or, if it has no position, to
 * the start of the span. Returns false.
 */
static inline bool span_locate_error(const Span *span, Error *err)
{
    size_t offset = err->position ? span_offset(span, err->position - 1) : span->offset;
    return document_locate_error(span->document, offset, err);
}

/* Sets an error that is located at the span. Returns false. */
#define span_error(span, err, sqlstate, ...)                                                       \
    (error_fill((err), (sqlstate), __VA_ARGS__), span_locate_error((span), (err)))

/*
 * Adjacent quoted strings in a .conf file are joined. If two of them meet in the middle of a word,
 * this suggests in the error's detail that a space is missing.
 */
void span_explain_missing_space(const Span *span, Error *err);

/* Returns the span's location as "file:line:column". */
const char *span_place(Arena *arena, const Span *span);

/* Adds a notice about the span to its document's notices. */
void span_notice(const Span *span, const char *format, ...) PRINTF_LIKE(2, 3);
