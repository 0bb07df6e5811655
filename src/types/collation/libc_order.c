/*
 * Compares text, and makes sort keys, under a locale of the C library.
 *
 * PostgreSQL orders text with strcoll_l, and so do the comparisons here. Operators need a sort key
 * too, but the key from glibc's strxfrm_l gives a different order: in en_US, strcoll_l puts "10 mg"
 * before "10mg", and strxfrm_l puts it after. So this file makes keys from the locale's own tables.
 *
 * The tables split a text into collating elements, each of one or a few characters. An element has
 * weights for each level: letter, accent, case and punctuation. Texts are compared by all the
 * weights of one level before any of the next. A level may read a run of elements backward, as
 * en_US does with the accents of digits and punctuation. In such runs strcoll_l has two bugs, which
 * the keys must reproduce:
 *
 *   - It leaves out the last element but one of a run that a forward element follows.
 *   - After forward elements without a weight, it reads the next run from too early a place.
 */
#include "libc_order.h"

#include <langinfo.h>

#include "freshet/base/memory.h"
#include "types/stored.h"

enum { SHORT_TEXT_BYTES = 256 };

/* The bits of a rule. With RULE_POSITION, the number of elements without a weight counts too. */
enum { RULE_BACKWARD = 2, RULE_POSITION = 4 };

/*
 * A collating element: the index of its rule set in the top byte, and its offset in `weights` below
 * that.
 */
typedef uint32_t CollatingElement;

struct LibcOrder {
    locale_t locale;
    uint32_t levels;
    const uint8_t *rules;         /* indexed by rule set, and then by level */
    const int32_t *by_first_byte; /* an element or, if negative, an offset in `candidates` */
    const uint8_t *candidates;
    const int32_t *in_ranges;
    const uint8_t *weights; /* for each level of an element, a length and that many bytes */
    bool has_backward_bugs; /* this glibc's strcoll_l has the two bugs */
};

/*
 * Takes the next collating element. If its first byte does not identify it, a list in `candidates`
 * is searched. Each entry is a number, a length, and that many bytes, aligned to 4. If the number
 * is negative, there are two runs of bytes, which are the ends of a range. The last entry has no
 * bytes.
 */
static CollatingElement take_element(const LibcOrder *order, Bytes *text)
{
    int32_t number = order->by_first_byte[take_byte(text)];
    if (number >= 0)
        return (CollatingElement)number;
    for (const uint8_t *at = order->candidates - number;;) {
        memcpy(&number, at, sizeof number);
        size_t len = at[sizeof number];
        const uint8_t *low = at + sizeof number + 1, *high = number < 0 ? low + len : low;
        if (len <= text->len && memcmp(low, text->data, len) <= 0 &&
            memcmp(text->data, high, len) <= 0) {
            int64_t offset = 0;
            for (size_t i = 0; i < len; i++)
                offset = offset * 256 + take_byte(text) - low[i];
            return (CollatingElement)(number < 0 ? order->in_ranges[offset - number] : number);
        }
        at += ((size_t)(high + len - at) + 3) & ~(size_t)3;
    }
}

/* One level of a key, while it is written. */
typedef struct KeyLevel {
    const LibcOrder *order;
    uint32_t number;
    int64_t unweighted; /* elements since the last that had a weight */
    Buf *out;
} KeyLevel;

static bool is_backward(const KeyLevel *level, CollatingElement element)
{
    const LibcOrder *order = level->order;
    return order->rules[(element >> 24) * order->levels + level->number] & RULE_BACKWARD;
}

/* Appends an element's weights at this level. Returns whether it has any. */
static bool put_weights(KeyLevel *level, CollatingElement element)
{
    const uint8_t *weights = level->order->weights + (element & 0xffffff);
    for (uint32_t i = 0; i < level->number; i++)
        weights += 1 + *weights;
    if (*weights == 0) {
        level->unweighted++;
        return false;
    }
    bool by_position = level->order->rules[level->number] & RULE_POSITION;
    if (by_position)
        stored_put_int(level->out, level->unweighted);
    buf_put(level->out, weights + 1, *weights);
    if (by_position)
        buf_put_byte(level->out, 0);
    level->unweighted = 0;
    return true;
}

