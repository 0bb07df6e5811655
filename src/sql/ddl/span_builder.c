/* Joins and cuts spans. */
#include "span_builder.h"

static void add_byte(SpanBuilder *builder, char byte, const Span *from, size_t offset)
{
    uint32_t at =
        (uint32_t)(from->document == builder->home.document ? offset : builder->home.offset);
    buf_put_byte(&builder->text, (uint8_t)byte);
    buf_put(&builder->offsets, &at, sizeof at);
}

void span_builder_add_text(SpanBuilder *builder, const char *text, const Span *place)
{
    for (; *text; text++)
        add_byte(builder, *text, place, place->offset);
}

void span_builder_add(SpanBuilder *builder, const Span *span)
{
    for (size_t i = 0; span->text && span->text[i]; i++)
        add_byte(builder, span->text[i], span, span->offsets ? span->offsets[i] : span->offset + i);
}

Span span_builder_finish(SpanBuilder *builder, Arena *arena)
{
    Span span = builder->home;
    uint32_t last = (uint32_t)span.offset;
    if (builder->offsets.len)
        memcpy(&last, builder->offsets.data + builder->offsets.len - sizeof last, sizeof last);
    add_byte(builder, '\0', &span, last);
    span.text = arena_memdup(arena, builder->text.data, builder->text.len);
    span.offsets = arena_memdup(arena, builder->offsets.data, builder->offsets.len);
    buf_free(&builder->text);
    buf_free(&builder->offsets);
    return span;
}

Span span_slice(Arena *arena, const Span *span, size_t from, size_t to)
{
    return (Span){ .text = arena_string(arena, bytes_of(span->text + from, to - from)),
                   .document = span->document,
                   .offset = span->offsets ? span->offsets[from] : span->offset + from,
                   .offsets = span->offsets ? span->offsets + from : NULL };
}
