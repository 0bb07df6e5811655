/* Tests errors, their locations and hints, and the escaping of log lines. */
#include "freshet/base/log.h"
#include "freshet/base/suggest.h"
#include "support/unit.h"

static void an_error_gathers_context_and_survives_copying(void **state)
{
    (void)state;
    Error err = { 0 };
    Error copy = { 0 };
    Buf line = { 0 };
    assert_false(error_set(&err, SQLSTATE_INVALID_TEXT, "bad %d", 1));
    error_fill(&err, SQLSTATE_SYNTAX_ERROR, "very %s", err.message);
    error_detail(&err, "Why.");
    error_hint(&err, "How.");
    error_context(&err, "table %s", "t");
    error_copy(&copy, &err);
    error_move(&err, &copy);
    assert_false(error_is_set(&copy));
    assert_true(error_is(&err, SQLSTATE_SYNTAX_ERROR));
    error_format(&err, &line);
    assert_string_equal(buf_str(&line), "table t: very bad 1. Why. How.");
    buf_free(&line);
    error_clear(&err);
}

static void a_place_counts_characters(void **state)
{
    (void)state;
    Error err = { 0 };
    error_locate(&err, "a.sql", bytes_str("one\né\tx\r\nthree"), 7);
    assert_string_equal(err.place, "a.sql:2:3");
    assert_string_equal(err.excerpt, "    2 | é x\n      |   ^");
    error_locate(&err, "empty.sql", bytes_of(NULL, 0), 5);
    assert_string_equal(err.place, "empty.sql:1:1");
    error_clear(&err);
}

static void only_a_near_name_is_suggested(void **state)
{
    (void)state;
    Error err = { 0 };
    Suggestion suggestion = { .typed = "Fershness" };
    suggestion_offer(&suggestion, "topic");
    assert_false(suggestion_hint(&suggestion, &err));
    suggestion_offer(&suggestion, "freshness");
    suggestion_offer(&suggestion, "freshnesses");
    assert_true(suggestion_hint(&suggestion, &err));
    assert_string_equal(err.hint, "Did you mean \"freshness\"?");
    error_clear(&err);
}

static void control_characters_are_escaped(void **state)
{
    (void)state;
    Buf line = { 0 };
    log_escape(bytes_str("é\n\033[0m\x7f"), &line);
    assert_string_equal(buf_str(&line), "é\\x0a\\x1b[0m\\x7f");
    buf_free(&line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_gathers_context_and_survives_copying),
        cmocka_unit_test(a_place_counts_characters),
        cmocka_unit_test(only_a_near_name_is_suggested),
        cmocka_unit_test(control_characters_are_escaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
