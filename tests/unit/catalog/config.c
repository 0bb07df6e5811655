/* Tests the worker file's settings and placeholders, and that its errors reveal no secrets. */
#include "freshet/catalog/config.h"
#include "freshet/types/zone.h"
#include "scratch.h"

#define SECRET "sesame"

static const char *refusal(Scratch *scratch, const char *text)
{
    Config config;
    write_file("w.conf", text);
    if (config_load(&scratch->arena, "w.conf", &config, &scratch->err))
        fail_msg("accepted: %s", text);
    return take_error(scratch);
}

static void defaults_need_no_file(void **state)
{
    Scratch *scratch = *state;
    Config config;
    assert_true(config_load(&scratch->arena, NULL, &config, &scratch->err));
    assert_string_equal(config.name, "freshet");
    assert_string_equal(config.state_dir, "state");
    assert_int_equal(config.state_memory, 1 << 30);
    assert_int_equal(config.checkpoint_interval_ms, 30000);
    assert_null(config.conninfo);
}

static void every_setting_is_read(void **state)
{
    Scratch *scratch = *state;
    assert_true(dir_create("site/defs", &scratch->err));
    setenv("FRESHET_TEST_VALUE", "${env:NOT_AGAIN}", 1);
    write_file("site/keys", "# kafka=no\r\nkafka2=no\r\n kafka = a=b \r\n");
    write_file("site/w.conf",
               "\xef\xbb\xbfname = \"shop\"; definitions = [ \"defs\", \"/\" ];\r\n"
               "timezone = \"Asia/Tokyo\"\n"
               "kafka = { brokers = \"b:1\"; topic_prefix : \"p\",\n"
               "  properties = [ \"a.b = c\", \"sasl.password=${file:keys:kafka}\" ]; };\n"
               "target = { conninfo = \"x=${env:FRESHET_TEST_VALUE} \" /* c */ \"y=${z}\"; };\n"
               "state = { memory = \"64MB\"; checkpoint_interval = \"2 min\"; backup = \"off\" }\n"
               "cluster = { enable = false; }; # no final newline");
    Config config;
    if (!config_load(&scratch->arena, "site/w.conf", &config, &scratch->err))
        fail_msg("%s", take_error(scratch));
    assert_string_equal(config.name, "shop");
    assert_int_equal(config.definition_count, 2);
    assert_string_equal(config.definitions[0], "site/defs");
    assert_string_equal(config.definitions[1], "/");
    assert_string_equal(zone_name(config.zone), "Asia/Tokyo");
    assert_string_equal(config.kafka.brokers, "b:1");
    assert_string_equal(config.kafka.topic_prefix, "p");
    assert_int_equal(config.kafka.property_count, 2);
    assert_string_equal(config.kafka.properties[0].name, "a.b");
    assert_string_equal(config.kafka.properties[0].value, "c");
    assert_string_equal(config.kafka.properties[1].value, "a=b ");
    assert_string_equal(config.conninfo, "x=${env:NOT_AGAIN} y=${z}");
    assert_string_equal(config.state_dir, "site/state");
    assert_int_equal(config.state_memory, 64 << 20);
    assert_int_equal(config.checkpoint_interval_ms, 120000);
}

