/* Tests where Freshet departs from PostgreSQL: what it adds, what it refuses, and its limits. */
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "freshet/sql/parse.h"
#include "unit/sql/sources.h"

typedef struct Fixture {
    Arena arena;
    Error err;
    Buf text;
} Fixture;

static int set_up(void **state)
{
    *state = test_calloc(1, sizeof(Fixture));
    return 0;
}

static int tear_down(void **state)
{
    Fixture *f = *state;
    arena_free(&f->arena);
    error_clear(&f->err);
    buf_free(&f->text);
    test_free(f);
    return 0;
}

static const PlanNode *plan(Fixture *f, const char *query)
{
    error_clear(&f->err);
    const PlanNode *result = plan_over_sources(&f->arena, query, &f->err);
    if (!result)
        fail_msg("%.200s: %s", query, f->err.message);
    return result;
}

/* `at` is the text expected at the error's position, or NULL if the position does not matter. */
static void refuse(Fixture *f, const char *query, const char *sqlstate, const char *at)
{
    error_clear(&f->err);
    if (plan_over_sources(&f->arena, query, &f->err) || !error_is(&f->err, sqlstate))
        fail_msg("%.200s: %s", query, f->err.message ? f->err.message : "accepted");
    if (at && (!f->err.position || strncmp(query + f->err.position - 1, at, strlen(at)) != 0))
        fail_msg("%s: position %zu", query, f->err.position);
}

static void unsupported_constructs_are_named_and_located(void **state)
{
    static const char *const cases[][3] = {
        { "SELECT sum(id) OVER (ORDER BY score RANGE 'inf' PRECEDING) FROM orders",
          "an infinite RANGE offset", "'inf'" },
        { "SELECT id FROM orders FOR UPDATE", "FOR UPDATE or FOR SHARE", "id" },
        { "SELECT id INTO t FROM orders", "SELECT INTO", "t FROM" },
        { "SELECT id FROM orders ORDER BY id USING <", "ORDER BY with USING", "id USING" },
        { "SELECT rank(1) WITHIN GROUP (ORDER BY id) FROM orders", "rank() WITHIN GROUP", "rank" },
        { "SELECT 1 FROM stock FULL JOIN visits ON EXISTS (SELECT)",
          "a subquery in a right or a full join's condition", "EXISTS" },
        { "SELECT unnest(ARRAY[1]) IN (SELECT 1)",
          "comparing a set-returning function with a subquery", "IN" },
        { "SELECT (SELECT count(*) FROM stock WHERE units > id GROUP BY ROLLUP (item)) FROM orders",
          "an empty grouping set in a correlated subquery", "(SELECT count" },
        { "SELECT (1, 2)", "a row constructor", "(" },
        { "SELECT count(o.*) FROM orders o", "a whole-row reference", "o.*" },
        { "SELECT $1", "a parameter", "$1" },
        { "SELECT clock_timestamp()", "clock_timestamp()", "clock" },
        { "SELECT random()", "random()", "random" },
        { "SELECT lower(x => 'a')", "a named argument of lower()", "lower" },
        { "SELECT current_time(3)", "CURRENT_TIME", "current" },
        { "SELECT mine.f(1)", "a function outside pg_catalog", "mine" },
        { "SELECT * FROM lower('A')", "lower() in FROM", "lower" },
        { "SELECT * FROM generate_series(1, 2.5)", "generate_series(numeric, numeric)", "gen" },
        { "SELECT * FROM unnest(ARRAY[1], ARRAY[2])", "unnest() of several arrays", "unnest" },
        { "SELECT * FROM ROWS FROM (unnest(ARRAY[1]))", "ROWS FROM", "unnest" },
        { "SELECT jsonb_each(body) FROM notes", "jsonb_each() outside FROM", "jsonb" },
        { "SELECT unnest(ARRAY[1]), generate_series(1, 2)",
          "a second set-returning function outside FROM", "generate" },
        { "SELECT 1 ORDER BY unnest(ARRAY[1])",
          "a set-returning function that is not in the select list", "unnest" },
        { "SELECT * FROM orders TABLESAMPLE system (1)", "TABLESAMPLE", "system" },
        { "WITH RECURSIVE a (n) AS (SELECT 1 UNION SELECT n FROM a x) TABLE a",
          "a reference of WITH RECURSIVE to itself or to a later query", "a x" },
        { "WITH a AS (DELETE FROM orders) SELECT 1", "DELETE", "orders" },
    };
    Fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        refuse(f, cases[i][0], SQLSTATE_FEATURE_NOT_SUPPORTED, cases[i][2]);
        assert_string_equal(f->err.message,
                            arena_printf(&f->arena, "%s is not supported", cases[i][1]));
    }
}

