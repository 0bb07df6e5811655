/* Tests parts, checkpoints of parts, and the root's work in steps, on one thread. */
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"
#include "freshet/base/clock.h"
#include "freshet/state/subtree.h"
#include "state/store_internal.h"

enum { COUNT = 2000, SMALL_BUDGET = 256 << 10 };

static Store *open_locked(StoreFixture *f, const char *prefix)
{
    Store *part = store_open_part(f->store, prefix);
    store_lock(part);
    return part;
}

static void unlock_and_close(Store *part)
{
    store_unlock(part);
    store_close_part(part);
}

static void unlock_and_drop(Store *part)
{
    store_unlock(part);
    store_drop_part(part);
}

/* A scan also finds what is on disk under the map's id without being counted. */
static size_t count_by_scan(StoreFixture *f, Store *store, const char *name)
{
    MapEntry *entries;
    return map_scan(store_map(store, name), &(MapCursor){ 0 }, SIZE_MAX, &f->arena, &entries);
}

static void structures_change_hands(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, LARGE_BUDGET);
    fill(f->store, "t/1/m", 10, 1);
    fill(f->store, "t/m", 20, 2);
    fill(f->store, "u", 40, 3);
    Map *map = store_map(f->store, "t/1/m");
    Store *inner = open_locked(f, "t/1/"), *outer = open_locked(f, "t/");
    assert_ptr_equal(store_map(inner, "t/1/m"), map);
    assert_int_equal(store_usage(f->store, "").entries, 40);
    assert_int_equal(store_usage(inner, "").entries, 10);
    assert_int_equal(store_usage(outer, "t/").entries, 20);

    fill(f->store, "t/1/m", 3, 9);
    fill(inner, "t/1/new", 5, 4);
    store_unlock(outer);
    store_unlock(inner);
    assert_int_equal(store_usage(inner, "t/1/n").entries, 5);
    store_close_part(inner);
    store_drop_part(outer);
    assert_filled(f->store, "t/1/m", 10, 1);
    assert_filled(f->store, "t/1/new", 5, 4);
    assert_int_equal(store_usage(f->store, "").entries, 55);

    store_drop(f->store, "");
    assert_int_equal(f->store->shared->memory_used, 0);
}

static void a_part_that_is_left_out_is_absent(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, SMALL_BUDGET);
    fill(f->store, "out/old", COUNT, 1);
    fixture_checkpoint(f);
    Store *in = open_locked(f, "in/"), *out = open_locked(f, "out/");
    fill(in, "in/m", COUNT, 2);
    store_checkpoint_begin(f->store);
    assert_true(store_checkpoint_include(&in, 1));
    fill(out, "out/new", 4 * COUNT, 3);
    assert_true(body_is_on_disk(&store_map(out, "out/new")->body));
    fixture_finish_checkpoint(f);
    store_unlock(in);
    store_unlock(out);

    fixture_reopen(f, SMALL_BUDGET);
    assert_filled(f->store, "in/m", COUNT, 2);
    assert_int_equal(store_usage(f->store, "").entries, COUNT);
    uint64_t kept = store_map(f->store, "in/m")->body.ranges->id;
    for (uint64_t id = 0; id < 10; id++) {
        DiskScan *scan = disk_scan_open(f->store->shared->disk, id, 0);
        assert_int_equal(disk_scan_next(scan, &(MapKey){ 0 }, &(Bytes){ 0 }), id == kept);
        disk_scan_close(scan);
    }
}

static void the_next_checkpoint_has_all_of_a_part_that_was_left_out(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, SMALL_BUDGET);
    Store *part = open_locked(f, "p/");
    fill(part, "p/m", COUNT, 1);
    fixture_checkpoint(f);
    store_checkpoint_begin(f->store);
    assert_true(store_checkpoint_include(&part, 1));
    fixture_finish_checkpoint(f);
    store_unlock(part);
    fixture_reopen(f, SMALL_BUDGET);
    assert_int_equal(count_by_scan(f, f->store, "p/m"), COUNT);
    assert_filled(f->store, "p/m", COUNT, 1);
}

