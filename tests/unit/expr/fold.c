/*
 * Tests that float sums are exact and rounded once. PostgreSQL's are not, so the processor's own
 * addition gives the expected results.
 */
#include <float.h>
#include <math.h>

#include "freshet/expr/aggregate.h"
#include "support/random.h"
#include "support/unit.h"

typedef struct Sum {
    Arena arena;
    const Fold *fold;
    void *accumulator;
} Sum;

static Sum sum_open(const char *name, TypeId type)
{
    Sum sum = { 0 };
    ExprContext cx = { .arena = &sum.arena };
    const Expr *arg = expr_column(&cx, 0, type_of(type), false);
    sum.fold = aggregate_resolve(&cx, name, &arg, 1)->fold;
    sum.accumulator = arena_zalloc(&sum.arena, sum.fold->size);
    return sum;
}

static void sum_add(Sum *sum, double f, int64_t weight)
{
    sum->fold->add(sum->accumulator, (Value[]){ value_float(f) }, weight, &sum->arena);
}

/* Saves the accumulator and loads it again. Returns the size of the saved form. */
static size_t sum_reload(Sum *sum)
{
    Buf saved = { 0 };
    sum->fold->save(sum->accumulator, &saved);
    size_t size = saved.len;
    Bytes in = buf_bytes(&saved);
    sum->accumulator = arena_zalloc(&sum->arena, sum->fold->size);
    sum->fold->load(sum->accumulator, &in, &sum->arena);
    buf_free(&saved);
    return size;
}

/* An infinite `expected` means that the sum must fail with an overflow. */
static void assert_result(Sum *sum, double expected)
{
    Value result;
    Error err = { 0 };
    if (sum->fold->finish(sum->accumulator, &sum->arena, &result, &err)) {
        assert_true(isfinite(expected));
        assert_int_equal(result.i, value_float(expected).i);
    } else {
        assert_true(isinf(expected) && error_is(&err, SQLSTATE_NUMERIC_OUT_OF_RANGE));
    }
    error_clear(&err);
}

static double random_double(Random *random, int exponent)
{
    return ldexp((double)random_signed(random, 54), MIN(exponent, DBL_MAX_EXP - 54));
}

/* One addition by the processor is exact and rounded once too. */
static void test_two_inputs_add_as_the_processor_does(void **state)
{
    (void)state;
    Random random = { 1 };
    for (int round = 0; round < 20000; round++) {
        bool real = round % 2;
        int exponent =
            real ? random_between(&random, -160, 10) : random_between(&random, -1100, 990);
        double a = random_double(&random, exponent);
        double b = random_double(&random, exponent + random_between(&random, -60, 60));
        double passing = random_double(&random, random_between(&random, -1100, 990));
        int64_t weight = random_signed(&random, 50);
        Sum sum = sum_open("sum", real ? TYPE_FLOAT4 : TYPE_FLOAT8);
        sum_add(&sum, real ? (float)a : a, 1);
        sum_add(&sum, passing, weight);
        if (random_one_in(&random, 2))
            sum_reload(&sum);
        sum_add(&sum, real ? (float)b : b, 1);
        sum_add(&sum, passing, -weight);
        assert_result(&sum, real ? (float)a + (float)b : a + b);
        arena_free(&sum.arena);
    }
}

static void test_a_distant_bit_breaks_a_tie(void **state)
{
    (void)state;
    Sum sum = sum_open("sum", TYPE_FLOAT8);
    sum_add(&sum, 0x1p53, 1);
    sum_add(&sum, 1, 1);
    assert_result(&sum, 0x1p53);
    sum_add(&sum, DBL_TRUE_MIN, 1);
    assert_result(&sum, 0x1p53 + 2);
    arena_free(&sum.arena);
}

static void test_an_overflow_leaves_no_trace(void **state)
{
    (void)state;
    Sum sum = sum_open("sum", TYPE_FLOAT8);
    sum_add(&sum, 0.1, 1);
    size_t size = sum_reload(&sum);
    assert_in_range(size, 1, 13);
    sum_add(&sum, DBL_MAX, 2);
    assert_result(&sum, INFINITY);
    sum_add(&sum, DBL_MAX, -2);
    assert_result(&sum, 0.1);
    assert_int_equal(sum_reload(&sum), size);
    arena_free(&sum.arena);
}

static void test_an_average_cannot_overflow(void **state)
{
    (void)state;
    Sum sum = sum_open("avg", TYPE_FLOAT8);
    sum_add(&sum, DBL_MAX, 4);
    assert_result(&sum, DBL_MAX);
    arena_free(&sum.arena);
}

static void test_a_list_too_long_for_a_value_is_refused(void **state)
{
    (void)state;
    const Type types[] = { type_of(TYPE_TEXT), type_of(TYPE_TEXT) };
    Value text = value_of_bytes(bytes_str("0123456789abcdef"));
    const int64_t weights[] = { (1 << 26) + 1, INT64_MAX };
    const Aggregate *aggregate;
    for (size_t i = 0; (aggregate = aggregate_at(i)); i++) {
        for (size_t w = 0; aggregate->kind == AGGREGATE_LIST && w < COUNT_OF(weights); w++) {
            AggregateInput input = { { text, text }, weights[w] };
            AggregateInputList in = { .types = types, .inputs = &input, .count = 1 };
            Error err = { 0 };
            assert_false(aggregate->collect(&in, &(Value){ 0 }, &err));
            assert_true(error_is(&err, SQLSTATE_LIMIT_EXCEEDED));
            error_clear(&err);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_two_inputs_add_as_the_processor_does),
        cmocka_unit_test(test_a_distant_bit_breaks_a_tie),
        cmocka_unit_test(test_an_overflow_leaves_no_trace),
        cmocka_unit_test(test_an_average_cannot_overflow),
        cmocka_unit_test(test_a_list_too_long_for_a_value_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
