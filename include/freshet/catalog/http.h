/* HttpConfig holds the settings of the worker file's `http` group. */
#pragma once

#include "freshet/catalog/config.h"

struct HttpConfig {
    const char *host; /* a name or an address, without brackets */
    int port;
    const char *token;            /* a secret; NULL if not given */
    const char *certificate_file; /* NULL without TLS */
    const char *key_file;         /* likewise */
    /* the CA that the commands trust; NULL to trust the certificate itself */
    const char *ca_file;
    const char **allowed_hosts;
    size_t allowed_host_count;
    const char **allowed_placeholders; /* "env:NAME" or "file:PATH:KEY" */
    size_t allowed_placeholder_count;
    size_t max_body_bytes;
};

HttpConfig *http_config_new(Arena *arena);

/*
 * Splits "host", "host:port", "[address]" or "[address]:port". Without a port, `*port` is left
 * alone. Returns NULL if the text is none of these.
 */
const char *http_split_authority(Arena *arena, const char *text, int *port);

/* Joins a host and a port, putting an IPv6 address in brackets. */
const char *http_join_authority(Arena *arena, const char *host, int port);

/* Whether `host` is "localhost" or a loopback address. No name is resolved. */
bool http_is_loopback(const char *host);

bool http_set_listen(Arena *arena, HttpConfig *http, const char *text, Error *err);
bool http_allow_host(Arena *arena, HttpConfig *http, const char *text, Error *err);
bool http_allow_placeholder(Arena *arena, HttpConfig *http, const char *text, Error *err);

/*
 * Checks that a token is printable ASCII without spaces, since it goes into a header. The error
 * does not quote the token.
 */
bool http_check_token(const char *token, Error *err);

/* Checks the settings against each other. */
bool http_config_check(const HttpConfig *http, Error *err);

/*
 * Returns the URL at which other workers reach the listener. If `authority` (HOST:PORT) is given,
 * the URL uses it, and it becomes an allowed host. Otherwise the URL uses the listener's own
 * address.
 */
const char *http_advertise(Arena *arena, HttpConfig *http, const char *authority);
