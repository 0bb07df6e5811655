/*
 * Tests what fixed lists of samples cannot cover. Random regular expressions, format strings and
 * powers must give PostgreSQL's results, character classes must have the same members as there, and
 * the limits must hold.
 */
#include <stdlib.h>
#include <unicode/uchar.h>

#include "freshet/expr/eval.h"
#include "freshet/types/collation.h"
#include "freshet/types/utf8.h"
#include "support/oracle.h"
#include "support/random.h"
#include "support/unit.h"

enum { ROUNDS = 2000, MAX_ARGS = 4 };

typedef struct Fixture {
    Oracle *oracle;
    Arena arena;
    Error err;
    Random random;
    Buf text;
    const char *collation; /* of text */
    size_t differences;
} Fixture;

/* A function, and the literals to call it with, all of one type. */
typedef struct TestCall {
    const char *name;
    TypeId type;
    const char *args[MAX_ARGS + 1];
} TestCall;

#define OF_TEXT(name, ...) ((TestCall){ name, TYPE_TEXT, { __VA_ARGS__ } })
#define OF_NUMERIC(name, ...) ((TestCall){ name, TYPE_NUMERIC, { __VA_ARGS__ } })

/* The first argument is a column and the rest are constants, as in most queries. */
static Answer freshet_answer(Fixture *f, TestCall q)
{
    ExprContext cx = { .arena = &f->arena, .err = &f->err };
    Type type = type_of(q.type);
    Type column = type;
    if (q.type == TYPE_TEXT)
        assert_true(collation_open(&f->arena, f->collation, &column.collation, &f->err));
    Delta input = delta_new(&f->arena, 1, 1);
    input.count = 1;
    const Expr *args[MAX_ARGS];
    size_t count = 0;
    for (; q.args[count]; count++) {
        Value value;
        assert_true(value_parse(type, bytes_str(q.args[count]), NULL, &f->arena, &value, &f->err));
        args[count] = count ? expr_const(&cx, type, value) : expr_column(&cx, 0, column, false);
        if (count == 0)
            input.columns[0][0] = value;
    }
    const Expr *call = expr_function(&cx, q.name, args, count);
    assert_non_null(call);
    Eval eval = { .arena = &f->arena, .input = &input };
    Value result = *expr_eval(&eval, call);
    if (eval.failures)
        return (Answer){ .sqlstate = "", .message = eval.failures[0] };
    if (result.null)
        return (Answer){ 0 };
    f->text.len = 0;
    value_format(call->type, result, NULL, &f->text);
    return (Answer){ .text = arena_string(&f->arena, buf_bytes(&f->text)) };
}

static void check(Fixture *f, TestCall q)
{
    const char *sql = arena_printf(&f->arena, "SELECT %s(", q.name);
    const char *type = q.type == TYPE_TEXT
                           ? arena_printf(&f->arena, "text COLLATE \"%s\"", f->collation)
                           : type_name(q.type);
    const char *shown = q.name;
    size_t count = 0;
    for (; q.args[count]; count++) {
        sql = arena_printf(&f->arena, "%s%s$%zu::%s", sql, count ? "," : "", count + 1, type);
        shown = arena_printf(&f->arena, "%s '%.200s'", shown, q.args[count]);
    }
    Answer expected = oracle_run(f->oracle, arena_printf(&f->arena, "%s)", sql), q.args, count);
    if (expected.sqlstate)
        expected.sqlstate = ""; /* a row's failure is only a message */
    f->differences += !answers_agree(freshet_answer(f, q), expected, "%s", shown);
}

static void assert_fails(Fixture *f, TestCall q, const char *message)
{
    Answer answer = freshet_answer(f, q);
    assert_non_null(answer.message);
    assert_string_equal(answer.message, message);
}

static const char *joined(Fixture *f, const char *const *pieces, size_t count, int max)
{
    const char *text = "";
    for (int n = random_between(&f->random, 0, max); n > 0; n--)
        text = arena_printf(&f->arena, "%s%s", text, pieces[random_below(&f->random, count)]);
    return text;
}

#define JOINED(f, pieces, max) joined(f, pieces, COUNT_OF(pieces), max)

