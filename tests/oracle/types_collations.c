/*
 * Tests that collations have PostgreSQL's names, order and case, and that their keys sort as their
 * texts do.
 */
#include <unicode/utf8.h>

#include "freshet/types/collation.h"
#include "freshet/types/row.h"
#include "support/oracle.h"
#include "support/random.h"

enum { PAIRS = 300, SORTED_TEXTS = 20000 };

static const char *const names[] = { "default",     "C",           "POSIX",       "ucs_basic",
                                     "C.utf8",      "und-x-icu",   "en-US-x-icu", "sv-x-icu",
                                     "tr-TR-x-icu", "cs-CZ-x-icu", "el-x-icu",    "zh-x-icu",
                                     "en_US.utf8",  "tr_TR" };

/*
 * Collations ignore U+200B and U+0001, and é appears both composed and decomposed, so there are
 * ties to break.
 */
static const char *random_text(Random *random, Arena *arena)
{
    static const char *const pieces[] = { "a",  "A",       "b",    "z",      "ä", "ß", "ss",
                                          "ch", "h",       "i",    "I",      "İ", "ı", "é",
                                          "Σ",  "e\u0301", "ά",    " ",      "-", "1", "中",
                                          "文", "🙂",    "\x01", "\u200b", "ŉ" };
    const char *text = random_one_in(random, 20) ? arena_printf(arena, "%0300d", 0) : "";
    for (int count = random_between(random, 0, 3); count > 0; count--)
        text = arena_printf(arena, "%s%s", text, RANDOM_PICK(random, pieces));
    return text;
}

static int sign(int number)
{
    return (number > 0) - (number < 0);
}

static int checked_order(Type type, const char *a, const char *b)
{
    Value left = value_of_bytes(bytes_str(a));
    Value right = value_of_bytes(bytes_str(b));
    int order = sign(value_compare(type, left, right));
    for (int descending = 0; descending < 2; descending++) {
        Buf x = { 0 }, y = { 0 };
        key_encode_ordered(type, left, (KeyOrder){ .descending = descending }, &x);
        key_encode_ordered(type, right, (KeyOrder){ .descending = descending }, &y);
        assert_int_equal(sign(bytes_compare(buf_bytes(&x), buf_bytes(&y))),
                         descending ? -order : order);
        assert_int_equal(bytes_starts_with(buf_bytes(&x), buf_bytes(&y)), order == 0);
        buf_free(&x);
        buf_free(&y);
    }
    return order;
}

static const Collation *open_named(Arena *arena, const char *name)
{
    const Collation *collation;
    Error err = { 0 };
    if (!collation_open(arena, name, &collation, &err))
        fail_msg("%s", err.message);
    return collation;
}

static void check_collation(Oracle *oracle, const char *name)
{
    Arena *arena = &oracle->arena;
    const Collation *collation = open_named(arena, name);
    /* Without a server, Freshet's default is this one. */
    const char *sql = arena_printf(
        arena,
        "SELECT concat_ws('|', sign(bttextcmp(a, b)), sign(bpcharcmp(a::bpchar, b::bpchar)),"
        " lower(a), upper(a), initcap(a)) FROM (SELECT $1::text COLLATE \"%s\", $2::text) t(a, b)",
        collation ? name : "C.utf8");
    Random random = { 1 };
    for (int i = 0; i < PAIRS; i++) {
        const char *a = random_text(&random, arena);
        const char *b = random_text(&random, arena);
        if (random_one_in(&random, 2))
            b = arena_printf(arena, "%s%s", a, b);
        Bytes lower = collation_lower(collation, bytes_str(a), arena);
        Bytes upper = collation_upper(collation, bytes_str(a), arena);
        Bytes title = collation_title(collation, bytes_str(a), arena);
        const char *got = arena_printf(
            arena, "%d|%d|%.*s|%.*s|%.*s",
            checked_order((Type){ .id = TYPE_TEXT, .mod = -1, .collation = collation }, a, b),
            checked_order((Type){ .id = TYPE_BPCHAR, .mod = -1, .collation = collation }, a, b),
            BYTES_ARGS(lower), BYTES_ARGS(upper), BYTES_ARGS(title));
        assert_true(answers_agree((Answer){ .text = got }, ORACLE_ASK(oracle, sql, a, b),
                                  "%s: '%s' and '%s'", name, a, b));
    }
}

static void order_and_case_agree(void **state)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check_collation(*state, names[i]);
}

static void every_name_in_postgres_opens(void **state)
{
    Oracle *oracle = *state;
    const char *all = ORACLE_ASK(oracle,
                                 "SELECT string_agg(collname, $1) FROM pg_collation"
                                 " WHERE collprovider = 'i'",
                                 " ")
                          .text;
    assert_non_null(all);
    char *rest = arena_strdup(&oracle->arena, all);
    for (const char *name; (name = strtok_r(rest, " ", &rest));)
        assert_true(open_named(&oracle->arena, name)->version[0]);
}

