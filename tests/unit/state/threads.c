/* Tests the budget, checkpoints and divided maps while several threads use the store. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"
#include "freshet/base/clock.h"
#include "freshet/base/fault.h"
#include "freshet/state/subtree.h"
#include "state/store_internal.h"

enum { BUDGET = 8 << 20, THREADS = 4, HOT = 200, COUNT = 1500, PATIENCE_MS = 120000 };

/* A thread with a part, whose only map is named like the part. */
typedef struct Writer {
    Background thread;
    Store *part;
    char name[16];
    uint64_t count;
    size_t peak_memory;
    atomic_size_t inclusions; /* to how many checkpoints it has added its part */
} Writer;

static void writer_open(Writer *writer, Store *root, size_t number, uint64_t count)
{
    *writer = (Writer){ .count = count };
    snprintf(writer->name, sizeof writer->name, "part %zu", number);
    writer->part = store_open_part(root, writer->name);
    background_init(&writer->thread);
}

static void writer_start(Writer *writer, BackgroundFunction *function)
{
    background_start(&writer->thread, "writer", function, writer);
}

static void grow(void *context)
{
    Writer *writer = context;
    store_lock(writer->part);
    Map *map = store_map(writer->part, writer->name);
    Buf buf = { 0 };
    for (uint64_t i = 0; i < writer->count && !store_is_cancelled(writer->part); i++) {
        MapKey key = map_key(map, bytes_of(&i, sizeof i));
        map_put(map, &key, make_value(&buf, i, 200));
        if (i % 100)
            continue;
        store_maintain(writer->part, false);
        size_t used = writer->part->shared->memory_used;
        writer->peak_memory = MAX(writer->peak_memory, used);
    }
    buf_free(&buf);
    store_unlock(writer->part);
}

static void pause_until(int64_t deadline_ms)
{
    assert_true(clock_steady_ms() < deadline_ms);
    clock_sleep_ms(1);
}

static bool has_evicted(Store *part, const char *name)
{
    store_lock(part);
    bool evicted = store_map(part, name)->body.ranges->evicted;
    store_unlock(part);
    return evicted;
}

static void a_growing_part_keeps_the_budget_and_spares_small_ones(void **state)
{
    StoreFixture *f = *state;
    f->has_wakeup = true;
    fixture_reopen(f, BUDGET);
    for (int i = 0; i < 5000; i++)
        store_open_part(f->store, arena_printf(&f->arena, "empty %d/", i));
    Store *hot = store_open_part(f->store, "hot");
    Writer runaway;
    writer_open(&runaway, f->store, 0, 100000);
    writer_start(&runaway, grow);
    for (uint64_t round = 0; !background_collect(&runaway.thread); round++) {
        fill(f->store, "root", HOT, round);
        store_lock(hot);
        fill(hot, "hot", HOT, round);
        store_unlock(hot);
        store_usage(runaway.part, "");
        clock_sleep_ms(1);
    }
    background_destroy(&runaway.thread);
    assert_in_range(runaway.peak_memory, BUDGET / 2, BUDGET);
    assert_true(has_evicted(runaway.part, runaway.name));
    assert_false(has_evicted(hot, "hot"));
    assert_false(store_map(f->store, "root")->body.ranges->evicted);
    assert_int_equal(store_usage(runaway.part, "").entries, runaway.count);
}

/* Nobody maintains the large part, and the small ones only unlock. */
static void an_idle_part_makes_room_for_small_ones(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, BUDGET);
    Writer idle;
    writer_open(&idle, f->store, 0, 18000);
    grow(&idle);
    background_destroy(&idle.thread);
    assert_false(has_evicted(idle.part, idle.name));
    Store *small[40];
    for (size_t i = 0; i < 40; i++) {
        small[i] = store_open_part(f->store, "small");
        store_lock(small[i]);
        store_pin(small[i]);
        fill(small[i], "small", HOT, i);
        store_unpin(small[i]);
        store_unlock(small[i]);
    }
    for (int64_t end_ms = clock_steady_ms() + PATIENCE_MS; budget_is_exceeded(f->store->shared);)
        pause_until(end_ms);
    assert_true(has_evicted(idle.part, idle.name));
    for (size_t i = 0; i < 40; i++)
        assert_false(has_evicted(small[i], "small"));
}

