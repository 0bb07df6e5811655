/*
 * Drives a dataflow over the `items` source through its input and its output alone. The output is a
 * strict copy of each table: it refuses any change that does not fit the rows that it holds.
 */
#pragma once

#include "freshet/dataflow/barrier.h"
#include "support/random.h"
#include "support/unit.h"

enum { IDS = 300, DIGITS = 10, ABSENT = -1, MAX_TABLES = 16 };

/* The table has two integer columns, of which the first is its key and is below IDS. */
typedef struct TableCopy {
    const Schema *schema;
    int64_t values[IDS];             /* by key */
    size_t changes[ROW_DELETED + 1]; /* of each kind, in the last publication */
    size_t misfits;
} TableCopy;

typedef struct Driver {
    Project *project;
    Store *store;
    ThreadPool *pool;
    Wakeup wakeup;
    const char *spill_dir;
    Arena arena;
    Dataflow dataflow;
    SourceNode source;
    TableNode tables[MAX_TABLES];
    Buf records[MAX_TABLES];
    TableCopy copies[MAX_TABLES];
    int amounts[IDS]; /* the source's rows */
    int64_t offset;
} Driver;

/* `queries` ends with NULL. The tables are named a, b, c and so on. They are not open yet. */
Driver *driver_new(const char *const *queries, size_t threads);
Driver *driver_new_with_store(const char *const *queries, size_t threads, Store *store);
void driver_free(Driver *driver);

void driver_open_tables(Driver *driver);
void driver_complete_builds(Driver *driver);

/* Does all three of the above. */
Driver *driver_start(const char *const *queries, size_t threads);

/* Closes the dataflow and opens it from its saved state, as a restart does. */
void driver_restart(Driver *driver, size_t threads);

/* An amount of ABSENT deletes the row. */
void driver_change(Driver *driver, int id, int amount);
void driver_change_at_random(Driver *driver, Random *random, size_t count);

/* Starts a barrier that seals one table. With `copies`, its output is the table's copy. */
Barrier *driver_seal(Driver *driver, size_t table, bool copies);

/* Waits for the barrier, which must pass, and ends it. */
void driver_await(Barrier *barrier);

/* Seals the table into its copy, and confirms that. */
const TableCopy *driver_publish(Driver *driver, size_t table);
