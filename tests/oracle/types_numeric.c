/* Compares the arithmetic, rounding and casts of numeric with PostgreSQL. */
#include "freshet/types/numeric.h"
#include "support/literals.h"
#include "support/oracle.h"

static const struct {
    const char *sql;
    bool (*apply)(Value a, Value b, Arena *arena, Value *out, Error *err);
} operators[] = {
    { "SELECT $1::numeric + $2::numeric", numeric_add },
    { "SELECT $1::numeric - $2::numeric", numeric_subtract },
    { "SELECT $1::numeric * $2::numeric", numeric_multiply },
    { "SELECT $1::numeric / $2::numeric", numeric_divide },
    { "SELECT $1::numeric % $2::numeric", numeric_modulo },
};

static Value parsed(Arena *arena, TypeId id, const char *text)
{
    Value value;
    Error err = { 0 };
    assert_true(value_parse(type_of(id), bytes_str(text), NULL, arena, &value, &err));
    return value;
}

static Answer outcome(Arena *arena, TypeId id, const Value *value, Error *err)
{
    if (error_is_set(err))
        return answer_of_error(arena, err);
    Buf text = { 0 };
    value_format(type_of(id), *value, NULL, &text);
    Answer answer = { .text = arena_string(arena, buf_bytes(&text)) };
    buf_free(&text);
    /*
     * A result must have the same NumericForm as its text parses to, or equal rows would differ in
     * their bytes.
     */
    assert_int_equal(value->form, parsed(arena, id, answer.text).form);
    return answer;
}

static void check_operators(Oracle *oracle, const char *a, const char *b)
{
    Arena *arena = &oracle->arena;
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        Value result = { 0 };
        Error err = { 0 };
        operators[i].apply(parsed(arena, TYPE_NUMERIC, a), parsed(arena, TYPE_NUMERIC, b), arena,
                           &result, &err);
        assert_true(answers_agree(outcome(arena, TYPE_NUMERIC, &result, &err),
                                  ORACLE_ASK(oracle, operators[i].sql, a, b), "%s: %s, %s",
                                  operators[i].sql, a, b));
    }
}

static void arithmetic(void **state)
{
    Oracle *oracle = *state;
    Random random = { 1 };
    for (const char *const *a = literal_boundaries(TYPE_NUMERIC); *a; a++) {
        for (const char *const *b = literal_boundaries(TYPE_NUMERIC); *b; b++)
            check_operators(oracle, *a, *b);
    }
    for (int i = 0; i < 600; i++) {
        const char *a = literal_any(TYPE_NUMERIC, &random, &oracle->arena);
        check_operators(oracle, a, literal_any(TYPE_NUMERIC, &random, &oracle->arena));
    }
}

static void arithmetic_at_the_limits(void **state)
{
    check_operators(*state, "9e131071", "1e131071");
    check_operators(*state, "9e131071", "0.1");
    check_operators(*state, "5e-16383", "0.1");
    check_operators(*state, "1e-2000", "3");
    check_operators(*state, "0e-16383", "0e-16383");
}

static void rounding(void **state)
{
    static const char *const calls[] = {
        [ROUND_HALF_AWAY] = "SELECT round($1::numeric, $2::int)",
        [ROUND_TOWARD_ZERO] = "SELECT trunc($1::numeric, $2::int)",
        [ROUND_DOWN] = "SELECT floor($1::numeric + $2::int)",
        [ROUND_UP] = "SELECT ceil($1::numeric + $2::int)",
    };
    static const int far_scales[] = { INT32_MIN, -200000, -2001, 2001, 16384, INT32_MAX };

    Oracle *oracle = *state;
    Arena *arena = &oracle->arena;
    Random random = { 2 };
    for (int i = 0; i < 1500; i++) {
        Rounding mode = (Rounding)(i % 4);
        int scale = random_one_in(&random, 30) ? RANDOM_PICK(&random, far_scales)
                                               : random_between(&random, -25, 40);
        scale = mode >= ROUND_DOWN ? 0 : scale;
        const char *text = literal_any(TYPE_NUMERIC, &random, arena);
        Value result = { 0 };
        Error err = { 0 };
        numeric_round(parsed(arena, TYPE_NUMERIC, text), scale, mode, arena, &result, &err);
        assert_true(
            answers_agree(outcome(arena, TYPE_NUMERIC, &result, &err),
                          ORACLE_ASK(oracle, calls[mode], text, arena_printf(arena, "%d", scale)),
                          "%s: %s, %d", calls[mode], text, scale));
    }
}

static void check_cast(Oracle *oracle, TypeId from, TypeId to, const char *text)
{
    Arena *arena = &oracle->arena;
    Value value = parsed(arena, from, text);
    Value result = { 0 };
    Error err = { 0 };
    if (to == TYPE_NUMERIC)
        result = numeric_from_float(from, value.f, arena);
    else if (to >= TYPE_FLOAT4)
        numeric_to_float(to, value, &result.f, &err);
    else
        numeric_to_int(to, value, &result.i, &err);
    const char *sql = arena_printf(arena, "SELECT $1::%s::%s", type_name(from), type_name(to));
    assert_true(answers_agree(outcome(arena, to, &result, &err), ORACLE_ASK(oracle, sql, text),
                              "%s: %s", sql, text));
}

static void casts(void **state)
{
    Oracle *oracle = *state;
    Random random = { 3 };
    for (TypeId id = TYPE_INT2; id <= TYPE_FLOAT8; id++) {
        for (int i = 0; i < 250; i++) {
            check_cast(oracle, TYPE_NUMERIC, id,
                       literal_any(TYPE_NUMERIC, &random, &oracle->arena));
            if (id >= TYPE_FLOAT4)
                check_cast(oracle, id, TYPE_NUMERIC, literal_any(id, &random, &oracle->arena));
        }
    }
}

static void twos_complement(void **state)
{
    static const char sql[] =
        "WITH typed AS (SELECT $1::bytea) "
        "SELECT (sum(get_byte($1, i) * round(256::numeric ^ (length($1) - 1 - i))) "
        "- get_byte($1, 0) / 128 * round(256::numeric ^ length($1))) * $2::numeric "
        "FROM generate_series(0, length($1::bytea) - 1) AS i";
    static const char *const bytes[] = { "00", "00", "ff", "ff", "80", "7f", "01", "a5" };

    Oracle *oracle = *state;
    Arena *arena = &oracle->arena;
    Random random = { 4 };
    for (int i = 0; i < 300; i++) {
        const char *hex = "\\x";
        for (int len = random_between(&random, 1, 20); len; len--)
            hex = arena_printf(arena, "%s%s", hex, RANDOM_PICK(&random, bytes));
        int scale = random_between(&random, -5, 20);
        Value result = { 0 };
        Error err = { 0 };
        numeric_from_twos_complement(value_bytes(parsed(arena, TYPE_BYTEA, hex)), scale, arena,
                                     &result, &err);
        assert_true(answers_agree(outcome(arena, TYPE_NUMERIC, &result, &err),
                                  ORACLE_ASK(oracle, sql, hex, arena_printf(arena, "1e%d", -scale)),
                                  "%s, %d", hex, scale));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic),      cmocka_unit_test(arithmetic_at_the_limits),
        cmocka_unit_test(rounding),        cmocka_unit_test(casts),
        cmocka_unit_test(twos_complement),
    };
    return cmocka_run_group_tests(tests, oracle_setup, oracle_teardown);
}
