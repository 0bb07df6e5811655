/* Implements the fixture that the tests of the state module share. */
#include "fixture.h"

#include "freshet/base/files.h"
#include "freshet/base/memory.h"

enum { FILL_VALUE_SIZE = 200, FILL_SLICE = 100 };

int fixture_setup(void **state)
{
    StoreFixture *f = *state = MEM_NEW(StoreFixture, 1);
    const char *parent = getenv("TMPDIR");
    f->dir = arena_printf(&f->arena, "%s/freshet-test-XXXXXX", parent ? parent : "/tmp");
    f->random = 1;
    wakeup_init(&f->wakeup);
    return mkdtemp(f->dir) ? 0 : -1;
}

int fixture_teardown(void **state)
{
    StoreFixture *f = *state;
    store_close(f->store);
    wakeup_destroy(&f->wakeup);
    Error err = { 0 };
    bool removed = dir_remove(f->dir, &err);
    arena_free(&f->arena);
    free(f);
    return removed ? 0 : -1;
}

void fixture_close(StoreFixture *f)
{
    Error err = { 0 };
    if (f->store && !store_check(f->store, &err))
        fail_msg("%s: %s", err.message, err.detail);
    store_close(f->store);
    f->store = NULL;
}

void fixture_reopen(StoreFixture *f, size_t budget)
{
    fixture_close(f);
    Error err = { 0 };
    f->store = store_open(&(StoreOptions){ .dir = f->dir,
                                           .memory_budget = budget,
                                           .wakeup = f->has_wakeup ? &f->wakeup : NULL },
                          &err);
    if (!f->store)
        fail_msg("%s: %s", err.message, err.detail);
}

void fixture_checkpoint(StoreFixture *f)
{
    store_checkpoint_begin(f->store);
    fixture_finish_checkpoint(f);
}

void fixture_finish_checkpoint(StoreFixture *f)
{
    Error err = { 0 };
    store_checkpoint_write(f->store);
    if (store_checkpoint_poll(f->store, true, &err) != CHECKPOINT_DONE)
        fail_msg("%s", err.message);
}

char *fixture_path(StoreFixture *f, const char *name)
{
    return arena_printf(&f->arena, "%s/%s", f->dir, name);
}

uint64_t random_below(StoreFixture *f, uint64_t bound)
{
    f->random = f->random * 6364136223846793005U + 1442695040888963407U;
    return (f->random >> 32) % bound;
}

Bytes make_value(Buf *buf, uint64_t stamp, size_t len)
{
    buf->len = 0;
    memset(buf_reserve(buf, len), (uint8_t)stamp, len);
    memcpy(buf->data, &stamp, MIN(len, sizeof stamp));
    buf->len = len;
    return buf_bytes(buf);
}

void fill(Store *store, const char *name, uint64_t count, uint64_t stamp)
{
    Map *map = store_map(store, name);
    Buf buf = { 0 };
    for (uint64_t i = 0; i < count; i++) {
        MapKey key = map_key(map, bytes_of(&i, sizeof i));
        map_put(map, &key, make_value(&buf, stamp + i, FILL_VALUE_SIZE));
        if (i % FILL_SLICE == 0)
            store_maintain(store, false);
    }
    buf_free(&buf);
}

void assert_filled(Store *store, const char *name, uint64_t count, uint64_t stamp)
{
    Map *map = store_map(store, name);
    assert_int_equal(map_count(map), count);
    Buf buf = { 0 };
    for (uint64_t i = 0; i < count; i++) {
        MapKey key = map_key(map, bytes_of(&i, sizeof i));
        Bytes value;
        assert_true(map_get(map, &key, &value));
        assert_true(bytes_equal(value, make_value(&buf, stamp + i, FILL_VALUE_SIZE)));
    }
    buf_free(&buf);
}
