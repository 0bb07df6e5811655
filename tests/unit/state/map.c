/*
 * Tests maps against a model made of arrays, through evictions, checkpoints, restarts, swaps,
 * divisions and scans.
 */
#include "fixture.h"

enum { MAPS = 3, KEYS = 3000, SLICE = 60, ROUNDS = 1200 };

static const char *const NAMES[MAPS] = { "a", "b/1", "b/2" };

typedef struct ExpectedMap {
    uint32_t stamps[KEYS]; /* 0 for an absent key */
    bool scanned[KEYS];    /* returned by the scan under way */
    MapCursor cursor;
} ExpectedMap;

typedef struct MapsModel {
    ExpectedMap now[MAPS];
    ExpectedMap saved[MAPS];
    uint32_t last_stamp;
    uint64_t numbers[KEYS];
    Buf buf;
} MapsModel;

/* Key 0 is empty. */
static Bytes key_of(const MapsModel *model, size_t number)
{
    return bytes_of(&model->numbers[number], number ? 2 + number % 7 : 0);
}

static Bytes value_of(MapsModel *model, uint32_t stamp)
{
    size_t len = stamp % 499 == 0 ? 15000 + stamp % 3000 : stamp % (stamp % 9 ? 40 : 700);
    return make_value(&model->buf, stamp, len);
}

static void check_key(MapsModel *model, Map *map, const MapKey *key, uint32_t stamp)
{
    Bytes value;
    assert_int_equal(map_get(map, key, &value), stamp != 0);
    if (stamp)
        assert_true(bytes_equal(value, value_of(model, stamp)));
}

static void write_slice(StoreFixture *f, MapsModel *model, Map *map, ExpectedMap *expected,
                        unsigned deletes)
{
    size_t numbers[SLICE];
    MapKey keys[SLICE];
    size_t range = random_below(f, 2) ? KEYS : 100;
    for (size_t i = 0; i < SLICE; i++) {
        numbers[i] = random_below(f, range);
        keys[i] = map_key(map, key_of(model, numbers[i]));
    }
    if (random_below(f, 2))
        map_prepare(map, keys, SLICE);
    for (size_t i = 0; i < SLICE; i++) {
        uint32_t *stamp = &expected->stamps[numbers[i]];
        if (random_below(f, 2))
            check_key(model, map, &keys[i], *stamp);
        *stamp = random_below(f, 10) < deletes ? 0 : ++model->last_stamp;
        if (*stamp)
            map_put(map, &keys[i], value_of(model, *stamp));
        else
            map_delete(map, &keys[i]);
    }
}

/* A scan's step must return exactly the keys that its cursor newly passes. */
static void scan_step(MapsModel *model, Map *map, ExpectedMap *expected, size_t limit)
{
    Arena arena = { 0 };
    MapCursor before = expected->cursor;
    MapEntry *entries;
    size_t count = map_scan(map, &expected->cursor, limit, &arena, &entries);
    assert_true(count == limit || (count < limit && expected->cursor.done));
    memset(expected->scanned, 0, sizeof expected->scanned);
    for (size_t i = 0; i < count; i++) {
        size_t number =
            entries[i].key.len ? entries[i].key.data[0] | entries[i].key.data[1] << 8 : 0;
        assert_false(expected->scanned[number]);
        expected->scanned[number] = true;
        assert_true(bytes_equal(entries[i].value, value_of(model, expected->stamps[number])));
    }
    size_t present = 0;
    for (size_t number = 0; number < KEYS; number++) {
        uint64_t hash = map_key(map, key_of(model, number)).hash;
        bool due = map_cursor_passed(&expected->cursor, hash) && !map_cursor_passed(&before, hash);
        assert_int_equal(expected->scanned[number], due && expected->stamps[number]);
        present += expected->stamps[number] != 0;
    }
    assert_int_equal(map_count(map), present);
    if (expected->cursor.done)
        expected->cursor = (MapCursor){ 0 };
    arena_free(&arena);
}