static void put_random_character(Random *random, int alphabet, Buf *out)
{
    /* Few letters, so that most texts differ only in accents, case or punctuation. */
    static const char *const few[] = { "a", "A", "b", "1", "2", " ", "-", "_", ".", "'" };
    static const char *const marks[] = { "a",      "é",      "e",      "1",      " ",  "-",
                                         "\u0301", "\u0308", "\u073b", "\u07ea", "l·", "и",
                                         "\u0306", "ก",      "เ",      "\u00ad", "½",  "🙂" };
    int32_t code_point = alphabet == 2
                             ? random_between(random, ' ', '~')
                             : random_between(random, ' ', alphabet == 3 ? 0x3000 : 0x2ffff);
    if (alphabet < 2) {
        buf_put_str(out, alphabet ? RANDOM_PICK(random, marks) : RANDOM_PICK(random, few));
    } else if (!U_IS_SURROGATE(code_point)) {
        buf_reserve(out, U8_MAX_LENGTH);
        U8_APPEND_UNSAFE(out->data, out->len, code_point);
    }
}

/* glibc's own keys, from strxfrm, fail this. */
static void the_c_library_sorts_a_wide_sample_as_postgres_does(void **state)
{
    static const char *const locales[] = { "en_US.utf8", "tr_TR.utf8" };
    Oracle *oracle = *state;
    Random random = { 2 };
    for (size_t i = 0; i < COUNT_OF(locales); i++) {
        Buf texts = { 0 };
        for (int n = 0; n < SORTED_TEXTS; n++) {
            int alphabet = random_between(&random, 0, 4);
            int length = random_one_in(&random, 500) ? 300 : random_between(&random, 1, 6);
            while (length--)
                put_random_character(&random, random_one_in(&random, 4) ? 0 : alphabet, &texts);
            buf_put_byte(&texts, '\n');
        }
        const char *sql = arena_printf(&oracle->arena,
                                       "SELECT string_agg(t, chr(10) ORDER BY t COLLATE \"%s\") "
                                       "FROM string_to_table($1, chr(10)) t",
                                       locales[i]);
        const char *sorted = ORACLE_ASK(oracle, sql, buf_str(&texts)).text;
        assert_non_null(sorted);
        Type type = { .id = TYPE_TEXT,
                      .mod = -1,
                      .collation = open_named(&oracle->arena, locales[i]) };
        char *rest = arena_strdup(&oracle->arena, sorted);
        for (const char *last = "", *text; (text = strtok_r(rest, "\n", &rest)); last = text) {
            if (checked_order(type, last, text) > 0)
                fail_msg("%s: '%s' comes after '%s'", locales[i], last, text);
        }
        buf_free(&texts);
    }
}

static void a_server_that_sorts_differently_is_noticed(void **state)
{
    Arena *arena = &((Oracle *)*state)->arena;
    DatabaseLocale locale = { "c", "en_US.UTF-8", "en_US.UTF-8", "", "", "1-1\n11\na\nB" };
    const Collation *same = collation_of_database(arena, &locale);
    assert_true(!same->problem && collation_same_rules(same, open_named(arena, "en_US")));

    locale.sorted_sample = "1-1\n11\nB\na"; /* musl */
    const Collation *bytewise = collation_of_database(arena, &locale);
    assert_true(!bytewise->problem && collation_same_rules(bytewise, NULL));

    locale.sorted_sample = "11\n1-1\na\nB"; /* glibc before 2.28 */
    assert_non_null(collation_of_database(arena, &locale)->problem);
}

static void names_that_postgres_cannot_have_are_refused(void **state)
{
    static const char *const wrong[] = {
        "",       "c",        "sv",          "xx_XX",       "sv_SE.latin1",
        "-x-icu", "xx-x-icu", "en-us-x-icu", "en_US-x-icu", "../C.utf8"
    };
    Arena *arena = &((Oracle *)*state)->arena;
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        const Collation *collation;
        Error err = { 0 };
        assert_false(collation_open(arena, wrong[i], &collation, &err));
        assert_string_equal(err.sqlstate, SQLSTATE_UNDEFINED_OBJECT);
        error_clear(&err);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_and_case_agree),
        cmocka_unit_test(every_name_in_postgres_opens),
        cmocka_unit_test(the_c_library_sorts_a_wide_sample_as_postgres_does),
        cmocka_unit_test(a_server_that_sorts_differently_is_noticed),
        cmocka_unit_test(names_that_postgres_cannot_have_are_refused),
    };
    return cmocka_run_group_tests(tests, oracle_setup, oracle_teardown);
}
