/* Reads a source database's catalog to learn which tables and columns Debezium will send. */
#pragma once

#include "freshet/catalog/discovered_table.h"

typedef struct Discovery {
    bool via_root; /* input: partitions are known to be published under their root's name */
    const char *database;
    const char *wal_level;
    DiscoveredTables tables;
} Discovery;

/* The results live in `arena`. Errors never quote the conninfo. */
bool discover_tables(const char *conninfo, Arena *arena, Discovery *discovery, Error *err);
