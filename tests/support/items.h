/* A small source, `items (id int PRIMARY KEY, amount int)`, for tests of the dataflow and engine.
 */
#pragma once

#include "freshet/cdc/event.h"
#include "freshet/sql/project.h"
#include "freshet/state/store.h"

/* A project with that source, on the topic "items", and the tables that `sql` defines. */
Project *items_project(const char *sql);

/* A store that is kept in memory. */
Store *items_store(void);

/* The event at that offset of partition 0 that sets a row's amount, or that deletes the row. */
Event items_upsert(Arena *arena, int64_t offset, int id, int amount);
Event items_delete(Arena *arena, int64_t offset, int id);
