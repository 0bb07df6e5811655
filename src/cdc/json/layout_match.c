/*
 * Matches a message against a compiled layout. There is one loop, which is compiled twice: with
 * portable instructions, and with AVX2. Near the end of a message it uses narrower loads, so
 * nothing past the end is read. Any value but a plain string, an integer or null is left to
 * token_scan.
 */
#include "layout_match.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef struct ByteRun {
    const uint8_t *lows;
    const uint8_t *widths;
    size_t len;
} ByteRun;

/* Whether the text at `at` fits the run. At least `run.len` bytes must remain. */
typedef bool RunTest(const uint8_t *at, const uint8_t *end, ByteRun run);
typedef const uint8_t *SkipFunction(const uint8_t *at, const uint8_t *end);

/* The length of the value at `at` if it is of the common kinds, else 0. */
ALWAYS_INLINE size_t measure_common(const uint8_t *at, const uint8_t *end, SkipFunction *skip_plain,
                                    SkipFunction *skip_digits, JsonTokenKind *kind)
{
    if (*at == '"') {
        const uint8_t *stop = skip_plain(at + 1, end);
        *kind = TOKEN_STRING;
        return stop < end && *stop == '"' ? (size_t)(stop + 1 - at) : 0;
    }
    if (is_decimal_digit(*at)) {
        const uint8_t *stop = skip_digits(at, end);
        *kind = TOKEN_INTEGER;
        bool whole = stop < end && *stop != '.' && (*stop | 0x20) != 'e';
        return whole && (*at != '0' || stop == at + 1) ? (size_t)(stop - at) : 0;
    }
    *kind = TOKEN_NULL;
    return end - at >= 4 && memcmp(at, "null", 4) == 0 ? 4 : 0;
}

static bool find_schema(MatchInput *input, const uint8_t *at, const uint8_t *end)
{
    if (at != input->schema_at &&
        !bytes_starts_with(bytes_of(at, (size_t)(end - at)), input->schema))
        return false;
    input->schema_at = at;
    return input->schema.len > 0;
}

ALWAYS_INLINE bool match_pattern(const LayoutPattern *pattern, MatchInput *input, JsonToken *slots,
                                 RunTest *run_fits, SkipFunction *skip_plain,
                                 SkipFunction *skip_digits)
{
    const uint8_t *at = input->message.data;
    const uint8_t *end = at + input->message.len;
    const LayoutCapture *capture = (const LayoutCapture *)pattern->captures.data;
    ByteRun run = { pattern->lows.data, pattern->widths.data, 0 };
    for (const LayoutStep *step = (const LayoutStep *)pattern->steps.data;; step++) {
        run.len = step->run_len;
        if ((size_t)(end - at) < run.len || !run_fits(at, end, run))
            return false;
        for (uint32_t left = step->capture_count; left; left--, capture++)
            slots[capture->slot] =
                (JsonToken){ { at + capture->offset, capture->len }, capture->kind };
        at += run.len;
        run.lows += run.len;
        run.widths += run.len;
        if (at == end)
            return step->hole == HOLE_END;
        if (step->hole != HOLE_VALUE) {
            if (step->hole == HOLE_END || !find_schema(input, at, end))
                return false;
            at += input->schema.len;
            continue;
        }
        JsonToken *token = &slots[step->slot];
        JsonTokenKind kind;
        size_t len = measure_common(at, end, skip_plain, skip_digits, &kind);
        if (len)
            *token = (JsonToken){ { at, len }, kind };
        else if (token_scan(at, end, step->depth, token))
            len = token->text.len;
        else
            return false;
        at += len;
    }
}

/* The compiler maps these to the vector instructions that every processor of the target has. */
typedef uint8_t ByteVector __attribute__((vector_size(16)));
typedef uint64_t Halves __attribute__((vector_size(16)));

enum { HALF = sizeof(uint64_t) };

ALWAYS_INLINE ByteVector load_vector(const uint8_t *at)
{
    ByteVector vector;
    memcpy(&vector, at, sizeof vector);
    return vector;
}

/* The first and the last eight of `len` bytes. */
ALWAYS_INLINE ByteVector load_ends(const uint8_t *at, size_t len)
{
    uint64_t first, last;
    memcpy(&first, at, HALF);
    memcpy(&last, at + len - HALF, HALF);
    return (ByteVector)(Halves){ first, last };
}

ALWAYS_INLINE ByteVector outside_range(const uint8_t *at, ByteRun run, size_t offset)
{
    return (ByteVector)(load_vector(at + offset) - load_vector(run.lows + offset) >
                        load_vector(run.widths + offset));
}

