/* Connection strings, as libpq parses what Freshet has built. Nothing here connects. */
#include "upstream/conninfo.h"

#include "freshet/pg/pg.h"
#include "support/unit.h"

#define LOGIN "host=127.0.0.1 user=u dbname=d"

static void assert_setting(UpstreamOptions options, const char *keyword, const char *value)
{
    Buf text = { 0 };
    assert_true(upstream_build_conninfo(&options, &text, &(Error){ 0 }));
    PQconninfoOption *settings = PQconninfoParse(buf_str(&text), NULL), *setting = settings;
    assert_non_null(settings);
    while (strcmp(setting->keyword, keyword) != 0)
        setting++;
    assert_string_equal(setting->val ? setting->val : "(unset)", value);
    PQconninfoFree(settings);
    buf_free(&text);
}

static void assert_refused(const char *conninfo, const char *part)
{
    Buf text = { 0 };
    Error err = { 0 };
    assert_false(upstream_build_conninfo(
        &(UpstreamOptions){ .conninfo = conninfo, .untrusted = true }, &text, &err));
    assert_non_null(strstr(err.message, part));
    error_clear(&err);
    buf_free(&text);
}

static void a_separate_password_is_quoted_and_yields_to_the_strings_own(void **state)
{
    (void)state;
    UpstreamOptions options = { .conninfo = LOGIN, .password = "a\\' port='1" };
    assert_setting(options, "password", options.password);
    assert_setting(options, "port", "(unset)");
    options.conninfo = "postgresql://u:own@127.0.0.1/d";
    assert_setting(options, "password", "own");
}

static void an_untrusted_string_gets_none_of_the_workers_files(void **state)
{
    (void)state;
    const char *files[] = { "passfile", "sslcert", "sslkey" };
    UpstreamOptions trusted = { .conninfo = LOGIN },
                    sent = { .conninfo = LOGIN, .untrusted = true };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_setting(trusted, files[i], "(unset)");
        assert_setting(sent, files[i], "/dev/null/none");
    }
    assert_setting(sent, "password", "");
    assert_setting(sent, "host", "127.0.0.1");
}

static void an_untrusted_string_names_only_one_network_host_and_a_login(void **state)
{
    (void)state;
    assert_refused(LOGIN " passfile=x", "may not set \"passfile\"");
    assert_refused(LOGIN " service=x", "may not set \"service\"");
    assert_refused("user=u dbname=d", "must give");
    assert_refused("host=127.0.0.1 dbname=d", "must give");
    assert_refused("host=127.0.0.1 user=u", "must give");
    assert_refused("host=/dev/null/none user=u dbname=d", "must give");
    assert_refused("host=@none user=u dbname=d", "must give");
    assert_refused("host=127.0.0.1,127.0.0.2 user=u dbname=d", "must give");
    assert_refused("nonsense", "not a connection string");
}

static void a_syntax_error_does_not_quote_the_password(void **state)
{
    (void)state;
    Error err = { 0 };
    assert_true(pg_check_conninfo(LOGIN, &err));
    assert_false(pg_check_conninfo("password=open sesame", &err));
    Buf shown = { 0 };
    error_format(&err, &shown);
    assert_null(strstr(buf_str(&shown), "sesame"));
    buf_free(&shown);
    error_clear(&err);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_separate_password_is_quoted_and_yields_to_the_strings_own),
        cmocka_unit_test(an_untrusted_string_gets_none_of_the_workers_files),
        cmocka_unit_test(an_untrusted_string_names_only_one_network_host_and_a_login),
        cmocka_unit_test(a_syntax_error_does_not_quote_the_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
