/* Joins pieces of text into a Span whose errors still point at where each piece was written. */
#pragma once

#include "freshet/catalog/document.h"

/* Start it with only `home` set. */
typedef struct SpanBuilder {
    Span home; /* gives the result its document, and the place of pieces from other documents */
    Buf text;
    Buf offsets;
} SpanBuilder;

/* Adds text that is not in a document. Errors in it point at `place`. */
void span_builder_add_text(SpanBuilder *builder, const char *text, const Span *place);
void span_builder_add(SpanBuilder *builder, const Span *span);

/* Returns the result, and frees the builder. */
Span span_builder_finish(SpanBuilder *builder, Arena *arena);

/* Returns the part of a span from byte `from` of its text up to byte `to`. */
Span span_slice(Arena *arena, const Span *span, size_t from, size_t to);
