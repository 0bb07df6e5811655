/* Publishing, building, rebuilding and restarting tables, on any number of threads. */
#include "driver.h"

enum { SEEDS = 20 };

enum { COPY, COUNTS, DOUBLED, FILTERED, REGROUPED, TABLE_COUNT };
static const char *const queries[] = {
    [COPY] = "SELECT id, amount FROM items",
    [COUNTS] = "SELECT amount, count(*) FROM items GROUP BY 1",
    [DOUBLED] = "SELECT id, 2 * amount AS twice FROM a",
    [FILTERED] = "SELECT * FROM items WHERE amount > 5",
    [REGROUPED] = "SELECT items.amount, sum(twice) FROM items JOIN c USING (id) GROUP BY 1",
    NULL,
};

static void assert_changes(const TableCopy *copy, size_t inserted, size_t updated, size_t deleted)
{
    assert_int_equal(copy->changes[ROW_INSERTED], inserted);
    assert_int_equal(copy->changes[ROW_UPDATED], updated);
    assert_int_equal(copy->changes[ROW_DELETED], deleted);
}

static void compare(const TableCopy *copy, size_t table, const int *amounts)
{
    int64_t expected[IDS];
    for (size_t key = 0; key < IDS; key++)
        expected[key] = ABSENT;
    for (size_t id = 0; id < IDS; id++) {
        int64_t amount = amounts[id];
        if (amount == ABSENT || (table == FILTERED && amount <= 5))
            continue;
        if (table == COUNTS || table == REGROUPED)
            expected[amount] = MAX(expected[amount], 0) + (table == COUNTS ? 1 : 2 * amount);
        else
            expected[id] = table == DOUBLED ? 2 * amount : amount;
    }
    assert_int_equal(copy->misfits, 0);
    assert_memory_equal(copy->values, expected, sizeof expected);
}

static void publish_and_compare_all(Driver *driver)
{
    int64_t row_count = 0;
    for (size_t table = 0; table < TABLE_COUNT; table++)
        compare(driver_publish(driver, table), table, driver->amounts);
    for (size_t id = 0; id < IDS; id++)
        row_count += driver->amounts[id] != ABSENT;
    assert_int_equal(driver->tables[COPY].result.published.count, row_count);
}

static void only_net_changes_are_output(void **state)
{
    (void)state;
    Driver *driver = driver_start(queries, 2);
    for (int id = 0; id < 3; id++)
        driver_change(driver, id, 1);
    assert_changes(driver_publish(driver, COPY), 3, 0, 0);

    driver_change(driver, 0, 5); /* and back */
    driver_change(driver, 0, 1);
    driver_change(driver, 1, 5);
    driver_change(driver, 1, 6);
    driver_change(driver, 2, ABSENT);
    driver_change(driver, 3, 1); /* and gone again */
    driver_change(driver, 3, ABSENT);
    assert_changes(driver_publish(driver, COPY), 0, 1, 1);
    assert_changes(driver_publish(driver, COPY), 0, 0, 0);
    driver_free(driver);
}

static void unsealed_changes_merge_with_newer_ones(void **state)
{
    (void)state;
    Driver *driver = driver_start(queries, 2);
    driver_change(driver, 0, 1);
    driver_publish(driver, COPY);

    driver_change(driver, 0, 2);
    driver_change(driver, 1, 2);
    driver_await(driver_seal(driver, COPY, false));
    assert_false(table_node_has_changes(&driver->tables[COPY]));
    driver_change(driver, 0, 1);
    driver_change(driver, 1, 3);
    table_node_unseal(&driver->tables[COPY]);

    assert_changes(driver_publish(driver, COPY), 1, 0, 0);
    publish_and_compare_all(driver);
    driver_free(driver);
}

static void rows_that_an_operator_holds_back_count_as_changes(void **state)
{
    (void)state;
    Driver *driver = driver_start(queries, 2);
    publish_and_compare_all(driver);
    driver_change(driver, 0, 1);
    dataflow_wait_until_idle(&driver->dataflow);
    assert_true(table_node_has_changes(&driver->tables[COUNTS]));

    driver_publish(driver, COUNTS);
    dataflow_wait_until_idle(&driver->dataflow);
    assert_false(table_node_has_changes(&driver->tables[COUNTS]));
    driver_free(driver);
}

static void sealed_changes_outlast_a_restart(void **state)
{
    (void)state;
    Driver *driver = driver_start(queries, 2);
    driver_change(driver, 0, 1);
    driver_await(driver_seal(driver, COPY, false));
    Checksum sealed = driver->tables[COPY].result.sealed;

    driver_restart(driver, 2);

    Result *result = &driver->tables[COPY].result;
    assert_true(result->is_sealed && checksum_equal(result->sealed, sealed));
    table_node_unseal(&driver->tables[COPY]);
    assert_changes(driver_publish(driver, COPY), 1, 0, 0);
    assert_true(checksum_equal(result->published, sealed));
    driver_free(driver);
}

