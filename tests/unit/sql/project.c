/*
 * Tests how options are read and how definitions are found by name. test_definitions.py tests the
 * errors.
 */
#include "freshet/sql/project.h"
#include "freshet/catalog/topic_set.h"
#include "freshet/types/zone.h"
#include "unit/catalog/scratch.h"

static Project *load(Scratch *scratch, const Config *config)
{
    const char *folder = ".";
    Project *project = project_load(config, &folder, 1, &scratch->err);
    if (!project)
        fail_msg("%s", take_error(scratch));
    return project;
}

static void source_options_and_their_defaults(void **state)
{
    write_file("a.sql", "CREATE SOURCE app.\"Gr\xc3\xbc n\" (a int);"
                        "CREATE SOURCE b (a int) WITH (topic = $$t.1$$, format = JSON, "
                        "decimal_handling = 'string', time_precision = E'conn\\x65ct', "
                        "binary_handling = 'base64-url-safe', history = 'partial')");
    write_file("c.conf", "name = \"C\"; columns = \"a int\"; decimal_handling = \"double\";"
                         "time_precision = \"isostring\"; binary_handling = \"hex\";");
    Config config = { .kafka.topic_prefix = "p" };
    Project *project = load(*state, &config);
    const SourceDef *a = &project->sources[0], *b = a + 1, *c = a + 2;
    assert_string_equal(a->topic, "p.app.Gr__n");
    assert_int_equal(a->decimal_handling, DECIMAL_PRECISE);
    assert_int_equal(a->time_precision, TIME_ADAPTIVE);
    assert_int_equal(a->binary_handling, BINARY_BYTES);
    assert_false(a->partial_history);
    assert_string_equal(b->topic, "t.1");
    assert_int_equal(b->decimal_handling, DECIMAL_STRING);
    assert_int_equal(b->time_precision, TIME_CONNECT);
    assert_int_equal(b->binary_handling, BINARY_BASE64_URL_SAFE);
    assert_true(b->partial_history);
    assert_string_equal(c->topic, "p.public.c");
    assert_int_equal(c->decimal_handling, DECIMAL_DOUBLE);
    assert_int_equal(c->time_precision, TIME_ISOSTRING);
    assert_int_equal(c->binary_handling, BINARY_HEX);
    project_free(project);
}

static void table_options_and_their_defaults(void **state)
{
    Scratch *scratch = *state;
    write_file("a.sql", "CREATE DYNAMIC TABLE a AS SELECT 1 WITH DATA;"
                        "CREATE DYNAMIC TABLE b WITH (target_lag = '2 minutes', on_error = skip, "
                        "auto_refresh_enable, description = 'it''s; ok', timezone = 'Asia/Tokyo') "
                        "AS SELECT 1;"
                        "CREATE DYNAMIC TABLE c SCHEDULE '@daily' AS SELECT 1");
    Config config = { 0 };
    assert_true(zone_load(&scratch->arena, "Europe/Berlin", &config.zone, &scratch->err));
    Project *project = load(scratch, &config);
    const TableDef *a = &project->tables[0].def, *b = &project->tables[1].def;
    assert_string_equal(a->query, "SELECT 1");
    assert_string_equal(a->schedule_text, "*/5 * * * *");
    assert_non_null(a->schedule);
    assert_int_equal(a->freshness_ms, 0);
    assert_int_equal(a->on_error, ON_ERROR_FAIL);
    assert_ptr_equal(a->zone, config.zone);
    assert_int_equal(b->freshness_ms, 120000);
    assert_null(b->schedule);
    assert_int_equal(b->on_error, ON_ERROR_SKIP);
    assert_string_equal(b->description, "it's; ok");
    assert_string_equal(zone_name(b->zone), "Asia/Tokyo");
    assert_string_equal(project->tables[2].def.schedule_text, "@daily");
    project_free(project);
}

static void definitions_are_found_as_users_type_them(void **state)
{
    Scratch *scratch = *state;
    write_file("a.sql", "CREATE SOURCE app.orders (a int); CREATE SOURCE orders (a int);"
                        "CREATE SOURCE app.users (a int); CREATE SOURCE \"Big Name\" (a int);"
                        "CREATE SOURCE a.twin (a int); CREATE SOURCE b.twin (a int);"
                        "CREATE DYNAMIC TABLE totals AS SELECT 1");
    Config config = { 0 };
    Project *project = load(scratch, &config);
    static const struct {
        const char *typed;
        size_t index;
    } cases[] = { { "app.orders", 0 }, { "orders", 1 },   { "Public.ORDERS", 1 },
                  { "users", 2 },      { "Big Name", 3 }, { "\"Big Name\"", 3 } };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_ptr_equal(project_source(project, cases[i].typed, &scratch->err),
                         &project->sources[cases[i].index]);
    assert_null(project_source(project, "twin", &scratch->err));
    assert_contains(take_error(scratch), "\"a.twin\" or \"b.twin\"");
    assert_ptr_equal(project_table(project, "public.totals", &scratch->err), project->tables);
    assert_null(project_table(project, "totlas", &scratch->err));
    assert_contains(take_error(scratch), "\"totals\"?");
    project_free(project);
}

