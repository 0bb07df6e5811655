/*
 * Fetches and shares OAuth tokens. librdkafka asks for the next token when four fifths of the last
 * one's lifetime have passed, and ten seconds after a failure. Clients share a token for the first
 * half of its lifetime, since Freshet makes many clients and endpoints limit requests.
 */
#include "oauth.h"

#include <ctype.h>
#include <jansson.h>
#include <openssl/evp.h>
#include <strings.h>

#include "freshet/base/clock.h"
#include "freshet/base/files.h"
#include "freshet/base/http.h"

#define METHOD "sasl.oauthbearer.method"
#define ENDPOINT "sasl.oauthbearer.token.endpoint.url"
#define CLIENT_ID "sasl.oauthbearer.client.id"
#define CLIENT_SECRET "sasl.oauthbearer.client.secret"
#define SCOPE "sasl.oauthbearer.scope"
#define EXTENSIONS "sasl.oauthbearer.extensions"
#define CA_FILE "https.ca.location"
#define FILE_SCHEME "file://"

enum {
    REQUEST_TIMEOUT_MS = 10000,
    REPLY_BYTES = 1 << 20,
    UNKNOWN_LIFETIME_MS = 60000,
    MIN_LIFETIME_MS = 1000,
    MAX_LIFETIME_S = 86400,
    FILE_LIFETIME_MS = 2000, /* reported to librdkafka, so that the file is read that often */
};

typedef struct OauthToken {
    const char *text;
    int64_t expires_ms; /* by the wall clock */
} OauthToken;

/* The last value of that name, or NULL. */
static const char *setting(const KafkaConfig *config, const char *name)
{
    for (size_t i = config->property_count; i-- > 0;) {
        if (strcmp(config->properties[i].name, name) == 0)
            return config->properties[i].value;
    }
    return NULL;
}

/* Newer versions of librdkafka have further ways to get a token, and those are left to them. */
static bool is_handled_by_freshet(const KafkaConfig *config)
{
    const char *mechanism = kafka_sasl_mechanism(config);
    return mechanism && strcasecmp(mechanism, "OAUTHBEARER") == 0 &&
           !setting(config, "enable.sasl.oauthbearer.unsecure.jwt") &&
           !setting(config, "sasl.oauthbearer.grant.type") &&
           !setting(config, "sasl.oauthbearer.metadata.authentication.type");
}

bool oauth_handles_property(const KafkaConfig *config, const char *property)
{
    static const char *const names[] = { METHOD, ENDPOINT,   CLIENT_ID, CLIENT_SECRET,
                                         SCOPE,  EXTENSIONS, CA_FILE };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(property, names[i]) == 0)
            return is_handled_by_freshet(config);
    }
    return false;
}

static bool has_scheme(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

/* "a=1, b=2" gives a, 1, b, 2. Fails for an entry that is not such a pair. */
static bool split_extensions(const KafkaConfig *config, Arena *arena, const char ***list,
                             size_t *count)
{
    const char *text = setting(config, EXTENSIONS);
    char *rest = text && *text ? arena_strdup(arena, text) : NULL;
    for (char *value; (value = strsep(&rest, ","));) {
        const char *name = strsep(&value, "=");
        if (!value)
            return false;
        *ARENA_PUSH(arena, *list, *count) = name + strspn(name, " ");
        *ARENA_PUSH(arena, *list, *count) = value;
    }
    return true;
}

/* What the settings lack, or NULL. */
static const char *find_missing(const KafkaConfig *config)
{
    const char *url = setting(config, ENDPOINT), *method = setting(config, METHOD);
    if (method && strcasecmp(method, "oidc") != 0 && strcasecmp(method, "default") != 0)
        return "\"" METHOD "\" to be \"oidc\"";
    if (!url || !(has_scheme(url, "https://") || has_scheme(url, "http://") ||
                  has_scheme(url, FILE_SCHEME "/")))
        return "\"" ENDPOINT "\", as https://HOST/PATH or file:///PATH";
    if (!has_scheme(url, FILE_SCHEME) &&
        !(setting(config, CLIENT_ID) && setting(config, CLIENT_SECRET)))
        return "\"" CLIENT_ID "\" and \"" CLIENT_SECRET "\"";
    Arena arena = { 0 };
    const char **extensions = NULL;
    size_t count = 0;
    bool are_pairs = split_extensions(config, &arena, &extensions, &count);
    arena_free(&arena);
    return are_pairs ? NULL : "\"" EXTENSIONS "\" to be name=value pairs, separated by commas";
}

bool oauth_check(const KafkaConfig *config, bool *is_used, Error *err)
{
    *is_used = is_handled_by_freshet(config);
    const char *missing = *is_used ? find_missing(config) : NULL;
    return !missing || error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                                 "kafka.properties: OAUTHBEARER needs %s", missing);
}

