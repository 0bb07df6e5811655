/* A table that has endless work holds up no other, and can be stopped at any moment. */
#include <stdlib.h>

#include "dataflow/executor/executor.h"
#include "driver.h"
#include "freshet/base/clock.h"
#include "freshet/base/files.h"
#include "freshet/state/part.h"

#define COPY "SELECT id, amount FROM items"

/* With 300 rows, it has 8 billion combinations to count. */
#define ENDLESS                                                                                    \
    "SELECT w.amount, sum(w.id + x.id + y.id + z.id) FROM items w, items x, items y, items z "     \
    "GROUP BY 1"

static const size_t thread_counts[] = { 1, 2, 7 };

static void fill(Driver *driver)
{
    for (int id = 0; id < IDS; id++)
        driver_change(driver, id, id % DIGITS);
}

static void assert_copied(Driver *driver, size_t table)
{
    const TableCopy *copy = driver_publish(driver, table);
    for (size_t id = 0; id < IDS; id++)
        assert_int_equal(copy->values[id], driver->amounts[id]);
}

static void poll_until(Driver *driver, bool (*test)(const TableNode *), size_t table)
{
    for (; !test(&driver->tables[table]); clock_sleep_ms(5))
        dataflow_poll(&driver->dataflow, clock_steady_ms());
}

static void others_publish_beside_an_endless_table(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(thread_counts); i++) {
        Driver *driver = driver_start((const char *[]){ COPY, ENDLESS, NULL }, thread_counts[i]);
        fill(driver);
        Barrier *endless = driver_seal(driver, 1, false);
        for (uint64_t seed = 1; seed <= 10; seed++) {
            driver_change_at_random(driver, &(Random){ seed }, 20);
            assert_copied(driver, 0);
        }
        assert_int_equal(barrier_outcome(endless), BARRIER_RUNNING);

        dataflow_remove_table(&driver->dataflow, &driver->tables[1]);

        assert_int_equal(barrier_end(endless), BARRIER_ABANDONED);
        assert_copied(driver, 0);
        driver_free(driver);
    }
}

static void a_table_that_is_far_behind_is_built_again_after_a_restart(void **state)
{
    (void)state;
    Driver *driver = driver_start((const char *[]){ COPY, ENDLESS, "SELECT * FROM b", NULL }, 2);
    fill(driver);
    assert_copied(driver, 0);

    driver_restart(driver, 2);

    assert_true(driver->tables[0].has_resumed);
    assert_true(table_node_is_scanning(&driver->tables[1]));
    assert_true(table_node_is_scanning(&driver->tables[2]));
    assert_copied(driver, 0);
    driver_free(driver);
}

/* Each change is a delta of its own, of about 200 bytes. */
static void overfill_queue(Driver *driver)
{
    driver_change_at_random(driver, &(Random){ 1 }, 25000);
    dataflow_poll(&driver->dataflow, clock_steady_ms());
}

/* A table waits at a barrier for the other members, so an endless member blocks its queue. */
static Barrier *block_first_table(Driver *driver)
{
    fill(driver);
    TableNode *members[] = { &driver->tables[0], &driver->tables[1] };
    return barrier_seal(&(SealOptions){ .tables = members, .count = COUNT_OF(members) });
}

static void a_queue_goes_to_disk_and_loses_nothing(void **state)
{
    (void)state;
    Driver *driver = driver_start((const char *[]){ COPY, ENDLESS, COPY, NULL }, 1);
    Barrier *barrier = block_first_table(driver);
    overfill_queue(driver);
    assert_copied(driver, 2);
    dataflow_poll(&driver->dataflow, clock_steady_ms());
    assert_false(driver->source.is_full);
    assert_true(driver->tables[0].backlog.rows > 25000);
    assert_true(driver->dataflow.runtime.queued_bytes < 5 << 20);

    barrier_cancel(barrier);

    assert_copied(driver, 0);
    driver_free(driver);
}

static void a_source_waits_if_all_its_tables_are_full(void **state)
{
    (void)state;
    Driver *driver = driver_start((const char *[]){ COPY, ENDLESS, NULL }, 1);
    Barrier *barrier = block_first_table(driver);
    overfill_queue(driver);
    assert_true(driver->source.is_full);

    dataflow_poll(&driver->dataflow, clock_steady_ms() + 60000);
    dataflow_poll(&driver->dataflow, clock_steady_ms() + 120000);

    assert_false(driver->source.is_full); /* since they make no progress */
    barrier_cancel(barrier);
    driver_free(driver);
}

static bool is_overflowing(const TableNode *table)
{
    return table->backlog.is_overflowing;
}

