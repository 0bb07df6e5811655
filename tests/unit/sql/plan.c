/* Tests what the planner infers and how it rearranges a query. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "freshet/expr/eval.h"
#include "unit/sql/sources.h"

typedef struct Case {
    const char *query;
    const char *expected;
} Case;

typedef void Describe(const PlanNode *plan, Buf *out);

static void describe_query(const char *query, Describe *describe, Buf *out)
{
    Arena arena = { 0 };
    Error err = { 0 };
    const PlanNode *plan = plan_over_sources(&arena, query, &err);
    if (plan)
        describe(plan, out);
    else
        error_format(&err, out);
    error_clear(&err);
    arena_free(&arena);
}

static void check(const Case *cases, size_t count, Describe *describe)
{
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        Buf actual = { 0 };
        describe_query(cases[i].query, describe, &actual);
        if (strcmp(buf_str(&actual), cases[i].expected) != 0) {
            print_error("%s\n  expected: %s\n  actual:   %s\n", cases[i].query, cases[i].expected,
                        buf_str(&actual));
            wrong++;
        }
        buf_free(&actual);
    }
    assert_int_equal(wrong, 0);
}

static void describe_key(const PlanNode *plan, Buf *out)
{
    buf_put_str(out, plan->key_count ? "(" : "none");
    for (size_t i = 0; plan->key_count && i < plan->keys[0].count; i++)
        buf_printf(out, "%s%s", i ? " " : "", plan->schema.columns[plan->keys[0].columns[i]].name);
    buf_put_str(out, plan->key_count ? ")" : "");
}

static void keys_follow_the_rows(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "TABLE orders", "(id)" },
        { "TABLE visits", "none" },
        { "SELECT 1", "()" },
        { "SELECT region FROM orders", "none" },
        { "SELECT item AS i, units, depot AS d FROM stock", "(d i)" },
        { "SELECT item FROM stock", "none" },
        { "SELECT id::bigint FROM orders", "(id)" },
        { "SELECT depot::numeric, item::text FROM stock", "(depot item)" },
        { "SELECT item FROM stock WHERE depot = 1", "(item)" },
        { "SELECT depot FROM stock WHERE 'a' = item AND units / 2 > 0", "(depot)" },
        { "SELECT units FROM stock WHERE depot = 1 AND item = 'a'", "()" },
        { "SELECT item FROM (TABLE stock) s WHERE depot = 1.0", "(item)" },
        { "SELECT count(*) FROM visits", "()" },
        { "SELECT count(*), page FROM visits GROUP BY page", "(page)" },
        { "SELECT count(*), page FROM visits GROUP BY page, visitor", "none" },
        { "SELECT region, id, count(*) FROM orders GROUP BY id", "(id)" },
        { "SELECT DISTINCT * FROM visits", "(page visitor)" },
        { "SELECT depot, item FROM stock GROUP BY CUBE (depot, item)", "(depot item)" },
        { "SELECT depot FROM stock GROUP BY GROUPING SETS (depot, depot)", "none" },
        { "SELECT page FROM visits GROUP BY ROLLUP (page)", "none" },
        { "SELECT page, GROUPING(page) FROM visits GROUP BY ROLLUP (page)", "(page grouping)" },
        { "SELECT page FROM (SELECT DISTINCT * FROM visits) s WHERE visitor / 2 = 1", "none" },
        { "SELECT count(*) FROM visits GROUP BY page HAVING count(*) = 1", "none" },
    };
    check(cases, COUNT_OF(cases), describe_key);
}

static void whatever_can_merge_values_loses_the_key(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "SELECT id::real FROM orders", "none" },
        { "SELECT id::boolean FROM orders", "none" },
        { "SELECT id::numeric(5,-2) FROM orders", "none" },
        { "SELECT id / 2 FROM orders", "none" },
        { "SELECT depot::float8, item FROM stock", "none" },
        { "SELECT depot, item::varchar(2) FROM stock", "none" },
        { "SELECT depot, item::bpchar FROM stock", "none" },
        { "SELECT met::date FROM sales.leads", "none" },
        { "SELECT met::timestamptz FROM sales.leads", "none" },
        { "SELECT met::timestamp(0) FROM sales.leads", "none" },
        { "SELECT item FROM stock WHERE depot = 1e18::float8", "none" },
        { "SELECT depot FROM stock WHERE item = 'a'::char(3)", "none" },
        { "SELECT name FROM sales.leads WHERE met = '2024-03-31 03:30'::timestamptz", "none" },
        { "SELECT item FROM stock WHERE depot = units", "none" },
        { "SELECT item FROM stock WHERE depot = 1 OR depot = 2", "none" },
        { "SELECT item FROM stock WHERE depot IN (1, 2)", "none" },
        { "SELECT item FROM stock WHERE NOT depot = 1", "none" },
        { "SELECT item FROM stock WHERE coalesce(depot = nullif(1, 1), true)", "none" },
    };
    check(cases, COUNT_OF(cases), describe_key);
}

/* A letter for each column: n if it can be NULL, and - if not. */
static void describe_nulls(const PlanNode *plan, Buf *out)
{
    for (size_t i = 0; i < plan->schema.count; i++)
        buf_put_byte(out, plan->schema.columns[i].nullable ? 'n' : '-');
}

