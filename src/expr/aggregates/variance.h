/*
 * The four aggregates of variance and standard deviation differ only in their last step. This
 * header defines all four for one kind of accumulator.
 */
#pragma once

#include "freshet/expr/aggregate.h"

/* Flags that say which statistic to compute. Without any, it is the variance of a population. */
enum {
    VARIANCE_SAMPLE = 1 << 0,      /* divide by n - 1 instead of n */
    VARIANCE_SQUARE_ROOT = 1 << 1, /* give the standard deviation */
    VARIANCE_OF_PAIRS = 1 << 2     /* give the covariance of two arguments */
};

/*
 * Defines the Fold `fold_<name>`. The file that uses this macro must define `save`, `load`, and a
 * `finish` that takes the flags above after the accumulator.
 */
#define DEFINE_VARIANCE_FOLD(name, Accumulator, add, flags)                                        \
    static bool finish_##name(const void *accumulator, Arena *arena, Value *out, Error *err)       \
    {                                                                                              \
        return finish(accumulator, flags, arena, out, err);                                        \
    }                                                                                              \
    const Fold fold_##name = { sizeof(Accumulator), add, finish_##name, save, load }

/* Defines the Folds of var_pop, var_samp, stddev_pop and stddev_samp for one kind of argument. */
#define DEFINE_VARIANCE_FOLDS(kind, Accumulator, add)                                              \
    DEFINE_VARIANCE_FOLD(var_pop_##kind, Accumulator, add, 0);                                     \
    DEFINE_VARIANCE_FOLD(var_samp_##kind, Accumulator, add, VARIANCE_SAMPLE);                      \
    DEFINE_VARIANCE_FOLD(stddev_pop_##kind, Accumulator, add, VARIANCE_SQUARE_ROOT);               \
    DEFINE_VARIANCE_FOLD(stddev_samp_##kind, Accumulator, add,                                     \
                         VARIANCE_SAMPLE | VARIANCE_SQUARE_ROOT)