static void only_one_select_is_a_query(void **state)
{
    refuse(*state, "", SQLSTATE_SYNTAX_ERROR, NULL);
    refuse(*state, "DELETE FROM orders", SQLSTATE_SYNTAX_ERROR, "DELETE");
    refuse(*state, "SELECT 1; SELECT 2", SQLSTATE_SYNTAX_ERROR, "2");
    refuse(*state, "SELECT 'é\xff'", SQLSTATE_INVALID_CHARACTER, "\xff");
}

static void a_subquery_needs_no_alias(void **state)
{
    Fixture *f = *state;
    const PlanNode *nested = plan(f, "SELECT b FROM (SELECT * FROM ((SELECT 1 AS b)))WHERE b=1");
    assert_string_equal(nested->schema.columns[0].name, "b");
    refuse(f, "SELECT 'é' FROM (TABLE orders) WHERE nowhere", SQLSTATE_UNDEFINED_COLUMN, "nowhere");
    refuse(f, "SELECT 1 FROM (SELECT 'é' FROM (SELECT 1)) WHERE ]", SQLSTATE_SYNTAX_ERROR, "]");
}

static void negative_integers_keep_their_value(void **state)
{
    const PlanNode *project = plan(*state, "SELECT -7 a, - /* 1 */ (8) b, - -9 c, -0 d, 0 e, "
                                           "-2147483647 f FROM (SELECT 1) WHERE -1 < 0");
    static const int64_t expected[] = { -7, -8, 9, 0, 0, -2147483647 };
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_int_equal(project->exprs[i]->value.i, expected[i]);
    assert_int_equal(project->inputs[0]->kind, PLAN_ONE_ROW);
}

static void tokens_cover_their_text(void **state)
{
    Fixture *f = *state;
    static const char *const parts[] = { "Create", "\"é\"", "U&\"d\"", "U&'d'", "$a$;$a$",
                                         "E'\\''", "'a'",   "1.5",     "<=",    ";" };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buf_printf(&f->text, "%s /* ' */ ", parts[i]);
    SqlTokens tokens;
    assert_true(parse_tokens(&f->arena, buf_bytes(&f->text), &tokens, &f->err));
    assert_int_equal(tokens.count, COUNT_OF(parts));
    for (size_t i = 0; i < tokens.count; i++)
        assert_string_equal(arena_string(&f->arena, tokens.items[i].text), parts[i]);
    assert_true(token_is(&tokens.items[0], "create"));
}

static void hints_name_what_is_nearest(void **state)
{
    static const char *const cases[][3] = {
        { "SELECT prize FROM orders o", SQLSTATE_UNDEFINED_COLUMN, "\"o.price\"" },
        { "SELECT orders.id FROM orders o", SQLSTATE_UNDEFINED_TABLE, "alias \"o\"" },
        { "TABLE ordres", SQLSTATE_UNDEFINED_TABLE, "\"orders\"" },
        { "TABLE leads", SQLSTATE_UNDEFINED_TABLE, "\"sales.leads\"" },
    };
    Fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        refuse(f, cases[i][0], cases[i][1], NULL);
        assert_non_null(strstr(f->err.hint, cases[i][2]));
    }
}

/* PostgreSQL gives this error no position. */
static void a_repeated_output_name_is_located(void **state)
{
    refuse(*state, "SELECT id, id FROM orders", SQLSTATE_DUPLICATE_COLUMN, "id FROM");
    refuse(*state, "SELECT 1, 2", SQLSTATE_DUPLICATE_COLUMN, "2");
    refuse(*state, "SELECT page, * FROM visits", SQLSTATE_DUPLICATE_COLUMN, NULL);
}

static void given_names_replace_the_first_outputs(void **state)
{
    Fixture *f = *state;
    QueryInput input = input_over_sources(&f->arena, "SELECT 1, 2");
    input.column_names = (const char *[]){ "a", "b", "c" };
    input.column_name_count = 1;
    const PlanNode *named = query_plan(&f->arena, &input, &f->err);
    assert_string_equal(named->schema.columns[0].name, "a");
    assert_string_equal(named->schema.columns[1].name, "?column?");
    input.column_name_count = 3;
    assert_null(query_plan(&f->arena, &input, &f->err));
    assert_string_equal(f->err.message, "too many column names were specified");
}

