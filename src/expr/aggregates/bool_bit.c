/*
 * Computes bool_and, bool_or, bit_and, bit_or and bit_xor, by counting how many inputs have each
 * bit set.
 */
#include "aggregate_internal.h"

typedef struct Truths {
    int64_t count;
    int64_t true_count;
} Truths;

static void truths_add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    (void)arena;
    Truths *truths = accumulator;
    truths->count += weight;
    truths->true_count += args[0].i ? weight : 0;
}

static bool all_true(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    const Truths *truths = accumulator;
    *out = truths->count ? value_int(truths->true_count == truths->count) : VALUE_NULL;
    return true;
}

static bool any_true(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    const Truths *truths = accumulator;
    *out = truths->count ? value_int(truths->true_count != 0) : VALUE_NULL;
    return true;
}

static void truths_save(const void *accumulator, Buf *out)
{
    const Truths *truths = accumulator;
    buf_put_signed(out, truths->count);
    buf_put_signed(out, truths->true_count);
}

static void truths_load(void *accumulator, Bytes *in, Arena *arena)
{
    (void)arena;
    Truths *truths = accumulator;
    truths->count = take_signed(in);
    truths->true_count = take_signed(in);
}

const Fold fold_bool_and = { sizeof(Truths), truths_add, all_true, truths_save, truths_load };
const Fold fold_bool_or = { sizeof(Truths), truths_add, any_true, truths_save, truths_load };

enum { WORD_BITS = 64 };

/* A smallint or integer is counted with its sign extended, so the result fits the same type. */
typedef struct Bits {
    int64_t count;
    int64_t set_count[WORD_BITS];
} Bits;

static void bits_add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    (void)arena;
    Bits *bits = accumulator;
    bits->count += weight;
    for (uint64_t rest = (uint64_t)args[0].i; rest; rest &= rest - 1)
        bits->set_count[__builtin_ctzll(rest)] += weight;
}

/* The bits that are set in all of the inputs, in any, and in an odd number. */
typedef struct Words {
    uint64_t all, any, odd;
} Words;

static Words words_of(const Bits *bits)
{
    Words words = { 0 };
    for (int i = 0; i < WORD_BITS; i++) {
        words.all |= (uint64_t)(bits->set_count[i] == bits->count) << i;
        words.any |= (uint64_t)(bits->set_count[i] != 0) << i;
        words.odd |= ((uint64_t)bits->set_count[i] & 1) << i;
    }
    return words;
}

static bool result_word(const Bits *bits, uint64_t word, Value *out)
{
    *out = bits->count ? value_int((int64_t)word) : VALUE_NULL;
    return true;
}

static bool bits_and(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    return result_word(accumulator, words_of(accumulator).all, out);
}

static bool bits_or(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    return result_word(accumulator, words_of(accumulator).any, out);
}

static bool bits_xor(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    return result_word(accumulator, words_of(accumulator).odd, out);
}

/*
 * Saves the number of inputs, a mask of the bits that any input has, and a count for each of those
 * bits.
 */
static void bits_save(const void *accumulator, Buf *out)
{
    const Bits *bits = accumulator;
    uint64_t any = words_of(bits).any;
    buf_put_signed(out, bits->count);
    buf_put_varint(out, any);
    for (; any; any &= any - 1)
        buf_put_signed(out, bits->set_count[__builtin_ctzll(any)]);
}

static void bits_load(void *accumulator, Bytes *in, Arena *arena)
{
    (void)arena;
    Bits *bits = accumulator;
    bits->count = take_signed(in);
    for (uint64_t any = take_varint(in); any; any &= any - 1)
        bits->set_count[__builtin_ctzll(any)] = take_signed(in);
}

const Fold fold_bit_and = { sizeof(Bits), bits_add, bits_and, bits_save, bits_load };
const Fold fold_bit_or = { sizeof(Bits), bits_add, bits_or, bits_save, bits_load };
const Fold fold_bit_xor = { sizeof(Bits), bits_add, bits_xor, bits_save, bits_load };
