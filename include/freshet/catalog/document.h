/* Files that users write, and pieces of text that remember where in such a file they stood. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

enum { DOCUMENT_MAX_SIZE = 4 * 1024 * 1024 };

/* Remarks on what is accepted but has no effect, each with its place. */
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

/* `text` need not be a copy of the file's bytes: quotes and escapes may have been resolved. */
typedef struct Span {
    const char *text;
    const Document *document;
    size_t offset;           /* where it begins in the document, at its quote if it has one */
    const uint32_t *offsets; /* of each byte of `text` and of its end; NULL for a plain copy */
} Span;

/* Its errors have a place but no excerpt if the file `has_secrets`. */
const Document *document_read(Arena *arena, const char *path, bool has_secrets, Error *err);

/* The same for a copy of text that came another way, which `path` describes. */
const Document *document_of(Arena *arena, const char *path, Bytes text, Error *err);

/* The whole of the document. */
Span document_span(const Document *document);

/* Points `err` at a byte of the document. Returns false. */
static inline bool document_blame(const Document *document, size_t offset, Error *err)
{
    error_locate(err, document->path, document->text, offset);
    if (document->is_statement)
        err->position = offset + 1;
    return false;
}

/* Leaves only the file, line and column of an error's place. */
void document_hide_excerpt(Error *err);

/* Where byte `index` of the span's text stands in the document. */
size_t span_offset(const Span *span, size_t index);

/* Points `err` at its `position` in the span's text or, without one, at the span. Returns false. */
static inline bool span_blame(const Span *span, Error *err)
{
    size_t offset = err->position ? span_offset(span, err->position - 1) : span->offset;
    return document_blame(span->document, offset, err);
}

/* Sets an error and points it at the span. Returns false. */
#define span_error(span, err, sqlstate, ...)                                                       \
    (error_fill((err), (sqlstate), __VA_ARGS__), span_blame((span), (err)))

/* If quoted pieces of the span meet in the middle of a word, says so in the error's detail. */
void span_explain_joint(const Span *span, Error *err);

/* "file:line:column". */
const char *span_place(Arena *arena, const Span *span);

/* Adds one to the document's notices. */
void span_notice(const Span *span, const char *format, ...) PRINTF_LIKE(2, 3);
