/* A mirror that works on several threads ends exactly as one that takes an event at a time. */
#include "cdc/parallel/parallel_mirror.h"

#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/mirror_repair.h"
#include "unit/cdc/history.h"

/* After this many events the mirror is opened again, and its snapshots and doubts are ended. */
enum { EVENTS_PER_OPENING = 1500 };

typedef struct Trial {
    TestMirror *test;
    const Event *events;
    size_t count;
    size_t opening_count;    /* how many events it applies between opening and closing */
    uint64_t parallel_count; /* how many events the last digest_of has applied in runs */
} Trial;

/* Passes over the events that fail, and returns a hash of their places. */
static uint64_t apply_batch(Mirror *mirror, const Event *events, size_t count, uint64_t failures)
{
    for (size_t applied; count; events += applied, count -= applied) {
        Error err = { 0 };
        if (mirror_apply(mirror, events, count, &applied, &err) == MIRROR_FAILED)
            failures = hash_bytes(bytes_of(&events[applied++].offset, sizeof(int64_t)), failures);
        error_clear(&err);
    }
    return failures;
}

static uint64_t digest_of(Trial *trial, ThreadPool *pool, size_t batch_size)
{
    TestMirror *test = trial->test;
    uint64_t failures = 0;
    trial->parallel_count = 0;
    for (size_t done = 0; done < trial->count;) {
        test_mirror_open(test, pool);
        Mirror *mirror = test->mirror;
        mirror_settle(mirror);
        mirror_end_row_doubts(mirror);
        for (size_t end = MIN(done + trial->opening_count, trial->count), count; done < end;
             done += count) {
            count = MIN(batch_size, end - done);
            failures = apply_batch(mirror, trial->events + done, count, failures);
        }
        if (mirror->parallel)
            trial->parallel_count += parallel_mirror_event_count(mirror->parallel);
        test_mirror_close(test);
    }
    return test_mirror_take_digest(test, true) + failures;
}

static Trial trial_of(Fixture *fixture, HistoryOptions options, size_t opening_count)
{
    return (Trial){ .events = history_make(fixture, options),
                    .test = test_mirror_new(fixture, options.partition_count),
                    .count = options.event_count,
                    .opening_count = opening_count };
}

static void any_history_gives_the_same_mirror(void **state)
{
    static const uint32_t key_counts[] = { 3, 20, 200 }, rarities[] = { 8, 40, 200 };
    ThreadPool **pools = *state;
    const char *wanted = getenv("FRESHET_HISTORIES");
    uint64_t total = 0, parallel_count = 0;
    for (uint64_t seed = 1; seed <= (wanted ? strtoull(wanted, NULL, 10) : 24); seed++) {
        uint64_t random = seed << 48;
        HistoryOptions options = { .seed = seed, .event_count = 2 * EVENTS_PER_OPENING };
        options.key_count = key_counts[random_below(&random, 3)];
        options.partition_count = 1 + random_below(&random, 3);
        options.table_count = 1 + random_below(&random, 2);
        options.unusual_one_in = rarities[random_below(&random, 3)];
        options.has_defaults = random_below(&random, 2);
        Fixture *fixture = fixture_new(KEYED_COLUMNS);
        Trial trial = trial_of(fixture, options, EVENTS_PER_OPENING / (1 + seed % 5));
        trial.test->has_upstream = random_below(&random, 2);
        uint64_t expected = digest_of(&trial, NULL, 1);
        for (size_t i = 0; i < 3; i++) {
            size_t batch_size = 1 + random_below(&random, 16U << random_below(&random, 8));
            if (digest_of(&trial, pools[i], batch_size) != expected)
                fail_msg("seed %llu, %zu threads, batches of %zu", (unsigned long long)seed,
                         thread_pool_size(pools[i]), batch_size);
            total += i ? trial.count : 0;
            parallel_count += trial.parallel_count;
        }
        test_mirror_free(trial.test);
        fixture_free(fixture);
    }
    assert_in_range(parallel_count, total / 4, total);
}

/* Returns the share of the events, in percent, that were applied in runs. */
static uint64_t parallel_share(ThreadPool *pool, HistoryOptions options, size_t batch_size)
{
    Fixture *fixture = fixture_new(KEYED_COLUMNS);
    Trial trial = trial_of(fixture, options, options.event_count);
    trial.test->has_upstream = true;
    uint64_t expected = digest_of(&trial, NULL, batch_size);
    assert_int_equal(digest_of(&trial, pool, batch_size), expected);
    test_mirror_free(trial.test);
    fixture_free(fixture);
    return 100 * trial.parallel_count / trial.count;
}

/* A snapshot, then changes with tombstones, TOAST values and defaults, of two routed tables. */
static void usual_traffic_is_applied_in_parallel(void **state)
{
    ThreadPool **pools = *state;
    HistoryOptions options = { .seed = 1,
                               .event_count = 30000,
                               .key_count = 4000,
                               .partition_count = 3,
                               .table_count = 2,
                               .has_defaults = true,
                               .takes_hours = true };
    assert_in_range(parallel_share(pools[1], options, 6000), 97, 100);
    assert_int_equal(parallel_share(pools[0], options, 6000), 0);
}

static void a_hot_key_is_soon_left_to_one_thread(void **state)
{
    ThreadPool **pools = *state;
    HistoryOptions options = {
        .seed = 1, .event_count = 60000, .key_count = 1, .partition_count = 1, .table_count = 1
    };
    assert_in_range(parallel_share(pools[1], options, 4000), 1, 40);
}

int main(void)
{
    ThreadPool *pools[] = { thread_pool_new(1), thread_pool_new(2), thread_pool_new(7) };
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(any_history_gives_the_same_mirror, pools),
        cmocka_unit_test_prestate(usual_traffic_is_applied_in_parallel, pools),
        cmocka_unit_test_prestate(a_hot_key_is_soon_left_to_one_thread, pools),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        thread_pool_free(pools[i]);
    return failed;
}