static void a_table_that_has_lost_rows_publishes_only_after_a_rebuild(void **state)
{
    (void)state;
    Driver *driver = driver_start((const char *[]){ COPY, ENDLESS, NULL }, 1);
    driver->dataflow.runtime.spill_dir = "/proc/no such folder";
    Barrier *barrier = block_first_table(driver);
    overfill_queue(driver);
    barrier_cancel(barrier);
    poll_until(driver, is_overflowing, 0);
    assert_non_null(strstr(driver->tables[0].backlog.failure->message, "no such folder"));
    barrier = driver_seal(driver, 0, false);
    barrier_wait(barrier);
    assert_int_equal(barrier_end(barrier), BARRIER_ABANDONED);

    table_node_rebuild(&driver->tables[0]);
    driver_complete_builds(driver);

    assert_copied(driver, 0);
    driver_free(driver);
}

static void a_table_that_would_fill_the_disk_gives_up_its_state(void **state)
{
    (void)state;
    Driver *driver = driver_start((const char *[]){ COPY, ENDLESS, NULL }, 2);
    Dataflow *dataflow = &driver->dataflow;
    TableNode *endless = &driver->tables[1];
    dataflow->runtime.spill_dir = NULL; /* so that the real disk is not asked */
    fill(driver);
    poll_until(driver, table_node_is_far_behind, 1);
    dataflow_check_disk(dataflow, UINT32_MAX);
    dataflow_poll(dataflow, clock_steady_ms());
    assert_false(endless->backlog.is_overflowing);

    dataflow_check_disk(dataflow, 100);
    dataflow_poll(dataflow, clock_steady_ms());
    assert_false(driver->tables[0].backlog.is_overflowing);
    assert_true(endless->backlog.is_overflowing);
    assert_non_null(strstr(endless->backlog.failure->message, "only 100 B free"));

    table_node_rebuild(endless);
    dataflow_check_disk(dataflow, 200);
    dataflow_poll(dataflow, clock_steady_ms());
    assert_false(endless->backlog.is_overflowing || dataflow_build(dataflow));
    assert_ptr_equal(table_node_without_disk_space(endless), endless);
    assert_copied(driver, 0);

    dataflow_check_disk(dataflow, UINT32_MAX);
    dataflow_poll(dataflow, clock_steady_ms());
    assert_true(dataflow_build(dataflow));
    driver_free(driver);
}

static bool is_any(const TableNode *table)
{
    return table != NULL;
}

static void wait_while_growing(const TableNode *table)
{
    for (uint64_t before = 0; before < 100 || before != table_node_usage(table).entries;) {
        before = table_node_usage(table).entries;
        clock_sleep_ms(100);
    }
}

#define LARGE                                                                                      \
    " FROM items, generate_series(1, amount / 10) n, unnest(ARRAY[repeat('x', 9999) || n]) s"

/*
 * Once the memory is used up, a table that has joined a checkpoint waits for that to end. The
 * endless table holds the checkpoint up, until the store gives up on it after five seconds.
 */
static void rebuild_table_that_waits_for_memory(const char *query, bool has_failing_rows)
{
    char dir[] = "/tmp/freshet-isolation-XXXXXX";
    Error err = { 0 };
    Store *store =
        store_open(&(StoreOptions){ .dir = mkdtemp(dir), .memory_budget = 8 << 20 }, &err);
    Driver *driver = driver_new_with_store(
        (const char *[]){ query, "SELECT 0 AS id, count(*) FROM a", ENDLESS, NULL }, 1, store);
    TableNode *table = &driver->tables[0];
    driver_open_tables(driver);
    driver_complete_builds(driver);
    fill(driver);
    int64_t begun_ms = clock_steady_ms();
    store_checkpoint_begin(store);
    Barrier *barrier = barrier_save(&driver->dataflow, is_any, true);
    driver_change(driver, 0, 20000);
    wait_while_growing(table);
    bool is_in_time = clock_steady_ms() - begun_ms < 2000;

    FailingRow *rows;
    assert_int_equal(
        failing_rows_list(executor_failing_rows(table->executor), 1, &driver->arena, &rows),
        has_failing_rows);
    table_node_rebuild(table);

    assert_true(store_checkpoint_poll(store, false, &err) == CHECKPOINT_RUNNING || !is_in_time);
    barrier_end(barrier);
    store_checkpoint_write(store);
    driver_change(driver, 0, 20);
    driver_complete_builds(driver);
    assert_int_equal(driver_publish(driver, 1)->values[0], has_failing_rows ? 0 : 2);
    driver_free(driver);
    assert_true(dir_remove(dir, &err));
}