static bool read_token_file(const char *path, Arena *arena, OauthToken *token, Error *err)
{
    Bytes text;
    if (!file_read(arena, path, KAFKA_TOKEN_BYTES, &text, err))
        return false;
    while (text.len && isspace(text.data[text.len - 1]))
        text.len--;
    *token = (OauthToken){ arena_string(arena, text), clock_wall_ms() + FILE_LIFETIME_MS };
    return text.len || error_set(err, SQLSTATE_INVALID_AUTHORIZATION, "\"%s\" is empty", path);
}

/* The "exp" claim of a JSON web token, in seconds since 1970; 0 for any other token. */
static double read_expiry_claim(const char *token, Arena *arena)
{
    const char *claims = strchr(token, '.');
    if (!claims)
        return 0;
    int len = (int)strcspn(++claims, ".");
    char *base64 = arena_printf(arena, "%.*s%.*s", len, claims, (4 - len % 4) % 4, "===");
    for (char *at = base64; (at = strpbrk(at, "-_"));)
        *at = *at == '-' ? '+' : '/';
    unsigned char *text = ARENA_NEW(arena, unsigned char, (size_t)len + 4);
    if (EVP_DecodeBlock(text, (unsigned char *)base64, (int)strlen(base64)) < 0)
        return 0;
    json_t *object = json_loads((char *)text, 0, NULL);
    double expiry = json_number_value(json_object_get(object, "exp"));
    json_decref(object);
    return expiry;
}

/*
 * "expires_in" is optional (RFC 6749, section 5.1). It is preferred, as it needs no accurate clock.
 */
static int64_t read_lifetime_ms(const json_t *reply, const char *token, Arena *arena)
{
    double lifetime_s = json_number_value(json_object_get(reply, "expires_in"));
    if (lifetime_s <= 0)
        lifetime_s = read_expiry_claim(token, arena) - (double)clock_wall_ms() / 1000;
    return lifetime_s > 0 ? (int64_t)(MIN(lifetime_s, MAX_LIFETIME_S) * 1000) : UNKNOWN_LIFETIME_MS;
}

/* Of a refusal, only a standard code is shown: any other text may quote the request. */
static bool explain_refusal(int status, const json_t *reply, Error *err)
{
    static const char *const codes[] = { "invalid_request", "invalid_client",
                                         "invalid_grant",   "unauthorized_client",
                                         "invalid_scope",   "unsupported_grant_type" };
    const char *code = json_string_value(json_object_get(reply, "error"));
    for (size_t i = 0; code && i < COUNT_OF(codes); i++) {
        if (strcmp(code, codes[i]) == 0)
            return error_set(err, SQLSTATE_INVALID_AUTHORIZATION,
                             "it answered with HTTP status %d, %s", status, code);
    }
    return error_set(err, SQLSTATE_INVALID_AUTHORIZATION,
                     "it answered with HTTP status %d, and no access_token", status);
}

static bool read_reply(int status, Buf *body, Arena *arena, OauthToken *token, Error *err)
{
    json_t *reply = json_loads(buf_str(body), 0, NULL);
    const char *text = json_string_value(json_object_get(reply, "access_token"));
    bool ok = (status == 200 && text && *text) || explain_refusal(status, reply, err);
    if (ok && strlen(text) >= KAFKA_TOKEN_BYTES)
        ok = error_set(err, SQLSTATE_LIMIT_EXCEEDED, "its token is not shorter than %d kB",
                       KAFKA_TOKEN_BYTES >> 10);
    if (ok)
        *token = (OauthToken){ arena_strdup(arena, text),
                               clock_wall_ms() + read_lifetime_ms(reply, text, arena) };
    json_decref(reply);
    return ok;
}

