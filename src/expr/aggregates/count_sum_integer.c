/* Computes count, and sum and avg of integers, and sum of money. */
#include "aggregate_internal.h"
#include "expr/functions/family.h"
#include "freshet/types/numeric.h"

static void count_add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    (void)args, (void)arena;
    *(int64_t *)accumulator += weight;
}

static bool count_finish(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    *out = value_int(*(const int64_t *)accumulator);
    return true;
}

static void count_save(const void *accumulator, Buf *out)
{
    buf_put_signed(out, *(const int64_t *)accumulator);
}

static void count_load(void *accumulator, Bytes *in, Arena *arena)
{
    (void)arena;
    *(int64_t *)accumulator = take_signed(in);
}

const Fold fold_count = { sizeof(int64_t), count_add, count_finish, count_save, count_load };

static bool average(__int128 sum, int64_t count, Arena *arena, Value *out, Error *err)
{
    if (count == 0)
        return result_null(out);
    return numeric_divide(numeric_from_int128(sum, 0, arena), numeric_small(count, 0), arena, out,
                          err);
}

/*
 * The sum of smallints or integers. It wraps at 2^64 like PostgreSQL's, which takes more than 2^32
 * rows.
 */
typedef struct NarrowSum {
    uint64_t sum;
    int64_t count;
} NarrowSum;

static void narrow_add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    (void)arena;
    NarrowSum *total = accumulator;
    total->sum += (uint64_t)args[0].i * (uint64_t)weight;
    total->count += weight;
}

static bool narrow_sum(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    const NarrowSum *total = accumulator;
    *out = total->count ? value_int((int64_t)total->sum) : VALUE_NULL;
    return true;
}

static bool narrow_avg(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    const NarrowSum *total = accumulator;
    return average((int64_t)total->sum, total->count, arena, out, err);
}

static void narrow_save(const void *accumulator, Buf *out)
{
    const NarrowSum *total = accumulator;
    buf_put_signed(out, (int64_t)total->sum);
    buf_put_signed(out, total->count);
}

static void narrow_load(void *accumulator, Bytes *in, Arena *arena)
{
    (void)arena;
    NarrowSum *total = accumulator;
    total->sum = (uint64_t)take_signed(in);
    total->count = take_signed(in);
}

const Fold fold_sum_narrow = { sizeof(NarrowSum), narrow_add, narrow_sum, narrow_save,
                               narrow_load };
const Fold fold_avg_narrow = { sizeof(NarrowSum), narrow_add, narrow_avg, narrow_save,
                               narrow_load };

typedef struct BigintSum {
    __int128 sum;
    int64_t count;
} BigintSum;

static void bigint_add(void *accumulator, const Value *args, int64_t weight, Arena *arena)
{
    (void)arena;
    BigintSum *total = accumulator;
    total->sum += (__int128)args[0].i * weight;
    total->count += weight;
}

static bool bigint_sum(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)err;
    const BigintSum *total = accumulator;
    *out = total->count ? numeric_from_int128(total->sum, 0, arena) : VALUE_NULL;
    return true;
}

static bool bigint_avg(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    const BigintSum *total = accumulator;
    return average(total->sum, total->count, arena, out, err);
}

static bool money_sum(const void *accumulator, Arena *arena, Value *out, Error *err)
{
    (void)arena;
    const BigintSum *total = accumulator;
    *out = total->count ? value_int((int64_t)total->sum) : VALUE_NULL;
    return total->sum == (int64_t)total->sum || fail_money_range(err);
}

static void bigint_save(const void *accumulator, Buf *out)
{
    const BigintSum *total = accumulator;
    buf_put_int128(out, total->sum);
    buf_put_signed(out, total->count);
}

static void bigint_load(void *accumulator, Bytes *in, Arena *arena)
{
    (void)arena;
    BigintSum *total = accumulator;
    total->sum = take_int128(in);
    total->count = take_signed(in);
}

const Fold fold_sum_bigint = { sizeof(BigintSum), bigint_add, bigint_sum, bigint_save,
                               bigint_load };
const Fold fold_avg_bigint = { sizeof(BigintSum), bigint_add, bigint_avg, bigint_save,
                               bigint_load };
const Fold fold_sum_money = { sizeof(BigintSum), bigint_add, money_sum, bigint_save, bigint_load };