static void includes_all_parts_or_none(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, LARGE_BUDGET);
    Store *a = open_locked(f, "a"), *b = open_locked(f, "b"), *cancelled = open_locked(f, "c");
    fill(a, "a", 10, 1);
    fill(b, "b", 10, 1);
    store_cancel(cancelled);
    assert_false(store_checkpoint_include(&a, 1));
    store_checkpoint_begin(f->store);
    Store *late = open_locked(f, "d");
    assert_false(store_checkpoint_include((Store *[]){ b, late }, 2));
    assert_false(store_checkpoint_include((Store *[]){ b, cancelled }, 2));
    assert_true(store_checkpoint_include(&a, 1));
    assert_false(store_checkpoint_include((Store *[]){ b, a }, 2));
    assert_int_equal(store_checkpoint_poll(f->store, false, &(Error){ 0 }), CHECKPOINT_RUNNING);
    store_checkpoint_write(f->store);
    assert_false(store_checkpoint_include(&b, 1));
    fixture_finish_checkpoint(f);

    /* Closing the store gives up a checkpoint that is gathering. */
    store_checkpoint_begin(f->store);
    assert_true(store_checkpoint_include(&b, 1));
    for (Store **part = (Store *[]){ a, b, cancelled, late, NULL }; *part; part++)
        store_unlock(*part);
    fixture_reopen(f, LARGE_BUDGET);
    assert_filled(f->store, "a", 10, 1);
    assert_filled(f->store, "b", 0, 0);
}

/* Starts a checkpoint, and changes every map and its owner while it gathers. */
static void change_owners_while_gathering(StoreFixture *f)
{
    fixture_reopen(f, 1 << 20);
    fill(f->store, "opened", 200, 1);
    Store *closed = open_locked(f, "closed"), *dropped = open_locked(f, "dropped");
    Store *left_out = open_locked(f, "left out");
    fill(dropped, "dropped", 4 * COUNT, 2);
    fill(closed, "closed", 200, 3);
    fill(left_out, "left out", 200, 4);
    store_checkpoint_begin(f->store);
    assert_true(store_checkpoint_include((Store *[]){ closed, dropped }, 2));
    store_unlock(left_out);
    unlock_and_drop(dropped);
    unlock_and_close(closed);
    store_close_part(left_out);
    Store *opened = open_locked(f, "opened");
    fill(opened, "opened", 100, 1000);
    fill(f->store, "closed", 100, 3000);

    /* This part goes over the limit, but must not make the frozen ones evict. */
    Store *growing = open_locked(f, "growing");
    store_unlock(opened);
    fill(growing, "growing", 4 * COUNT, 5);
    unlock_and_drop(growing);
    store_close_part(opened);
}

static void a_checkpoint_keeps_parts_as_they_were_included(void **state)
{
    StoreFixture *f = *state;
    change_owners_while_gathering(f);
    fixture_finish_checkpoint(f);
    fixture_reopen(f, LARGE_BUDGET);
    assert_filled(f->store, "opened", 200, 1);
    assert_filled(f->store, "dropped", 4 * COUNT, 2);
    assert_filled(f->store, "closed", 200, 3);
    assert_filled(f->store, "left out", 0, 0);
}

static void a_failed_checkpoint_leaves_what_changed_hands_dirty(void **state)
{
    StoreFixture *f = *state;
    change_owners_while_gathering(f);
    assert_int_equal(mkdir(fixture_path(f, "live/incoming"), 0700), 0);
    Error err = { 0 };
    store_checkpoint_write(f->store);
    assert_int_equal(store_checkpoint_poll(f->store, true, &err), CHECKPOINT_FAILED);
    error_clear(&err);
    assert_int_equal(rmdir(fixture_path(f, "live/incoming")), 0);
    fixture_checkpoint(f);
    fixture_reopen(f, LARGE_BUDGET);
    assert_int_equal(count_by_scan(f, f->store, "opened"), 200);
    assert_int_equal(count_by_scan(f, f->store, "closed"), 200);
    assert_filled(f->store, "left out", 200, 4);
    assert_filled(f->store, "dropped", 0, 0);
}

