/*
 * Checks a request's host, origin, token and body type.
 *
 * Even a listener on loopback is within reach of any page that the user's browser opens. Such a
 * page can make its own name resolve to 127.0.0.1 (DNS rebinding) and then read replies, but its
 * requests carry that name in Host. Or it can send to 127.0.0.1 directly, but then the browser
 * names the page in Origin, and will not send JSON without a CORS preflight, which nothing here
 * grants.
 */
#include "guard.h"

#include <arpa/inet.h>
#include <limits.h>
#include <microhttpd.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static bool is_listed(const HttpConfig *http, const char *text)
{
    for (size_t i = 0; i < http->allowed_host_count; i++) {
        if (strcasecmp(http->allowed_hosts[i], text) == 0)
            return true;
    }
    return false;
}

/*
 * Any IP address is accepted: a container's or a NAT's address cannot be known here, and DNS
 * rebinding needs a name.
 */
static bool is_this_machine(const char *host)
{
    struct in6_addr address;
    char name[HOST_NAME_MAX + 1] = "";
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1 ||
           (gethostname(name, sizeof name - 1) == 0 && strcasecmp(name, host) == 0);
}

static bool is_own_host(ApiRequest *request, const HttpConfig *http, const char *authority)
{
    int port;
    const char *host = http_split_authority(&request->arena, authority, &port);
    if (!host)
        return false;
    return http_is_loopback(host) || strcasecmp(host, http->host) == 0 || is_listed(http, host) ||
           is_listed(http, authority) || (!http_is_loopback(http->host) && is_this_machine(host));
}

/* The port counts: another server on this machine is another site. */
static bool is_own_origin(const HttpConfig *http, const char *origin, const char *host)
{
    const char *separator = strstr(origin, "://");
    return separator && (strcasecmp(separator + 3, host) == 0 || is_listed(http, separator + 3));
}

static bool refuse_header(ApiRequest *request, const char *header, const char *value, Error *err)
{
    request->status = MHD_HTTP_FORBIDDEN;
    error_fill(err, SQLSTATE_INSUFFICIENT_PRIVILEGE, "%s \"%.200s\" is not allowed", header, value);
    error_hint(err, "If that is a name of this worker, add it to http.allowed_hosts.");
    return false;
}

bool guard_origin(ApiRequest *request, const HttpConfig *http, const char *method, Error *err)
{
    const char *host = request_header(request, "Host");
    if (!host)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "the request has no Host header");
    if (!is_own_host(request, http, host))
        return refuse_header(request, "Host", host, err);

    const char *origin = request_header(request, "Origin");
    if (origin)
        return is_own_origin(http, origin, host) || refuse_header(request, "Origin", origin, err);

    /*
     * This is in case a proxy removed Origin. A link from another site only reads, which is
     * harmless.
     */
    const char *site = request_header(request, "Sec-Fetch-Site");
    bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    return reads || !site || strcmp(site, "same-origin") == 0 ||
           error_set(err, SQLSTATE_INSUFFICIENT_PRIVILEGE, "the request comes from another site");
}

/* Digests are compared, so the time taken reveals neither the token's length nor a prefix of it. */
static bool is_token(const char *given, const char *token)
{
    unsigned char digests[2][SHA256_DIGEST_LENGTH];
    return SHA256((const unsigned char *)given, strlen(given), digests[0]) &&
           SHA256((const unsigned char *)token, strlen(token), digests[1]) &&
           CRYPTO_memcmp(digests[0], digests[1], SHA256_DIGEST_LENGTH) == 0;
}

/* Kafka Connect's tools know only basic authentication, so the token may come as its password. */
static const char *given_token(ApiRequest *request)
{
    static const char scheme[] = "Bearer ";
    const char *header = request_header(request, "Authorization");
    if (header && strncasecmp(header, scheme, strlen(scheme)) == 0)
        return header + strlen(scheme);
    char *password = NULL;
    MHD_free(MHD_basic_auth_get_username_password(request->connection, &password));
    const char *token = password ? arena_strdup(&request->arena, password) : NULL;
    MHD_free(password);
    return token;
}

bool guard_token(ApiRequest *request, const HttpConfig *http, Error *err)
{
    const char *given = http->token ? given_token(request) : NULL;
    if (!http->token || (given && is_token(given, http->token)))
        return true;
    request->status = MHD_HTTP_UNAUTHORIZED;
    error_fill(err, SQLSTATE_INVALID_AUTHORIZATION, "%s",
               given ? "the token is wrong" : "this worker needs a token");
    error_hint(err, "Send the worker file's http.token as \"Authorization: Bearer TOKEN\". "
                    "Commands take it from -c FILE or from FRESHET_TOKEN.");
    return false;
}

bool guard_size(ApiRequest *request, const HttpConfig *http, size_t size, Error *err)
{
    if (size <= http->max_body_bytes)
        return true;
    request->status = MHD_HTTP_CONTENT_TOO_LARGE;
    error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "the request's body is longer than %zu bytes",
               http->max_body_bytes);
    error_hint(err, "The limit is http.max_body in the worker file.");
    return false;
}

static bool is_json(const char *type)
{
    static const char json[] = "application/json";
    return strcspn(type, "; ") == strlen(json) && strncasecmp(type, json, strlen(json)) == 0;
}

bool guard_body(ApiRequest *request, const HttpConfig *http, Error *err)
{
    const char *length = request_header(request, "Content-Length");
    const char *type = request_header(request, "Content-Type");
    size_t size = length ? strtoull(length, NULL, 10) : 0;
    if (!guard_size(request, http, size, err))
        return false;
    if (type ? is_json(type) : size == 0 && !request_header(request, "Transfer-Encoding"))
        return true;
    request->status = MHD_HTTP_UNSUPPORTED_MEDIA_TYPE;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "the request's body must be JSON");
    error_hint(err, "Send the header \"Content-Type: application/json\".");
    return false;
}