static void mistakes_have_a_place_and_a_cause(void **state)
{
    static const char *const cases[][3] = {
        { "state = {\n memroy = \"1GB\"; };", "w.conf:2:2", "\"state.memory\"?" },
        { "state = {\n memroy = \"1GB\"; };", "memroy = \"1GB\"", "^" },
        { "brokers = \"b\";", "w.conf:1:1", "\"kafka.brokers\"?" },
        { "state = { memory = \"lots\"; };", "w.conf:1:20", "invalid size" },
        { "state = { backup = \"of\"; };", "w.conf:1:20", "\"on\" or \"off\"" },
        { "cluster = { enable = true; };", "w.conf: ", "needs http.listen" },
        { "kafka = { max_silence = \"1 s\"; };", "w.conf: ", "needs kafka.heartbeat_topic" },
        { "kafka = \"b\";", "w.conf:1:9", "is a group" },
        { "name = [ \"a\" ];", "w.conf:1:8", "single value" },
        { "name = \"a b\";", "w.conf:1:8", "invalid name" },
        { "name = \"a\";\nname = \"b\";", "w.conf:2:1", "w.conf:1:1" },
        { "name \"a\";", "w.conf:1:1", "expected \"=\"" },
        { "name = 'a';", "w.conf:1:8", "double quotes" },
        { "name = \"a;", "w.conf:1:8", "unterminated string" },
        { "/* name = \"a\";", "w.conf:1:1", "unterminated comment" },
        { "state = { dir = \"a\";", "w.conf:1:9", "never closed" },
        { "state.dir = \"a\";", "w.conf:1:6", "dot" },
        { "definitions = [ \".\", ];", "w.conf:1:20", "comma" },
        { "definitions = [ 1, \".\" ];", "w.conf:1:20", "one type" },
        { "definitions = [ \"absent\" ];", "w.conf:1:17", "No such file" },
        { "@include \".\"", "w.conf:1:1", "[0A000]" },
        { "name = \"a\\x00\";", "w.conf:1:10", "escape" },
        { "a = (((((((((1)))))))));", "w.conf:1:13", "[54000]" },
        { "state = { memory = 1GB; };", "w.conf:1:20", "double quotes" },
        { "\n  a = 1-2;", "w.conf:2:3", "syntax error" },
        { "name = \"a${env:FRESHET_UNSET}\";", "w.conf:1:10", "FRESHET_UNSET" },
        { "name = \"${file:w.conf:key}\";", "w.conf:1:9", "no key" },
        { "name = \"${file:absent:key}\";", "w.conf:1:9", "No such file" },
        { "name = \"${file:w.conf}\";", "w.conf:1:9", "a path and a key" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *shown = refusal(*state, cases[i][0]);
        assert_contains(shown, cases[i][1]);
        assert_contains(shown, cases[i][2]);
    }
}

static void errors_keep_secrets(void **state)
{
    static const char *const cases[] = {
        "target = { conninfo = \"password=" SECRET "\"; }; state = { memory = \"x\"; };",
        "state = { memory = \"x\"; }; target = { conninfo = \"password=" SECRET "\"; };",
        "target = { conninfo = \"a\"\n\"password=" SECRET "\"; }; name = \"\";",
        "target = { coninfo = \"password=" SECRET "\"; };",
        "target = { dsn = \"password=" SECRET "\"; };",
        "target = \"password=" SECRET "\";",
        "target = { conninfo = password=" SECRET "; };",
        "target = { conninfo = \"password=" SECRET "; };",
        "target = { conninfo = \"password=\"" SECRET "\"\"; };",
        "target = { conninfo = \"password=" SECRET "\xff\"; };",
        "target = { conninfo = \"user=${env:FRESHET_UNSET} password=" SECRET "\"; };",
        "target = { conninfo = \"user=${env:A password=" SECRET " host=${env:B}\"; };",
        "kafka = { properties = [\n\"sasl.password " SECRET "\"\n]; };",
        "kafka = { properties = {\npassword = \"" SECRET "\";\n}; };",
        "kafka = { schema_registry = \"ftp://u:" SECRET "@127.0.0.1\"; };",
        "state = { memory = \"${env:FRESHET_TEST_VALUE}\"; };",
        "state = { backup = \"${env:FRESHET_TEST_VALUE}\"; };",
        "timezone = \"${env:FRESHET_TEST_VALUE}\";",
        "definitions = [ \"${env:FRESHET_TEST_VALUE}\" ];",
    };
    setenv("FRESHET_TEST_VALUE", SECRET, 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *shown = refusal(*state, cases[i]);
        assert_contains(shown, "w.conf:");
        if (strstr(shown, SECRET))
            fail_msg("shown: %s", shown);
    }
}

static void sizes_and_durations(void **state)
{
    Error *err = &((Scratch *)*state)->err;
    size_t bytes;
    assert_true(config_parse_size(" 1.5 gb ", &bytes, err) && bytes == 3 << 29);
    assert_true(config_parse_size("64k", &bytes, err) && bytes == 65536);
    assert_true(config_parse_size("4096", &bytes, err) && bytes == 4096);
    int64_t ms;
    assert_true(config_parse_duration("100ms", &ms, err) && ms == 100);
    assert_true(config_parse_duration("0.1 Seconds", &ms, err) && ms == 100);
    assert_true(config_parse_duration("1 hour 30 minutes", &ms, err) && ms == 5400000);
    assert_false(config_parse_duration("5", &ms, err));

    static const char *const bad[] = {
        "", "0 m", "-1 m", "m", "1e3 m", "1.m", "1 mo", "1 m ago", "nan m", "99999999999999999999 m"
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(config_parse_size(bad[i], &bytes, err));
        assert_false(config_parse_duration(bad[i], &ms, err));
    }
}

/* Under the sanitizers, this finds leaks in libconfig and overruns in the outlining pass. */
static void a_damaged_file_loads_or_has_a_place(void **state)
{
    static const char original[] = "name = \"a\\x41\" \"b\"; // c\nkafka = { properties = "
                                   "( \"a=b\", \"c=\\\"\" ); }; cluster = { enable = false; };";
    static const char marks[] = "\"\\=;,{}[]()#/*1a \n";
    Scratch *scratch = *state;
    for (size_t at = 0; at < sizeof original - 1; at++) {
        for (size_t m = 0; m < sizeof marks; m++) {
            char *text = arena_strdup(&scratch->arena, original);
            text[at] = marks[m];
            write_file("w.conf", text);
            Config config;
            if (!config_load(&scratch->arena, "w.conf", &config, &scratch->err))
                assert_contains(take_error(scratch), "w.conf:");
            unlink("w.conf");
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(defaults_need_no_file),
        SCRATCH_TEST(every_setting_is_read),
        SCRATCH_TEST(mistakes_have_a_place_and_a_cause),
        SCRATCH_TEST(errors_keep_secrets),
        SCRATCH_TEST(sizes_and_durations),
        SCRATCH_TEST(a_damaged_file_loads_or_has_a_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
