/* Declares the Folds and `collect` functions that the registry of aggregates refers to. */
#pragma once

#include "freshet/expr/aggregate.h"

/* count_sum_integer.c. The narrow sums take smallint and integer. */
extern const Fold fold_count, fold_sum_narrow, fold_avg_narrow, fold_sum_bigint, fold_avg_bigint,
    fold_sum_money;

/* sum_float.c */
extern const Fold fold_sum_real, fold_sum_double, fold_avg_float;

/* sum_numeric.c. The accumulators of variance_numeric.c contain this accumulator too. */
typedef struct NumericSum {
    union {
        __int128 unscaled;
        struct PartialSum *partial_sums;
    };
    int64_t count;
    int16_t scale;
    bool
        has_partial_sums; /* whether `partial_sums` is in use, rather than `unscaled` and `scale` */
} NumericSum;

extern const Fold fold_sum_numeric, fold_avg_numeric;

/* sum_interval.c */
extern const Fold fold_sum_interval, fold_avg_interval;

/* bool_bit.c */
extern const Fold fold_bool_and, fold_bool_or, fold_bit_and, fold_bit_or, fold_bit_xor;

/* variance_numeric.c */
extern const Fold fold_var_pop_integer, fold_var_samp_integer, fold_stddev_pop_integer,
    fold_stddev_samp_integer, fold_var_pop_numeric, fold_var_samp_numeric, fold_stddev_pop_numeric,
    fold_stddev_samp_numeric;

/* variance_float.c */
extern const Fold fold_var_pop_float, fold_var_samp_float, fold_stddev_pop_float,
    fold_stddev_samp_float, fold_covar_pop, fold_covar_samp, fold_corr;

/* list.c */
bool check_list_length(__int128 length, Error *err); /* fails if no array can be that long */
bool collect_string(const AggregateInputList *in, Value *out, Error *err);
bool collect_array(const AggregateInputList *in, Value *out, Error *err);
bool collect_json_array(const AggregateInputList *in, Value *out, Error *err);
bool collect_json_object(const AggregateInputList *in, Value *out, Error *err);
bool collect_jsonb_array(const AggregateInputList *in, Value *out, Error *err);
bool collect_jsonb_object(const AggregateInputList *in, Value *out, Error *err);

/* functions/bitmap.c */
bool collect_bitmap(const AggregateInputList *in, Value *out, Error *err);

/* Appends a 128-bit integer as two varints. The second is 0 when the value fits 64 bits. */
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
