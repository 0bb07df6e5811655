/* Collations have PostgreSQL's names, order and case; and their keys sort as their texts do. */
#include "freshet/types/collation.h"
#include "freshet/types/row.h"
#include "support/oracle.h"
#include "support/random.h"

enum { PAIRS = 300 };

static const char *const names[] = { "default",     "C",           "POSIX",       "ucs_basic",
                                     "C.utf8",      "und-x-icu",   "en-US-x-icu", "sv-x-icu",
                                     "tr-TR-x-icu", "cs-CZ-x-icu", "el-x-icu",    "zh-x-icu" };

/* U+200B and U+0001 are ignorable, and é comes composed and not, so there are ties to break. */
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
    /* The default of the test's database may be any, but Freshet's is always this one. */
    const char *sql = arena_printf(
        arena,
        "SELECT concat_ws('|', sign(bttextcmp(a, b)), sign(bpcharcmp(a::bpchar, b::bpchar)),"
        " lower(a), upper(a)) FROM (SELECT $1::text COLLATE \"%s\", $2::text) t(a, b)",
        collation ? name : "C.utf8");
    Random random = { 1 };
    for (int i = 0; i < PAIRS; i++) {
        const char *a = random_text(&random, arena);
        const char *b = random_text(&random, arena);
        if (random_one_in(&random, 2))
            b = arena_printf(arena, "%s%s", a, b);
        Bytes lower = collation_lower(collation, bytes_str(a), arena);
        Bytes upper = collation_upper(collation, bytes_str(a), arena);
        const char *got = arena_printf(arena, "%d|%d|%.*s|%.*s",
                                       checked_order((Type){ TYPE_TEXT, -1, collation }, a, b),
                                       checked_order((Type){ TYPE_BPCHAR, -1, collation }, a, b),
                                       BYTES_ARGS(lower), BYTES_ARGS(upper));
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

static void libc_names_map_to_icu_and_others_are_refused(void **state)
{
    static const char *const swedish[] = { "sv_SE", "sv_SE.utf8", "sv_SE.UTF-8" };
    static const char *const wrong[] = {
        "", "c", "sv", "xx_XX", "sv_SE.latin1", "-x-icu", "xx-x-icu", "en-us-x-icu", "en_US-x-icu"
    };
    Arena *arena = &((Oracle *)*state)->arena;
    for (size_t i = 0; i < COUNT_OF(swedish); i++) {
        Type type = { TYPE_TEXT, -1, open_named(arena, swedish[i]) };
        assert_true(checked_order(type, "a", "Z") < 0 && checked_order(type, "z", "ä") < 0);
    }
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
        cmocka_unit_test(libc_names_map_to_icu_and_others_are_refused),
    };
    return cmocka_run_group_tests(tests, oracle_setup, oracle_teardown);
}
