/*
 * Drives the dataflow through its input and its output alone. The output is a strict copy of each
 * table: it refuses any change that does not fit the rows that it holds.
 */
#include "freshet/base/memory.h"
#include "freshet/dataflow/dataflow.h"
#include "freshet/types/row.h"
#include "support/items.h"
#include "support/random.h"
#include "support/unit.h"

enum { IDS = 300, DIGITS = 10, ABSENT = -1, SEEDS = 20 };

/* Each has two integer columns, of which the first is its key. */
enum { COPY, COUNTS, DOUBLED, FILTERED, TABLE_COUNT };
static const char definitions[] =
    "CREATE DYNAMIC TABLE a WITH (freshness = '1s') AS SELECT id, amount FROM items;"
    "CREATE DYNAMIC TABLE b WITH (freshness = '1s') AS SELECT amount, count(*) FROM items GROUP BY "
    "1;"
    "CREATE DYNAMIC TABLE c WITH (freshness = '1s') AS SELECT id, 2 * amount AS twice FROM a;"
    "CREATE DYNAMIC TABLE d WITH (freshness = '1s') AS SELECT * FROM items WHERE amount > 5;";

typedef struct TableCopy {
    const Schema *schema;
    int64_t values[IDS];             /* by key */
    size_t changes[ROW_DELETED + 1]; /* of each kind, in the last publication */
} TableCopy;

typedef struct Driver {
    Project *project;
    Store *store;
    Arena arena;
    Dataflow dataflow;
    SourceNode source;
    TableNode tables[TABLE_COUNT];
    Buf records[TABLE_COUNT];
    TableCopy copies[TABLE_COUNT];
    int amounts[IDS]; /* the source's rows */
    int64_t offset;
} Driver;

static void add_nodes(Driver *driver, size_t threads)
{
    const Project *project = driver->project;
    dataflow_init(&driver->dataflow, driver->store, threads);
    dataflow_add_source(&driver->dataflow, &driver->source, project->sources, "source/");
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *spec = &project->tables[i];
        dataflow_add_table(&driver->dataflow, &driver->tables[i], project, spec,
                           dataflow_find_inputs(&driver->dataflow, project, spec, &driver->arena),
                           &driver->arena);
    }
}

static void open_tables(Driver *driver)
{
    for (size_t i = 0; i < driver->project->table_count; i++) {
        Bytes record = buf_bytes(&driver->records[i]);
        table_node_open(&driver->tables[i], arena_printf(&driver->arena, "table/%zu/", i),
                        record.len ? &record : NULL);
    }
}

static void empty(TableCopy *copy)
{
    for (size_t key = 0; key < IDS; key++)
        copy->values[key] = ABSENT;
}

static Driver *driver_new(size_t threads)
{
    Driver *driver = MEM_NEW(Driver, 1);
    driver->project = items_project(definitions);
    driver->store = items_store();
    for (size_t id = 0; id < IDS; id++)
        driver->amounts[id] = ABSENT;
    for (size_t i = 0; i < driver->project->table_count; i++) {
        driver->copies[i].schema = &driver->project->tables[i].plan->schema;
        empty(&driver->copies[i]);
    }
    add_nodes(driver, threads);
    return driver;
}

static void driver_free(Driver *driver)
{
    dataflow_free(&driver->dataflow);
    store_close(driver->store);
    project_free(driver->project);
    for (size_t i = 0; i < COUNT_OF(driver->records); i++)
        buf_free(&driver->records[i]);
    arena_free(&driver->arena);
    free(driver);
}

/* Closes the dataflow and opens it from its saved state, as a restart does. */
static void restart(Driver *driver)
{
    for (size_t i = 0; i < driver->project->table_count; i++) {
        driver->records[i].len = 0;
        table_node_save(&driver->tables[i], &driver->records[i]);
    }
    mirror_save(driver->source.mirror);
    dataflow_free(&driver->dataflow);
    add_nodes(driver, 1);
    open_tables(driver);
}

