/*
 * Tests that Freshet reports an error where PostgreSQL's time and template functions wrap around or
 * print nonsense.
 */
#include "freshet/expr/eval.h"
#include "support/unit.h"

static const Expr *literal(ExprContext *cx, TypeId type, const char *text)
{
    const Expr *quoted = expr_const(cx, type_of(TYPE_UNKNOWN), value_of_bytes(bytes_str(text)));
    return expr_cast(cx, quoted, type_of(type), CAST_EXPLICIT);
}

/* The second argument is a template, or else of the same type as the first. */
static void assert_fails(const char *name, TypeId type, const char *first, const char *second,
                         const char *message)
{
    Arena arena = { 0 };
    Error err = { 0 };
    ExprContext cx = { .arena = &arena, .err = &err };
    bool has_template = strncmp(name, "to_", 3) == 0;
    const Expr *args[] = { literal(&cx, type, first),
                           literal(&cx, has_template ? TYPE_TEXT : type, second) };
    const Expr *call = expr_function_named(&cx, name, args, (const char *[]){ NULL, NULL }, 2);
    assert_non_null(call);
    Eval eval = { .arena = &arena, .input = &(Delta){ .count = 1 } };
    expr_eval(&eval, call);
    assert_string_equal(eval.failures ? eval.failures[0] : "no failure", message);
    arena_free(&arena);
}

static void overflow_is_reported(void **state)
{
    (void)state;
    assert_fails("make_interval", TYPE_INT4, "178956970", "8", "interval out of range");
    assert_fails("to_char", TYPE_INT4, "214748365", "9999999999V9", "integer out of range");
}

static void senseless_templates_are_refused(void **state)
{
    (void)state;
    assert_fails("to_char", TYPE_INTERVAL, "1 day", "IW",
                 "\"IW\" is not supported for an interval value");
    assert_fails("to_char", TYPE_INTERVAL, "1 day", "J",
                 "\"J\" is not supported for an interval value");
    assert_fails("to_char", TYPE_INT4, "4", "RN9", "\"RN\" together with \"9\" is not supported");

    char nines[1002] = { 0 };
    memset(nines, '9', sizeof nines - 1);
    assert_fails("to_number", TYPE_TEXT, "1", nines, "to_number can read at most 1000 digits");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overflow_is_reported),
        cmocka_unit_test(senseless_templates_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