static void put_level(KeyLevel *level, const CollatingElement *elements, size_t count)
{
    bool has_bugs = level->order->has_backward_bugs;
    size_t resumed = 0; /* where strcoll_l takes the next run to begin */
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && is_backward(level, elements[end]);)
            end++;
        size_t left = end - start;
        if (left) {
            put_weights(level, elements[end - 1]);
            left -= 1 + (has_bugs && end < count && left > 1);
        }
        while (left--)
            put_weights(level, elements[(has_bugs ? resumed : start) + left]);
        if ((end < count && put_weights(level, elements[end])) || end > start)
            resumed = end + 1;
    }
    buf_put_byte(level->out, 0);
}

void libc_order_key(const LibcOrder *order, Bytes text, Buf *out)
{
    CollatingElement stack[SHORT_TEXT_BYTES];
    CollatingElement *elements =
        text.len <= COUNT_OF(stack) ? stack : mem_alloc(text.len * sizeof *stack);
    size_t count = 0;
    while (order->levels && text.len)
        elements[count++] = take_element(order, &text);
    for (uint32_t number = 0; number < order->levels; number++)
        put_level(&(KeyLevel){ .order = order, .number = number, .out = out }, elements, count);
    if (elements != stack)
        free(elements);
}

static char *terminated(Bytes text, char *room)
{
    if (text.len)
        memcpy(room, text.data, text.len);
    room[text.len] = '\0';
    return room;
}

int libc_order_compare(const LibcOrder *order, Bytes a, Bytes b)
{
    char stack[2 * SHORT_TEXT_BYTES];
    size_t size = a.len + b.len + 2;
    char *room = size <= sizeof stack ? stack : mem_alloc(size);
    int result = strcoll_l(terminated(a, room), terminated(b, room + a.len + 1), order->locale);
    if (room != stack)
        free(room);
    return result;
}

/*
 * Whether the keys order "1 a" and "1a" as strcoll_l does. The two bugs decide the order of this
 * pair, so it shows whether this glibc has them.
 */
static bool keys_agree(const LibcOrder *order)
{
    Bytes a = bytes_str("1 a"), b = bytes_str("1a");
    Buf x = { 0 }, y = { 0 };
    libc_order_key(order, a, &x);
    libc_order_key(order, b, &y);
    bool agree =
        (bytes_compare(buf_bytes(&x), buf_bytes(&y)) < 0) == (libc_order_compare(order, a, b) < 0);
    buf_free(&x);
    buf_free(&y);
    return agree;
}

LibcOrder *libc_order_new(Arena *arena, locale_t locale)
{
    LibcOrder *order = ARENA_NEW(arena, LibcOrder, 1);
    *order = (LibcOrder){
        .locale = locale,
        .rules = (const void *)nl_langinfo_l(_NL_COLLATE_RULESETS, locale),
        .by_first_byte = (const void *)nl_langinfo_l(_NL_COLLATE_TABLEMB, locale),
        .candidates = (const void *)nl_langinfo_l(_NL_COLLATE_EXTRAMB, locale),
        .in_ranges = (const void *)nl_langinfo_l(_NL_COLLATE_INDIRECTMB, locale),
        .weights = (const void *)nl_langinfo_l(_NL_COLLATE_WEIGHTMB, locale),
        .has_backward_bugs = true,
    };
    /* glibc returns a number in the first bytes of the pointer. */
    const char *levels = nl_langinfo_l(_NL_COLLATE_NRULES, locale);
    memcpy(&order->levels, (const void *)&levels, sizeof order->levels);
    order->has_backward_bugs = order->levels && keys_agree(order);
    return order;
}