static void complete_builds(Driver *driver)
{
    while (dataflow_build(&driver->dataflow, DELTA_ROWS))
        ;
}

/* An amount of ABSENT deletes the row. */
static void change(Driver *driver, int id, int amount)
{
    Event event = amount == ABSENT ? items_delete(&driver->arena, driver->offset, id)
                                   : items_upsert(&driver->arena, driver->offset, id, amount);
    driver->offset++;
    driver->amounts[id] = amount;
    size_t applied;
    Error err = { 0 };
    assert_int_equal(source_node_apply(&driver->source, &event, 1, &applied, &err), MIRROR_APPLIED);
}

static void change_at_random(Driver *driver, Random *random, size_t count)
{
    while (count--) {
        int id = random_between(random, 0, IDS - 1);
        change(driver, id, random_between(random, ABSENT, DIGITS - 1));
    }
}

static void write_change(void *context, const RowChange *change)
{
    TableCopy *copy = context;
    Value row[2];
    copy->changes[change->kind]++;
    if (change->kind != ROW_INSERTED) {
        row_decode(copy->schema, change->before, row);
        assert_int_equal(copy->values[row[0].i], row[1].i);
        copy->values[row[0].i] = ABSENT;
    }
    if (change->kind != ROW_DELETED) {
        row_decode(copy->schema, change->after, row);
        assert_int_equal(copy->values[row[0].i], ABSENT);
        copy->values[row[0].i] = row[1].i;
    }
}

static void seal(Driver *driver, size_t table, const Output *output)
{
    assert_true(table_node_flush(&driver->tables[table], 0));
    result_seal(&driver->tables[table].result, output);
}

static const TableCopy *publish(Driver *driver, size_t table)
{
    TableCopy *copy = &driver->copies[table];
    Result *result = &driver->tables[table].result;
    memset(copy->changes, 0, sizeof copy->changes);
    if (result->awaits_first_refresh)
        empty(copy);
    seal(driver, table, &(Output){ write_change, copy });
    result_confirm(result);
    return copy;
}

static void assert_changes(const TableCopy *copy, size_t inserted, size_t updated, size_t deleted)
{
    assert_int_equal(copy->changes[ROW_INSERTED], inserted);
    assert_int_equal(copy->changes[ROW_UPDATED], updated);
    assert_int_equal(copy->changes[ROW_DELETED], deleted);
}

static void publish_and_compare_all(Driver *driver)
{
    int64_t counts[DIGITS] = { 0 }, row_count = 0;
    for (size_t table = 0; table < TABLE_COUNT; table++)
        publish(driver, table);
    for (size_t id = 0; id < IDS; id++) {
        int amount = driver->amounts[id];
        assert_int_equal(driver->copies[COPY].values[id], amount);
        assert_int_equal(driver->copies[DOUBLED].values[id],
                         amount == ABSENT ? ABSENT : 2 * amount);
        assert_int_equal(driver->copies[FILTERED].values[id], amount > 5 ? amount : ABSENT);
        if (amount != ABSENT) {
            counts[amount]++;
            row_count++;
        }
    }
    for (size_t digit = 0; digit < DIGITS; digit++)
        assert_int_equal(driver->copies[COUNTS].values[digit],
                         counts[digit] ? counts[digit] : ABSENT);
    assert_int_equal(driver->tables[COPY].result.published.count, row_count);
}

static Driver *running_driver(size_t threads)
{
    Driver *driver = driver_new(threads);
    open_tables(driver);
    complete_builds(driver);
    return driver;
}

static void only_net_changes_are_output(void **state)
{
    (void)state;
    Driver *driver = running_driver(1);
    for (int id = 0; id < 3; id++)
        change(driver, id, 1);
    assert_changes(publish(driver, COPY), 3, 0, 0);

    change(driver, 0, 5); /* and back */
    change(driver, 0, 1);
    change(driver, 1, 5);
    change(driver, 1, 6);
    change(driver, 2, ABSENT);
    change(driver, 3, 1); /* and gone again */
    change(driver, 3, ABSENT);
    assert_changes(publish(driver, COPY), 0, 1, 1);
    assert_changes(publish(driver, COPY), 0, 0, 0);
    driver_free(driver);
}