static void do_random_store_action(StoreFixture *f, MapsModel *model, size_t budget)
{
    Error err = { 0 };
    uint64_t choice = random_below(f, 400);
    if (choice < 14) {
        assert_int_not_equal(store_checkpoint_poll(f->store, true, &err), CHECKPOINT_FAILED);
        store_checkpoint_start(f->store);
        memcpy(model->saved, model->now, sizeof model->now);
    } else if (choice < 18) {
        fixture_reopen(f, budget);
        memcpy(model->now, model->saved, sizeof model->now);
    } else if (choice < 28) {
        map_swap(store_map(f->store, NAMES[0]), store_map(f->store, NAMES[1]));
        ExpectedMap first = model->now[0];
        model->now[0] = model->now[1];
        model->now[1] = first;
    } else if (choice < 31) {
        map_clear(store_map(f->store, NAMES[2]));
        memset(model->now[2].stamps, 0, sizeof model->now[2].stamps);
    } else if (choice < 32) {
        store_drop(f->store, "b/");
        memset(&model->now[1], 0, 2 * sizeof(ExpectedMap));
    } else if (choice < 38) {
        map_divide(store_map(f->store, NAMES[choice % MAPS]), 1 + random_below(f, 9));
    }
}

static void run_model(StoreFixture *f, size_t budget)
{
    MapsModel *model = ARENA_NEW(&f->arena, MapsModel, 1);
    for (size_t i = 0; i < KEYS; i++)
        model->numbers[i] = i;
    f->random = budget;
    fixture_reopen(f, budget);
    for (unsigned round = 0; round < ROUNDS; round++) {
        size_t which = random_below(f, MAPS);
        Map *map = store_map(f->store, NAMES[which]);
        write_slice(f, model, map, &model->now[which], round / 300 % 2 ? 8 : 2);
        if (round % 3 == 0)
            scan_step(model, map, &model->now[which], 1 + random_below(f, 300));
        do_random_store_action(f, model, budget);
        store_maintain(f->store, random_below(f, 8) == 0);
    }
    for (size_t i = 0; i < MAPS; i++) {
        model->now[i].cursor = (MapCursor){ 0 };
        scan_step(model, store_map(f->store, NAMES[i]), &model->now[i], KEYS + 1);
    }
    fixture_close(f);
    buf_free(&model->buf);
}

static void equals_the_model_with_no_memory(void **state)
{
    run_model(*state, 0);
}

static void equals_the_model_when_partly_resident(void **state)
{
    run_model(*state, 200 << 10);
}

static void equals_the_model_when_working_in_steps(void **state)
{
    StoreFixture *f = *state;
    f->has_wakeup = true;
    run_model(f, 300 << 10);
}

static void equals_the_model_when_resident(void **state)
{
    run_model(*state, LARGE_BUDGET);
}

/* The keys that come into memory all have neighbouring hashes. */
static void a_scan_can_delete_a_spilled_map(void **state)
{
    enum { COUNT = 20000 };
    StoreFixture *f = *state;
    fixture_reopen(f, 256 << 10);
    fill(f->store, "m", COUNT, 0);
    Map *map = store_map(f->store, "m");
    size_t seen = 0;
    for (MapCursor cursor = { 0 }; !cursor.done; store_maintain(f->store, false)) {
        MapEntry *entries;
        size_t count = map_scan(map, &cursor, 500, &f->arena, &entries);
        for (size_t i = 0; i < count; i++, seen++) {
            MapKey key = map_key(map, arena_copy(&f->arena, entries[i].key));
            map_delete(map, &key);
        }
    }
    assert_int_equal(seen, COUNT);
    assert_int_equal(map_count(map), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(equals_the_model_with_no_memory),
        STORE_TEST(equals_the_model_when_partly_resident),
        STORE_TEST(equals_the_model_when_working_in_steps),
        STORE_TEST(equals_the_model_when_resident),
        STORE_TEST(a_scan_can_delete_a_spilled_map),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
