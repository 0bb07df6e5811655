/* A cmocka fixture: a request that has no connection and no service, and an error to use. */
#pragma once

#include "api/request.h"
#include "freshet/base/memory.h"
#include "support/unit.h"

typedef struct RequestFixture {
    ApiRequest request;
    Error err;
} RequestFixture;

static inline int request_setup(void **state)
{
    *state = MEM_NEW(RequestFixture, 1);
    return 0;
}

/* Makes the fixture as good as new, for the next request of a test. */
static inline void request_reset(RequestFixture *f)
{
    buf_free(&f->request.reply);
    arena_free(&f->request.arena);
    error_clear(&f->err);
    f->request = (ApiRequest){ 0 };
}

static inline int request_teardown(void **state)
{
    request_reset(*state);
    free(*state);
    return 0;
}

#define REQUEST_TEST(test) cmocka_unit_test_setup_teardown(test, request_setup, request_teardown)

/* Parses JSON that is written with ' for ". The value lasts as long as the request. */
static inline json_t *parse_json(RequestFixture *f, const char *text)
{
    char *copy = arena_strdup(&f->request.arena, text);
    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';
    json_t *value = request_keep(&f->request, json_loads(copy, 0, NULL));
    assert_non_null(value);
    return value;
}

/* Takes over `actual`. */
static inline void assert_json(RequestFixture *f, json_t *actual, const char *expected)
{
    assert_non_null(request_keep(&f->request, actual));
    if (!json_equal(actual, parse_json(f, expected)))
        fail_msg("%s is not %s", json_dumps(actual, 0), expected);
}

/* Checks that the error's message has that part, and clears the error. */
static inline void assert_error(RequestFixture *f, const char *part)
{
    assert_true(error_is_set(&f->err));
    if (!strstr(f->err.message, part))
        fail_msg("no \"%s\" in: %s", part, f->err.message);
    error_clear(&f->err);
}
