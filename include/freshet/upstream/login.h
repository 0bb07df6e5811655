/* Keeps a database's password apart from its address, so that the address can be written down. */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

typedef struct Login {
    const char *conninfo; /* libpq's string or URI, or a mysql:// or mariadb:// URL */
    const char *password; /* for a conninfo that has none; or NULL */
} Login;

/*
 * Takes the password out of a conninfo. A password that is a placeholder stays in it. Errors never
 * quote the text.
 */
bool login_split(Arena *arena, const char *text, Login *login, Error *err);

typedef struct DatabaseAddress {
    const char *mysql_scheme; /* "mysql" or "mariadb"; NULL for PostgreSQL */
    const char *host;
    const char *port, *database, *user, *ssl_mode; /* each may be NULL */
} DatabaseAddress;

/* Writes the address as a conninfo, with every part quoted. */
const char *login_conninfo_of(Arena *arena, const DatabaseAddress *address);
