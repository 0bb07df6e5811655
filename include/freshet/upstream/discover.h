/* Reads a source database's catalog to learn which tables and columns Debezium will send. */
#pragma once

#include "freshet/catalog/discovered_table.h"
#include "freshet/upstream/login.h"

typedef struct DiscoveryOptions {
    Login login;
    /* What is known of PostgreSQL's connector. */
    const char *publication; /* or NULL */
    bool via_root;           /* it has partitions published under their root's name */
} DiscoveryOptions;

typedef struct Discovery {
    const char *database;  /* NULL if a MySQL URL names none */
    const char *collation; /* the database's default, by Freshet's name for it; or NULL */
    bool is_mysql;
    bool used_password;
    DiscoveredTables tables;
} Discovery;

/*
 * The results live in `arena`. It logs a warning for each of the server's settings that Debezium
 * cannot work with. Errors never quote the login.
 */
bool discover_tables(const DiscoveryOptions *options, Arena *arena, Discovery *discovery,
                     Error *err);