static void nullability_is_narrowed_only_when_certain(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "SELECT id, region, NULL AS a, 1 AS b, coalesce(price, 0) FROM orders", "-nn--" },
        { "SELECT * FROM visits WHERE page IS NOT NULL", "-n" },
        { "SELECT page, visitor + 1 FROM visits WHERE visitor * 2 > 1", "n-" },
        { "SELECT * FROM visits WHERE page LIKE 'a%' AND visitor / 2 = 1", "--" },
        { "SELECT * FROM visits WHERE visitor = 1 OR page = 'a'", "nn" },
        { "SELECT * FROM visits WHERE visitor = 1 OR visitor > 5 AND page = 'a'", "n-" },
        { "SELECT * FROM visits WHERE visitor IN (1, 2)", "n-" },
        { "SELECT * FROM visits WHERE 1 IN (visitor, 1)", "nn" },
        { "SELECT * FROM visits WHERE visitor IS NULL", "nn" },
        { "SELECT * FROM visits WHERE visitor IS DISTINCT FROM 1", "nn" },
        { "SELECT * FROM visits WHERE (visitor = 1) IS NOT TRUE", "nn" },
        { "SELECT * FROM visits WHERE coalesce(visitor, 1) = 1", "nn" },
        { "SELECT * FROM visits WHERE NOT (visitor = 1 AND page = 'a')", "nn" },
        { "SELECT * FROM (SELECT DISTINCT * FROM visits) s WHERE visitor = 1", "n-" },
        { "SELECT count(price), sum(id), min(id) FROM orders", "-nn" },
        { "SELECT sum(id), min(id), max(price), avg(id) FROM orders GROUP BY region", "--n-" },
        { "SELECT sum(id) FILTER (WHERE paid) FROM orders GROUP BY region", "n" },
        { "SELECT region, max(price) FROM orders WHERE price > 0 GROUP BY 1", "n-" },
        { "SELECT sum(price) FROM orders HAVING sum(price) > 0", "-" },
    };
    check(cases, COUNT_OF(cases), describe_nulls);
}

/* The operators from the top down, each with its number of columns. */
static void describe_shape(const PlanNode *plan, Buf *out)
{
    static const char *const names[PLAN_KIND_COUNT] = {
        [PLAN_SCAN] = "scan",       [PLAN_ONE_ROW] = "row",         [PLAN_FILTER] = "filter",
        [PLAN_PROJECT] = "project", [PLAN_AGGREGATE] = "aggregate",
    };
    buf_printf(out, "%s%zu", names[plan->kind], plan->schema.count);
    for (size_t i = 0; i < plan->input_count; i++) {
        buf_put_byte(out, ' ');
        describe_shape(plan->inputs[i], out);
    }
}

static void nothing_unused_is_computed(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "SELECT page AS p, visitor FROM visits WHERE true ORDER BY 1 / visitor", "scan2" },
        { "SELECT page FROM (SELECT page, 1 / visitor FROM visits) s", "project1 scan2" },
        { "SELECT a + a FROM (SELECT visitor + 1 AS a FROM visits) s", "project1 scan2" },
        { "SELECT id FROM orders WHERE paid", "project1 filter2 project2 scan17" },
        { "SELECT count(*) FROM orders", "aggregate1 project0 scan17" },
        { "SELECT n FROM (SELECT count(*) AS n, sum(1 / visitor) FROM visits) s",
          "aggregate1 project0 scan2" },
        { "SELECT 1 FROM (SELECT count(*) FROM visits) s", "project1 row0" },
        { "SELECT max(id) + max(DISTINCT id) FROM orders", "project1 aggregate1 project1 scan17" },
        { "SELECT sum(id) + sum(DISTINCT id) FROM orders", "project1 aggregate2 project1 scan17" },
        { "SELECT page FROM visits GROUP BY 1 ORDER BY sum(visitor)", "aggregate1 project1 scan2" },
        { "SELECT page FROM (SELECT DISTINCT * FROM visits) s", "project1 aggregate2 scan2" },
        { "SELECT DISTINCT * FROM stock", "scan3" },
        { "SELECT DISTINCT item FROM stock", "aggregate1 project1 scan3" },
        { "SELECT DISTINCT page, count(*) FROM visits GROUP BY 1", "aggregate2 project1 scan2" },
    };
    check(cases, COUNT_OF(cases), describe_shape);
}