static void the_driver_never_waits_for_a_table_that_waits_for_memory(void **state)
{
    (void)state;
    rebuild_table_that_waits_for_memory("SELECT id, s" LARGE, false);
    rebuild_table_that_waits_for_memory("SELECT id, length(s) / (id - id)" LARGE, true);
}

/* Rebuilding makes the indexes seem empty wherever the operators happen to be. */
static void operators_can_be_stopped_anywhere(void **state)
{
    (void)state;
    static const char *const queries[] = {
        "SELECT amount, min(id) + max(id) + count(DISTINCT id % 7) + mode() WITHIN GROUP (ORDER BY "
        "id % 5) + percentile_disc(0.4) WITHIN GROUP (ORDER BY id) FROM items GROUP BY 1",
        "SELECT id, length(string_agg(amount::text, '') OVER (ORDER BY id)) AS n FROM items",
        "SELECT id, coalesce(lag(amount, 3) OVER w + max(amount) OVER (w ROWS 4 PRECEDING) + "
        "sum(amount) OVER (w RANGE BETWEEN 9 PRECEDING AND 5 FOLLOWING) + nth_value(id, 2) OVER w, "
        "0)"
        " AS n FROM items WINDOW w AS (PARTITION BY amount % 2 ORDER BY id)",
        "SELECT id, n FROM (SELECT id, rank() OVER (ORDER BY amount) AS n FROM items) r WHERE n < "
        "99",
        "SELECT x.id, count(y.id) FROM items x LEFT JOIN items y ON x.amount = y.amount AND x.id < "
        "y.id GROUP BY 1",
        "SELECT id, amount FROM items WHERE id NOT IN (SELECT amount FROM items) AND amount > "
        "(SELECT avg(amount) FROM items) ORDER BY amount, id LIMIT 50 OFFSET 5",
        "SELECT * FROM e",
        NULL,
    };
    Driver *stopped = driver_start(queries, 3), *calm = driver_start(queries, 1);
    Random random = { 1 };
    for (uint64_t round = 1; round <= 60; round++) {
        driver_change_at_random(stopped, &(Random){ round }, 30);
        driver_change_at_random(calm, &(Random){ round }, 30);
        for (size_t i = 0; queries[i]; i++)
            barrier_flush(&stopped->tables[i]);
        for (size_t i = 0; i < 3; i++) {
            clock_sleep_ms(random_between(&random, 0, 3));
            table_node_rebuild(&stopped->tables[random_below(&random, COUNT_OF(queries) - 1)]);
        }
        driver_complete_builds(stopped);
    }
    for (size_t i = 0; queries[i]; i++)
        assert_memory_equal(driver_publish(stopped, i)->values, driver_publish(calm, i)->values,
                            sizeof calm->copies->values);
    driver_free(stopped);
    driver_free(calm);
}

/* Nearly all of its first flush goes into looking for inputs, which stopping takes away. */
static void percentiles_can_be_stopped(void **state)
{
    (void)state;
    Buf query = { 0 };
    buf_put_str(&query, "SELECT 0 AS id, cardinality(percentile_cont('{0.5");
    for (size_t i = 0; i < 5000; i++)
        buf_put_str(&query, ",0.5");
    buf_put_str(&query, "}'::float8[]) WITHIN GROUP (ORDER BY id * interval '1 s')) FROM items");
    Driver *driver = driver_start((const char *[]){ buf_str(&query), NULL }, 1);
    fill(driver);
    for (int wait_ms = 1; wait_ms < 50; wait_ms *= 3) {
        dataflow_wait_until_idle(&driver->dataflow);
        barrier_flush(&driver->tables[0]);
        clock_sleep_ms(wait_ms);
        table_node_rebuild(&driver->tables[0]);
        driver_complete_builds(driver);
    }
    assert_int_equal(driver_publish(driver, 0)->values[0], 5001);
    driver_free(driver);
    buf_free(&query);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(others_publish_beside_an_endless_table),
        cmocka_unit_test(a_table_that_is_far_behind_is_built_again_after_a_restart),
        cmocka_unit_test(a_queue_goes_to_disk_and_loses_nothing),
        cmocka_unit_test(a_source_waits_if_all_its_tables_are_full),
        cmocka_unit_test(a_table_that_has_lost_rows_publishes_only_after_a_rebuild),
        cmocka_unit_test(a_table_that_would_fill_the_disk_gives_up_its_state),
        cmocka_unit_test(the_driver_never_waits_for_a_table_that_waits_for_memory),
        cmocka_unit_test(operators_can_be_stopped_anywhere),
        cmocka_unit_test(percentiles_can_be_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