static const char *repeated(Fixture *f, const char *piece, size_t count)
{
    f->text.len = 0;
    while (count--)
        buf_put_str(&f->text, piece);
    return arena_string(&f->arena, buf_bytes(&f->text));
}

static const char *random_pattern(Fixture *f, int depth)
{
    static const char *const atoms[] = { "a", "a", "b", "b", "é", ".", "[ab]", "[^a]", "\\S" };
    static const char *const constraints[] = { "^",   "$",     "\\y",     "\\Y",       "\\m",
                                               "\\M", "(?=b)", "(?!a*b)", "(?<=a|bé)", "(?<!b)" };
    static const char *const quantifiers[] = { "",   "",   "",    "",      "*",      "+",     "?",
                                               "*?", "+?", "??",  "{2}",   "{0,2}",  "{2,}",  "{0}",
                                               "*",  "+",  "{1}", "{1,1}", "{1,3}?", "{1,1}?" };
    Random *random = &f->random;
    const char *pattern = "";
    for (int n = random_between(random, 1, 3); n > 0; n--) {
        const char *atom = RANDOM_PICK(random, atoms);
        if (depth && random_one_in(random, 2))
            atom = arena_printf(&f->arena, "(%s%s)", random_one_in(random, 5) ? "?:" : "",
                                random_pattern(f, depth - 1));
        pattern = arena_printf(&f->arena, "%s%s%s%s%s", pattern,
                               random_one_in(random, 16) ? RANDOM_PICK(random, constraints) : "",
                               atom, RANDOM_PICK(random, quantifiers),
                               n > 1 && random_one_in(random, 4) ? "|" : "");
    }
    return pattern;
}

static void test_matches_and_groups(void **state)
{
    static const char *const letters[] = { "a", "a", "a", "b", "b", "ab", "é", "A", " ", "\n" };
    static const char *const flags[] = { "g", "g", "gi", "gn", "gp", "gw" };
    static const char *const backrefs[] = { "\\1", "\\1*", "b\\1+?", "(\\1|a)*", "\\2?" };
    Fixture *f = *state;
    for (int round = 0; round < ROUNDS; round++) {
        const char *pattern = random_pattern(f, 1 + round % 2);
        if (round % 10 == 0)
            pattern = arena_printf(&f->arena, "%s%s", pattern, RANDOM_PICK(&f->random, backrefs));
        check(f, OF_TEXT("regexp_replace", JOINED(f, letters, 8), pattern, "<\\&|\\1|\\2|\\3|\\4>",
                         RANDOM_PICK(&f->random, flags)));
    }
    assert_int_equal(f->differences, 0);
}

static void test_lookahead_at_the_start(void **state)
{
    Fixture *f = *state;
    check(f, OF_TEXT("regexp_match", "ab", "(?=b)a*b"));
    check(f, OF_TEXT("regexp_match", "baA", "b{0,2}|(?=b)(.*?b\\S*?)(a*[ab]?)", "i"));
    assert_int_equal(f->differences, 0);
}

static void test_syntax(void **state)
{
    static const char *const starts[] = { "",     "",     "",     "",     "[",    "[",
                                          "[^",   "a{",   "(?x)", "(?i)", "(?q)", "(?z)",
                                          "***=", "***:", "***?", "(a)",  "\\" };
    static const char *const pieces[] = {
        "a",     "B",    "É",     "0",       "1",         "8",        "256",     "(",
        ")",     "[",    "]",     "]",       "{",         "}",        ",",       "-",
        "^",     "$",    "*",     "?",       "|",         " ",        "#",       "\n",
        "\\",    "(?:",  "(?#",   "(?=",     "\\b",       "\\B",      "\\d",     "\\D",
        "\\x41", "\\cJ", "\\101", "\\u00e9", "[:digit:]", "[:word:]", "[.-.]",   "[=a=]",
        "\\A",   "\\Z",  "\\e",   "\\k",     "A-b",       "[[:<:]]",  "\\ud800",
    };
    Fixture *f = *state;
    for (int round = 0; round < ROUNDS; round++) {
        const char *start = RANDOM_PICK(&f->random, starts);
        const char *pattern = arena_printf(&f->arena, "%s%s", start, JOINED(f, pieces, 5));
        check(f, OF_TEXT("regexp_replace", "aaAbB éÉ01-]{,}\\\b#\n(a*)", pattern, "<\\&>", "g"));
    }
    assert_int_equal(f->differences, 0);
}

