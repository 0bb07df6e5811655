/* Parses the listener's address and hosts, and checks that its settings are safe. */
#include "freshet/catalog/http.h"
#include <limits.h>
#include <unistd.h>

#include <arpa/inet.h>
#include <stdlib.h>
#include <strings.h>

enum { DEFAULT_PORT = 8083, MAX_PORT = 65535, DEFAULT_MAX_BODY_BYTES = 2 * 1024 * 1024 };

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

HttpConfig *http_config_new(Arena *arena)
{
    HttpConfig *http = ARENA_NEW(arena, HttpConfig, 1);
    *http = (HttpConfig){ .host = "127.0.0.1",
                          .port = DEFAULT_PORT,
                          .max_body_bytes = DEFAULT_MAX_BODY_BYTES };
    return http;
}

const char *http_split_authority(Arena *arena, const char *text, int *port)
{
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    size_t len = strspn(host, bracketed ? "0123456789abcdefABCDEF:." : NAME_CHARACTERS);
    if (len == 0 || (bracketed && host[len] != ']'))
        return NULL;
    const char *rest = host + len + bracketed;
    if (*rest) {
        long number = strtol(rest + 1, NULL, 10);
        if (*rest != ':' || rest[1 + strspn(rest + 1, "0123456789")] || number < 1 ||
            number > MAX_PORT)
            return NULL;
        *port = (int)number;
    }
    return arena_string(arena, bytes_of(host, len));
}

const char *http_join_authority(Arena *arena, const char *host, int port)
{
    return arena_printf(arena, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
}

bool http_is_loopback(const char *host)
{
    struct in_addr ipv4;
    struct in6_addr ipv6;
    if (inet_pton(AF_INET, host, &ipv4) == 1)
        return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &ipv6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&ipv6);
    return strcasecmp(host, "localhost") == 0;
}

bool http_set_listen(Arena *arena, HttpConfig *http, const char *text, Error *err)
{
    http->port = 0;
    http->host = http_split_authority(arena, text, &http->port);
    if (http->host && http->port)
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid address \"%.80s\" in http.listen", text);
    error_hint(err, "Write a host and a port, as in \"127.0.0.1:8083\" or \"[::1]:8083\".");
    return false;
}

bool http_allow_host(Arena *arena, HttpConfig *http, const char *text, Error *err)
{
    int port;
    *ARENA_PUSH(arena, http->allowed_hosts, http->allowed_host_count) = text;
    if (http_split_authority(arena, text, &port))
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid host \"%.80s\"", text);
    error_hint(err, "Write a name and perhaps a port, without a scheme or wildcards.");
    return false;
}

bool http_allow_placeholder(Arena *arena, HttpConfig *http, const char *text, Error *err)
{
    *ARENA_PUSH(arena, http->allowed_placeholders, http->allowed_placeholder_count) = text;
    if (bytes_starts_with(bytes_str(text), bytes_str("env:")) ||
        bytes_starts_with(bytes_str(text), bytes_str("file:")))
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid entry in http.allowed_placeholders");
    error_hint(err, "Write each as \"env:NAME\" or \"file:PATH:KEY\", without ${ and }.");
    return false;
}

bool http_check_token(const char *token, Error *err)
{
    const char *at = token;
    while (*at > ' ' && *at < 0x7f)
        at++;
    if (at > token && !*at)
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid token");
    error_hint(err, "Use printable ASCII without spaces, such as \"openssl rand -hex 32\" prints.");
    return false;
}

bool http_config_check(const HttpConfig *http, Error *err)
{
    if (!http->token && !http_is_loopback(http->host)) {
        error_fill(err, SQLSTATE_CONFIG_FILE_ERROR,
                   "http.listen is not a loopback address, and http.token is not set");
        error_detail(err, "Whoever reaches the listener can read, change and drop tables.");
        error_hint(err, "Set http.token, or listen on 127.0.0.1.");
        return false;
    }
    return !http->certificate_file == !http->key_file ||
           error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                     "TLS needs both http.certificate_file and http.key_file");
}

const char *http_advertise(Arena *arena, HttpConfig *http, const char *authority)
{
    char hostname[HOST_NAME_MAX + 1] = "";
    bool is_any = strcmp(http->host, "0.0.0.0") == 0 || strcmp(http->host, "::") == 0;
    if (authority)
        *ARENA_PUSH(arena, http->allowed_hosts, http->allowed_host_count) = authority;
    else
        authority = http_join_authority(
            arena,
            is_any && gethostname(hostname, sizeof hostname - 1) == 0 ? hostname : http->host,
            http->port);
    return arena_printf(arena, "%s://%s", http->certificate_file ? "https" : "http", authority);
}