static void a_file_cut_short_loads_or_has_a_place(void **state)
{
    static const char whole[] =
        "CREATE TABLE IF NOT EXISTS s.\"t\" (a int NOT NULL, PRIMARY KEY (a)) WITH (topic = 'x');"
        "CREATE OR REPLACE DYNAMIC TABLE u (b) SCHEDULE $$@daily$$ WITH (description = -1) /* c */ "
        "AS SELECT a FROM s.t WITH DATA DISTRIBUTED BY (b);";
    Scratch *scratch = *state;
    Config config = { 0 };
    const char *path = "a.sql";
    for (size_t len = 0; len < sizeof whole; len++) {
        write_file(path, arena_string(&scratch->arena, bytes_of(whole, len)));
        Project *project = project_load(&config, &path, 1, &scratch->err);
        if (!project)
            assert_contains(take_error(scratch), "a.sql:1:");
        project_free(project);
    }
}

static Project *build_from(Scratch *scratch, const Project *previous, const char *const *texts)
{
    static const Config config = { .kafka.topic_prefix = "p" };
    Document documents[8];
    size_t count = 0;
    for (; texts[count]; count++)
        documents[count] = (Document){ .path = count ? texts[count] : "a.sql",
                                       .text = bytes_str(texts[count]),
                                       .is_statement = count > 0 };
    return previous ? project_build_from(previous, &config, documents, count, false, &scratch->err)
                    : project_build(&config, documents, count, &scratch->err);
}

/* Replaces the project, and checks which tables were planned for the new one. */
#define assert_plans(expected, ...)                                                                \
    check_planned(*state, &project, expected, (const char *const[]){ __VA_ARGS__, NULL })

static void check_planned(Scratch *scratch, Project **project, const char *expected,
                          const char *const *texts)
{
    Project *next = build_from(scratch, *project, texts);
    if (!next) {
        fail_msg("%s", take_error(scratch));
        abort(); /* not reached, which the analyser cannot see */
    }
    project_free(*project);
    *project = next;
    const char *planned = "";
    for (const ProjectTable *table = next->tables; table < next->tables + next->table_count;
         table++) {
        if (table->is_new && !table->hidden)
            planned = arena_printf(&scratch->arena, "%s%s", planned, table->def.name.name);
        for (size_t i = 0; i < table->read_count; i++)
            assert_true(project_table_of(next, table->reads[i]) ||
                        project_source_named(next, table->reads[i]->name) == table->reads[i]);
        for (size_t i = 0; i < table->full_input_count; i++)
            assert_true(&next->tables[table->full_inputs[i]] < table);
    }
    assert_string_equal(planned, expected);
}

#define SOURCES "CREATE TABLE s (k int PRIMARY KEY, v text);"
#define MAPPING "CREATE TABLE m (name text PRIMARY KEY, number serial);"
#define A "CREATE DYNAMIC TABLE a AS SELECT k FROM s;"
#define B "CREATE DYNAMIC TABLE b AS SELECT k FROM a;"
#define C "CREATE DYNAMIC TABLE c WITH (refresh_mode = full) AS SELECT v FROM b, s x;"
#define D "CREATE DYNAMIC TABLE d AS SELECT 1;"

static void only_what_has_changed_is_planned_again(void **state)
{
    Project *project = NULL;
    assert_plans("ab", SOURCES A, B);
    assert_plans("d", SOURCES A, B, D);
    assert_plans("", "-- a comment\n" A SOURCES, D, B);
    assert_plans("a", SOURCES "CREATE DYNAMIC TABLE a SCHEDULE '@daily' AS SELECT k FROM s", B, D);
    assert_plans("ab", SOURCES "CREATE DYNAMIC TABLE a AS SELECT -k AS k FROM s", B, D);
    assert_plans("abc", (SOURCES A), B, C, D);
    assert_plans("", SOURCES A, B, C);
    assert_plans("b", SOURCES A B, C);
    assert_null(build_from(*state, project, (const char *const[]){ SOURCES, B, NULL }));
    assert_contains(take_error(*state), "relation \"a\" does not exist");
    assert_plans("ab", "CREATE TABLE s (k bigint PRIMARY KEY);" A, B);
    project_free(project);
}

static void tables_can_change_what_the_sources_are(void **state)
{
    const char *encodes = "CREATE DYNAMIC TABLE e AS SELECT hg_id_encoding_int4(v, 'm') FROM s";
    Project *project = NULL;
    assert_plans("a", SOURCES MAPPING A);
    assert_plans("ae", SOURCES MAPPING A, encodes);
    assert_int_equal(project->source_count, 1);
    assert_plans("d", SOURCES MAPPING A, encodes, D);
    assert_string_equal(project->tables[1].def.mappings.items[0].id_column, "number");
    assert_plans("af", SOURCES MAPPING A, "CREATE DYNAMIC TABLE f AS TABLE m");

    const char *pattern = "CREATE SOURCE s (k int PRIMARY KEY) WITH (topic = '^in.*');" A;
    assert_plans("a", pattern);
    assert_plans("g", pattern,
                 "CREATE DYNAMIC TABLE g WITH (sink = kafka, sink_topic = 'out') AS TABLE s");
    assert_plans("ag", pattern,
                 "CREATE DYNAMIC TABLE g WITH (sink = kafka, sink_topic = 'in2') AS TABLE s");
    assert_false(source_has_topic(project->sources, "in2"));
    project_free(project);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(source_options_and_their_defaults),
        SCRATCH_TEST(table_options_and_their_defaults),
        SCRATCH_TEST(definitions_are_found_as_users_type_them),
        SCRATCH_TEST(a_file_cut_short_loads_or_has_a_place),
        SCRATCH_TEST(only_what_has_changed_is_planned_again),
        SCRATCH_TEST(tables_can_change_what_the_sources_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
