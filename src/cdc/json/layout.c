/*
 * Learns layouts and keeps the useful ones.
 *
 * A layout is always compiled afresh from one message, so it cannot be wrong about that message's
 * structure. All that carries over from the last layout of the same skeleton (the text outside the
 * spans) is how often each steady value has caused a mismatch. A value that seldom does, like a
 * position that gains a digit, stays in its run. A value that keeps doing so becomes a hole.
 */
#include "layout.h"

#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "layout_match.h"

enum {
    LAYOUT_COUNT = 8,
    STEADY_LEN_MAX = 128,
    MAX_MISMATCHES = 8,
    MISMATCH_MEMORY =
        4096 /* a value's count restarts after this many messages without a mismatch */
};

typedef struct ValueHistory {
    uint64_t masked_hash; /* a hash of the value, with every digit taken as 0 */
    uint64_t mismatched_at;
    unsigned mismatches;
} ValueHistory;

typedef struct JsonLayout {
    LayoutPattern pattern;
    MessageParts parts;
    uint64_t skeleton;
    uint64_t used_at;
    Buf histories; /* a ValueHistory for each span */
} JsonLayout;

struct Layouts {
    PatternMatcher *match;
    size_t slot_count;
    uint64_t clock; /* counts messages */
    size_t count;
    JsonLayout *order[LAYOUT_COUNT]; /* the most used move towards the front */
};

Layouts *layouts_new(size_t slot_count, bool portable)
{
    Layouts *layouts = MEM_NEW(Layouts, 1);
    layouts->match = pattern_matcher(portable);
    layouts->slot_count = slot_count;
    return layouts;
}

void layouts_forget(Layouts *layouts)
{
    for (size_t i = 0; i < layouts->count; i++) {
        JsonLayout *layout = layouts->order[i];
        buf_free(&layout->pattern.lows);
        buf_free(&layout->pattern.widths);
        buf_free(&layout->pattern.steps);
        buf_free(&layout->pattern.captures);
        buf_free(&layout->histories);
        free(layout->parts.slots);
        free(layout);
    }
    layouts->count = 0;
}

void layouts_free(Layouts *layouts)
{
    if (layouts)
        layouts_forget(layouts);
    free(layouts);
}

const MessageParts *layouts_match(Layouts *layouts, Bytes message, Bytes schema)
{
    MatchInput input = { .message = message, .schema = schema };
    layouts->clock++;
    for (size_t i = 0; i < layouts->count; i++) {
        JsonLayout *layout = layouts->order[i];
        if (!layouts->match(&layout->pattern, &input, layout->parts.slots))
            continue;
        /* A layout moves forward when it is used twice while the one ahead of it is not used. */
        if (i > 0 && layout->used_at > layouts->order[i - 1]->used_at) {
            layouts->order[i] = layouts->order[i - 1];
            layouts->order[i - 1] = layout;
        }
        layout->used_at = layouts->clock;
        return &layout->parts;
    }
    return NULL;
}

static Bytes between(const uint8_t *start, const uint8_t *end)
{
    return bytes_of(start, (size_t)(end - start));
}

static uint64_t skeleton_of(Bytes message, const LayoutSpan *spans, size_t span_count)
{
    uint64_t hash = 0;
    const uint8_t *at = message.data;
    for (size_t i = 0; i < span_count; i++) {
        Bytes text = spans[i].token.text;
        hash = hash_bytes(between(at, text.data), hash);
        at = text.data + text.len;
    }
    return hash_bytes(between(at, message.data + message.len), hash);
}

/* The layout of that skeleton, else a new one, else the least recently used. */
static JsonLayout *choose_layout(Layouts *layouts, uint64_t skeleton)
{
    JsonLayout *least_recent = NULL;
    for (size_t i = 0; i < layouts->count; i++) {
        JsonLayout *layout = layouts->order[i];
        if (layout->skeleton == skeleton)
            return layout;
        if (!least_recent || layout->used_at < least_recent->used_at)
            least_recent = layout;
    }
    if (layouts->count < LAYOUT_COUNT) {
        least_recent = layouts->order[layouts->count++] = MEM_NEW(JsonLayout, 1);
        least_recent->parts.slots = MEM_NEW(JsonToken, layouts->slot_count);
    }
    least_recent->skeleton = skeleton;
    least_recent->histories.len = 0;
    return least_recent;
}

/* In these tokens, replacing one digit by another leaves a valid value of the same kind. */
static bool has_free_digits(JsonToken token)
{
    return token.kind == TOKEN_INTEGER || token_is_string(token);
}

