/*
 * Compares json and jsonb with PostgreSQL on unusual text, damaged text and large documents, and
 * tests their limits.
 */
#include "freshet/types/json.h"
#include "support/literals.h"
#include "support/oracle.h"

static Answer read_as(Arena *arena, TypeId id, const char *text)
{
    Error err = { 0 };
    Value value;
    if (!value_parse(type_of(id), bytes_str(text), NULL, arena, &value, &err))
        return answer_of_error(arena, &err);
    Buf printed = { 0 };
    value_format(type_of(id), value, NULL, &printed);
    Answer answer = { .text = arena_string(arena, buf_bytes(&printed)) };
    buf_free(&printed);
    return answer;
}

static void assert_read_alike(Oracle *oracle, const char *text)
{
    for (TypeId id = TYPE_JSON; id <= TYPE_JSONB; id++) {
        const char *sql = arena_printf(&oracle->arena, "SELECT $1::text::%s", type_name(id));
        assert_true(answers_agree(read_as(&oracle->arena, id, text), ORACLE_ASK(oracle, sql, text),
                                  "%s '%.200s'", type_name(id), text));
    }
}

static void odd_text(void **state)
{
    /* clang-format off */
    static const char *const texts[] = {
        "", " ", "\f1", "01", "-", "+1", "1.", ".5", "1e", "1e+", "1E-0", "-0.0e5", "1 2", "1x",
        "1e131071", "1e131072", "1e-16383", "1e-16384", "NaN", "True", "nul", "nulll", "é", "[",
        "]", "[1,]", "[,1]", "[1}", "{1:2}", "{\"a\"}", "{\"a\":1,}", "'a'", "\"", "\"\\",
        "\"\\\"", "\"\t\"", "\"\\x\"", "\"\\u12\"", "\"\\u12g4\"", "\"\\u0000\"", "{\"\\u0000\":1}",
        "\"\\\\u0000\"", "\"\\ud83d\"", "\"\\ude00\"", "\"\\ud83dx\"", "\"\\ud83d\\n\"",
        "\"\\ud83d\\ud83d\"", "\"\\ud83d\\u0000\"", "\"\\udbff\\udfff\\uffff\""
    };
    /* clang-format on */
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_read_alike(*state, texts[i]);
}

static void damaged_text(void **state)
{
    static const char *const pieces[] = { "",  "",  "\"", "\\", ",", ":", "[", "]",
                                          "{", "}", "0",  "-",  ".", "e", " ", "u" };
    Oracle *oracle = *state;
    Random random = { 1 };
    for (int i = 0; i < 1000; i++) {
        const char *text = literal_any(TYPE_JSON, &random, &oracle->arena);
        size_t at = random_below(&random, strlen(text));
        if (text[at] & 0x80)
            continue;
        assert_read_alike(oracle, arena_printf(&oracle->arena, "%.*s%s%s", (int)at, text,
                                               RANDOM_PICK(&random, pieces), text + at + i % 2));
    }
}

/* A container's bounds widen at 256 and at 65,536 bytes. */
static void sizes_around_each_width(void **state)
{
    Oracle *oracle = *state;
    for (int edge = 1 << 8; edge <= 1 << 16; edge <<= 8) {
        for (int len = edge - 40; len <= edge; len++)
            assert_read_alike(
                oracle, arena_printf(&oracle->arena, "[{\"b\":\"%*s\",\"a\":[]},true]", len, ""));
    }
}

static void every_key_of_a_large_object_is_found(void **state)
{
    enum { KEYS = 10007, STRIDE = 7919 };
    Oracle *oracle = *state;
    Buf text = { 0 };
    for (int i = 0; i < 2 * KEYS; i++)
        buf_printf(&text, "%c\"%d\":%d", i ? ',' : '{', i * STRIDE % KEYS, i);
    buf_put_byte(&text, '}');
    assert_read_alike(oracle, buf_str(&text));

    Error err = { 0 };
    Value object;
    assert_true(
        value_parse(type_of(TYPE_JSONB), buf_bytes(&text), NULL, &oracle->arena, &object, &err));
    JsonbItems items = jsonb_items(value_bytes(object));
    for (int i = KEYS; i < 2 * KEYS; i++) {
        size_t index;
        const char *key = arena_printf(&oracle->arena, "%d", i * STRIDE % KEYS);
        assert_true(jsonb_find(&items, bytes_str(key), &index));
        assert_int_equal(jsonb_scalar(jsonb_item(&items, index)).i, i);
    }
    buf_free(&text);
}

static const char *nested(Arena *arena, size_t depth)
{
    char *text = arena_zalloc(arena, 2 * depth + 1);
    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    return text;
}

static void nesting_is_limited_in_text_and_in_builders(void **state)
{
    Oracle *oracle = *state;
    Arena *arena = &oracle->arena;
    const char *deepest = nested(arena, JSON_MAX_NESTING);
    assert_read_alike(oracle, deepest);
    for (TypeId id = TYPE_JSON; id <= TYPE_JSONB; id++) {
        assert_string_equal(read_as(arena, id, nested(arena, JSON_MAX_NESTING + 1)).sqlstate,
                            SQLSTATE_TOO_COMPLEX);
        assert_string_equal(read_as(arena, id, nested(arena, 1000000)).sqlstate,
                            SQLSTATE_TOO_COMPLEX);

        Error err = { 0 };
        Value value;
        assert_true(value_parse(type_of(id), bytes_str(deepest), NULL, arena, &value, &err));
        assert_int_equal(value_compare(type_of(id), value, value), 0);
        JsonBuilder builder = { .type = id };
        assert_true(json_builder_add(&builder, type_of(id), value, &err));
        assert_false(json_builder_finish(&builder, arena, &value, &err));
        assert_string_equal(answer_of_error(arena, &err).sqlstate, SQLSTATE_TOO_COMPLEX);
        json_builder_free(&builder);
    }
}

static void short_text_for_a_huge_value_is_refused(void **state)
{
    Oracle *oracle = *state;
    Buf text = { 0 };
    for (int i = 0; i < 20000; i++)
        buf_put_str(&text, i ? ",1e-16000" : "[1e-16000");
    buf_put_byte(&text, ']');
    assert_string_equal(read_as(&oracle->arena, TYPE_JSONB, buf_str(&text)).sqlstate,
                        SQLSTATE_LIMIT_EXCEEDED);
    buf_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odd_text),
        cmocka_unit_test(damaged_text),
        cmocka_unit_test(sizes_around_each_width),
        cmocka_unit_test(every_key_of_a_large_object_is_found),
        cmocka_unit_test(nesting_is_limited_in_text_and_in_builders),
        cmocka_unit_test(short_text_for_a_huge_value_is_refused),
    };
    return cmocka_run_group_tests(tests, oracle_setup, oracle_teardown);
}
