/*
 * Computes sum and avg of numeric. A sum has the largest scale among its present inputs, so the
 * inputs of each scale are summed and counted separately: when 1.50 is retracted from {1.50, 2},
 * the sum is 2 again, not 2.00.
 *
 * The usual case is small values that all have one scale, and their sum is held in the accumulator
 * itself. The first input of another kind turns the accumulator into a list of partial sums.
 */
#include "aggregate_internal.h"
#include "exact_sum.h"
#include "expr/functions/family.h"
#include "freshet/base/memory.h"
#include "freshet/types/numeric.h"

/*
 * The sum and count of the inputs of one kind. The kind is the scale of a finite value, and minus
 * the NumericForm of NaN or an infinity.
 */
typedef struct PartialSum {
    struct PartialSum *next; /* in rising order of kind */
    int kind;
    int64_t count;
    ExactSum unscaled;
} PartialSum;

static PartialSum *partial_sum_of_kind(NumericSum *total, int kind, Arena *arena)
{
    PartialSum **link = &total->partial_sums;
    while (*link && (*link)->kind < kind)
        link = &(*link)->next;
    if (!*link || (*link)->kind != kind) {
        PartialSum *partial = ARENA_NEW(arena, PartialSum, 1);
        *partial = (PartialSum){ .next = *link, .kind = kind };
        *link = partial;
    }
    return *link;
}

static void add_small(ExactSum *sum, __int128 unscaled, int64_t weight, Arena *arena)
{
    __int128 magnitude = unscaled < 0 ? -unscaled : unscaled;
    uint64_t limbs[] = { (uint64_t)magnitude, (uint64_t)(magnitude >> 64) };
    exact_sum_add(sum, limbs, limbs[1] ? 2 : 1, 0, unscaled < 0 ? -weight : weight, arena);
}

/* The bytes of a large value are its magnitude, most significant first. */
static void add_large(ExactSum *sum, Value value, int64_t weight, Arena *arena)
{
    uint32_t count = (value.len + 7) / 8;
    uint64_t *limbs = MEM_NEW(uint64_t, count);
    for (uint32_t i = 0; i < value.len; i++)
        limbs[i / 8] |= (uint64_t)value.data[value.len - 1 - i] << (i % 8 * 8);
    exact_sum_add(sum, limbs, count, 0, value.form == NUMERIC_LARGE_NEGATIVE ? -weight : weight,
                  arena);
    free(limbs);
}

static void split_by_kind(NumericSum *total, Arena *arena)
{
    __int128 unscaled = total->unscaled;
    total->partial_sums = NULL;
    total->has_partial_sums = true;
    if (total->count == 0 && unscaled == 0)
        return;
    PartialSum *partial = partial_sum_of_kind(total, total->scale, arena);
    partial->count = total->count;
    add_small(&partial->unscaled, unscaled, 1, arena);
}

__attribute__((noinline)) static void add_to_partial_sums(NumericSum *total, Value value,
                                                          int64_t weight, Arena *arena)
{
    if (!total->has_partial_sums)
        split_by_kind(total, arena);
    PartialSum *partial =
        partial_sum_of_kind(total, numeric_is_finite(value) ? value.scale : -value.form, arena);
    partial->count += weight;
    total->count += weight;
    if (value.form == NUMERIC_SMALL)
        add_small(&partial->unscaled, value.i, weight, arena);
    else if (numeric_is_finite(value))
        add_large(&partial->unscaled, value, weight, arena);
}

static void add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    NumericSum *total = accumulator;
    if (total->has_partial_sums || args[0].form != NUMERIC_SMALL ||
        (args[0].scale != total->scale && (total->count || total->unscaled))) {
        add_to_partial_sums(total, args[0], weight, arena);
        return;
    }
    total->scale = args[0].scale;
    total->unscaled += (__int128)args[0].i * weight;
    total->count += weight;
}

static bool partial_sum_value(const PartialSum *partial, Arena *arena, Value *out, Error *err)
{
    if (partial->kind < 0) {
        *out = (Value){ .form = (uint8_t)-partial->kind };
        return true;
    }
    const ExactSum *sum = &partial->unscaled;
    uint64_t *big_endian = ARENA_NEW(arena, uint64_t, sum->low + sum->count + 1);
    for (uint32_t i = 0; i < sum->count; i++)
        big_endian[sum->count - 1 - i] = __builtin_bswap64(sum->limbs[i]);
    size_t len = MAX(sum->low + sum->count, 1) * sizeof *big_endian;
    return numeric_from_twos_complement(bytes_of(big_endian, len), partial->kind, arena, out, err);
}

static bool sum(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    const NumericSum *total = accumulator;
    if (total->count == 0)
        return result_null(out);
    if (!total->has_partial_sums) {
        *out = numeric_from_int128(total->unscaled, total->scale, arena);
        return true;
    }
    *out = numeric_small(0, 0);
    for (const PartialSum *partial = total->partial_sums; partial; partial = partial->next) {
        Value value;
        if (partial->count && !(partial_sum_value(partial, arena, &value, err) &&
                                numeric_add(*out, value, arena, out, err)))
            return false;
    }
    return true;
}

static bool avg(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    const NumericSum *total = accumulator;
    if (!sum(total, arena, out, err))
        return false;
    return out->null || numeric_divide(*out, numeric_small(total->count, 0), arena, out, err);
}

/*
 * Saves the count, and then the scale and the sum. If there are partial sums, it saves -1 in place
 * of the scale, then each partial sum, and then a count of 0.
 */
static void save(const void *accumulator, Buf *out)
{
    const NumericSum *total = accumulator;
    buf_put_signed(out, total->count);
    if (total->count == 0)
        return;
    buf_put_signed(out, total->has_partial_sums ? -1 : total->scale);
    if (!total->has_partial_sums) {
        buf_put_int128(out, total->unscaled);
        return;
    }
    for (const PartialSum *partial = total->partial_sums; partial; partial = partial->next) {
        if (partial->count) {
            buf_put_signed(out, partial->count);
            buf_put_signed(out, partial->kind);
            exact_sum_save(&partial->unscaled, out);
        }
    }
    buf_put_signed(out, 0);
}

static void load(void *accumulator, Bytes *in, Arena *arena)
{
    NumericSum *total = accumulator;
    total->count = take_signed(in);
    if (total->count == 0)
        return;
    total->scale = (int16_t)take_signed(in);
    total->has_partial_sums = total->scale < 0;
    if (!total->has_partial_sums) {
        total->unscaled = take_int128(in);
        return;
    }
    for (int64_t count; (count = take_signed(in));) {
        PartialSum *partial = partial_sum_of_kind(total, (int)take_signed(in), arena);
        partial->count = count;
        exact_sum_load(&partial->unscaled, in, arena);
    }
}

const Fold fold_sum_numeric = { sizeof(NumericSum), add, sum, save, load };
const Fold fold_avg_numeric = { sizeof(NumericSum), add, avg, save, load };