ALWAYS_INLINE bool run_fits_portable(const uint8_t *at, const uint8_t *end, ByteRun run)
{
    (void)end;
    if (run.len < HALF) {
        for (size_t i = 0; i < run.len; i++)
            if ((uint8_t)(at[i] - run.lows[i]) > run.widths[i])
                return false;
        return true;
    }
    ByteVector mismatches;
    if (run.len <= sizeof(ByteVector)) {
        mismatches = (ByteVector)(load_ends(at, run.len) - load_ends(run.lows, run.len) >
                                  load_ends(run.widths, run.len));
    } else {
        size_t last = run.len - sizeof(ByteVector);
        mismatches = outside_range(at, run, last);
        for (size_t i = 0; i < last; i += sizeof(ByteVector))
            mismatches |= outside_range(at, run, i);
    }
    return (((Halves)mismatches)[0] | ((Halves)mismatches)[1]) == 0;
}

ALWAYS_INLINE const uint8_t *skip_digits_portable(const uint8_t *at, const uint8_t *end)
{
    while (at < end && is_decimal_digit(*at))
        at++;
    return at;
}

static bool match_portable(const LayoutPattern *pattern, MatchInput *input, JsonToken *slots)
{
    return match_pattern(pattern, input, slots, run_fits_portable, skip_plain_ascii,
                         skip_digits_portable);
}

#ifdef __x86_64__

#define AVX2 __attribute__((target("avx2")))

enum { WIDE = 32 };
_Static_assert((int)WIDE <= (int)LAYOUT_PADDING, "a short run is loaded whole");

AVX2 ALWAYS_INLINE __m256i load(const uint8_t *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}

/* Not zero in each byte that is outside its range. */
AVX2 ALWAYS_INLINE __m256i excess(const uint8_t *at, ByteRun run, size_t offset)
{
    __m256i above = _mm256_sub_epi8(load(at + offset), load(run.lows + offset));
    return _mm256_subs_epu8(above, load(run.widths + offset));
}

AVX2 ALWAYS_INLINE bool run_fits_avx2(const uint8_t *at, const uint8_t *end, ByteRun run)
{
    if (run.len <= WIDE) {
        if (end - at < WIDE)
            return run_fits_portable(at, end, run);
        __m256i fits = _mm256_cmpeq_epi8(excess(at, run, 0), _mm256_setzero_si256());
        return (size_t)__builtin_ctzll(~(uint64_t)(uint32_t)_mm256_movemask_epi8(fits)) >= run.len;
    }
    size_t last = run.len - WIDE;
    __m256i mismatches = excess(at, run, last);
    for (size_t i = 0; i < last; i += WIDE)
        mismatches = _mm256_or_si256(mismatches, excess(at, run, i));
    return _mm256_testz_si256(mismatches, mismatches);
}

AVX2 ALWAYS_INLINE const uint8_t *skip_plain_avx2(const uint8_t *at, const uint8_t *end)
{
    for (; end - at >= WIDE; at += WIDE) {
        __m256i bytes = load(at);
        /* Compared as signed, the bytes past ASCII are below the space too. */
        __m256i stops = _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes);
        stops = _mm256_or_si256(stops, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"')));
        stops = _mm256_or_si256(stops, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')));
        uint32_t mask = (uint32_t)_mm256_movemask_epi8(stops);
        if (mask)
            return at + __builtin_ctz(mask);
    }
    return skip_plain_ascii(at, end);
}

AVX2 ALWAYS_INLINE const uint8_t *skip_digits_avx2(const uint8_t *at, const uint8_t *end)
{
    if (end - at >= WIDE) {
        __m256i bytes = load(at);
        __m256i stops = _mm256_or_si256(_mm256_cmpgt_epi8(_mm256_set1_epi8('0'), bytes),
                                        _mm256_cmpgt_epi8(bytes, _mm256_set1_epi8('9')));
        uint32_t mask = (uint32_t)_mm256_movemask_epi8(stops);
        if (mask)
            return at + __builtin_ctz(mask);
    }
    return skip_digits_portable(at, end);
}

AVX2 static bool match_avx2(const LayoutPattern *pattern, MatchInput *input, JsonToken *slots)
{
    return match_pattern(pattern, input, slots, run_fits_avx2, skip_plain_avx2, skip_digits_avx2);
}

#endif

PatternMatcher *pattern_matcher(bool portable)
{
#ifdef __x86_64__
    if (!portable && __builtin_cpu_supports("avx2"))
        return match_avx2;
#else
    (void)portable;
#endif
    return match_portable;
}
