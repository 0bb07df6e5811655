/* Reads from a source database's catalog what its Debezium connector will send. */
#pragma once

#include "freshet/catalog/sketch.h"

typedef struct Discovery {
    bool via_root; /* set by the caller: partitions are known to be published as their root */
    const char *database;
    const char *wal_level;
    Sketches tables;
} Discovery;

/* The results live in `arena`. Errors never quote the conninfo. */
bool discover_tables(const char *conninfo, Arena *arena, Discovery *discovery, Error *err);
