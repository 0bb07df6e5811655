/* Tests how joins are ordered and find their matches, and what is inferred about their rows. */
#include "support/unit.h"
#include "unit/sql/sources.h"

typedef struct Case {
    const char *query;
    const char *expected;
} Case;

typedef void Describe(const PlanNode *plan, Buf *out);

static void check(const Case *cases, size_t count, Describe *describe)
{
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        Arena arena = { 0 };
        Error err = { 0 };
        Buf actual = { 0 };
        const PlanNode *plan = plan_over_sources(&arena, cases[i].query, &err);
        if (plan)
            describe(plan, &actual);
        else
            buf_put_str(&actual, err.sqlstate);
        if (strcmp(buf_str(&actual), cases[i].expected) != 0) {
            print_error("%s\n  expected: %s\n  actual:   %s\n", cases[i].query, cases[i].expected,
                        buf_str(&actual));
            wrong++;
        }
        buf_free(&actual);
        error_clear(&err);
        arena_free(&arena);
    }
    assert_int_equal(wrong, 0);
}

/*
 * Prints a join as its kind, with = for each key, < for a range and ? for a residual. Prints a
 * filter as ' after its input.
 */
static void describe_tree(const PlanNode *plan, Buf *out)
{
    static const char *const kinds[] = {
        [JOIN_INNER] = "join", [JOIN_LEFT] = "left", [JOIN_FULL] = "full"
    };
    if (plan->kind == PLAN_SCAN) {
        buf_put_str(out, plan->source->name.name);
    } else if (plan->kind == PLAN_JOIN) {
        const Join *join = plan->join;
        buf_put_byte(out, '(');
        describe_tree(plan->inputs[0], out);
        buf_printf(out, " %s%.*s%s%s ", kinds[join->kind], (int)join->key_count,
                   "====", join->ranges[0].order ? "<" : "", join->residual ? "?" : "");
        describe_tree(plan->inputs[1], out);
        buf_put_byte(out, ')');
    } else {
        describe_tree(plan->inputs[0], out);
        buf_put_str(out, plan->kind == PLAN_FILTER ? "'" : "");
    }
}

static void connected_queries_form_no_cross_product(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "SELECT 1 FROM orders, stock", "(orders join stock)" },
        { "SELECT 1 FROM orders, stock, visits WHERE visitor = customer AND visitor = units",
          "((orders join= visits) join= stock)" },
        { "SELECT 1 FROM (SELECT customer, units FROM orders, stock) s JOIN visits "
          "ON visitor = customer AND visitor = units",
          "((orders join= visits) join= stock)" },
        { "SELECT 1 FROM (SELECT customer + 1 AS c, units FROM orders, stock) s JOIN visits "
          "ON visitor = c AND visitor = units",
          "((orders join= visits) join= stock)" },
        { "SELECT 1 FROM visits JOIN (SELECT customer + units AS c FROM orders, stock "
          "WHERE id = depot) s ON visitor = c",
          "(visits join= (orders join= stock))" },
        { "SELECT 1 FROM orders, stock, visits WHERE visitor < customer AND visitor = units",
          "(orders join<? (stock join= visits))" },
        { "SELECT 1 FROM orders, stock WHERE (id = units AND paid) OR (units = id AND depot = 1)",
          "(orders join=? stock)" },
        { "SELECT 1 FROM orders, stock WHERE (id = units AND paid) OR depot = 1",
          "(orders join? stock)" },
        { "SELECT 1 FROM orders, stock WHERE id + 1 = units AND region IS NOT DISTINCT FROM item",
          "(orders join== stock)" },
        { "SELECT 1 FROM orders, sales.leads WHERE due = met", "(orders join= leads)" },
        { "SELECT 1 FROM orders JOIN stock ON units BETWEEN id AND customer",
          "(orders join<? stock)" },
        { "SELECT 1 FROM orders JOIN stock ON hg_id_encoding_int4(region, 'm') = units",
          "(orders join= stock)" },
        { "SELECT 1 FROM orders JOIN stock ON id = units AND "
          "hg_id_encoding_int4(region || item, 'm') > 0",
          "(orders join= stock)'" },
        { "SELECT 1 FROM orders LEFT JOIN stock ON hg_id_encoding_int4(region, 'm') = units",
          SQLSTATE_FEATURE_NOT_SUPPORTED },
    };
    check(cases, COUNT_OF(cases), describe_tree);
}

static void lookups_go_first_from_the_outside_in(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "SELECT 1 FROM visits, orders o, notes n WHERE visitor = o.id AND customer = n.id",
          "(visits join= (orders join= notes))" },
        { "SELECT 1 FROM stock, visits, orders WHERE units = visitor AND visitor = id",
          "(stock join= (visits join= orders))" },
        /* A cycle, as in TPC-H's fifth query: the two dimensions must not meet directly. */
        { "SELECT 1 FROM orders o, sales.leads, visits WHERE name = region AND visitor = o.id "
          "AND page::timestamp = met",
          "((orders join= visits) join== leads)" },
    };
    check(cases, COUNT_OF(cases), describe_tree);
}