static bool request_token(const KafkaConfig *config, const atomic_bool *stop, Arena *arena,
                          OauthToken *token, Error *err)
{
    HttpClient *http = http_client_new(
        &(HttpOptions){ .user_password = arena_printf(arena, "%s:%s", setting(config, CLIENT_ID),
                                                      setting(config, CLIENT_SECRET)),
                        .ca_file = setting(config, CA_FILE),
                        .sends_forms = true,
                        .timeout_ms = REQUEST_TIMEOUT_MS,
                        .max_reply_bytes = REPLY_BYTES,
                        .stop = stop });
    Buf form = { 0 }, body = { 0 };
    buf_put_str(&form, "grant_type=client_credentials");
    if (setting(config, SCOPE)) {
        buf_put_str(&form, "&scope=");
        http_escape(&form, setting(config, SCOPE));
    }
    int status;
    bool ok = http_request(http, "POST", setting(config, ENDPOINT), buf_str(&form), &status, &body,
                           err) &&
              read_reply(status, &body, arena, token, err);
    if (!ok)
        error_context(err, "the token endpoint");
    buf_free(&form);
    buf_free(&body);
    http_client_free(http);
    return ok;
}

/* While the endpoint fails, the last token is used until it expires. */
static bool share_token(const KafkaConfig *config, const atomic_bool *stop, Arena *arena,
                        OauthToken *token, Error *err)
{
    KafkaToken *shared = config->token;
    pthread_mutex_lock(&shared->mutex);
    *token = (OauthToken){ arena_strdup(arena, shared->text), shared->expires_ms };
    bool is_fresh = clock_wall_ms() < shared->renew_ms;
    pthread_mutex_unlock(&shared->mutex);
    if (is_fresh)
        return true;
    if (!request_token(config, stop, arena, token, err)) {
        if (clock_wall_ms() + MIN_LIFETIME_MS >= token->expires_ms)
            return false;
        error_clear(err);
        return true;
    }
    pthread_mutex_lock(&shared->mutex);
    memcpy(shared->text, token->text, strlen(token->text) + 1);
    shared->expires_ms = token->expires_ms;
    shared->renew_ms = (clock_wall_ms() + token->expires_ms) / 2;
    pthread_mutex_unlock(&shared->mutex);
    return true;
}

/* The broker takes the principal from the token. librdkafka's own message would quote the token. */
static bool set_token(rd_kafka_t *client, const KafkaConfig *config, OauthToken token, Arena *arena,
                      Error *err)
{
    const char **extensions = NULL;
    size_t count = 0;
    split_extensions(config, arena, &extensions, &count);
    return !rd_kafka_oauthbearer_set_token(client, token.text, token.expires_ms, "freshet",
                                           extensions, count, NULL, 0) ||
           error_set(err, SQLSTATE_INVALID_AUTHORIZATION,
                     "the token or \"" EXTENSIONS "\" has a character that SASL does not allow");
}

bool oauth_refresh(rd_kafka_t *client, const KafkaConfig *config, const atomic_bool *stop,
                   Error *err)
{
    Arena arena = { 0 };
    OauthToken token;
    const char *url = setting(config, ENDPOINT);
    bool ok = (has_scheme(url, FILE_SCHEME)
                   ? read_token_file(url + strlen(FILE_SCHEME), &arena, &token, err)
                   : share_token(config, stop, &arena, &token, err)) &&
              set_token(client, config, token, &arena, err);
    if (!ok) {
        error_context(err, "cannot get an OAuth token");
        error_hint(err, "Check the sasl.oauthbearer settings in kafka.properties.");
        rd_kafka_oauthbearer_set_token_failure(client, err->message);
    }
    arena_free(&arena);
    return ok;
}
