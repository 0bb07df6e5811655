/*
 * Tests that each Fold gives PostgreSQL's result for the inputs present, whatever was added and
 * retracted before.
 */
#include <math.h>
#include <stdlib.h>

#include "expr_samples.h"
#include "freshet/expr/aggregate.h"
#include "freshet/expr/function.h"
#include "support/oracle.h"
#include "support/random.h"

enum { ROUNDS = 100, MAX_SAMPLES = 32 };

/* PostgreSQL rounds a float sum at each step, so these are chosen to add up exactly. */
static const char *const *const floats = SAMPLES("0", "-0", "-0", "1", "-1.5", "0.125", "1000",
                                                 "-4096.25", "NaN", "Infinity", "-Infinity");

/*
 * No partial sum of these overflows. In PostgreSQL, such an overflow would depend on the order of
 * the inputs.
 */
static const char *const *const intervals =
    SAMPLES("0", "1 day", "-1 mon", "1 mon -1 day 01:02:03.456789", "-13 mons -3 days -25:30:00.5",
            "0.000001 s", "1234 years 11 mons 29 days");

typedef struct Trial {
    const Aggregate *aggregate;
    TypeId type;
    const char *const *literals;
    size_t count;
    Value values[MAX_SAMPLES];
    int64_t present[MAX_SAMPLES];
    void *accumulator;
    Arena arena;
    Random random;
} Trial;

static size_t pick(Trial *t, size_t choices)
{
    return random_below(&t->random, choices);
}

/* Returns the index of the second argument that is always paired with this first argument. */
static size_t partner(const Trial *t, size_t index)
{
    return (index * 2 + 1) % t->count;
}

static void apply(Trial *t, size_t index, int64_t weight)
{
    t->present[index] += weight;
    Value args[] = { t->values[index], t->values[partner(t, index)] };
    if (weight)
        t->aggregate->fold->add(t->accumulator, args, weight, &t->arena);
}

static void save_and_load(Trial *t)
{
    const Fold *fold = t->aggregate->fold;
    Buf saved = { 0 };
    fold->save(t->accumulator, &saved);
    Bytes in = buf_bytes(&saved);
    t->accumulator = arena_zalloc(&t->arena, fold->size);
    fold->load(t->accumulator, &in, &t->arena);
    assert_int_equal(in.len, 0);
    buf_free(&saved);
}

/* Retracts often enough that groups stay small, and are sometimes empty. */
static void change(Trial *t)
{
    for (size_t n = pick(t, 4); n > 0; n--) {
        apply(t, pick(t, t->count), (int64_t)pick(t, 3) + 1);
        if (pick(t, 4) == 0)
            save_and_load(t);
    }
    for (size_t i = 0; i < t->count; i++) {
        if (pick(t, 3) == 0)
            apply(t, i, pick(t, 4) ? -t->present[i] : -(t->present[i] / 2));
    }
}

static void put_inputs(const Trial *t, bool partners, Buf *query)
{
    const char *separator = "";
    buf_put_str(query, "ARRAY[");
    for (size_t i = 0; i < t->count; i++) {
        for (int64_t n = 0; n < t->present[i]; n++, separator = ",")
            buf_printf(query, "%s'%s'", separator, t->literals[partners ? partner(t, i) : i]);
    }
    buf_printf(query, "]::%s[]", type_name(t->type));
}

/* PostgreSQL rounds a float variance at each step, so it is only near the exact one. */
static bool is_near(const Aggregate *aggregate, Value got, const char *want)
{
    if (aggregate->result != TYPE_FLOAT8 || got.null || !want ||
        strcmp(aggregate->name, "sum") == 0 || strcmp(aggregate->name, "avg") == 0)
        return false;
    return fabs(got.f - strtod(want, NULL)) <= 1e-9 * MAX(fabs(got.f), 1);
}

static void check(Trial *t, Oracle *oracle)
{
    static const char *const arguments[] = { "*", "x", "x, y" };
    const Aggregate *aggregate = t->aggregate;
    Buf query = { 0 };
    buf_printf(&query, "SELECT %s(%s) FROM unnest(", aggregate->name,
               arguments[aggregate->arg_count]);
    put_inputs(t, false, &query);
    buf_put_str(&query, ", ");
    put_inputs(t, true, &query);
    buf_put_str(&query, ") t(x, y)");
    Answer want = oracle_run(oracle, buf_str(&query), NULL, 0);

    Value value;
    Error err = { 0 };
    Buf got = { 0 };
    assert_true(aggregate->fold->finish(t->accumulator, &t->arena, &value, &err));
    assert_false(value.null && aggregate->never_null);
    if (!value.null)
        value_format(type_of(aggregate->result), value, NULL, &got);
    Answer answer = { .text = value.null ? NULL : buf_str(&got) };
    assert_true(is_near(aggregate, value, want.text) ||
                answers_agree(answer, want, "%s", buf_str(&query)));
    buf_free(&got);
    buf_free(&query);
}

static void run_trial(const Aggregate *aggregate, Oracle *oracle)
{
    static const char *const amounts[] = { "0", "0.01", "-0.07", "1234.56", "-900000000000000.01",
                                           NULL };
    TypeId type = aggregate->never_null ? TYPE_INT4 : aggregate->args[0];
    Trial t = { .aggregate = aggregate, .type = type, .random = { 1 } };
    t.literals = type == TYPE_FLOAT4 || type == TYPE_FLOAT8 ? floats
                 : type == TYPE_MONEY                       ? amounts
                 : type == TYPE_INTERVAL                    ? intervals
                                                            : samples[type];
    Error err = { 0 };
    for (; t.literals[t.count]; t.count++)
        assert_true(value_parse(type_of(type), bytes_str(t.literals[t.count]), NULL, &t.arena,
                                &t.values[t.count], &err));
    t.accumulator = arena_zalloc(&t.arena, aggregate->fold->size);
    for (int round = 0; round < (type == TYPE_NUMERIC ? 4 * ROUNDS : ROUNDS); round++) {
        check(&t, oracle);
        change(&t);
    }
    arena_free(&t.arena);
}

static void test_folds(void **state)
{
    Oracle *oracle = *state;
    const Aggregate *aggregate;
    for (size_t i = 0; (aggregate = aggregate_at(i)); i++) {
        if (aggregate->kind == AGGREGATE_FOLD)
            run_trial(aggregate, oracle);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_folds) };
    return cmocka_run_group_tests(tests, oracle_setup, oracle_teardown);
}
