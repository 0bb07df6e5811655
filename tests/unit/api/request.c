/* Reading the members of a JSON body, and turning errors into replies. */
#include "fixture.h"

typedef struct Body {
    const char *sql;
    bool full;
    int64_t limit, timeout_ms;
    json_t *tables, *settings;
} Body;

static bool read_body(RequestFixture *f, const char *text, Body *body)
{
    const BodyMember members[] = {
        { "sql", .required = true, .text = &body->sql },
        { "full", .flag = &body->full },
        { "limit", .integer = &body->limit },
        { "timeout", .duration_ms = &body->timeout_ms },
        { "tables", .strings = &body->tables },
        { "settings", .object = &body->settings },
        { 0 },
    };
    f->request.body = parse_json(f, text);
    return request_read(&f->request, members, &f->err);
}

static void each_kind_of_member_is_read(void **state)
{
    Body body = { 0 };
    assert_true(read_body(*state,
                          "{'sql': 'x', 'full': true, 'limit': -3, 'timeout': '2 minutes',"
                          " 'tables': ['a', 'b'], 'settings': {'k': 1}}",
                          &body));
    assert_string_equal(body.sql, "x");
    assert_true(body.full);
    assert_int_equal(body.limit, -3);
    assert_int_equal(body.timeout_ms, 120000);
    assert_int_equal(json_array_size(body.tables), 2);
    assert_int_equal(json_object_size(body.settings), 1);
}

static void absent_and_null_members_keep_their_defaults(void **state)
{
    Body body = { .full = true, .limit = 7 };
    assert_true(read_body(*state, "{'sql': '', 'limit': null}", &body));
    assert_true(body.full);
    assert_int_equal(body.limit, 7);
}

static void a_bad_member_is_named(void **state)
{
    const char *cases[][2] = {
        { "{}", "needs the member \"sql\"" },
        { "{'sql': null}", "needs the member \"sql\"" },
        { "{'sql': 1}", "\"sql\" must be a string" },
        { "{'sql': '', 'full': 'true'}", "\"full\" must be true or false" },
        { "{'sql': '', 'limit': 1.5}", "\"limit\" must be a whole number" },
        { "{'sql': '', 'timeout': 30}", "\"timeout\" must be a duration" },
        { "{'sql': '', 'tables': 'a'}", "\"tables\" must be an array of strings" },
        { "{'sql': '', 'tables': ['a', 1]}", "\"tables\" must be an array of strings" },
        { "{'sql': '', 'settings': []}", "\"settings\" must be an object" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(read_body(*state, cases[i][0], &(Body){ 0 }));
        assert_error(*state, cases[i][1]);
    }
}

static void an_unknown_member_gets_a_suggestion(void **state)
{
    RequestFixture *f = *state;
    assert_false(read_body(f, "{'sql': '', 'timeuot': '1s'}", &(Body){ 0 }));
    assert_non_null(strstr(f->err.hint, "timeout"));
    assert_error(f, "unknown member \"timeuot\"");
}

static json_t *reply_with(RequestFixture *f, ApiRequest request, const char *sqlstate)
{
    request_reset(f);
    f->request = request;
    error_fill(&f->err, sqlstate, "it failed");
    error_detail(&f->err, "Badly.");
    error_hint(&f->err, "Retry.");
    reply_error(&f->request, &f->err);
    return request_keep(&f->request, json_loads(buf_str(&f->request.reply), 0, NULL));
}

static json_int_t status_of(RequestFixture *f, ApiRequest request, const char *sqlstate)
{
    json_t *code = json_object_get(reply_with(f, request, sqlstate), "error_code");
    assert_int_equal(json_integer_value(code), f->request.status);
    return f->request.status;
}

static void the_sqlstate_chooses_the_status_unless_the_handler_has(void **state)
{
    const ApiRequest plain = { 0 };
    assert_int_equal(status_of(*state, plain, "42601"), 400);
    assert_int_equal(status_of(*state, plain, "55P03"), 409);
    assert_int_equal(status_of(*state, plain, "57P01"), 503);
    assert_int_equal(status_of(*state, plain, SQLSTATE_CANCELED), 504);
    assert_int_equal(status_of(*state, plain, "XX000"), 500);
    assert_int_equal(status_of(*state, (ApiRequest){ .status = 413 }, "XX000"), 413);
    assert_int_equal(status_of(*state, (ApiRequest){ .status = 202 }, "XX000"), 500);
}

static void an_unknown_table_is_404_only_if_the_path_names_one(void **state)
{
    assert_int_equal(status_of(*state, (ApiRequest){ 0 }, SQLSTATE_UNDEFINED_TABLE), 400);
    assert_int_equal(
        status_of(*state, (ApiRequest){ .captures = { "t" } }, SQLSTATE_UNDEFINED_TABLE), 404);
}

static void connects_routes_get_only_a_code_and_a_message(void **state)
{
    const ApiRequest connect = { .path = "/connectors" }, own = { .path = "/api/v1/sql" };
    assert_json(*state, json_incref(reply_with(*state, connect, "42601")),
                "{'error_code': 400, 'message': 'it failed. Badly. Retry.'}");
    assert_string_equal(json_text_at(reply_with(*state, own, "42601"), "hint", ""), "Retry.");
    assert_string_equal(
        json_text_at(reply_with(*state, connect, SQLSTATE_ON_OTHER_WORKER), "sqlstate", ""),
        SQLSTATE_ON_OTHER_WORKER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        REQUEST_TEST(each_kind_of_member_is_read),
        REQUEST_TEST(absent_and_null_members_keep_their_defaults),
        REQUEST_TEST(a_bad_member_is_named),
        REQUEST_TEST(an_unknown_member_gets_a_suggestion),
        REQUEST_TEST(the_sqlstate_chooses_the_status_unless_the_handler_has),
        REQUEST_TEST(an_unknown_table_is_404_only_if_the_path_names_one),
        REQUEST_TEST(connects_routes_get_only_a_code_and_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
