/*
 * Computes bool_and, bool_or, bit_and, bit_or and bit_xor, by counting how many inputs have each
 * bit set.
 */
#include "aggregate_internal.h"

typedef struct BoolCounts {
    int64_t count;
    int64_t true_count;
} BoolCounts;

static void bool_counts_add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    (void)arena;
    BoolCounts *counts = accumulator;
    counts->count += weight;
    counts->true_count += args[0].i ? weight : 0;
}

static bool all_true(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    const BoolCounts *counts = accumulator;
    *out = counts->count ? value_int(counts->true_count == counts->count) : VALUE_NULL;
    return true;
}

static bool any_true(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    const BoolCounts *counts = accumulator;
    *out = counts->count ? value_int(counts->true_count != 0) : VALUE_NULL;
    return true;
}

static void bool_counts_save(const void *accumulator, Buf *out)
{
    const BoolCounts *counts = accumulator;
    buf_put_signed(out, counts->count);
    buf_put_signed(out, counts->true_count);
}

static void bool_counts_load(void *accumulator, Bytes *in, Arena *arena)
{
    (void)arena;
    BoolCounts *counts = accumulator;
    counts->count = take_signed(in);
    counts->true_count = take_signed(in);
}

const Fold fold_bool_and = { sizeof(BoolCounts), bool_counts_add, all_true, bool_counts_save,
                             bool_counts_load };
const Fold fold_bool_or = { sizeof(BoolCounts), bool_counts_add, any_true, bool_counts_save,
                            bool_counts_load };

enum { WORD_BITS = 64 };

/* A smallint or integer is counted with its sign extended, so the result fits the same type. */
typedef struct BitCounts {
    int64_t count;
    int64_t set_count[WORD_BITS];
} BitCounts;

static void bits_add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    (void)arena;
    BitCounts *bits = accumulator;
    bits->count += weight;
    for (uint64_t rest = (uint64_t)args[0].i; rest; rest &= rest - 1)
        bits->set_count[__builtin_ctzll(rest)] += weight;
}

/* The bits that are set in all of the inputs, in any, and in an odd number. */
typedef struct BitResults {
    uint64_t all, any, odd;
} BitResults;

static BitResults results_of(const BitCounts *bits)
{
    BitResults results = { 0 };
    for (int i = 0; i < WORD_BITS; i++) {
        results.all |= (uint64_t)(bits->set_count[i] == bits->count) << i;
        results.any |= (uint64_t)(bits->set_count[i] != 0) << i;
        results.odd |= ((uint64_t)bits->set_count[i] & 1) << i;
    }
    return results;
}

static bool result_word(const BitCounts *bits, uint64_t word, Value *out)
{
    *out = bits->count ? value_int((int64_t)word) : VALUE_NULL;
    return true;
}

static bool bits_and(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    return result_word(accumulator, results_of(accumulator).all, out);
}

static bool bits_or(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    return result_word(accumulator, results_of(accumulator).any, out);
}

static bool bits_xor(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    return result_word(accumulator, results_of(accumulator).odd, out);
}

/*
 * Saves the number of inputs, a mask of the bits that any input has, and a count for each of those
 * bits.
 */
static void bits_save(const void *accumulator, Buf *out)
{
    const BitCounts *bits = accumulator;
    uint64_t any = results_of(bits).any;
    buf_put_signed(out, bits->count);
    buf_put_varint(out, any);
    for (; any; any &= any - 1)
        buf_put_signed(out, bits->set_count[__builtin_ctzll(any)]);
}

static void bits_load(void *accumulator, Bytes *in, Arena *arena)
{
    (void)arena;
    BitCounts *bits = accumulator;
    bits->count = take_signed(in);
    for (uint64_t any = take_varint(in); any; any &= any - 1)
        bits->set_count[__builtin_ctzll(any)] = take_signed(in);
}

const Fold fold_bit_and = { sizeof(BitCounts), bits_add, bits_and, bits_save, bits_load };
const Fold fold_bit_or = { sizeof(BitCounts), bits_add, bits_or, bits_save, bits_load };
const Fold fold_bit_xor = { sizeof(BitCounts), bits_add, bits_xor, bits_save, bits_load };
