/* Matching methods and paths against the real tables of routes. No handler runs. */
#include "api/route.h"

#include "fixture.h"

static bool find(RequestFixture *f, const char *method, const char *path)
{
    request_reset(f);
    return route_find(&f->request, method, path, &f->err);
}

static void assert_route(RequestFixture *f, const char *method, const char *path,
                         const char *pattern)
{
    assert_true(find(f, method, path));
    assert_string_equal(f->request.route->path, pattern);
}

static void braces_capture_one_segment_each(void **state)
{
    RequestFixture *f = *state;
    assert_route(f, "GET", "/connectors/orders/tasks/0/status",
                 "/connectors/{name}/tasks/{task}/status");
    assert_string_equal(f->request.captures[0], "orders");
    assert_string_equal(f->request.captures[1], "0");
    assert_null(f->request.captures[2]);
}

static void a_star_captures_the_rest_even_if_that_is_empty(void **state)
{
    RequestFixture *f = *state;
    assert_route(f, "GET", "/ui/a/b.js", "/ui/*");
    assert_string_equal(f->request.captures[0], "a/b.js");
    assert_route(f, "GET", "/ui/", "/ui/*");
    assert_string_equal(f->request.captures[0], "");
    assert_route(f, "GET", "/ui", "/ui");
}

static void captures_are_decoded_after_matching(void **state)
{
    RequestFixture *f = *state;
    assert_route(f, "GET", "/api/v1/tables/gr%C3%BCn%2Frows", "/api/v1/tables/{name}");
    assert_string_equal(f->request.captures[0], "gr\xc3\xbcn/rows");
    assert_string_equal(f->request.path, "/api/v1/tables/gr%C3%BCn%2Frows");
    assert_false(find(f, "GET", "/api/v1/tables/%FF"));
    assert_false(find(f, "GET", "/api/v1/tables/a%00b"));
}

static void one_trailing_slash_is_ignored(void **state)
{
    assert_route(*state, "GET", "/connectors/", "/connectors");
    assert_false(find(*state, "GET", "/connectors//"));
}

static void the_method_chooses_among_routes_and_head_is_get(void **state)
{
    RequestFixture *f = *state;
    assert_true(find(f, "PATCH", "/connectors/a/config"));
    assert_string_equal(f->request.route->method, "PATCH");
    assert_true(find(f, "HEAD", "/connectors/a/config"));
    assert_string_equal(f->request.route->method, "GET");
}

static void another_method_is_405_and_lists_those_allowed(void **state)
{
    RequestFixture *f = *state;
    assert_false(find(f, "POST", "/connectors/a/config"));
    assert_int_equal(f->request.status, 405);
    assert_string_equal(f->request.allow, "GET, PUT, PATCH");
}

static void an_unknown_path_is_404(void **state)
{
    RequestFixture *f = *state;
    const char *paths[] = { "",          "metrics", "/metric",
                            "/metricsx", "/api/v1", "/connectors//config",
                            "/metrics/x" };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_false(find(f, "GET", paths[i]));
        assert_int_equal(f->request.status, 404);
        assert_null(f->request.allow);
    }
}

static void every_route_is_reachable_and_only_health_and_the_console_are_open(void **state)
{
    RequestFixture *f = *state;
    const Route *tables[] = { routes_admin,   routes_check,  routes_connectors, routes_console,
                              routes_control, routes_health, routes_metrics,    routes_plugins,
                              routes_read,    routes_source, routes_sql,        routes_tasks };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Route *route = tables[i]; route->path; route++) {
            assert_true(find(f, route->method, route->path));
            assert_ptr_equal(f->request.route, route);
            assert_int_equal(route->needs_no_token,
                             tables[i] == routes_health || tables[i] == routes_console);
            assert_true(!route->needs_owner || f->request.captures[0]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        REQUEST_TEST(braces_capture_one_segment_each),
        REQUEST_TEST(a_star_captures_the_rest_even_if_that_is_empty),
        REQUEST_TEST(captures_are_decoded_after_matching),
        REQUEST_TEST(one_trailing_slash_is_ignored),
        REQUEST_TEST(the_method_chooses_among_routes_and_head_is_get),
        REQUEST_TEST(another_method_is_405_and_lists_those_allowed),
        REQUEST_TEST(an_unknown_path_is_404),
        REQUEST_TEST(every_route_is_reachable_and_only_health_and_the_console_are_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
