/*
 * Learns the layouts of JSON messages. One producer writes the same names in the same order, so a
 * message can be checked and parsed by comparing it with an earlier one:
 *
 *   {"before":null,"after":{"id":_,"note":_},"source":{"db":"shop","lsn":########},"op":_}
 *
 * Only the holes (_) are scanned. In the runs of text between them, each byte has a range: one
 * value for a literal, any digit for #. So clocks and positions, whose lengths seldom change, cost
 * no more than constants. A message that matches is valid JSON with the same structure as the one
 * learned from.
 */
#pragma once

#include "token.h"

typedef enum SpanKind {
    SPAN_STEADY,  /* part of a run, unless it turns out to change in more than its digits */
    SPAN_VARYING, /* always a hole */
    SPAN_SCHEMA   /* must equal the text given to layouts_match */
} SpanKind;

/*
 * A value that could be replaced by any other without changing what the rest of the message means.
 */
typedef struct LayoutSpan {
    JsonToken token;
    uint32_t slot; /* where a match puts the token; slot 0 is for values that are not used */
    uint8_t depth; /* how many containers it is in */
    uint8_t kind;  /* a SpanKind */
} LayoutSpan;

/* The parsed parts of a message. */
typedef struct MessageParts {
    unsigned shape;        /* the caller's summary of its structure */
    const bool *ambiguous; /* as in a ParsedRecord */
    JsonToken *slots;      /* absent for what the message lacks */
} MessageParts;

typedef struct Layouts Layouts;

/* With `portable`, only the instructions that every processor has are used. */
Layouts *layouts_new(size_t slot_count, bool portable);
void layouts_free(Layouts *layouts);
void layouts_forget(Layouts *layouts);

/* NULL if no layout fits. The result is valid until the next call. */
const MessageParts *layouts_match(Layouts *layouts, Bytes message, Bytes schema);

/* Learns from a valid message that did not match. `spans` are in the message's order. */
void layouts_learn(Layouts *layouts, Bytes message, const MessageParts *parts,
                   const LayoutSpan *spans, size_t span_count);