static void unsealed_changes_merge_with_newer_ones(void **state)
{
    (void)state;
    Driver *driver = running_driver(1);
    Result *result = &driver->tables[COPY].result;
    change(driver, 0, 1);
    publish(driver, COPY);

    change(driver, 0, 2);
    change(driver, 1, 2);
    seal(driver, COPY, NULL);
    assert_false(result_has_changes(result));
    change(driver, 0, 1);
    change(driver, 1, 3);
    result_unseal(result);

    assert_changes(publish(driver, COPY), 1, 0, 0);
    publish_and_compare_all(driver);
    driver_free(driver);
}

static void sealed_changes_outlast_a_restart(void **state)
{
    (void)state;
    Driver *driver = running_driver(1);
    change(driver, 0, 1);
    seal(driver, COPY, NULL);
    Checksum sealed = driver->tables[COPY].result.sealed;

    restart(driver);

    Result *result = &driver->tables[COPY].result;
    assert_true(result->is_sealed && checksum_equal(result->sealed, sealed));
    result_unseal(result);
    assert_changes(publish(driver, COPY), 1, 0, 0);
    assert_true(checksum_equal(result->published, sealed));
    driver_free(driver);
}

static void a_build_sees_each_row_once_while_rows_change(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        Random random = { seed };
        Driver *driver = driver_new(1);
        change_at_random(driver, &random, 2 * IDS);
        open_tables(driver);

        size_t turns = 0;
        for (; dataflow_build(&driver->dataflow, 7); turns++) {
            change_at_random(driver, &random, 10);
            if (random_one_in(&random, 10))
                restart(driver);
        }

        assert_true(turns > 20);
        publish_and_compare_all(driver);
        driver_free(driver);
    }
}

static void a_rebuild_changes_nothing_in_the_tables_that_read_it(void **state)
{
    (void)state;
    Driver *driver = running_driver(1);
    change_at_random(driver, &(Random){ 1 }, IDS);
    publish_and_compare_all(driver);
    Checksum before = driver->tables[COPY].result.published;

    table_node_rebuild(&driver->tables[COPY]);
    assert_false(table_node_has_scanned(&driver->tables[DOUBLED]));
    complete_builds(driver);

    assert_changes(publish(driver, COPY), (size_t)before.count, 0, 0);
    assert_true(checksum_equal(driver->tables[COPY].result.published, before));
    assert_changes(publish(driver, DOUBLED), 0, 0, 0);
    driver_free(driver);
}

static void flush(void *context, TableNode *node)
{
    (void)context;
    table_node_flush(node, 0);
}

static void results_do_not_depend_on_the_number_of_threads(void **state)
{
    (void)state;
    Driver *drivers[] = { running_driver(1), running_driver(4) };
    assert_true(drivers[1]->tables[COUNTS].is_parallel && drivers[1]->tables[FILTERED].is_parallel);
    assert_false(drivers[1]->tables[COPY].is_parallel || drivers[1]->tables[DOUBLED].is_parallel);
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        change_at_random(drivers[i], &(Random){ 1 }, 3 * IDS);
        dataflow_run_in_parallel(&drivers[i]->dataflow, flush, NULL);
        publish_and_compare_all(drivers[i]);
    }
    assert_true(checksum_equal(drivers[0]->tables[FILTERED].result.published,
                               drivers[1]->tables[FILTERED].result.published));
    driver_free(drivers[0]);
    driver_free(drivers[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_net_changes_are_output),
        cmocka_unit_test(unsealed_changes_merge_with_newer_ones),
        cmocka_unit_test(sealed_changes_outlast_a_restart),
        cmocka_unit_test(a_build_sees_each_row_once_while_rows_change),
        cmocka_unit_test(a_rebuild_changes_nothing_in_the_tables_that_read_it),
        cmocka_unit_test(results_do_not_depend_on_the_number_of_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