static uint64_t hash_without_digits(JsonToken token)
{
    uint8_t masked[STEADY_LEN_MAX];
    for (size_t i = 0; i < token.text.len; i++) {
        uint8_t byte = token.text.data[i];
        masked[i] = has_free_digits(token) && is_decimal_digit(byte) ? '0' : byte;
    }
    return hash_bytes(bytes_of(masked, token.text.len), 0);
}

static bool stays_in_run(const LayoutSpan *span, ValueHistory *history, uint64_t now)
{
    if (span->kind != SPAN_STEADY || history->mismatches >= MAX_MISMATCHES)
        return false;
    if (span->token.text.len > STEADY_LEN_MAX) {
        history->mismatches = MAX_MISMATCHES;
        return false;
    }
    uint64_t masked_hash = hash_without_digits(span->token);
    if (masked_hash != history->masked_hash) {
        bool recent = now - history->mismatched_at < MISMATCH_MEMORY;
        *history = (ValueHistory){ masked_hash, now, recent ? history->mismatches + 1 : 1 };
    }
    return history->mismatches < MAX_MISMATCHES;
}

static void put_literal(LayoutPattern *pattern, Bytes text)
{
    buf_put_bytes(&pattern->lows, text);
    memset(buf_reserve(&pattern->widths, text.len), 0, text.len);
    pattern->widths.len += text.len;
}

static void put_steady(LayoutPattern *pattern, JsonToken token)
{
    size_t start = pattern->lows.len;
    put_literal(pattern, token.text);
    if (!has_free_digits(token))
        return;
    size_t first_digit = token.text.data[0] == '-';
    bool no_leading_zero = token.kind == TOKEN_INTEGER && token.text.len > first_digit + 1;
    for (size_t i = 0; i < token.text.len; i++) {
        if (!is_decimal_digit(token.text.data[i]))
            continue;
        uint8_t low = no_leading_zero && i == first_digit ? '1' : '0';
        pattern->lows.data[start + i] = low;
        pattern->widths.data[start + i] = '9' - low;
    }
}

static void compile(JsonLayout *layout, Bytes message, const LayoutSpan *spans, size_t span_count,
                    uint64_t now)
{
    LayoutPattern *pattern = &layout->pattern;
    ValueHistory *histories = (ValueHistory *)layout->histories.data;
    pattern->lows.len = pattern->widths.len = pattern->steps.len = pattern->captures.len = 0;

    const uint8_t *at = message.data;
    const uint8_t *run_start = at;
    LayoutStep step = { 0 };
    for (size_t i = 0; i < span_count; i++) {
        const LayoutSpan *span = &spans[i];
        Bytes text = span->token.text;
        uint32_t offset = (uint32_t)(text.data - run_start);
        put_literal(pattern, between(at, text.data));
        at = text.data + text.len;
        if (!stays_in_run(span, &histories[i], now)) {
            LayoutHole hole = span->kind == SPAN_SCHEMA ? HOLE_SCHEMA : HOLE_VALUE;
            step = (LayoutStep){ offset, step.capture_count, span->slot, span->depth, hole };
            buf_put(&pattern->steps, &step, sizeof step);
            step.capture_count = 0;
            run_start = at;
            continue;
        }
        put_steady(pattern, span->token);
        if (span->slot) {
            LayoutCapture capture = { offset, (uint32_t)text.len, span->slot, span->token.kind };
            buf_put(&pattern->captures, &capture, sizeof capture);
            step.capture_count++;
        }
    }
    const uint8_t *end = message.data + message.len;
    put_literal(pattern, between(at, end));
    step.run_len = (uint32_t)(end - run_start);
    step.hole = HOLE_END;
    buf_put(&pattern->steps, &step, sizeof step);

    static const uint8_t padding[LAYOUT_PADDING];
    put_literal(pattern, bytes_of(padding, sizeof padding));
}

void layouts_learn(Layouts *layouts, Bytes message, const MessageParts *parts,
                   const LayoutSpan *spans, size_t span_count)
{
    JsonLayout *layout = choose_layout(layouts, skeleton_of(message, spans, span_count));
    size_t size = span_count * sizeof(ValueHistory);
    if (layout->histories.len != size) {
        layout->histories.len = 0;
        memset(buf_reserve(&layout->histories, size), 0, size);
        layout->histories.len = size;
    }
    layout->used_at = layouts->clock;
    layout->parts.shape = parts->shape;
    layout->parts.ambiguous = parts->ambiguous;
    memset(layout->parts.slots, 0, layouts->slot_count * sizeof(JsonToken));
    compile(layout, message, spans, span_count, layouts->clock);
}
