/* Compares the input, output, binary form, modifiers and order of every type with PostgreSQL. */
#include <math.h>

#include "freshet/types/row.h"
#include "freshet/types/zone.h"
#include "support/literals.h"
#include "types_reader.h"

typedef struct DeclaredType {
    const char *sql;
    const char *name;
    size_t mod_count;
    int32_t mods[3];
} DeclaredType;

static const DeclaredType modified_types[] = {
    { "numeric(10,2)", "numeric", 2, { 10, 2 } },
    { "numeric(5)", "numeric", 1, { 5 } },
    { "numeric(3,3)", "numeric", 2, { 3, 3 } },
    { "numeric(2,5)", "numeric", 2, { 2, 5 } },
    { "numeric(4,-3)", "numeric", 2, { 4, -3 } },
    { "numeric(60,25)", "numeric", 2, { 60, 25 } },
    { "numeric(1000,-1000)", "numeric", 2, { 1000, -1000 } },
    { "varchar(3)", "varchar", 1, { 3 } },
    { "char(1)", "bpchar", 1, { 1 } },
    { "char(4)", "bpchar", 1, { 4 } },
    { "time(0)", "time", 1, { 0 } },
    { "timetz(1)", "timetz", 1, { 1 } },
    { "bit(3)", "bit", 1, { 3 } },
    { "varbit(4)", "varbit", 1, { 4 } },
    { "time(9)", "time", 1, { 9 } },
    { "timestamp(0)", "timestamp", 1, { 0 } },
    { "timestamptz(3)", "timestamptz", 1, { 3 } },
    { "interval(2)", "interval", 2, { 0x7fff, 2 } },
    { "interval year", "interval", 1, { 4 } },
    { "interval year to month", "interval", 1, { 6 } },
    { "interval day", "interval", 1, { 8 } },
    { "interval day to hour", "interval", 1, { 1032 } },
    { "interval minute", "interval", 1, { 2048 } },
    { "interval minute to second(1)", "interval", 2, { 6144, 1 } },
};

static const DeclaredType bad_types[] = {
    { "numeric(0)", "numeric", 1, { 0 } },
    { "numeric(1001)", "numeric", 1, { 1001 } },
    { "numeric(5,1001)", "numeric", 2, { 5, 1001 } },
    { "numeric(1,1,1)", "numeric", 3, { 1, 1, 1 } },
    { "varchar(0)", "varchar", 1, { 0 } },
    { "char(10485761)", "bpchar", 1, { 10485761 } },
    { "timestamptz(-1)", "timestamptz", 1, { -1 } },
    { "timestamptz(1,2)", "timestamptz", 2, { 1, 2 } },
    { "bit(0)", "bit", 1, { 0 } },
    { "text(3)", "text", 1, { 3 } },
    { "intger", "intger", 0, { 0 } },
};

static const char *const odd_numbers[] = { "",
                                           " ",
                                           "+",
                                           "-",
                                           "+5",
                                           " 5 ",
                                           "5 5",
                                           "- 5",
                                           "5x",
                                           "1.",
                                           ".5",
                                           ".",
                                           "1.5.",
                                           "1e",
                                           "1e2",
                                           "1E+2",
                                           "1e 2",
                                           "1.50e1",
                                           "0e10",
                                           "-0.0",
                                           "007",
                                           "0x10",
                                           "1_000",
                                           "32768",
                                           "-32769",
                                           "32768x",
                                           "40000x",
                                           "2147483648",
                                           "9223372036854775808",
                                           "-9223372036854775809",
                                           "99999999999999999999999",
                                           "nan",
                                           "-nan",
                                           "inf",
                                           "+inf",
                                           " -INFINITY ",
                                           "infinit",
                                           "1e39",
                                           " 1e400 ",
                                           "1e-46",
                                           "1e-400",
                                           "1e131071",
                                           "1e131072",
                                           "9.9e131071",
                                           "1e-16383",
                                           "1e-16384",
                                           "0e200000",
                                           "1e1073741823",
                                           "1e99999999999999999999",
                                           "tr",
                                           "TRUE ",
                                           "o",
                                           "of",
                                           "on",
                                           "n",
                                           "yes!",
                                           "01",
                                           NULL };

static const char *const odd_binaries[] = { "",
                                            "abc",
                                            "é",
                                            "\\",
                                            "\\\\",
                                            "\\001\\377",
                                            "\\400",
                                            "\\01",
                                            "\\x 0A ff\n",
                                            "\\x0",
                                            "\\x0 a",
                                            "\\xg0",
                                            "\\xé",
                                            "\\X00",
                                            "{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}",
                                            "a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a11",
                                            "a0eebc999c0b4ef8bb6d6bb9bd380a11-",
                                            "{a0eebc999c0b4ef8bb6d6bb9bd380a11",
                                            " a0eebc999c0b4ef8bb6d6bb9bd380a11",
                                            "a0-eebc999c0b4ef8bb6d6bb9bd380a11",
                                            "a0eebc999c0b4ef8bb6d6bb9bd380a1",
                                            "\xff",
                                            "\xc0\x80",
                                            "a\xe2\x82",
                                            "\xed\xa0\x80",
                                            "\xf4\x90\x80\x80",
                                            "12345678\x80",
                                            NULL };

