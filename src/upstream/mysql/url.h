/*
 * Parses mysql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE&..., or the same with mariadb://.
 * Errors never quote the URL.
 */
#pragma once

#include "freshet/base/arena.h"
#include "freshet/base/error.h"

/* In the order of their strictness. */
typedef enum SslMode { SSL_DISABLED, SSL_PREFERRED, SSL_REQUIRED, SSL_VERIFIED } SslMode;

/* A string is NULL if the URL does not give it. */
typedef struct MysqlUrl {
    const char *user;
    const char *password;
    const char *host;
    unsigned port;
    const char *database;
    SslMode ssl_mode;
    /* Paths on this machine. */
    const char *socket;
    const char *ssl_ca;
    const char *ssl_cert;
    const char *ssl_key;
} MysqlUrl;

/* An `untrusted` URL must give a user and a host, and may name no path. */
bool mysql_url_parse(const char *text, bool untrusted, Arena *arena, MysqlUrl *url, Error *err);
