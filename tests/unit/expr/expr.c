/*
 * Tests what cannot be compared with PostgreSQL: constant folding, failing rows, nullability,
 * limits, and the equality and printing of expressions.
 */
#include "freshet/expr/eval.h"
#include "freshet/types/numeric.h"
#include "support/unit.h"

typedef struct Fixture {
    Arena arena;
    Error err;
    ExprContext context;
} Fixture;

static ExprContext *context_of(void **state)
{
    return &((Fixture *)*state)->context;
}

static const Expr *integer(ExprContext *cx, int64_t i)
{
    return expr_const(cx, type_of(TYPE_INT4), value_int(i));
}

static const Expr *literal(ExprContext *cx, const char *text)
{
    return expr_const(cx, type_of(TYPE_UNKNOWN), value_of_bytes(bytes_str(text)));
}

static const Expr *column(ExprContext *cx, size_t place, bool nullable)
{
    return expr_column(cx, place, type_of(TYPE_INT4), nullable);
}

/* An evaluation over one column that holds 0, 1, 2 and NULL. */
static Eval over_four_rows(ExprContext *cx)
{
    Delta *delta = ARENA_NEW(cx->arena, Delta, 1);
    *delta = delta_new(cx->arena, 1, 4);
    for (int i = 0; i < 4; i++)
        delta_append(delta, (Value[]){ i < 3 ? value_int(i) : VALUE_NULL }, 1);
    return (Eval){ .arena = cx->arena, .input = delta };
}

static void test_constants_fold(void **state)
{
    ExprContext *cx = context_of(state);
    const Expr *sum = expr_operator(cx, "+", integer(cx, 40), literal(cx, "2"));
    assert_true(expr_equal(sum, integer(cx, 42)));
    assert_false(sum->nullable);
}

static void test_a_failing_constant_fails_only_where_it_is_reached(void **state)
{
    ExprContext *cx = context_of(state);
    const Expr *bad = expr_operator(cx, "/", integer(cx, 1), integer(cx, 0));
    assert_int_equal(bad->kind, EXPR_CALL);
    const Expr *never =
        expr_case(cx, (const Expr *[]){ literal(cx, "no"), bad, integer(cx, 7) }, 3);
    assert_true(expr_equal(never, integer(cx, 7)));
    assert_false(error_is_set(cx->err));

    const Expr *is_one = expr_operator(cx, "=", column(cx, 0, true), integer(cx, 1));
    Eval eval = over_four_rows(cx);
    Value *values = expr_eval(&eval, expr_case(cx, (const Expr *[]){ is_one, bad, never }, 3));
    assert_string_equal(eval.failures[1], "division by zero");
    for (size_t row = 0; row < 4; row += row ? 1 : 2) {
        assert_null(eval.failures[row]);
        assert_int_equal(values[row].i, 7);
    }
}

static void test_a_bad_literal_fails_at_once(void **state)
{
    ExprContext *cx = context_of(state);
    assert_null(expr_cast(cx, literal(cx, "x"), type_of(TYPE_INT4), CAST_EXPLICIT));
    assert_true(error_is(cx->err, SQLSTATE_INVALID_TEXT));
}

static void test_guards_protect_and_the_first_failure_stays(void **state)
{
    ExprContext *cx = context_of(state);
    const Expr *x = column(cx, 0, true);
    const Expr *quotient = expr_operator(cx, "/", integer(cx, 2), x);
    const Expr *risky = expr_operator(cx, "=", quotient, integer(cx, 1));
    const Expr *is_zero = expr_operator(cx, "=", x, integer(cx, 0));
    Eval eval = over_four_rows(cx);
    expr_eval(&eval, expr_logic(cx, EXPR_OR, (const Expr *[]){ is_zero, risky }, 2));
    expr_eval(&eval, expr_logic(cx, EXPR_AND, (const Expr *[]){ expr_not(cx, is_zero), risky }, 2));
    expr_eval(&eval, expr_coalesce(cx, (const Expr *[]){ x, quotient }, 2));
    assert_null(eval.failures);

    assert_int_equal(expr_eval(&eval, quotient)[1].i, 2);
    expr_eval(&eval, expr_operator(cx, "-", x, integer(cx, INT32_MIN)));
    assert_string_equal(eval.failures[0], "division by zero");
    assert_string_equal(eval.failures[1], "integer out of range");
    assert_null(eval.failures[3]);
}

static void test_nullability(void **state)
{
    ExprContext *cx = context_of(state);
    const Expr *maybe = column(cx, 0, true);
    const Expr *sure = column(cx, 1, false);
    const Expr *both[] = { maybe, sure };
    const Expr *unsure = expr_operator(cx, "<", maybe, sure);
    assert_true(unsure->nullable);
    assert_false(expr_with_args(cx, unsure, (const Expr *[]){ sure, sure })->nullable);
    assert_false(expr_coalesce(cx, both, 2)->nullable);
    assert_false(expr_greatest(cx, both, 2)->nullable);
    assert_false(expr_is_distinct(cx, maybe, maybe)->nullable);
    assert_false(expr_case(cx, (const Expr *[]){ unsure, sure, sure }, 3)->nullable);
    assert_true(expr_case(cx, (const Expr *[]){ unsure, sure, maybe }, 3)->nullable);
    assert_true(expr_nullif(cx, sure, sure)->nullable);
}