#define LEFT "SELECT 1 FROM orders LEFT JOIN stock ON id = depot "
#define FULL "SELECT paid FROM orders FULL JOIN stock ON id = depot "

static void filters_sink_and_reduce_outer_joins(void **state)
{
    (void)state;
    static const Case cases[] = {
        { LEFT "WHERE paid", "(orders' left= stock)" },
        { LEFT "AND paid", "(orders left=? stock)" },
        { LEFT "AND units > 0", "(orders left= stock')" },
        { LEFT "WHERE units > 0", "(orders join= stock')" },
        { LEFT "WHERE units IS NULL", "(orders left= stock)'" },
        { LEFT "JOIN visits ON visitor = units", "((orders join= stock) join= visits)" },
        { LEFT "LEFT JOIN visits ON visitor = units", "((orders left= stock) left= visits)" },
        { FULL "AND units > 0", "(orders full=? stock)" },
        { FULL "WHERE paid", "(orders' left= stock)" },
        { FULL "WHERE units > 0", "(stock' left= orders)" },
        { FULL "WHERE units > quantity", "(orders join=<? stock)" },
        { FULL "WHERE paid OR units > 0", "(orders full= stock)'" },
    };
    check(cases, COUNT_OF(cases), describe_tree);
}

/* The best key, then for each column n if it can be NULL and - if not. */
static void describe_rows(const PlanNode *plan, Buf *out)
{
    buf_put_str(out, plan->key_count ? "" : "none ");
    for (size_t i = 0; plan->key_count && i < plan->keys[0].count; i++)
        buf_printf(out, "%s ", plan->schema.columns[plan->keys[0].columns[i]].name);
    for (size_t i = 0; i < plan->schema.count; i++)
        buf_put_byte(out, plan->schema.columns[i].nullable ? 'n' : '-');
}

static void keys_and_nulls_allow_for_padding(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "SELECT depot, item, units FROM stock JOIN orders ON id = units", "depot item ---" },
        { "SELECT depot, item, units FROM orders JOIN stock ON id = units", "depot item ---" },
        { "SELECT depot, item, id FROM stock LEFT JOIN orders ON id = units", "depot item --n" },
        { "SELECT depot, item FROM orders LEFT JOIN stock ON id = units", "none nn" },
        { "SELECT id, item FROM orders LEFT JOIN stock ON id = depot", "id item -n" },
        { "SELECT id, item FROM orders FULL JOIN stock ON id = depot", "none nn" },
        { "SELECT id, depot, item FROM orders FULL JOIN stock ON id = depot", "id depot item nnn" },
        { "SELECT id FROM orders JOIN visits ON visitor = id", "none -" },
        { "SELECT id FROM orders JOIN sales.leads ON met = seen", "none -" },
        { "SELECT id FROM orders JOIN stock ON depot = score AND item = region", "none -" },
        { "SELECT region, page FROM (SELECT DISTINCT region FROM orders) a "
          "FULL JOIN (SELECT DISTINCT page FROM visits) b ON region = page",
          "none nn" },
    };
    check(cases, COUNT_OF(cases), describe_rows);
}

static void describe_state(const PlanNode *plan, Buf *out)
{
    while (plan->kind != PLAN_JOIN)
        plan = plan->inputs[0];
    for (size_t i = 0; i < plan->join->pair.count; i++) {
        if (plan->join->stored[i])
            buf_printf(out, "%s ", plan->join->pair.columns[i].name);
    }
}

static void only_needed_columns_are_stored(void **state)
{
    (void)state;
    static const Case cases[] = {
        { "SELECT count(*) FROM orders JOIN stock ON id = depot WHERE paid", "" },
        { "SELECT region FROM orders JOIN stock ON id = depot AND price < units",
          "price region units " },
    };
    check(cases, COUNT_OF(cases), describe_state);
}

static const char *comma_joined(Arena *arena, int count)
{
    const char *query = "SELECT 1 FROM visits";
    for (int i = 0; i < count; i++)
        query = arena_printf(arena, "%s, visits v%d", query, i);
    return query;
}

static void the_number_of_joins_is_limited(void **state)
{
    (void)state;
    Arena arena = { 0 };
    Error err = { 0 };
    assert_non_null(plan_over_sources(&arena, comma_joined(&arena, 100), &err));
    assert_null(plan_over_sources(&arena, comma_joined(&arena, 101), &err));
    assert_string_equal(err.sqlstate, SQLSTATE_TOO_COMPLEX);
    error_clear(&err);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(connected_queries_form_no_cross_product),
        cmocka_unit_test(lookups_go_first_from_the_outside_in),
        cmocka_unit_test(filters_sink_and_reduce_outer_joins),
        cmocka_unit_test(keys_and_nulls_allow_for_padding),
        cmocka_unit_test(only_needed_columns_are_stored),
        cmocka_unit_test(the_number_of_joins_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