/*
 * Whether a code point is neither a surrogate nor so new that the libraries disagree on whether it
 * exists.
 */
static bool is_stable_code_point(uint32_t character)
{
    UVersionInfo age;
    u_charAge((UChar32)character, age);
    return !U_IS_SURROGATE(character) && age[0] <= 14;
}

static void test_classes(void **state)
{
    static const char *const collations[] = { "C.utf8", "C", "tr-x-icu" };
    static const char *const patterns[] = {
        "\\y",           "\\d+",
        "[[:alnum:]]+",  "[[:alpha:]]+",
        "[[:ascii:]]+",  "[[:blank:]]+",
        "[[:cntrl:]]+",  "[[:digit:]]+",
        "[[:graph:]]+",  "[[:lower:]]+",
        "[[:print:]]+",  "[[:punct:]]+",
        "[[:space:]]+",  "[[:upper:]]+",
        "\\W+",          "[^[:xdigit:]\\S]",
        "(?i)[k-sß-ǅ]+", "(?i)[[:lower:]]+",
        "(?i)[σkǅİ]",
    };
    Fixture *f = *state;
    for (uint32_t character = 1; character < 0x20000; character += character < 0x3100 ? 1 : 37) {
        if (is_stable_code_point(character))
            utf8_put(&f->text, character);
    }
    const char *text = arena_string(&f->arena, buf_bytes(&f->text));
    for (size_t c = 0; c < COUNT_OF(collations); c++) {
        f->collation = collations[c];
        for (size_t i = 0; i < COUNT_OF(patterns); i++)
            check(f, OF_TEXT("regexp_replace", text, patterns[i], "<>", "g"));
        check(f, OF_TEXT("initcap", text));
    }
    assert_int_equal(f->differences, 0);
}

static void test_long_texts_and_hard_patterns(void **state)
{
    Fixture *f = *state;
    const char *letters = repeated(f, "a", 20000);
    check(f, OF_TEXT("regexp_like", letters, "^(a+)+b"));
    check(f, OF_TEXT("regexp_like", letters, "[a-z]+[0-9]"));
    check(f, OF_TEXT("regexp_like", letters, "(a|aa)*$"));
    check(f, OF_TEXT("regexp_match", arena_printf(&f->arena, "x@%s", letters), "(.*)@(.*)"));
    check(f, OF_TEXT("regexp_replace", repeated(f, "é=1,", 5000), "(.*?)=(.*?),", "\\2\\1", "g"));
    check(f,
          OF_TEXT("regexp_replace", repeated(f, "to be be ", 200), "\\m(\\w+) \\1\\M", "\\1", "g"));
    assert_int_equal(f->differences, 0);
}

static void test_refusals(void **state)
{
    static const char too_complex[] =
        "invalid regular expression: regular expression is too complex";
    Fixture *f = *state;
    assert_fails(f, OF_TEXT("regexp_like", repeated(f, "a", 401), "^(a*)(a*)(a*)(a*)\\1\\2\\3\\4$"),
                 "regular expression needs too much work on this text");
    assert_fails(f, OF_TEXT("regexp_like", "", repeated(f, "a", 32769)),
                 "regular expression is longer than the limit of 32768 bytes");
    assert_fails(f, OF_TEXT("regexp_like", "", repeated(f, "(?:", 10000)), too_complex);
    assert_fails(f, OF_TEXT("regexp_like", "", repeated(f, "(a)", 201)), too_complex);
    assert_fails(f, OF_TEXT("regexp_like", "", "((a{255}){255}){255}"), too_complex);
    assert_string_equal(
        freshet_answer(f, OF_TEXT("regexp_like", "", repeated(f, "(a?)", 200))).text, "t");
    assert_fails(f, OF_TEXT("regexp_like", "", "(?<=a+)b"),
                 "a lookbehind of varying length is not supported in a regular expression");
    assert_fails(f, OF_TEXT("regexp_like", "", "[[.space.]]"),
                 "a named collating element is not supported in a regular expression");
    assert_fails(f, OF_TEXT("regexp_like", "", "a", "b"),
                 "the option b or e is not supported in a regular expression");
    assert_fails(f, OF_TEXT("convert_to", "a", "LATIN1"),
                 "encoding \"LATIN1\" is not supported, only UTF8");
}