static void a_cold_root_is_woken_to_evict(void **state)
{
    StoreFixture *f = *state;
    f->has_wakeup = true;
    fixture_reopen(f, BUDGET);
    fill(f->store, "mirror", 18000, 0);
    Writer writer;
    writer_open(&writer, f->store, 0, 5000);
    grow(&writer);
    background_destroy(&writer.thread);
    assert_true(budget_is_exceeded(f->store->shared));
    while (budget_is_exceeded(f->store->shared)) {
        wakeup_wait(&f->wakeup, NEVER_MS);
        store_maintain(f->store, false);
    }
    assert_true(store_map(f->store, "mirror")->body.ranges->evicted);
}

/* Returns when the writer's part is frozen, and has grown until it must wait. */
static void grow_to_the_ceiling(StoreFixture *f, Writer *writer, Store *small)
{
    writer_open(writer, f->store, 0, 40000);
    store_checkpoint_begin(f->store);
    store_lock(writer->part);
    store_lock(small);
    assert_true(store_checkpoint_include((Store *[]){ writer->part, small }, 2));
    store_unlock(small);
    store_unlock(writer->part);
    writer_start(writer, grow);
    const StoreShared *shared = f->store->shared;
    int64_t end_ms = clock_steady_ms() + PATIENCE_MS;
    while (shared->memory_used <= shared->memory_ceiling && !shared->checkpoints_ended)
        pause_until(end_ms);
}

static void only_the_part_that_grew_waits_until_it_is_cancelled(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, BUDGET);
    Store *small = store_open_part(f->store, "small");
    Writer writer;
    int64_t start_ms = clock_steady_ms();
    grow_to_the_ceiling(f, &writer, small);
    store_lock(small);
    fill(small, "small", HOT, 0);
    store_unlock(small);
    fill(f->store, "root", HOT, 0);
    assert_false(store_is_full(f->store));
    store_cancel(writer.part);
    background_destroy(&writer.thread);
    store_drop_part(writer.part);

    /* Only on a very slow machine has the writer had time to end the gathering. */
    assert_true(checkpoint_holds(f->store) || clock_steady_ms() - start_ms >= 5000);
}

static void a_waiting_part_ends_the_gathering(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, BUDGET);
    Writer writer;
    grow_to_the_ceiling(f, &writer, store_open_part(f->store, "small"));
    background_destroy(&writer.thread);
    assert_int_equal(f->store->shared->checkpoints_ended, 1);
    assert_int_equal(store_usage(writer.part, "").entries, writer.count);
}

static void threads_share_the_disk_of_a_private_store(void **state)
{
    StoreFixture *f = *state;
    f->store = store_open(&(StoreOptions){ .memory_budget = 512 << 10 }, &(Error){ 0 });
    Writer writers[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        writer_open(&writers[i], f->store, i, 5000);
    for (size_t i = 0; i < THREADS; i++)
        writer_start(&writers[i], grow);
    for (size_t i = 0; i < THREADS; i++) {
        background_destroy(&writers[i].thread);
        store_close_part(writers[i].part);
        assert_filled(f->store, writers[i].name, 5000, 0);
    }
    fixture_close(f);
}

/* A generation is a pass over the map, which has one entry more than the pass before. */
static void write_generations(void *context)
{
    Writer *writer = context;
    while (!writer->thread.stopping) {
        store_lock(writer->part);
        uint64_t count = map_count(store_map(writer->part, writer->name));
        count = MAX(count + 1, COUNT);
        fill(writer->part, writer->name, count, count);
        writer->inclusions += store_checkpoint_include(&writer->part, 1);
        store_unlock(writer->part);
    }
}

/* Each checkpoint waits for the first part only, so the others are in some and not in others. */
static void take_checkpoints(const char *dir, int count)
{
    Error err = { 0 };
    Store *root = store_open(&(StoreOptions){ .dir = dir, .memory_budget = 1 << 20 }, &err);
    Writer writers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        writer_open(&writers[i], root, i, 0);
        writer_start(&writers[i], write_generations);
    }
    for (int round = 0; round < count; round++) {
        size_t before = writers[0].inclusions;
        store_checkpoint_begin(root);
        while (writers[0].inclusions == before && checkpoint_holds(root)) {
            store_maintain(root, true);
            clock_sleep_ms(1);
        }
        store_checkpoint_write(root);
        store_checkpoint_poll(root, true, &err);
    }
    for (size_t i = 0; i < THREADS; i++)
        background_destroy(&writers[i].thread);
    store_close(root);
}