static void filters_sink_as_far_as_is_safe(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "SELECT * FROM (SELECT page, 1 / visitor AS r, visitor FROM visits) s WHERE visitor <> 0",
          "project3 filter2 scan2" },
        { "SELECT * FROM (SELECT * FROM visits WHERE page > 'a') s WHERE visitor = 1",
          "filter2 scan2" },
        { "SELECT page, count(*) FROM visits GROUP BY 1 HAVING page LIKE 'a%'",
          "aggregate2 filter1 project1 scan2" },
        { "SELECT page, count(*) FROM visits GROUP BY 1 HAVING page > 'a' AND count(*) > 1",
          "filter2 aggregate2 filter1 project1 scan2" },
        { "SELECT page, count(*) FROM visits GROUP BY 1 HAVING page > 'a' OR count(*) > 1",
          "filter2 aggregate2 project1 scan2" },
        { "SELECT count(*) FROM visits GROUP BY page, ROLLUP (visitor) HAVING page = 'a'",
          "project1 aggregate4 filter2 scan2" },
        { "SELECT count(*) FROM visits HAVING false", "filter1 aggregate1 project0 scan2" },
        { "SELECT rate FROM orders GROUP BY 1 HAVING rate = 1",
          "aggregate1 filter1 project1 scan17" },
        { "SELECT rate FROM orders GROUP BY 1 HAVING rate::text = '1.0'",
          "filter1 aggregate1 project1 scan17" },
    };
    check(cases, COUNT_OF(cases), describe_shape);
}

/* Evaluates the top operator's expressions on a row of NULLs, except for a 0 in the last column. */
static void describe_failure(const PlanNode *plan, Buf *out)
{
    while (plan->kind == PLAN_AGGREGATE)
        plan = plan->inputs[0];
    Value null = VALUE_NULL;
    Value zero = value_int(0);
    Value *columns[] = { &null, &zero };
    Arena arena = { 0 };
    Delta row = { .columns = columns, .count = 1 };
    Eval eval = { .arena = &arena, .input = &row };
    if (plan->kind == PLAN_FILTER)
        expr_eval(&eval, plan->condition);
    for (size_t i = 0; plan->kind == PLAN_PROJECT && i < plan->schema.count; i++)
        expr_eval(&eval, plan->exprs[i]);
    buf_put_str(out, eval.failures && eval.failures[0] ? "fails" : "passes");
    arena_free(&arena);
}

static void a_discarded_row_cannot_fail(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "SELECT * FROM visits WHERE 1 / visitor > 0", "fails" },
        { "SELECT * FROM visits WHERE 1 / visitor > 0 AND visitor <> 0", "passes" },
        { "SELECT * FROM visits WHERE page = 'a' AND 1 / visitor > 0", "passes" },
        { "SELECT * FROM (SELECT * FROM visits WHERE page LIKE 'a') s WHERE 1 / visitor > 0",
          "passes" },
        { "SELECT sum(1 / visitor) FILTER (WHERE page IS NULL) FROM visits", "fails" },
        { "SELECT sum(1 / visitor) FILTER (WHERE page = 'a') FROM visits", "passes" },
    };
    check(cases, COUNT_OF(cases), describe_failure);
}

static void explain_shows_columns_keys_and_state(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "SELECT page, count(DISTINCT visitor) AS n, max(visitor) FROM visits GROUP BY page",
          "Aggregate by page\n"
          "  page text\n"
          "  n bigint not null = count(DISTINCT visitor)\n"
          "  max integer = max(visitor)\n"
          "  key: (page)\n"
          "  state: a row count for each group\n"
          "  state: an accumulator and the distinct inputs of n\n"
          "  state: the ordered inputs of max\n"
          "  -> Scan visits\n"
          "       page text\n"
          "       visitor integer\n"
          "       key: none\n"
          "       state: the source's mirror, shared with other tables\n" },
    };
    check(cases, COUNT_OF(cases), plan_explain);
}

static void explain_tells_columns_of_one_name_apart(void **state)
{
    (void)state;
    Buf first = { 0 };
    Buf second = { 0 };
    describe_query("SELECT min(id) - min(customer) + min(id) FROM orders", plan_explain, &first);
    describe_query("SELECT min(id) - min(customer) + min(customer) FROM orders", plan_explain,
                   &second);
    assert_string_not_equal(buf_str(&first), buf_str(&second));
    buf_free(&first);
    buf_free(&second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_follow_the_rows),
        cmocka_unit_test(whatever_can_merge_values_loses_the_key),
        cmocka_unit_test(nullability_is_narrowed_only_when_certain),
        cmocka_unit_test(nothing_unused_is_computed),
        cmocka_unit_test(filters_sink_as_far_as_is_safe),
        cmocka_unit_test(a_discarded_row_cannot_fail),
        cmocka_unit_test(explain_shows_columns_keys_and_state),
        cmocka_unit_test(explain_tells_columns_of_one_name_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