static void test_size_limit(void **state)
{
    static const char *const names[] = { "repeat", "lpad", "rpad" };
    Fixture *f = *state;
    ExprContext cx = { .arena = &f->arena, .err = &f->err };
    const Expr *args[] = { expr_const(&cx, type_of(TYPE_TEXT), value_of_bytes(bytes_str("x"))),
                           expr_const(&cx, type_of(TYPE_INT4), value_int((64 << 20) + 1)) };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Eval eval = { .arena = &f->arena, .input = &(Delta){ .count = 1 } };
        expr_eval(&eval, expr_function(&cx, names[i], args, 2));
        assert_non_null(eval.failures);
        assert_non_null(strstr(eval.failures[0], "longer than the limit of 67108864 bytes"));
    }
    assert_true(f->arena.size < 1 << 20);
    assert_fails(f, OF_TEXT("format", "%1000000000s", "x"),
                 "result of format is longer than the limit of 67108864 bytes");
    const char *many = repeated(f, "x", 100000);
    assert_fails(f, OF_TEXT("replace", many, "x", many),
                 "result of replace is longer than the limit of 67108864 bytes");
}

static void test_format(void **state)
{
    static const char *const pieces[] = { "%", "%",  "%s", "%*", "%-", "s", "s", "I",
                                          "L", "1$", "2$", "3$", "*",  "7", "0", "é" };
    static const char *const values[] = { "4", "-5", "é'", "0" };
    Fixture *f = *state;
    for (int round = 0; round < ROUNDS / 2; round++)
        check(f, OF_TEXT("format", JOINED(f, pieces, 5), RANDOM_PICK(&f->random, values),
                         RANDOM_PICK(&f->random, values), "Z"));
    assert_int_equal(f->differences, 0);
}

static void test_keywords(void **state)
{
    Fixture *f = *state;
    Answer all =
        oracle_run(f->oracle, "SELECT string_agg(word, ' ') FROM pg_get_keywords()", NULL, 0);
    char *rest = arena_strdup(&f->arena, all.text);
    while (rest)
        check(f, OF_TEXT("quote_ident", strsep(&rest, " ")));
    assert_int_equal(f->differences, 0);
}

static const char *random_numeric(Fixture *f, int max_bits)
{
    int64_t digits = random_signed(&f->random, max_bits);
    return arena_printf(&f->arena, "%llde-%d", llabs(digits), random_between(&f->random, 0, 6));
}

static void test_numeric_digits(void **state)
{
    Fixture *f = *state;
    for (int round = 0; round < ROUNDS / 10; round++) {
        const char *x = random_numeric(f, 60);
        const char *sign = round % 3 ? "" : "-";
        const char *y = arena_printf(&f->arena, "%s%s", sign, random_numeric(f, 12));
        check(f, OF_NUMERIC("sqrt", x));
        check(f, OF_NUMERIC("ln", x));
        check(f, OF_NUMERIC("log", random_numeric(f, 24), x));
        check(f, OF_NUMERIC("exp", y));
        check(f, OF_NUMERIC("power", random_numeric(f, 24), y));
    }
    assert_int_equal(f->differences, 0);
}

static int set_up(void **state)
{
    Fixture *f = *state = test_calloc(1, sizeof *f);
    f->random.state = 1;
    f->collation = "C.utf8";
    return oracle_setup((void **)&f->oracle);
}

static int tear_down(void **state)
{
    Fixture *f = *state;
    oracle_teardown((void **)&f->oracle);
    buf_free(&f->text);
    arena_free(&f->arena);
    test_free(f);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_matches_and_groups, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_lookahead_at_the_start, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_syntax, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_classes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_long_texts_and_hard_patterns, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_refusals, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_size_limit, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_format, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_keywords, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_numeric_digits, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