static void test_a_long_list_is_one_operation(void **state)
{
    enum { ITEMS = 2 * EXPR_MAX_OPERATIONS };
    ExprContext *cx = context_of(state);
    const Expr **items = ARENA_NEW(cx->arena, const Expr *, ITEMS);
    for (int i = 0; i < ITEMS; i++)
        items[i] = integer(cx, 2 * (ITEMS - i));
    const Expr *in = expr_in_list(cx, column(cx, 0, true), items, ITEMS);
    assert_int_equal(in->operations, 1);
    Eval eval = over_four_rows(cx);
    Value *values = expr_eval(&eval, in);
    assert_true(!values[0].i && !values[1].i && values[2].i && values[3].null);
}

static void test_doubling_by_shared_subtrees_is_refused(void **state)
{
    ExprContext *cx = context_of(state);
    const Expr *sum = column(cx, 0, true);
    for (int depth = 0; sum && depth < 64; depth++)
        sum = expr_operator(cx, "+", sum, sum);
    assert_null(sum);
    assert_true(error_is(cx->err, SQLSTATE_LIMIT_EXCEEDED));
}

static void test_like_does_not_backtrack_exponentially(void **state)
{
    ExprContext *cx = context_of(state);
    char text[1001] = { 0 };
    char pattern[202] = { 0 };
    memset(text, 'a', sizeof text - 1);
    for (size_t i = 0; i < 200; i++)
        pattern[i] = i % 2 ? 'a' : '%';
    assert_true(expr_operator(cx, "~~", literal(cx, text), literal(cx, pattern))->value.i);
    pattern[200] = 'b';
    assert_false(expr_operator(cx, "~~", literal(cx, text), literal(cx, pattern))->value.i);
}

static void test_ilike_with_a_constant_pattern(void **state)
{
    ExprContext *cx = context_of(state);
    assert_true(expr_operator(cx, "~~*", literal(cx, "Zoé"), literal(cx, "z_É"))->value.i);
    assert_false(expr_operator(cx, "~~", literal(cx, "zoé"), literal(cx, "Z%"))->value.i);
}

static void test_date_trunc_with_a_constant_unit_and_zone(void **state)
{
    ExprContext *cx = context_of(state);
    Type type = type_of(TYPE_TIMESTAMPTZ);
    const Expr *args[] = { literal(cx, "Day"),
                           expr_cast(cx, literal(cx, "2024-03-10 20:00+00"), type, CAST_EXPLICIT),
                           literal(cx, "Asia/Kolkata") };
    assert_true(expr_equal(expr_function(cx, "date_trunc", args, 3),
                           expr_cast(cx, literal(cx, "2024-03-10 18:30+00"), type, CAST_EXPLICIT)));
}

static void test_errors_help(void **state)
{
    ExprContext *cx = context_of(state);
    const Expr *x = column(cx, 0, true);
    assert_null(expr_function(cx, "lenght", &x, 1));
    assert_string_equal(cx->err->message, "function lenght(integer) does not exist");
    assert_string_equal(cx->err->hint, "Did you mean \"length\"?");
    assert_null(expr_function(cx, "length", &x, 1));
    assert_non_null(strstr(cx->err->hint, "explicit type casts"));
}

static void test_equality_tells_representations_apart(void **state)
{
    ExprContext *cx = context_of(state);
    const Expr *one = expr_const(cx, type_of(TYPE_NUMERIC), numeric_small(1, 0));
    assert_false(expr_equal(one, expr_const(cx, one->type, numeric_small(10, 1))));
    assert_false(expr_equal(one, expr_const(cx, one->type, numeric_small(1, 1))));
    assert_true(expr_equal(literal(cx, ""), literal(cx, arena_strdup(cx->arena, ""))));
    assert_false(expr_equal(column(cx, 0, true), column(cx, 1, true)));
}

static void test_format(void **state)
{
    ExprContext *cx = context_of(state);
    Schema schema = { (Column[]){ { .name = "x" }, { .name = "Y" }, { .name = "x" } }, 3 };
    const Expr *x = column(cx, 0, true);
    const Expr *in = expr_in_list(cx, x, (const Expr *[]){ integer(cx, 1), integer(cx, -2) }, 2);
    const Expr *args[] = { expr_not(cx, in),
                           expr_operator(cx, "||", column(cx, 1, true), literal(cx, "it's")),
                           expr_is_null(cx, column(cx, 2, true)), literal(cx, "a"),
                           literal(cx, "") };
    Buf text = { 0 };
    expr_format(expr_case(cx, args, 5), &schema, &text);
    assert_string_equal(buf_str(&text), "CASE WHEN (NOT (x IN (1, '-2'::integer))) "
                                        "THEN (\"Y\"::text || 'it''s'::text) "
                                        "WHEN (x$3 IS NULL) THEN 'a'::text ELSE ''::text END");
    buf_free(&text);
}

static int set_up(void **state)
{
    Fixture *f = *state = test_calloc(1, sizeof *f);
    f->context = (ExprContext){ .arena = &f->arena, .err = &f->err };
    return 0;
}

static int tear_down(void **state)
{
    Fixture *f = *state;
    error_clear(&f->err);
    arena_free(&f->arena);
    test_free(f);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_constants_fold),
        TEST(test_a_failing_constant_fails_only_where_it_is_reached),
        TEST(test_a_bad_literal_fails_at_once),
        TEST(test_guards_protect_and_the_first_failure_stays),
        TEST(test_nullability),
        TEST(test_a_long_list_is_one_operation),
        TEST(test_doubling_by_shared_subtrees_is_refused),
        TEST(test_like_does_not_backtrack_exponentially),
        TEST(test_ilike_with_a_constant_pattern),
        TEST(test_date_trunc_with_a_constant_unit_and_zone),
        TEST(test_errors_help),
        TEST(test_equality_tells_representations_apart),
        TEST(test_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
