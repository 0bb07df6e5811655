/* Defines a compiled layout, and the functions that match one. Only layout.c uses them. */
#pragma once

#include "layout.h"

/* `lows` and `widths` can be read this far past any run. */
enum { LAYOUT_PADDING = 32 };

/* A steady value, at a fixed place in its run. */
typedef struct LayoutCapture {
    uint32_t offset;
    uint32_t len;
    uint32_t slot;
    JsonTokenKind kind;
} LayoutCapture;

typedef enum LayoutHole { HOLE_VALUE, HOLE_SCHEMA, HOLE_END } LayoutHole;

/* A run, and the hole after it. */
typedef struct LayoutStep {
    uint32_t run_len;
    uint32_t capture_count;
    uint32_t slot;
    uint8_t depth;
    uint8_t hole;
} LayoutStep;

typedef struct LayoutPattern {
    Buf lows;     /* for each byte of each run: its least allowed value */
    Buf widths;   /* for each byte of each run: how much greater it may be */
    Buf steps;    /* an array of LayoutStep */
    Buf captures; /* an array of LayoutCapture */
} LayoutPattern;

typedef struct MatchInput {
    Bytes message;
    Bytes schema;
    /* where an earlier pattern matched the schema, which saves comparing again */
    const uint8_t *schema_at;
} MatchInput;

typedef bool PatternMatcher(const LayoutPattern *pattern, MatchInput *input, JsonToken *slots);

PatternMatcher *pattern_matcher(bool portable);
