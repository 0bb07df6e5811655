/* The worker file's `http` group. */
#pragma once

#include "freshet/catalog/config.h"

struct HttpConfig {
    const char *host; /* a name or an address, without brackets */
    int port;
    const char *token;            /* a secret; NULL if not given */
    const char *certificate_file; /* NULL without TLS */
    const char *key_file;         /* likewise */
    const char *ca_file;          /* what the commands trust, if not the certificate itself */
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

/* The reverse. */
const char *http_join_authority(Arena *arena, const char *host, int port);

/* Whether it is "localhost" or an address of the loopback interface. Nothing is looked up. */
bool http_is_loopback(const char *host);

bool http_set_listen(Arena *arena, HttpConfig *http, const char *text, Error *err);
bool http_allow_host(Arena *arena, HttpConfig *http, const char *text, Error *err);
bool http_allow_placeholder(Arena *arena, HttpConfig *http, const char *text, Error *err);

/* A token goes into a header, so it is printable ASCII without spaces. The error omits it. */
bool http_check_token(const char *token, Error *err);

/* What the settings must satisfy together. */
bool http_config_check(const HttpConfig *http, Error *err);

/* The listener's URL for others: with that HOST:PORT, which becomes an allowed host; or its own. */
const char *http_advertise(Arena *arena, HttpConfig *http, const char *authority);
