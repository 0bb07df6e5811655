/* This fixture gives each test a store in a temporary folder, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "freshet/state/index.h"
#include "freshet/state/map.h"
#include "freshet/state/part.h"

enum { TINY_BUDGET = 32 << 10, LARGE_BUDGET = 256 << 20 };

typedef struct StoreFixture {
    Arena arena;
    char *dir;
    Store *store;
    uint64_t random;
    Wakeup wakeup;
    bool has_wakeup; /* fixture_reopen gives it to the store, whose root then works in steps */
} StoreFixture;

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

/* Checks that the store is not broken and closes it, if it is open. */
void fixture_close(StoreFixture *f);
void fixture_reopen(StoreFixture *f, size_t budget);
void fixture_checkpoint(StoreFixture *f);

/* Ends the gathering, and waits until the checkpoint is done. */
void fixture_finish_checkpoint(StoreFixture *f);

char *fixture_path(StoreFixture *f, const char *name);

uint64_t random_below(StoreFixture *f, uint64_t bound);

/* Makes a value of `len` bytes that depends only on `stamp`. */
Bytes make_value(Buf *buf, uint64_t stamp, size_t len);

/* These write, or check for, the keys 0 to `count` - 1. Key i has the value of `stamp` + i. */
void fill(Store *store, const char *name, uint64_t count, uint64_t stamp);
void assert_filled(Store *store, const char *name, uint64_t count, uint64_t stamp);