static void a_cancelled_part_has_maps_but_no_index_rows(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, SMALL_BUDGET);
    Store *part = open_locked(f, "");
    Index *index = store_index(part, "i");
    IndexRow row = { .order = bytes_str("a"), .weight = 1 };
    index_add(index, bytes_str("g"), &row);
    assert_true(index_seek(index, bytes_str("g"), INDEX_FIRST, &row));
    store_cancel(part);
    assert_true(store_is_cancelled(part));
    assert_false(index_seek(index, bytes_str("g"), INDEX_FIRST, &row));
    fill(part, "m", COUNT, 1);
    assert_false(body_is_on_disk(&store_map(part, "m")->body));
    assert_filled(part, "m", COUNT, 1);
    unlock_and_drop(part);
}

static void is_due_after_about_a_megabyte(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, LARGE_BUDGET);
    Map *map = store_map(f->store, "m");
    Buf buf = { 0 };
    for (uint64_t i = 0; i < 4; i++) {
        assert_false(store_is_due(f->store));
        MapKey key = map_key(map, bytes_of(&i, sizeof i));
        map_put(map, &key, make_value(&buf, i, 300000));
    }
    assert_true(store_is_due(f->store));
    store_maintain(f->store, false);
    assert_false(store_is_due(f->store));
    buf_free(&buf);
}

static void the_root_preloads_idle_parts_and_divided_maps(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, LARGE_BUDGET);
    fill(f->store, "idle", COUNT, 1);
    fill(f->store, "held", COUNT, 2);
    fixture_checkpoint(f);
    fixture_reopen(f, LARGE_BUDGET);
    Map *idle = store_map(f->store, "idle"), *held = store_map(f->store, "held");
    fill(f->store, "idle", COUNT / 2, 1);
    assert_int_equal(map_divide(idle, 7), 8);
    store_open_part(f->store, "idle");
    Store *part = open_locked(f, "held");
    while (store_maintain(f->store, true))
        continue;
    assert_null(body_first_not_resident(&idle->body, 0));
    assert_int_equal(map_count(idle), COUNT);
    assert_non_null(body_first_not_resident(&held->body, 0));
    store_unlock(part);
    while (store_maintain(f->store, true))
        continue;
    assert_null(body_first_not_resident(&held->body, 0));
    fixture_close(f);
}

static void put_number(Map *map, uint64_t number, uint64_t value)
{
    MapKey key = map_key(map, bytes_of(&number, sizeof number));
    map_put(map, &key, bytes_of(&value, sizeof value));
}

static void delete_number(Map *map, uint64_t number)
{
    MapKey key = map_key(map, bytes_of(&number, sizeof number));
    map_delete(map, &key);
}

/* The map must have exactly the multiples of `step` below `end`, each as its own value. */
static void assert_multiples(StoreFixture *f, Map *map, uint64_t step, uint64_t end)
{
    MapEntry *entries;
    size_t count = map_scan(map, &(MapCursor){ 0 }, SIZE_MAX, &f->arena, &entries);
    assert_int_equal(count, end / step);
    assert_int_equal(map_count(map), count);
    for (uint64_t number = 0; number < end; number += step) {
        MapKey key = map_key(map, bytes_of(&number, sizeof number));
        Bytes value;
        assert_true(map_get(map, &key, &value) && bytes_equal(value, key.bytes));
    }
}

static void a_large_root_freezes_thaws_and_shrinks_in_steps(void **state)
{
    enum { LARGE = 320000, KEPT = 8 };
    StoreFixture *f = *state;
    f->has_wakeup = true;
    fixture_reopen(f, LARGE_BUDGET);
    Map *map = store_map(f->store, "m");
    map_divide(map, 2);
    for (uint64_t i = 0; i < LARGE; i++)
        put_number(map, i, i);
    store_checkpoint_start(f->store);
    assert_true(f->store->is_listing);
    for (uint64_t i = 0; i < LARGE; i++) {
        if (i % KEPT)
            delete_number(map, i);
    }
    while (store_checkpoint_poll(f->store, false, &(Error){ 0 }) == CHECKPOINT_RUNNING)
        wakeup_wait(&f->wakeup, NEVER_MS);
    assert_int_not_equal(f->store->frozen_in, 0);

    Error err = { 0 };
    Store *copy = store_open(
        &(StoreOptions){ .dir = f->dir, .snapshot = true, .memory_budget = LARGE_BUDGET }, &err);
    assert_int_equal(count_by_scan(f, copy, "m"), LARGE);
    store_close(copy);

    /* Keys come and go between the steps. */
    fixture_checkpoint(f);
    size_t before = body_memory(&map->body), shrinking_steps = 0;
    for (uint64_t first = LARGE; f->store->frozen_in || f->store->touched; first += 500) {
        for (uint64_t i = first; i < first + 500; i++)
            put_number(map, i, i);
        for (uint64_t i = first; i < first + 500; i++)
            delete_number(map, i);
        store_maintain(f->store, false);
        shrinking_steps += body_end(&map->body)[-1].table.old_heap != NULL;
    }
    assert_true(shrinking_steps > 0);
    assert_true(body_memory(&map->body) < before / 3);
    assert_multiples(f, map, KEPT, LARGE);
    fixture_reopen(f, LARGE_BUDGET);
    assert_multiples(f, store_map(f->store, "m"), KEPT, LARGE);
}

