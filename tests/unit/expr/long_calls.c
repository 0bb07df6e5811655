/* Tests that a single slow call asks the watch, and that large results are made in slices. */
#include "freshet/expr/eval.h"
#include "support/unit.h"

typedef struct CountingWatch {
    EvalWatch watch;
    int calls;
} CountingWatch;

enum { CALLS_BEFORE_STOP = 5 };

static bool count_call(EvalWatch *watch)
{
    return ++((CountingWatch *)watch)->calls < CALLS_BEFORE_STOP;
}

/* Returns a constant: `before`, then `unit` many times, and then `after`. */
static const Expr *long_literal(ExprContext *cx, TypeId type, const char *before, const char *unit,
                                const char *after)
{
    Buf text = { 0 };
    buf_put_str(&text, before);
    for (int i = 0; i < 5000; i++)
        buf_put_str(&text, unit);
    buf_put_str(&text, after);
    Value value = value_of_bytes(arena_copy(cx->arena, buf_bytes(&text)));
    buf_free(&text);
    return expr_cast(cx, expr_const(cx, type_of(TYPE_UNKNOWN), value), type_of(type),
                     CAST_EXPLICIT);
}

/* The first argument becomes a column, so that the call is not folded. */
static void assert_stops(ExprContext *cx, const char *name, const Expr *first, const Expr *second,
                         const Expr *third)
{
    const Expr *args[] = { expr_column(cx, 0, first->type, false), second, third };
    const Expr *call = *name >= 'a' && *name <= 'z' ? expr_function(cx, name, args, third ? 3 : 2)
                                                    : expr_operator(cx, name, args[0], second);
    assert_non_null(call);
    CountingWatch watch = { .watch = { count_call } };
    Value value = first->value;
    Delta input = { .count = 1, .width = 1, .columns = (Value *[]){ &value } };
    Eval eval = { .arena = cx->arena, .input = &input, .watch = &watch.watch };
    expr_eval(&eval, call);
    assert_true(eval.is_stopped);
    assert_int_equal(watch.calls, CALLS_BEFORE_STOP);
}

static void quadratic_calls_can_be_stopped(void **state)
{
    (void)state;
    Arena arena = { 0 };
    Error err = { 0 };
    ExprContext *cx = &(ExprContext){ .arena = &arena, .err = &err };
    const Expr *text = long_literal(cx, TYPE_TEXT, "", "aa", "");
    const Expr *letters = long_literal(cx, TYPE_TEXT, "", "b", "a");
    assert_stops(cx, "~~", text, long_literal(cx, TYPE_TEXT, "%", "a", "b"), NULL);
    const Expr *longer = long_literal(cx, TYPE_TEXT, "", "aaaaaaaaaaaaaaaaaaaa", "");
    const Expr *slow = expr_operator(cx, "~~", longer, long_literal(cx, TYPE_TEXT, "%", "a", "b"));
    assert_int_equal(slow->kind, EXPR_CALL); /* the planner has given up folding it */
    assert_stops(cx, "ltrim", text, letters, NULL);
    assert_stops(cx, "rtrim", text, letters, NULL);
    assert_stops(cx, "translate", text, letters, letters);
    Value pattern = value_of_bytes(bytes_str("(a*)*\\1b"));
    assert_stops(cx, "~", long_literal(cx, TYPE_TEXT, "", "a", "b"),
                 expr_const(cx, type_of(TYPE_TEXT), pattern), NULL);

    const Expr *ones = long_literal(cx, ARRAY_OF(TYPE_INT4), "{", "1,", "2}");
    assert_stops(cx, "@>", ones, long_literal(cx, ARRAY_OF(TYPE_INT4), "{", "2,", "2}"), NULL);
    assert_stops(cx, "&&", ones, long_literal(cx, ARRAY_OF(TYPE_INT4), "{", "3,", "3}"), NULL);

    const Expr *list = long_literal(cx, TYPE_JSONB, "[", "\"a\",", "\"b\"]");
    const Expr *keys = long_literal(cx, ARRAY_OF(TYPE_TEXT), "{", "c,", "c}");
    assert_stops(cx, "@>", list, long_literal(cx, TYPE_JSONB, "[", "\"b\",", "\"b\"]"), NULL);
    assert_stops(cx, "?|", list, keys, NULL);
    assert_stops(cx, "-", list, keys, NULL);
    arena_free(&arena);
}

typedef struct Slices {
    const Expr *expr;
    size_t count, rows_done, most_bytes;
} Slices;

static void check_slice(void *context, Eval *eval, size_t first)
{
    Slices *slices = context;
    const Value *results = expr_eval(eval, slices->expr);
    slices->most_bytes = MAX(slices->most_bytes, eval->arena->size);
    if (eval->is_stopped)
        return;
    assert_int_equal(first, slices->rows_done);
    for (size_t i = 0; i < eval->input->count; i++)
        assert_int_equal(results[i].len, eval->input->columns[0][i].i);
    slices->rows_done += eval->input->count;
    slices->count++;
}

/* Repeats one byte: `length` times in the first 40 rows, and a few times in the rest. */
static Slices repeat_in_slices(int64_t length)
{
    Arena plan = { 0 }, results = { 0 };
    Error err = { 0 };
    ExprContext cx = { .arena = &plan, .err = &err };
    const Expr *args[] = { expr_const(&cx, type_of(TYPE_TEXT), value_of_bytes(bytes_str("x"))),
                           expr_column(&cx, 0, type_of(TYPE_INT4), false) };
    Slices slices = { .expr = expr_function(&cx, "repeat", args, 2) };
    Delta input = delta_new(&plan, 1, DELTA_ROWS);
    for (int64_t row = 0; row < DELTA_ROWS; row++)
        delta_append(&input, (Value[]){ value_int(row < 40 ? length : row) }, 1);
    assert_true(
        eval_in_slices(&(Eval){ .arena = &results, .input = &input }, check_slice, &slices));
    assert_int_equal(slices.rows_done, DELTA_ROWS);
    arena_free(&plan);
    arena_free(&results);
    return slices;
}

static void only_large_results_need_several_slices(void **state)
{
    (void)state;
    assert_int_equal(repeat_in_slices(1000).count, 1);
    Slices large = repeat_in_slices(10 << 20);
    assert_in_range(large.count, 40, 60);
    assert_true(large.most_bytes < 20 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quadratic_calls_can_be_stopped),
        cmocka_unit_test(only_large_results_need_several_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
