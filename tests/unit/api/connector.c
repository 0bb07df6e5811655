/* Kafka Connect's configs and statuses, to and from Freshet's definitions and summaries. */
#include "api/connect/connector.h"

#include "fixture.h"
#include "freshet/catalog/name.h"

static const char *statement_of(RequestFixture *f, const char *config, bool replaces)
{
    return connector_statement(&f->request.arena, parse_json(f, config), replaces, &f->err);
}

/* A table "t" that was read from `text`. */
static RawDef draft_of(RequestFixture *f, const char *text, bool is_statement)
{
    Arena *arena = &f->request.arena;
    Document *document = ARENA_NEW(arena, Document, 1);
    *document = (Document){ .text = bytes_str(text), .is_statement = is_statement };
    return (RawDef){ DEF_TABLE, name_of(arena, NULL, "t"), .place.document = document };
}

static void every_value_becomes_a_string(void **state)
{
    RequestFixture *f = *state;
    json_t *config = parse_json(f, "{'a': 'x', 'b': 1, 'c': true, 'd': null}");
    assert_json(f, connector_normalise(config, &f->err), "{'a': 'x', 'b': '1', 'c': 'true'}");
    assert_null(connector_normalise(parse_json(f, "{'topics': ['a']}"), &f->err));
    assert_error(f, "\"topics\" must be a string");
}

static void a_class_may_have_a_package(void **state)
{
    RequestFixture *f = *state;
    DefKind kind;
    assert_true(connector_kind("io.example.DynamicTable", &kind, &f->err));
    assert_int_equal(kind, DEF_TABLE);
    assert_true(connector_kind("Source", &kind, &f->err));
    assert_int_equal(kind, DEF_SOURCE);
    assert_false(connector_kind("Source.JdbcSink", &kind, &f->err));
    assert_error(f, "connector.class must be");
}

static void connects_settings_are_translated_or_ignored(void **state)
{
    const char *sql = statement_of(*state,
                                   "{'name': 's', 'connector.class': 'Source', 'columns': 'a int',"
                                   " 'topics': 'x', 'errors.tolerance': 'all', 'tasks.max': '1',"
                                   " 'errors.deadletterqueue.topic.name': 'dead',"
                                   " 'errors.log.enable': 'true', 'key.converter': 'k'}",
                                   false);
    assert_non_null(sql);
    const char *create = strchr(sql, '\n') + 1;
    assert_true(bytes_starts_with(bytes_str(create), bytes_str("CREATE SOURCE ")));
    const char *present[] = { "a int", "topic = 'x'", "errors_tolerance = 'all'",
                              "dead_letter_topic = 'dead'" };
    const char *absent[] = { "topics", "tasks", "errors.", "converter", "class", "name" };
    for (size_t i = 0; i < COUNT_OF(present); i++)
        assert_non_null(strstr(create, present[i]));
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        assert_null(strstr(create, absent[i]));
}

static void a_statement_gives_back_the_config_as_it_was_written(void **state)
{
    RequestFixture *f = *state;
    const char *config = "{'name': 't', 'connector.class': 'io.example.DynamicTable',"
                         " 'tasks.max': '3', 'query': 'SELECT\\n1'}";
    const char *sql = statement_of(f, config, true);
    assert_non_null(sql);
    /* The query's line break must not end the comment. */
    assert_ptr_equal(strstr(sql, "\nCREATE OR REPLACE DYNAMIC TABLE "), strchr(sql, '\n'));
    RawDef draft = draft_of(f, sql, true);
    assert_json(f, connector_config(&draft), config);
}

static void any_other_definition_shows_its_options(void **state)
{
    RequestFixture *f = *state;
    RawDef raw_defs[] = { draft_of(f, "-- config: {\"from\": \"a file\"}", false),
                          draft_of(f, "-- config: damaged", true), draft_of(f, "CREATE", true) };
    for (RawDef *draft = raw_defs; draft < raw_defs + COUNT_OF(raw_defs); draft++) {
        raw_def_set_option(&f->request.arena, draft, "query", "SELECT 1");
        assert_json(f, connector_config(draft),
                    "{'name': 't', 'connector.class': 'DynamicTable', 'query': 'SELECT 1'}");
    }
}

static void a_config_needs_a_body_and_a_name_in_its_one_spelling(void **state)
{
    const char *cases[][2] = {
        { "{'connector.class': 'DynamicTable', 'name': 't'}", "needs the setting \"query\"" },
        { "{'connector.class': 'Source', 'name': 's'}", "needs the setting \"columns\"" },
        { "{'connector.class': 'Source', 'columns': 'a int'}", "needs a name" },
        { "{'connector.class': 'Source', 'name': 'public.s'}", "must be written \"s\"" },
        { "{'connector.class': 'Source', 'name': 'App.s'}", "must be written \"app.s\"" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(statement_of(*state, cases[i][0], false));
        assert_error(*state, cases[i][1]);
    }
}

static void only_the_task_fails_and_a_stopped_connector_has_none(void **state)
{
    RequestFixture *f = *state;
    /* The summary; then the states of the connector and of its task. */
    const char *cases[][3] = {
        { "{'state': 'running'}", "UNASSIGNED", "UNASSIGNED" },
        { "{'worker': 'http://w:1', 'state': 'building'}", "RUNNING", "RUNNING" },
        { "{'worker': 'http://w:1', 'state': 'paused'}", "PAUSED", "PAUSED" },
        { "{'worker': 'http://w:1', 'state': 'failed'}", "RUNNING", "FAILED" },
        { "{'worker': 'http://w:1', 'state': 'doubtful'}", "RUNNING", "FAILED" },
        { "{'worker': 'http://w:1', 'state': 'running', 'stuck': true}", "RUNNING", "FAILED" },
        { "{'worker': 'http://w:1', 'state': 'paused', 'stopped': true}", "STOPPED", "no task" },
    };
    RawDef draft = draft_of(f, "", false);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *status =
            request_keep(&f->request, connector_status(&draft, parse_json(f, cases[i][0])));
        json_t *task = json_array_get(json_object_get(status, "tasks"), 0);
        assert_string_equal(json_text_at(json_object_get(status, "connector"), "state", ""),
                            cases[i][1]);
        assert_string_equal(json_text_at(task, "state", "no task"), cases[i][2]);
    }
}

static void a_late_table_runs_but_has_a_trace(void **state)
{
    RequestFixture *f = *state;
    RawDef draft = draft_of(f, "", false);
    json_t *summary = parse_json(f, "{'worker': 'https://w:1', 'state': 'running',"
                                    " 'healthy': false, 'reason': 'late', 'hint': 'Wait.'}");
    json_t *status = request_keep(&f->request, connector_status(&draft, summary));
    json_t *task = json_array_get(json_object_get(status, "tasks"), 0);
    assert_string_equal(json_text_at(task, "state", ""), "RUNNING");
    assert_string_equal(json_text_at(task, "worker_id", ""), "w:1");
    assert_string_equal(json_text_at(task, "trace", ""), "late\n\nWait.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        REQUEST_TEST(every_value_becomes_a_string),
        REQUEST_TEST(a_class_may_have_a_package),
        REQUEST_TEST(connects_settings_are_translated_or_ignored),
        REQUEST_TEST(a_statement_gives_back_the_config_as_it_was_written),
        REQUEST_TEST(any_other_definition_shows_its_options),
        REQUEST_TEST(a_config_needs_a_body_and_a_name_in_its_one_spelling),
        REQUEST_TEST(only_the_task_fails_and_a_stopped_connector_has_none),
        REQUEST_TEST(a_late_table_runs_but_has_a_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