/* Returns the number of entries in all parts. */
static uint64_t assert_parts_whole_or_absent(StoreFixture *f)
{
    fixture_reopen(f, LARGE_BUDGET);
    for (size_t i = 0; i < THREADS; i++) {
        const char *name = arena_printf(&f->arena, "part %zu", i);
        uint64_t count = map_count(store_map(f->store, name));
        assert_true(count == 0 || count >= COUNT);
        MapEntry *entries;
        assert_int_equal(
            map_scan(store_map(f->store, name), &(MapCursor){ 0 }, SIZE_MAX, &f->arena, &entries),
            count);
        assert_filled(f->store, name, count, count);
    }
    uint64_t total = store_usage(f->store, "").entries;
    fixture_close(f);
    return total;
}

static void a_kill_leaves_each_part_whole_or_absent(void **state)
{
    StoreFixture *f = *state;
    take_checkpoints(f->dir, 4);
    assert_true(assert_parts_whole_or_absent(f) >= COUNT);
    for (int point = 2 * DURABLE_EVICTION; point <= 2 * DURABLE_CHECKPOINT + 1; point++) {
        char *number = arena_printf(&f->arena, "%d", point);
        pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0) {
            execl("/proc/self/exe", "threads", f->dir, number, NULL);
            _exit(1);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        assert_parts_whole_or_absent(f);
    }
}

typedef struct RangeWriter {
    Background thread;
    Map *map;
    size_t range;
    uint64_t stamp;
} RangeWriter;

/* Gives each of the range's keys its value for `stamp`, and deletes those beyond COUNT. */
static void write_range(void *context)
{
    const RangeWriter *writer = context;
    Buf buf = { 0 };
    for (uint64_t i = 0; i < 2 * COUNT; i++) {
        MapKey key = map_key(writer->map, bytes_of(&i, sizeof i));
        if (map_range_of(writer->map, key.hash) != writer->range)
            continue;
        if (i % 2)
            map_prefetch(writer->map, &key, 1);
        if (i < COUNT)
            map_put(writer->map, &key, make_value(&buf, writer->stamp + i, 200));
        else if (map_get(writer->map, &key, &(Bytes){ 0 }))
            map_delete(writer->map, &key);
    }
    buf_free(&buf);
}

static void write_ranges(Map *map, uint64_t stamp)
{
    RangeWriter writers[THREADS];
    assert_int_equal(map_divide(map, THREADS), THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        writers[i] = (RangeWriter){ .map = map, .range = i, .stamp = stamp };
        background_init(&writers[i].thread);
        background_start(&writers[i].thread, "range", write_range, &writers[i]);
    }
    for (size_t i = 0; i < THREADS; i++)
        background_destroy(&writers[i].thread);
}

static void threads_write_the_ranges_of_a_watched_map(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, 512 << 10);
    fill(f->store, "s/rows", 2 * COUNT, 0);
    Map *map = store_map(f->store, "s/rows"), *journal = store_map(f->store, "journal");
    subtree_watch(&(Subtree){ .store = f->store, .prefix = "s/" }, journal);
    write_ranges(map, 1);
    assert_int_equal(map_count(journal), 2 * COUNT);
    assert_filled(f->store, "s/rows", COUNT, 1);
    store_maintain(f->store, false);

    store_checkpoint_start(f->store);
    write_ranges(map, 2);
    assert_filled(f->store, "s/rows", COUNT, 2);
    fixture_reopen(f, 512 << 10);
    assert_filled(f->store, "s/rows", COUNT, 1);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        setenv("FRESHET_CRASH_AT", argv[2], true);
        take_checkpoints(argv[1], 100);
        return 1;
    }
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_growing_part_keeps_the_budget_and_spares_small_ones),
        STORE_TEST(an_idle_part_makes_room_for_small_ones),
        STORE_TEST(a_cold_root_is_woken_to_evict),
        STORE_TEST(only_the_part_that_grew_waits_until_it_is_cancelled),
        STORE_TEST(a_waiting_part_ends_the_gathering),
        STORE_TEST(threads_share_the_disk_of_a_private_store),
        STORE_TEST(a_kill_leaves_each_part_whole_or_absent),
        STORE_TEST(threads_write_the_ranges_of_a_watched_map),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
