/* The accumulators behind the aggregates. */
#pragma once

#include "freshet/expr/aggregate.h"

/* agg_integer.c. The narrow ones take smallint and integer. */
extern const Fold fold_count, fold_sum_narrow, fold_avg_narrow, fold_sum_bigint, fold_avg_bigint;

/* agg_float.c */
extern const Fold fold_sum_real, fold_sum_double, fold_avg_float;

/* agg_numeric.c */
extern const Fold fold_sum_numeric, fold_avg_numeric;

/* agg_interval.c */
extern const Fold fold_sum_interval, fold_avg_interval;

/* In two varints, of which the second is 0 when the value fits 64 bits. */
static inline void buf_put_int128(Buf *out, __int128 value)
{
    int64_t low = (int64_t)value;
    buf_put_signed(out, low);
    buf_put_signed(out, (int64_t)((value - low) >> 64));
}

static inline __int128 take_int128(Bytes *in)
{
    int64_t low = take_signed(in);
    return take_signed(in) * ((__int128)1 << 64) + low;
}

/* For `return result_null(out)` over no rows. */
static inline bool result_null(Value *out)
{
    *out = VALUE_NULL;
    return true;
}
