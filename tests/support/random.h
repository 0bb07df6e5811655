/*
 * Provides seeded random numbers (SplitMix64), so that a failing test fails again: `Random r = {
 * .state = 1 };`
 */
#pragma once

#include "freshet/base/bytes.h"

typedef struct Random {
    uint64_t state;
} Random;

static inline uint64_t random_next(Random *random)
{
    uint64_t mixed = random->state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

/* Returns a number from 0 to `bound` - 1. */
static inline uint64_t random_below(Random *random, uint64_t bound)
{
    return random_next(random) % bound;
}

/* Returns a number from `min` to `max`, both included. */
static inline int random_between(Random *random, int min, int max)
{
    return (int)(min + (int64_t)random_below(random, (uint64_t)((int64_t)max - min + 1)));
}

static inline bool random_one_in(Random *random, uint64_t times)
{
    return random_below(random, times) == 0;
}

/* Returns a number of either sign with at most `bits` bits. Every bit length is equally likely. */
static inline int64_t random_signed(Random *random, int bits)
{
    int shift = 64 - random_between(random, 1, bits);
    return (int64_t)random_next(random) >> shift;
}

#define RANDOM_PICK(random, array) ((array)[random_below((random), COUNT_OF(array))])
