/* Tests that arrays of every type are parsed, printed, sent and ordered as in PostgreSQL. */
#include "freshet/types/array.h"
#include "freshet/types/row.h"
#include "support/literals.h"
#include "support/oracle.h"

enum { MANGLED_LITERALS = 3000 };

static const char *keep(Arena *arena, Buf *text)
{
    const char *kept = arena_string(arena, buf_bytes(text));
    buf_free(text);
    return kept;
}

static const char *with_type(Oracle *oracle, const char *before, Type type, const char *after)
{
    Buf sql = { 0 };
    buf_put_str(&sql, before);
    type_format(type, &sql);
    buf_put_str(&sql, after);
    return keep(&oracle->arena, &sql);
}

static bool reads_alike(Oracle *oracle, Type type, const char *literal)
{
    Arena *arena = &oracle->arena;
    Error err = { 0 };
    Value value;
    Buf text = { 0 };
    bool ok = value_parse(type, bytes_str(literal), NULL, arena, &value, &err);
    if (ok)
        value_format(type, value, NULL, &text);
    Answer got = ok ? (Answer){ .text = keep(arena, &text) } : answer_of_error(arena, &err);
    const char *sql = with_type(oracle, "SELECT $1::", type, "");
    return answers_agree(got, ORACLE_ASK(oracle, sql, literal), "%s: %s", sql, literal);
}

static void literals_are_read_alike(void **state)
{
    static const char *const literals[] = {
        "{}",
        " { } ",
        "{{}}",
        "{{},{}}",
        "{1}",
        "{ 1 , 2 }",
        "{NULL,null,\"NULL\",N\\ULL}",
        "{a b , \"c\" ,\\ d\\ }",
        "{\"\"}",
        "{\"a\\\"b\\\\\"}",
        "{{1,2},{3,4}}",
        "{{{{{{1}}}}}}",
        "{{{{{{{1}}}}}}}",
        "[2]={1,2}",
        "[0:1]={1,2}",
        " [-2:-1] [3:3] = {{1},{2}}",
        "[1:3]={1,2}",
        "[1:2][1:1]={1,2}",
        "[2:1]={}",
        "[1:1]={}",
        "[1:2]{1,2}",
        "[1:2={1,2}",
        "[]={1}",
        "[1:]={1}",
        "[1:1]=1",
        "[2147483646:2147483646]={1}",
        "[2147483647:2147483647]={1}",
        "[-2147483648:-2147483648]={1}",
        "[1][1][1][1][1][1][1]={1}",
        "",
        "1",
        "{",
        "{1",
        "{1,}",
        "{,1}",
        "{1}}",
        "{1} x",
        "{\"1}",
        "{\"1\"2}",
        "{1\"2\"}",
        "{1\\",
        "{{1},2}",
        "{1,{2}}",
        "{{1},{2,3}}",
        "{{1}{2}}",
        "{1,x}",
        "{99999999999}",
    };
    size_t differences = 0;
    for (size_t i = 0; i < COUNT_OF(literals); i++) {
        differences += !reads_alike(*state, type_of(ARRAY_OF(TYPE_TEXT)), literals[i]);
        differences += !reads_alike(*state, type_of(ARRAY_OF(TYPE_INT4)), literals[i]);
    }
    assert_int_equal(differences, 0);
}

/*
 * These have one dimension only, because PostgreSQL 15 accepts some lists that are nested unevenly.
 */
static void mangled_literals_are_read_alike(void **state)
{
    static const char *const pieces[] = { "a", "é", "NULL", " ", ",", ",", "\"", "\\", "}", "\n" };
    Oracle *oracle = *state;
    Random random = { 1 };
    size_t differences = 0;
    for (int i = 0; i < MANGLED_LITERALS; i++) {
        Buf text = { 0 };
        buf_put_byte(&text, '{');
        for (int count = random_between(&random, 1, 6); count > 0; count--)
            buf_put_str(&text, RANDOM_PICK(&random, pieces));
        buf_put_byte(&text, '}');
        differences +=
            !reads_alike(oracle, type_of(ARRAY_OF(TYPE_TEXT)), keep(&oracle->arena, &text));
    }
    assert_int_equal(differences, 0);
}

static int sign(int number)
{
    return (number > 0) - (number < 0);
}

static void check_sent(Oracle *oracle, Type type, Value value, const char *literal)
{
    Buf sent = { 0 }, hex = { 0 };
    value_send(type, value, &sent);
    value_format(type_of(TYPE_BYTEA), value_of_bytes(buf_bytes(&sent)), NULL, &hex);
    const char *sql = with_type(oracle, "SELECT array_send($1::", type, ")");
    assert_true(answers_agree((Answer){ .text = keep(&oracle->arena, &hex) },
                              ORACLE_ASK(oracle, sql, literal), "%s: %s", sql, literal));
    buf_free(&sent);
}

static int order_of_keys(Type type, Value a, Value b)
{
    Buf left = { 0 }, right = { 0 };
    key_encode(type, a, &left);
    key_encode(type, b, &right);
    int order = sign(bytes_compare(buf_bytes(&left), buf_bytes(&right)));
    assert_int_equal(bytes_starts_with(buf_bytes(&left), buf_bytes(&right)), order == 0);
    buf_free(&left);
    buf_free(&right);
    return order;
}

static void check_arrays_of(Oracle *oracle, TypeId element)
{
    Type type = type_of(ARRAY_OF(element));
    Arena *arena = &oracle->arena;
    const char *const *literals = literal_arrays(literal_boundaries(element), arena);
    const char *compare =
        with_type(oracle, "SELECT btarraycmp($1::", type, with_type(oracle, ", $2::", type, ")"));
    Error err = { 0 };
    for (const char *const *a = literals; *a; a++) {
        Value left, right;
        assert_true(reads_alike(oracle, type, *a));
        assert_true(value_parse(type, bytes_str(*a), NULL, arena, &left, &err));
        check_sent(oracle, type, left, *a);
        for (const char *const *b = literals; *b; b++) {
            assert_true(value_parse(type, bytes_str(*b), NULL, arena, &right, &err));
            int order = sign(value_compare(type, left, right));
            assert_int_equal(order_of_keys(type, left, right), order);
            if (!type_has_multiple_representations(type))
                assert_int_equal(bytes_equal(value_bytes(left), value_bytes(right)), order == 0);
            if (type_is_comparable(element))
                assert_true(answers_agree((Answer){ .text = arena_printf(arena, "%d", order) },
                                          ORACLE_ASK(oracle, compare, *a, *b), "%s and %s", *a,
                                          *b));
        }
    }
    const char *oid = arena_printf(arena, "%u", type_oid(type.id));
    assert_string_equal(ORACLE_ASK(oracle, "SELECT format_type($1, NULL)", oid).text,
                        type_name(type.id));
}

static void arrays_of_every_type_agree(void **state)
{
    for (TypeId element = TYPE_BOOL; element < STANDARD_TYPE_COUNT; element++)
        check_arrays_of(*state, element);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_are_read_alike),
        cmocka_unit_test(mangled_literals_are_read_alike),
        cmocka_unit_test(arrays_of_every_type_agree),
    };
    return cmocka_run_group_tests(tests, oracle_setup, oracle_teardown);
}
