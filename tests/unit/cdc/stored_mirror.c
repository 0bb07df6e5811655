/* Tests parallel runs, and their undoing, on entries that are on disk, frozen and journalled. */
#include "cdc/parallel/parallel_mirror.h"
#include "freshet/base/files.h"
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/mirror_repair.h"
#include "freshet/state/part.h"
#include "freshet/state/subtree.h"
#include "unit/cdc/history.h"

enum { EVENTS = 4000, BATCH_EVENTS = 100, BATCHES_PER_OPENING = 8, BUDGET = 32 << 10 };

static Store *open_store(const char *dir, bool is_snapshot)
{
    Error err = { 0 };
    Store *store = store_open(
        &(StoreOptions){ .dir = dir, .snapshot = is_snapshot, .memory_budget = BUDGET }, &err);
    assert_non_null(store);
    return store;
}

static bool add_to_digest(void *digest, const SubtreeEntry *entry, Error *err)
{
    (void)err;
    *(uint64_t *)digest += hash_bytes(entry->value, hash_bytes(entry->path, 0));
    return true;
}

static uint64_t digest_under(Store *store, const char *prefix)
{
    Subtree tree = { .store = store, .prefix = prefix };
    uint64_t digest = subtree_count(&tree);
    assert_true(subtree_visit(&tree, add_to_digest, &digest, &(Error){ 0 }));
    return digest;
}

static bool copy_entry(void *backup, const SubtreeEntry *entry, Error *err)
{
    (void)err;
    return subtree_set(backup, entry);
}

static void apply_batch(Mirror *mirror, const Event *events, size_t count)
{
    for (size_t applied; count; events += applied, count -= applied) {
        Error err = { 0 };
        if (mirror_apply(mirror, events, count, &applied, &err) == MIRROR_FAILED)
            applied++;
        error_clear(&err);
    }
    store_maintain(mirror->options.store, false);
}

/* The batch meets frozen entries, and must leave no trace in the checkpoint. */
static void apply_during_checkpoint(Mirror *mirror, const Event *events, const char *dir)
{
    Store *store = mirror->options.store;
    uint64_t digest = digest_under(store, "m/");
    store_checkpoint_begin(store);
    apply_batch(mirror, events, BATCH_EVENTS);
    store_checkpoint_write(store);
    assert_int_equal(store_checkpoint_poll(store, true, &(Error){ 0 }), CHECKPOINT_DONE);
    Store *copy = open_store(dir, true);
    assert_int_equal(digest_under(copy, "m/"), digest);
    store_close(copy);
}

/* Returns how many events were applied in runs. */
static uint64_t apply_all(TestMirror *test, const Event *events, ThreadPool *pool, const char *dir)
{
    uint64_t parallel_count = 0;
    for (const Event *end = events + EVENTS; events < end;) {
        test_mirror_open(test, pool);
        Mirror *mirror = test->mirror;
        mirror_settle(mirror);
        mirror_end_row_doubts(mirror);
        for (int i = 1; i <= BATCHES_PER_OPENING; i++, events += BATCH_EVENTS) {
            if (pool && i == BATCHES_PER_OPENING / 2)
                apply_during_checkpoint(mirror, events, dir);
            else
                apply_batch(mirror, events, BATCH_EVENTS);
        }
        parallel_count += pool ? parallel_mirror_event_count(mirror->parallel) : 0;
        test_mirror_close(test);
    }
    return parallel_count;
}

static void try_history(uint64_t seed, ThreadPool *pool)
{
    Fixture *fixture = fixture_new(KEYED_COLUMNS);
    HistoryOptions options = { .seed = seed,
                               .event_count = EVENTS,
                               .key_count = 400,
                               .partition_count = 1 + seed % 2,
                               .table_count = 1,
                               .unusual_one_in = 60 };
    const Event *events = history_make(fixture, options);
    const char *parent = getenv("TMPDIR");
    char *dir = arena_printf(&fixture->arena, "%s/freshet-test-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(dir));
    TestMirror *test = test_mirror_new(fixture, options.partition_count);
    Subtree backup = { .store = test->options.store, .prefix = "backup/" };
    Store *store = test->options.store = open_store(dir, false);
    apply_all(test, events, NULL, dir);
    uint64_t expected = test_mirror_take_digest(test, true);

    Subtree state = { .store = store, .prefix = "m/" };
    Map *journal = store_map(store, "journal");
    subtree_watch(&state, journal);
    assert_true(apply_all(test, events, pool, dir) > 0);
    assert_true(subtree_visit_changes(&state, journal, copy_entry, &backup, &(Error){ 0 }));
    assert_int_equal(digest_under(backup.store, "backup/"), digest_under(store, "m/"));
    assert_int_equal(test_mirror_take_digest(test, true), expected);

    store_close(backup.store);
    test_mirror_free(test);
    assert_true(dir_remove(dir, &(Error){ 0 }));
    fixture_free(fixture);
}

static void the_rows_the_checkpoints_and_the_journal_are_right(void **state)
{
    (void)state;
    ThreadPool *pool = thread_pool_new(3);
    const char *wanted = getenv("FRESHET_HISTORIES");
    for (uint64_t seed = 1; seed <= (wanted ? strtoull(wanted, NULL, 10) : 2); seed++)
        try_history(seed, pool);
    thread_pool_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rows_the_checkpoints_and_the_journal_are_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
