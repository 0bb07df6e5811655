/* Plays the part of a worker. */
#include "driver.h"

#include "freshet/base/memory.h"
#include "freshet/types/row.h"
#include "support/items.h"

static void add_nodes(Driver *driver, size_t threads)
{
    const Project *project = driver->project;
    driver->pool = thread_pool_new(threads);
    dataflow_init(&driver->dataflow, &(DataflowOptions){ .store = driver->store,
                                                         .pool = driver->pool,
                                                         .wakeup = &driver->wakeup,
                                                         .spill_dir = driver->spill_dir });
    dataflow_add_source(&driver->dataflow, &driver->source, project->sources, "source/");
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *spec = &project->tables[i];
        dataflow_add_table(&driver->dataflow, &driver->tables[i], spec,
                           dataflow_find_inputs(&driver->dataflow, project, spec, &driver->arena),
                           &driver->arena);
    }
}

static void remove_nodes(Driver *driver)
{
    dataflow_free(&driver->dataflow);
    thread_pool_free(driver->pool);
}

static void empty(TableCopy *copy)
{
    for (size_t key = 0; key < IDS; key++)
        copy->values[key] = ABSENT;
}

Driver *driver_new(const char *const *queries, size_t threads)
{
    return driver_new_with_store(queries, threads, items_store());
}

Driver *driver_new_with_store(const char *const *queries, size_t threads, Store *store)
{
    Driver *driver = MEM_NEW(Driver, 1);
    Buf sql = { 0 };
    for (size_t i = 0; queries[i]; i++)
        buf_printf(&sql, "CREATE DYNAMIC TABLE %c WITH (freshness = '1s') AS %s;", (int)('a' + i),
                   queries[i]);
    driver->project = items_project(buf_str(&sql));
    buf_free(&sql);
    driver->store = store;
    driver->spill_dir = "/tmp";
    wakeup_init(&driver->wakeup);
    for (size_t id = 0; id < IDS; id++)
        driver->amounts[id] = ABSENT;
    for (size_t i = 0; i < driver->project->table_count; i++) {
        driver->copies[i].schema = &driver->project->tables[i].plan->schema;
        empty(&driver->copies[i]);
    }
    add_nodes(driver, threads);
    return driver;
}

void driver_free(Driver *driver)
{
    remove_nodes(driver);
    wakeup_destroy(&driver->wakeup);
    store_close(driver->store);
    project_free(driver->project);
    for (size_t i = 0; i < COUNT_OF(driver->records); i++)
        buf_free(&driver->records[i]);
    arena_free(&driver->arena);
    free(driver);
}

void driver_open_tables(Driver *driver)
{
    for (size_t i = 0; i < driver->project->table_count; i++) {
        Bytes record = buf_bytes(&driver->records[i]);
        table_node_open(&driver->tables[i], arena_printf(&driver->arena, "table/%zu/", i),
                        record.len ? &record : NULL);
    }
}

void driver_complete_builds(Driver *driver)
{
    for (size_t i = 0; i < driver->project->table_count; i++) {
        while (table_node_is_scanning(&driver->tables[i]))
            table_node_build(&driver->tables[i], DELTA_ROWS);
    }
}

Driver *driver_start(const char *const *queries, size_t threads)
{
    Driver *driver = driver_new(queries, threads);
    driver_open_tables(driver);
    driver_complete_builds(driver);
    return driver;
}

static bool is_any(const TableNode *table)
{
    return table != NULL;
}

void driver_restart(Driver *driver, size_t threads)
{
    for (size_t i = 0; i < driver->project->table_count; i++) {
        driver->records[i].len = 0;
        table_node_save(&driver->tables[i], &driver->records[i]);
    }
    mirror_save(driver->source.mirror);
    barrier_finish_before_close(&driver->dataflow, barrier_save(&driver->dataflow, is_any, false));
    remove_nodes(driver);
    add_nodes(driver, threads);
    driver_open_tables(driver);
}

void driver_change(Driver *driver, int id, int amount)
{
    Arena arena = { 0 };
    Event event = amount == ABSENT ? items_delete(&arena, driver->offset, id)
                                   : items_upsert(&arena, driver->offset, id, amount);
    driver->offset++;
    driver->amounts[id] = amount;
    size_t applied;
    Error err = { 0 };
    assert_int_equal(source_node_apply(&driver->source, &event, 1, &applied, &err), MIRROR_APPLIED);
    arena_free(&arena);
}

void driver_change_at_random(Driver *driver, Random *random, size_t count)
{
    while (count--) {
        int id = random_between(random, 0, IDS - 1);
        driver_change(driver, id, random_between(random, ABSENT, DIGITS - 1));
    }
}

/* It runs on a thread of the pool, where cmocka's assertions cannot be used. */
static void write_changes(void *context, size_t shard, const RowChange *changes, size_t count)
{
    (void)shard;
    TableCopy *copy = context;
    Value row[2];
    for (const RowChange *change = changes; change < changes + count; change++) {
        copy->changes[change->kind]++;
        if (change->kind != ROW_INSERTED) {
            row_decode(copy->schema, change->before, row);
            copy->misfits += copy->values[row[0].i] != row[1].i;
            copy->values[row[0].i] = ABSENT;
        }
        if (change->kind != ROW_DELETED) {
            row_decode(copy->schema, change->after, row);
            copy->misfits += copy->values[row[0].i] != ABSENT;
            copy->values[row[0].i] = row[1].i;
        }
    }
}

Barrier *driver_seal(Driver *driver, size_t table, bool copies)
{
    TableNode *node = &driver->tables[table];
    TableCopy *copy = &driver->copies[table];
    memset(copy->changes, 0, sizeof copy->changes);
    if (copies && node->result.awaits_first_refresh)
        empty(copy);
    Output output = { .write = copies ? write_changes : NULL, .context = copy };
    return barrier_seal(&(SealOptions){ .tables = &node, .count = 1, .outputs = &output });
}

void driver_await(Barrier *barrier)
{
    barrier_wait(barrier);
    assert_int_equal(barrier_end(barrier), BARRIER_PASSED);
}

const TableCopy *driver_publish(Driver *driver, size_t table)
{
    driver_await(driver_seal(driver, table, true));
    table_node_confirm(&driver->tables[table]);
    assert_int_equal(driver->copies[table].misfits, 0);
    return &driver->copies[table];
}