static void a_build_sees_each_row_once_while_rows_change(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        Random random = { seed };
        Driver *driver = driver_new(queries, 1 + seed % 3);
        driver_change_at_random(driver, &random, 2 * IDS);
        driver_open_tables(driver);

        size_t turns = 0;
        for (; !table_node_has_scanned(&driver->tables[REGROUPED]) ||
               !table_node_has_scanned(&driver->tables[COUNTS]) ||
               !table_node_has_scanned(&driver->tables[FILTERED]);
             turns++) {
            for (size_t table = 0; table < TABLE_COUNT; table++)
                table_node_build(&driver->tables[table], 7);
            driver_change_at_random(driver, &random, 10);
            if (random_one_in(&random, 10))
                driver_restart(driver, 2);
        }

        assert_true(turns > 20);
        publish_and_compare_all(driver);
        driver_free(driver);
    }
}

static void a_rebuild_changes_nothing_in_the_tables_that_read_it(void **state)
{
    (void)state;
    Driver *driver = driver_start(queries, 2);
    driver_change_at_random(driver, &(Random){ 1 }, IDS);
    publish_and_compare_all(driver);
    Checksum before = driver->tables[COPY].result.published;

    table_node_rebuild(&driver->tables[COPY]);
    assert_false(table_node_has_scanned(&driver->tables[DOUBLED]));
    driver_complete_builds(driver);

    assert_changes(driver_publish(driver, COPY), (size_t)before.count, 0, 0);
    assert_true(checksum_equal(driver->tables[COPY].result.published, before));
    assert_changes(driver_publish(driver, DOUBLED), 0, 0, 0);
    driver_free(driver);
}

static void a_barrier_has_the_rows_from_before_it_and_no_others(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        Random random = { seed };
        Driver *driver = driver_start(queries, 1 + seed % 7);
        Barrier *barriers[TABLE_COUNT];
        int amounts[TABLE_COUNT][IDS];
        for (size_t table = 0; table < TABLE_COUNT; table++) {
            driver_change_at_random(driver, &random, IDS);
            barriers[table] = driver_seal(driver, table, true);
            memcpy(amounts[table], driver->amounts, sizeof driver->amounts);
        }
        driver_change_at_random(driver, &random, IDS);
        for (size_t table = 0; table < TABLE_COUNT; table++) {
            driver_await(barriers[table]);
            compare(&driver->copies[table], table, amounts[table]);
            table_node_confirm(&driver->tables[table]);
        }
        publish_and_compare_all(driver);
        driver_free(driver);
    }
}

static void a_cancelled_barrier_leaves_its_changes_pending(void **state)
{
    (void)state;
    Random random = { 1 };
    Driver *driver = driver_start(queries, 3);
    for (int round = 0; round < 200; round++) {
        driver_change_at_random(driver, &random, 20);
        Barrier *barrier = driver_seal(driver, random_below(&random, TABLE_COUNT), false);
        driver_change_at_random(driver, &random, random_below(&random, 20));
        if (random_one_in(&random, 4))
            barrier_wait(barrier);
        barrier_cancel(barrier);
        if (random_one_in(&random, 10))
            publish_and_compare_all(driver);
    }
    driver_free(driver);
}

static void state_opens_with_any_number_of_threads(void **state)
{
    (void)state;
    static const size_t counts[] = { 1, 2, 7 };
    for (size_t first = 0; first < COUNT_OF(counts); first++) {
        Random random = { 1 };
        Driver *driver = driver_start(queries, counts[first]);
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            driver_change_at_random(driver, &random, IDS);
            driver_restart(driver, counts[i]);
            assert_true(driver->tables[REGROUPED].has_resumed);
            assert_int_equal(driver->tables[REGROUPED].shard_count, counts[first]);
            driver_change_at_random(driver, &random, IDS);
            publish_and_compare_all(driver);
        }
        driver_free(driver);
    }
}

/* The groups take 60 MB, which is too much to keep outside the store, but not for one shard. */
static void shards_share_the_memory_for_open_groups(void **state)
{
    (void)state;
    const char *query = "SELECT 0 AS id, count(*) FROM (SELECT DISTINCT repeat('x', 999) || id * n "
                        "|| '/' || id FROM items, generate_series(1, amount) n) groups";
    Error err = { 0 };
    Store *store = store_open(&(StoreOptions){ .memory_budget = 1 << 30 }, &err);
    Driver *driver = driver_new_with_store((const char *[]){ query, NULL }, 8, store);
    driver_open_tables(driver);
    driver_complete_builds(driver);
    for (int id = 1; id < IDS; id++)
        driver_change(driver, id, 100);
    dataflow_wait_until_idle(&driver->dataflow);

    assert_true(table_node_usage(&driver->tables[0]).entries > 1000);
    assert_int_equal(driver_publish(driver, 0)->values[0], (IDS - 1) * 100);
    driver_free(driver);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_net_changes_are_output),
        cmocka_unit_test(unsealed_changes_merge_with_newer_ones),
        cmocka_unit_test(rows_that_an_operator_holds_back_count_as_changes),
        cmocka_unit_test(sealed_changes_outlast_a_restart),
        cmocka_unit_test(a_build_sees_each_row_once_while_rows_change),
        cmocka_unit_test(a_rebuild_changes_nothing_in_the_tables_that_read_it),
        cmocka_unit_test(a_barrier_has_the_rows_from_before_it_and_no_others),
        cmocka_unit_test(a_cancelled_barrier_leaves_its_changes_pending),
        cmocka_unit_test(state_opens_with_any_number_of_threads),
        cmocka_unit_test(shards_share_the_memory_for_open_groups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