static const char *const odd_networks[] = { "",          "10",         "10/8",      "10/16",
                                            "10.1/16",   "10.1.2",     "1.2.3.4.5", "256.0.0.0",
                                            "010.1.1.1", "1.2.3.4/33", "1.2.3.4/",  "1.2.3.4/8x",
                                            " 1.2.3.4",  "240",        "::/129",    "1::2::3",
                                            "::g",       "FE80::A/64", NULL };

static Type declared_type(const DeclaredType *declared)
{
    Type type;
    Error err = { 0 };
    assert_true(type_lookup(declared->name, declared->mods, declared->mod_count, &type, &err));
    return type;
}

static void every_type_reads_prints_and_sends(void **state)
{
    Oracle *oracle = *state;
    Random random = { 1 };
    int differences = 0;
    for (TypeId id = TYPE_BOOL; id < STANDARD_TYPE_COUNT; id++) {
        InputChecker checker = input_checker_for(oracle, type_of(id));
        check_inputs(&checker, literal_boundaries(id));
        for (int i = 0; i < 150; i++)
            check_input(&checker, literal_random(id, &random, &oracle->arena));
        if (id == TYPE_INET || id == TYPE_CIDR)
            check_inputs(&checker, odd_networks);
        if (id <= TYPE_NUMERIC || id >= TYPE_BIT || id == TYPE_MONEY)
            check_inputs(&checker, odd_numbers);
        if (id == TYPE_BYTEA || id == TYPE_UUID)
            check_inputs(&checker, odd_binaries);
        differences += checker.differences;
    }
    assert_int_equal(differences, 0);
}

static void modifiers_apply_on_input(void **state)
{
    static const char *const bare_intervals[] = { "5",     "1.75",   "1 2",   "1:02",
                                                  "-1:02", "1 2:03", "61:02", NULL };

    Oracle *oracle = *state;
    Random random = { 4 };
    int differences = 0;
    for (size_t t = 0; t < COUNT_OF(modified_types); t++) {
        InputChecker checker = input_checker_for(oracle, declared_type(&modified_types[t]));
        if (checker.type.id == TYPE_INTERVAL)
            check_inputs(&checker, bare_intervals);
        else
            check_inputs(&checker, literal_boundaries(checker.type.id));
        for (int i = 0; i < 50; i++)
            check_input(&checker, literal_random(checker.type.id, &random, &oracle->arena));
        differences += checker.differences;
    }
    assert_int_equal(differences, 0);
}

static Value parsed(Arena *arena, TypeId id, const char *text)
{
    Value value;
    Error err = { 0 };
    assert_true(value_parse(type_of(id), bytes_str(text), NULL, arena, &value, &err));
    return value;
}

static void explicit_casts_cut_text(void **state)
{
    Oracle *oracle = *state;
    Random random = { 5 };
    for (int i = 0; i < 100; i++) {
        Type type = declared_type(
            &(DeclaredType){ .name = i % 2 ? "varchar" : "bpchar", .mod_count = 1, .mods = { 3 } });
        const char *text = literal_any(type.id, &random, &oracle->arena);
        Value value = parsed(&oracle->arena, type.id, text);
        Error err = { 0 };
        assert_true(value_apply_typmod(type, true, &oracle->arena, &value, &err));
        assert_string_equal(
            arena_string(&oracle->arena, value_bytes(value)),
            ORACLE_ASK(oracle, i % 2 ? "SELECT $1::varchar(3)" : "SELECT $1::char(3)", text).text);
    }
}

static void types_are_named_and_declared_alike(void **state)
{
    Oracle *oracle = *state;
    Arena *arena = &oracle->arena;
    for (TypeId id = 0; id < STANDARD_TYPE_COUNT; id++) {
        assert_string_equal(type_name(id), ask_type(oracle, "format_type(oid, NULL)", id));
        assert_int_equal(
            declared_type(&(DeclaredType){ .name = ask_type(oracle, "typname", id) }).id, id);
    }
    for (size_t i = 0; i < COUNT_OF(modified_types); i++) {
        Type type = declared_type(&modified_types[i]);
        Buf text = { 0 };
        type_format(type, &text);
        buf_printf(&text, " %d", type.mod);
        oracle_run(oracle,
                   arena_printf(arena, "CREATE TEMP TABLE t%zu (c %s)", i, modified_types[i].sql),
                   NULL, 0);
        Answer answer = ORACLE_ASK(oracle,
                                   "SELECT format_type(atttypid, atttypmod) || ' ' || atttypmod "
                                   "FROM pg_attribute WHERE attrelid = $1::regclass AND attnum = 1",
                                   arena_printf(arena, "t%zu", i));
        assert_string_equal(buf_str(&text), answer.text);
        buf_free(&text);
    }
    for (size_t i = 0; i < COUNT_OF(bad_types); i++) {
        const DeclaredType *bad = &bad_types[i];
        Type type;
        Error err = { 0 };
        assert_false(type_lookup(bad->name, bad->mods, bad->mod_count, &type, &err));
        Answer answer =
            oracle_run(oracle, arena_printf(arena, "SELECT NULL::%s", bad->sql), NULL, 0);
        assert_true(answers_agree(answer_of_error(arena, &err), answer, "%s", bad->sql));
    }
}

