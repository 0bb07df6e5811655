/*
 * Computes sum and avg of intervals. Each part is summed in twice its width, and checked for
 * overflow only at the end.
 */
#include "aggregate_internal.h"
#include "expr/functions/family.h"

typedef struct IntervalSum {
    __int128 us;
    uint64_t days; /* this and `months` are modulo 2^64 */
    uint64_t months;
    int64_t count;
} IntervalSum;

static void add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    (void)arena;
    IntervalSum *total = accumulator;
    Interval span = value_interval(args[0]);
    total->us += (__int128)span.us * weight;
    total->days += (uint64_t)span.days * (uint64_t)weight;
    total->months += (uint64_t)span.months * (uint64_t)weight;
    total->count += weight;
}

static bool finish(const IntervalSum *total, bool average, Arena *arena, Value *out, Error *err)
{
    if (total->count == 0)
        return result_null(out);
    Interval span;
    if (!interval_from_parts((int64_t)total->months, (int64_t)total->days, total->us, &span, err) ||
        (average && !interval_divide(span, (double)total->count, &span, err)))
        return false;
    *out = value_of_interval(arena, span);
    return true;
}

static bool sum(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    return finish(accumulator, false, arena, out, err);
}

static bool avg(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    return finish(accumulator, true, arena, out, err);
}

static void save(const void *accumulator, Buf *out)
{
    const IntervalSum *total = accumulator;
    buf_put_int128(out, total->us);
    buf_put_signed(out, (int64_t)total->days);
    buf_put_signed(out, (int64_t)total->months);
    buf_put_signed(out, total->count);
}

static void load(void *accumulator, Bytes *in, Arena *arena)
{
    (void)arena;
    IntervalSum *total = accumulator;
    total->us = take_int128(in);
    total->days = (uint64_t)take_signed(in);
    total->months = (uint64_t)take_signed(in);
    total->count = take_signed(in);
}

const Fold fold_sum_interval = { sizeof(IntervalSum), add, sum, save, load };
const Fold fold_avg_interval = { sizeof(IntervalSum), add, avg, save, load };
