/*
 * The checks of a request's headers. There is no socket: the two functions of libmicrohttpd that
 * read a connection are replaced here by ones that read a struct.
 */
#include "api/guard.h"

#include <microhttpd.h>

#include "fixture.h"

enum { PASSES = 0 };

struct MHD_Connection {
    const char *host, *origin, *site, *authorization, *type, *length, *encoding;
    const char *basic_password;
};

const char *MHD_lookup_connection_value(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                                        const char *key)
{
    const char *headers[][2] = {
        { "Host", connection->host },
        { "Origin", connection->origin },
        { "Sec-Fetch-Site", connection->site },
        { "Authorization", connection->authorization },
        { "Content-Type", connection->type },
        { "Content-Length", connection->length },
        { "Transfer-Encoding", connection->encoding },
    };
    for (size_t i = 0; kind == MHD_HEADER_KIND && i < COUNT_OF(headers); i++) {
        if (strcmp(headers[i][0], key) == 0)
            return headers[i][1];
    }
    return NULL;
}

char *MHD_basic_auth_get_username_password(struct MHD_Connection *connection, char **password)
{
    if (!connection->basic_password)
        return NULL;
    *password = mem_strdup(connection->basic_password);
    return mem_strdup("user");
}

/* Runs the guards as the server does, and returns the status of the refusal. */
static unsigned status_of(RequestFixture *f, const HttpConfig *http, const char *method,
                          struct MHD_Connection connection)
{
    request_reset(f);
    ApiRequest *request = &f->request;
    request->connection = &connection;
    if (!guard_origin(request, http, method, &f->err) || !guard_token(request, http, &f->err) ||
        !guard_body(request, http, &f->err))
        reply_error(request, &f->err);
    request->connection = NULL;
    return request->status;
}

#define STATUS(http, method, ...)                                                                  \
    status_of(*state, (http), (method), (struct MHD_Connection){ __VA_ARGS__ })

static const HttpConfig loopback = { .host = "127.0.0.1", .max_body_bytes = 100 };

static void a_loopback_listener_takes_only_loopback_hosts(void **state)
{
    assert_int_equal(STATUS(&loopback, "GET", .host = "localhost:8083"), PASSES);
    assert_int_equal(STATUS(&loopback, "GET", .host = "[::1]:8083"), PASSES);
    assert_int_equal(STATUS(&loopback, "GET", .host = "other.example"), 403);
    assert_int_equal(STATUS(&loopback, "GET", .host = "localhost.example"), 403);
    assert_int_equal(STATUS(&loopback, "GET", .host = "192.0.2.1"), 403);
    assert_int_equal(STATUS(&loopback, "GET", .host = NULL), 400);
}

static void a_public_listener_takes_addresses_and_listed_names(void **state)
{
    const char *names[] = { "worker.example", "proxy.example:8443" };
    HttpConfig http = { .host = "0.0.0.0", .allowed_hosts = names, .allowed_host_count = 2 };
    assert_int_equal(STATUS(&http, "GET", .host = "192.0.2.1:8083"), PASSES);
    assert_int_equal(STATUS(&http, "GET", .host = "Worker.Example:1"), PASSES);
    assert_int_equal(STATUS(&http, "GET", .host = "proxy.example:8443"), PASSES);
    assert_int_equal(STATUS(&http, "GET", .host = "proxy.example:1"), 403);
    assert_int_equal(STATUS(&http, "GET", .host = "other.example"), 403);
    assert_int_equal(
        STATUS(&http, "POST", .host = "worker.example", .origin = "https://proxy.example:8443"),
        PASSES);
}

static void the_origin_must_be_the_host_with_its_port(void **state)
{
    assert_int_equal(
        STATUS(&loopback, "POST", .host = "localhost:1", .origin = "http://localhost:1"), PASSES);
    assert_int_equal(
        STATUS(&loopback, "POST", .host = "localhost:1", .origin = "http://localhost:2"), 403);
    assert_int_equal(
        STATUS(&loopback, "GET", .host = "localhost:1", .origin = "http://other.example"), 403);
    assert_int_equal(STATUS(&loopback, "POST", .host = "localhost:1", .origin = "null"), 403);
}

static void without_an_origin_another_site_may_only_read(void **state)
{
    assert_int_equal(STATUS(&loopback, "GET", .host = "localhost", .site = "cross-site"), PASSES);
    assert_int_equal(STATUS(&loopback, "HEAD", .host = "localhost", .site = "cross-site"), PASSES);
    assert_int_equal(STATUS(&loopback, "POST", .host = "localhost", .site = "same-origin"), PASSES);
    assert_int_equal(STATUS(&loopback, "POST", .host = "localhost", .site = "same-site"), 403);
    assert_int_equal(STATUS(&loopback, "DELETE", .host = "localhost", .site = "cross-site"), 403);
}

static void the_token_comes_as_a_bearer_token_or_as_a_password(void **state)
{
    HttpConfig http = { .host = "127.0.0.1", .token = "sesame" };
    assert_int_equal(STATUS(&http, "GET", .host = "localhost", .authorization = "Bearer sesame"),
                     PASSES);
    assert_int_equal(STATUS(&http, "GET", .host = "localhost", .authorization = "bearer sesame"),
                     PASSES);
    assert_int_equal(STATUS(&http, "GET", .host = "localhost", .basic_password = "sesame"), PASSES);

    const char *wrong[] = { "Bearer ", "Bearer sesam", "Bearer sesame!", "Bearer SESAME" };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_int_equal(STATUS(&http, "GET", .host = "localhost", .authorization = wrong[i]), 401);
        assert_error(*state, "the token is wrong");
    }
    assert_int_equal(STATUS(&http, "GET", .host = "localhost", .basic_password = "open"), 401);
    assert_int_equal(STATUS(&http, "GET", .host = "localhost"), 401);
    assert_error(*state, "needs a token");
}

static void a_body_must_be_json_within_the_limit(void **state)
{
    const char *json = "application/json";
    assert_int_equal(STATUS(&loopback, "POST", .host = "localhost", .length = "0"), PASSES);
    assert_int_equal(STATUS(&loopback, "POST", .host = "localhost", .type = json, .length = "100"),
                     PASSES);
    assert_int_equal(STATUS(&loopback, "POST", .host = "localhost", .type = json, .length = "101"),
                     413);
    assert_int_equal(
        STATUS(&loopback, "POST", .host = "localhost", .type = "Application/JSON; a=b"), PASSES);
    assert_int_equal(STATUS(&loopback, "POST", .host = "localhost", .type = "application/jsonp"),
                     415);
    assert_int_equal(STATUS(&loopback, "POST", .host = "localhost", .type = "text/plain"), 415);
    assert_int_equal(STATUS(&loopback, "POST", .host = "localhost", .length = "1"), 415);
    assert_int_equal(STATUS(&loopback, "POST", .host = "localhost", .encoding = "chunked"), 415);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        REQUEST_TEST(a_loopback_listener_takes_only_loopback_hosts),
        REQUEST_TEST(a_public_listener_takes_addresses_and_listed_names),
        REQUEST_TEST(the_origin_must_be_the_host_with_its_port),
        REQUEST_TEST(without_an_origin_another_site_may_only_read),
        REQUEST_TEST(the_token_comes_as_a_bearer_token_or_as_a_password),
        REQUEST_TEST(a_body_must_be_json_within_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