static void a_full_root_says_so_instead_of_waiting(void **state)
{
    StoreFixture *f = *state;
    f->has_wakeup = true;
    fixture_reopen(f, 1 << 20);
    Map *map = store_map(f->store, "m");
    store_checkpoint_begin(f->store);
    for (uint64_t i = 0; !store_is_full(f->store); i++) {
        assert_true(i < 100000);
        put_number(map, i, i);
        store_maintain(f->store, false);
    }
    store_maintain(f->store, false);
    fixture_finish_checkpoint(f);
    while (budget_is_exceeded(f->store->shared)) {
        wakeup_wait(&f->wakeup, NEVER_MS);
        store_maintain(f->store, false);
    }
    assert_false(store_is_full(f->store));
}

/* This thread stands for the root's too, which is waiting for the part's. */
static void a_full_part_does_not_wait_for_a_root_that_is_listing(void **state)
{
    StoreFixture *f = *state;
    f->has_wakeup = true;
    fixture_reopen(f, 1 << 20);
    Map *map = store_map(f->store, "m");
    for (uint64_t i = 0; i < 320000; i++)
        put_number(map, i, i);
    Store *part = open_locked(f, "p");
    store_checkpoint_begin(f->store);
    assert_true(store_checkpoint_include(&part, 1));
    store_checkpoint_write(f->store);
    assert_true(f->store->is_listing);
    fill(part, "p", COUNT, 1);
    unlock_and_drop(part);
}

static void a_map_that_may_replace_a_divided_one_is_divided_early(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, LARGE_BUDGET);
    Map *rows = store_map(f->store, "rows");
    map_divide(rows, 4);
    put_number(rows, 1, 1);
    map_swap(rows, store_map(f->store, "old"));
    assert_int_equal(map_range_count(rows), 4);

    Subtree draft = { .store = f->store, .prefix = "draft/" };
    for (int i = 0; i < 10000; i++) {
        char *path = arena_printf(&f->arena, "mrows_%05d", i);
        path[strlen("mrows")] = '\0';
        assert_true(subtree_set(&draft, &(SubtreeEntry){ bytes_of(path, 11), { 0 }, true }));
    }
    assert_int_equal(map_range_count(store_map(f->store, "draft/rows")), 4);
    assert_int_equal(count_by_scan(f, f->store, "draft/rows"), 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(structures_change_hands),
        STORE_TEST(a_part_that_is_left_out_is_absent),
        STORE_TEST(the_next_checkpoint_has_all_of_a_part_that_was_left_out),
        STORE_TEST(includes_all_parts_or_none),
        STORE_TEST(a_checkpoint_keeps_parts_as_they_were_included),
        STORE_TEST(a_failed_checkpoint_leaves_what_changed_hands_dirty),
        STORE_TEST(a_cancelled_part_has_maps_but_no_index_rows),
        STORE_TEST(is_due_after_about_a_megabyte),
        STORE_TEST(the_root_preloads_idle_parts_and_divided_maps),
        STORE_TEST(a_large_root_freezes_thaws_and_shrinks_in_steps),
        STORE_TEST(a_full_root_says_so_instead_of_waiting),
        STORE_TEST(a_full_part_does_not_wait_for_a_root_that_is_listing),
        STORE_TEST(a_map_that_may_replace_a_divided_one_is_divided_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