/* tests/unit/types/stored.c shows that keys sort as value_compare does. */
static void values_compare_alike(void **state)
{
    Oracle *oracle = *state;
    Arena *arena = &oracle->arena;
    Random random = { 6 };
    for (TypeId id = TYPE_BOOL; id < STANDARD_TYPE_COUNT; id++) {
        if (!type_is_comparable(id))
            continue;
        const char *name = ask_type(oracle, "format_type(oid, -1)", id);
        const char *collate = id >= TYPE_TEXT && id <= TYPE_BPCHAR ? "COLLATE \"C\"" : "";
        const char *sql =
            arena_printf(arena,
                         "SELECT CASE WHEN a < b THEN '<' WHEN a = b THEN '=' ELSE '>' END "
                         "FROM (SELECT $1::%s %s AS a, $2::%s AS b) AS s",
                         name, collate, name);
        const char *const *boundaries = literal_boundaries(id);
        for (int i = 0; i < 120; i++) {
            bool neighbours = boundaries[1];
            const char *a = neighbours ? *boundaries++ : literal_any(id, &random, arena);
            const char *b = neighbours ? *boundaries : literal_any(id, &random, arena);
            int order = value_compare(type_of(id), parsed(arena, id, a), parsed(arena, id, b));
            Answer ours = { .text = order < 0 ? "<" : order == 0 ? "=" : ">" };
            assert_true(
                answers_agree(ours, ORACLE_ASK(oracle, sql, a, b), "%s '%s' '%s'", name, a, b));
        }
    }
}

/* At every binary exponent, this prints the power of two, its neighbours, and random mantissas. */
static void floats_print_alike(void **state)
{
    Oracle *oracle = *state;
    Random random = { 7 };
    Buf exact = { 0 };
    Buf ours = { 0 };
    for (TypeId id = TYPE_FLOAT4; id <= TYPE_FLOAT8; id++) {
        bool single = id == TYPE_FLOAT4;
        for (int exponent = single ? -149 : -1074; exponent < (single ? 127 : 1023); exponent++) {
            exact.len = ours.len = 0;
            for (int i = 0; i < 40; i++) {
                double step = single ? 0x1p-24 : 0x1p-53;
                double mantissa =
                    i < 4 ? 1 + (i - 1) * step
                          : 1 + ldexp((double)(random_next(&random) >> (11 + i)), i - 53);
                double value =
                    single ? (float)ldexp(mantissa, exponent) : ldexp(mantissa, exponent);
                buf_printf(&exact, "%c%a", i ? ',' : '{', value);
                buf_put_byte(&ours, i ? ',' : '{');
                value_format(type_of(id), value_float(value), NULL, &ours);
            }
            buf_put_byte(&exact, '}');
            buf_put_byte(&ours, '}');
            assert_string_equal(buf_str(&ours),
                                ORACLE_ASK(oracle,
                                           single ? "SELECT $1::float4[]" : "SELECT $1::float8[]",
                                           buf_str(&exact))
                                    .text);
        }
    }
    buf_free(&exact);
    buf_free(&ours);
}

static void rows_print_as_records(void **state)
{
    Oracle *oracle = *state;
    Column columns[] = { { .type = type_of(TYPE_INT4) },
                         { .type = type_of(TYPE_TEXT) },
                         { .type = type_of(TYPE_TEXT) } };
    for (const char *const *text = literal_boundaries(TYPE_TEXT); *text; text++) {
        Value row[] = { value_int(1), value_of_bytes(bytes_str(*text)), VALUE_NULL };
        Buf ours = { 0 };
        row_format(&(Schema){ columns, COUNT_OF(columns) }, row, NULL, &ours);
        assert_string_equal(buf_str(&ours),
                            ORACLE_ASK(oracle, "SELECT ROW(1, $1::text, NULL::text)", *text).text);
        buf_free(&ours);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_reads_prints_and_sends),
        cmocka_unit_test(modifiers_apply_on_input),
        cmocka_unit_test(explicit_casts_cut_text),
        cmocka_unit_test(types_are_named_and_declared_alike),
        cmocka_unit_test(values_compare_alike),
        cmocka_unit_test(floats_print_alike),
        cmocka_unit_test(rows_print_as_records),
    };
    return cmocka_run_group_tests(tests, oracle_setup, oracle_teardown);
}
