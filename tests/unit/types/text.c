/* Tests UTF-8, the calendar, damaged input, and input that Freshet refuses on purpose. */
#include <time.h>

#include "freshet/types/datetime.h"
#include "freshet/types/utf8.h"
#include "support/literals.h"
#include "support/unit.h"

static void code_points_come_back(void **state)
{
    (void)state;
    Buf buf = { 0 };
    Error err = { 0 };
    for (uint32_t code = 0; code <= 0x110100; code += code < 0x11000 ? 1 : 255) {
        buf.len = 0;
        utf8_put(&buf, code);
        Bytes text = buf_bytes(&buf);
        assert_int_equal(utf8_check(text, &err),
                         code > 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff));
        assert_int_equal(utf8_length(text), 1);
        assert_int_equal(utf8_take(&text), code);
        assert_int_equal(text.len, 0);
    }
    assert_false(utf8_check(bytes_of("abc\0efghij", 10), &err));
    assert_string_equal(err.message, "invalid byte sequence for encoding \"UTF8\": 0x00");
    error_clear(&err);
    buf_free(&buf);
}

static void characters_are_counted_however_they_straddle_words(void **state)
{
    (void)state;
    const uint32_t codes[] = { 'a', 0xe9, 0x20ac, 0x1f30a, 0x7f };
    Buf buf = { 0 };
    for (size_t count = 1; count <= 60; count++) {
        utf8_put(&buf, codes[count % COUNT_OF(codes)]);
        assert_int_equal(utf8_length(buf_bytes(&buf)), count);
    }
    buf_free(&buf);
}

static void the_calendar_agrees_with_the_c_library(void **state)
{
    (void)state;
    for (int64_t days = -900000; days < 200000; days += 3) {
        time_t seconds = (days + UNIX_EPOCH_DAYS) * 86400;
        struct tm expected;
        gmtime_r(&seconds, &expected);
        CivilDate civil = civil_from_days(days);
        assert_true(civil.year == expected.tm_year + 1900 && civil.month == expected.tm_mon + 1 &&
                    civil.day == expected.tm_mday);
        assert_int_equal(date_weekday(days), expected.tm_wday);
        assert_int_equal(civil_to_days(civil), days);
    }
}

static void relative_times_are_refused(void **state)
{
    static const char *const texts[] = { "now", "Today", "tomorrow 10:00", "yesterday" };

    (void)state;
    Arena arena = { 0 };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Value value;
        Error err = { 0 };
        assert_false(value_parse(type_of(TYPE_TIMESTAMPTZ), bytes_str(texts[i]), NULL, &arena,
                                 &value, &err));
        assert_string_equal(err.sqlstate, SQLSTATE_FEATURE_NOT_SUPPORTED);
        error_clear(&err);
    }
    arena_free(&arena);
}

static void damaged_text_is_an_error_or_a_valid_value(void **state)
{
    static const char damage[] = "0123456789999--++::..  /TPeZ\\";

    (void)state;
    Arena arena = { 0 };
    Random random = { 1 };
    Buf printed = { 0 };
    for (int round = 0; round < 60000; round++) {
        Type type = type_of((TypeId)random_between(&random, TYPE_BOOL, STANDARD_TYPE_COUNT - 1));
        Bytes text = bytes_str(literal_any(type.id, &random, &arena));
        text = arena_copy(&arena, text);
        for (int i = 0; text.len && i <= round % 3; i++)
            ((uint8_t *)text.data)[random_below(&random, text.len)] =
                damage[random_below(&random, sizeof damage)];
        Value value;
        Value again;
        Error err = { 0 };
        if (value_parse(type, text, NULL, &arena, &value, &err)) {
            printed.len = 0;
            value_format(type, value, NULL, &printed);
            assert_true(value_parse(type, buf_bytes(&printed), NULL, &arena, &again, &err));
            assert_int_equal(value_compare(type, value, again), 0);
        } else {
            assert_memory_equal(err.sqlstate, "22", 2);
        }
        error_clear(&err);
        arena_reset(&arena);
    }
    buf_free(&printed);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_points_come_back),
        cmocka_unit_test(characters_are_counted_however_they_straddle_words),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
        cmocka_unit_test(relative_times_are_refused),
        cmocka_unit_test(damaged_text_is_an_error_or_a_valid_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
