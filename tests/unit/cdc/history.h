/*
 * Makes up the events of a connector from a seed, and applies them to a mirror. The events need not
 * describe a possible database: the tests only compare two ways of applying them.
 */
#pragma once

#include "freshet/cdc/mirror.h"
#include "unit/cdc/fixture.h"

/* The columns, for fixture_new, with and without a primary key. */
#define KEYED_COLUMNS "id int4 key; amount int4; note text"
#define KEYLESS_COLUMNS "id int4; amount int4; note text"

typedef struct HistoryOptions {
    uint64_t seed;
    size_t event_count;
    uint32_t key_count;
    uint32_t partition_count;
    uint32_t table_count;
    uint32_t unusual_one_in; /* how rare repeats, truncates and the like are; 0 for never */
    bool has_defaults;       /* some values equal their column's default */
    /* The mirror then sweeps old entries away, at moments that depend on the batches. */
    bool takes_hours;
} HistoryOptions;

/* A snapshot, and then changes. The events live in the fixture's arena. */
Event *history_make(Fixture *fixture, HistoryOptions options);

/* A random number below `limit`. */
uint32_t random_below(uint64_t *state, uint32_t limit);

/* A mirror in a store of its own, and a digest of what it has emitted. */
typedef struct TestMirror {
    MirrorOptions options;
    TopicFacts topic;
    bool has_upstream;
    Mirror *mirror;
    /* By the low bits of a row's id: the sum of the rows' hashes, and a hash of the sequence. */
    uint64_t sums[4096];
    uint64_t sequences[4096];
} TestMirror;

/* It starts closed and empty. */
TestMirror *test_mirror_new(Fixture *fixture, uint32_t partition_count);
void test_mirror_free(TestMirror *test);

/* Closing saves the mirror's state. */
void test_mirror_open(TestMirror *test, ThreadPool *pool);
void test_mirror_close(TestMirror *test);

/*
 * For a closed mirror: returns a hash of all its maps and of its net changes, and empties it. Its
 * maps keep their hash functions, on which its saved state depends.
 */
uint64_t test_mirror_take_digest(TestMirror *test, bool with_order);
