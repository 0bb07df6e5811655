/* Tells which kind of database a connection string is for. */
#pragma once

#include <stdbool.h>

/* Whether it is a mysql:// or mariadb:// URL. Any other text is for libpq. */
bool conninfo_is_mysql(const char *conninfo);