/* Concatenates `start`, `count` times `before`, `middle`, `count` times `after`, and `end`. */
static const char *repeat(Fixture *f, const char *start, const char *before, const char *middle,
                          const char *after, const char *end, size_t count)
{
    f->text.len = 0;
    buf_put_str(&f->text, start);
    for (size_t i = 0; i < count; i++)
        buf_put_str(&f->text, before);
    buf_put_str(&f->text, middle);
    for (size_t i = 0; i < count; i++)
        buf_put_str(&f->text, after);
    buf_put_str(&f->text, end);
    return buf_str(&f->text);
}

static const char *nest(Fixture *f, const char *before, const char *middle, const char *after,
                        size_t count)
{
    return repeat(f, "SELECT ", before, middle, after, " FROM orders", count);
}

static void size_and_depth_are_limited(void **state)
{
    Fixture *f = *state;
    plan(f, nest(f, "", "id", "+1", 499));
    refuse(f, nest(f, "", "id", "+1", 500), SQLSTATE_TOO_COMPLEX, NULL);
    refuse(f, nest(f, "", "id", "+1", 500000), SQLSTATE_TOO_COMPLEX, NULL);
    refuse(f, nest(f, "", "id", "+1", 600000), SQLSTATE_LIMIT_EXCEEDED, NULL);
    refuse(f, nest(f, "(", "id", ")", 100000), SQLSTATE_TOO_COMPLEX, NULL);
    refuse(f, nest(f, "NOT ", "paid", "", 5000), SQLSTATE_TOO_COMPLEX, NULL);
    refuse(f, nest(f, "", "1", ",1", 1600), SQLSTATE_TOO_MANY_COLUMNS, NULL);
    refuse(f, nest(f, "", "*", ",*", 100), SQLSTATE_TOO_MANY_COLUMNS, NULL);
    refuse(f, repeat(f, "TABLE visits ORDER BY 1", ",1", "", "", "", 20000), SQLSTATE_TOO_COMPLEX,
           NULL);
    plan(f, repeat(f, "SELECT id IN (0", ",1", "", "", ") FROM orders", 10000));
    plan(f, repeat(f, "", "SELECT * FROM (", "TABLE visits", ") s", "", 199));
    refuse(f, repeat(f, "", "SELECT * FROM (", "TABLE visits", ") s", "", 200),
           SQLSTATE_TOO_COMPLEX, NULL);
}

static void repeated_operands_cannot_multiply_the_work(void **state)
{
    Fixture *f = *state;
    refuse(f, nest(f, "(", "paid", " BETWEEN SYMMETRIC paid AND paid)", 60), SQLSTATE_TOO_COMPLEX,
           NULL);
    refuse(f, nest(f, "CASE ", "id", " WHEN 1 THEN 2 WHEN 2 THEN id END", 60), SQLSTATE_TOO_COMPLEX,
           NULL);
    const PlanNode *doubled = plan(f, repeat(f, "", "SELECT id + id AS id FROM (", "TABLE orders",
                                             ") s WHERE id > 0", "", 60));
    f->text.len = 0;
    plan_explain(doubled, &f->text);
    assert_in_range(f->text.len, 1, 4 << 20);
}

static void parsing_uses_up_no_thread_local_keys(void **state)
{
    Fixture *fixture = *state;
    for (int i = 0; i < PTHREAD_KEYS_MAX; i++)
        json_decref(parse_sql(bytes_str("SELECT"), &fixture->err));
    pthread_key_t key;
    assert_int_equal(pthread_key_create(&key, NULL), 0);
    pthread_key_delete(key);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(unsupported_constructs_are_named_and_located),
        TEST(only_one_select_is_a_query),
        TEST(a_subquery_needs_no_alias),
        TEST(negative_integers_keep_their_value),
        TEST(tokens_cover_their_text),
        TEST(hints_name_what_is_nearest),
        TEST(a_repeated_output_name_is_located),
        TEST(given_names_replace_the_first_outputs),
        TEST(size_and_depth_are_limited),
        TEST(parsing_uses_up_no_thread_local_keys),
        TEST(repeated_operands_cannot_multiply_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
