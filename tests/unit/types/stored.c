/* Tests the exact form and the key form, on every pair from a sample of each type. */
#include "freshet/types/delta.h"
#include "freshet/types/named.h"
#include "freshet/types/row.h"
#include "support/literals.h"
#include "support/unit.h"

enum { SAMPLE_SIZE = 150 };

typedef struct Sample {
    Value value;
    Bytes text;
    Bytes exact;
    Bytes key;
} Sample;

static Bytes keep(Arena *arena, Buf *buf)
{
    Bytes copy = arena_copy(arena, buf_bytes(buf));
    buf_free(buf);
    return copy;
}

static Sample sample_of(Arena *arena, Type type, Value value, KeyOrder order)
{
    Sample sample = { .value = value };
    Buf buf = { 0 };
    if (!value.null)
        value_format(type, value, NULL, &buf);
    sample.text = keep(arena, &buf);
    value_encode(type, value, &buf);
    sample.exact = keep(arena, &buf);
    key_encode_ordered(type, value, order, &buf);
    sample.key = keep(arena, &buf);
    return sample;
}

static Value parsed(Arena *arena, TypeId id, const char *text)
{
    Value value;
    Error err = { 0 };
    assert_true(value_parse(type_of(id), bytes_str(text), NULL, arena, &value, &err));
    return value;
}

static Sample *samples_of(Arena *arena, TypeId id, KeyOrder order)
{
    Random random = { id };
    Sample *samples = ARENA_NEW(arena, Sample, SAMPLE_SIZE);
    const char *const *boundary = literal_boundaries(id);
    samples[0] = sample_of(arena, type_of(id), VALUE_NULL, order);
    for (size_t i = 1; i < SAMPLE_SIZE; i++) {
        const char *text = *boundary ? *boundary++ : literal_random(id, &random, arena);
        samples[i] = sample_of(arena, type_of(id), parsed(arena, id, text), order);
    }
    return samples;
}

static int sign(int number)
{
    return (number > 0) - (number < 0);
}

static int expected_order(Type type, Value a, Value b, KeyOrder order)
{
    if (a.null || b.null)
        return (a.null - b.null) * (order.nulls_first ? -1 : 1);
    return sign(value_compare(type, a, b)) * (order.descending ? -1 : 1);
}

static void check_pair(Type type, const Sample *a, const Sample *b, KeyOrder order)
{
    int expected = expected_order(type, a->value, b->value, order);
    bool same_text = a->value.null == b->value.null && bytes_equal(a->text, b->text);
    assert_int_equal(sign(bytes_compare(a->key, b->key)), expected);
    assert_int_equal(bytes_starts_with(a->key, b->key), expected == 0);
    assert_int_equal(bytes_starts_with(a->exact, b->exact), same_text);
    if (!type_has_multiple_representations(type))
        assert_int_equal(same_text, expected == 0);
}

static void keys_sort_as_values_and_none_is_a_prefix(void **state)
{
    (void)state;
    Arena arena = { 0 };
    for (TypeId id = TYPE_BOOL; id < STANDARD_TYPE_COUNT; id++) {
        for (int flags = 0; flags < 4; flags++) {
            KeyOrder order = { .descending = flags & 1, .nulls_first = flags & 2 };
            Sample *samples = samples_of(&arena, id, order);
            for (size_t i = 0; i < SAMPLE_SIZE; i++) {
                for (size_t j = 0; j < SAMPLE_SIZE; j++)
                    check_pair(type_of(id), &samples[i], &samples[j], order);
            }
        }
    }
    arena_free(&arena);
}

static void values_come_back_exactly(void **state)
{
    (void)state;
    Arena arena = { 0 };
    for (TypeId id = TYPE_BOOL; id < STANDARD_TYPE_COUNT; id++) {
        Sample *samples = samples_of(&arena, id, (KeyOrder){ 0 });
        for (size_t i = 0; i < SAMPLE_SIZE; i++) {
            Bytes rest = samples[i].exact;
            Sample again =
                sample_of(&arena, type_of(id), value_decode(type_of(id), &rest), (KeyOrder){ 0 });
            assert_int_equal(rest.len, 0);
            assert_int_equal(again.value.null, samples[i].value.null);
            assert_true(bytes_equal(again.text, samples[i].text));
        }
    }
    arena_free(&arena);
}

static Bytes key_of_label(Arena *arena, Type type, const char *label, bool ordered)
{
    Buf key = { 0 };
    Value value = value_of_bytes(bytes_str(label));
    if (ordered)
        key_encode_ordered(type, value, (KeyOrder){ 0 }, &key);
    else
        key_encode(type, value, &key);
    return keep(arena, &key);
}

static void only_an_enums_order_depends_on_its_labels(void **state)
{
    static const char *const labels[] = { "low", "high", "gone", "lost" };

    (void)state;
    Arena arena = { 0 };
    Error err = { 0 };
    Type both, one;
    assert_true(type_new_enum(&arena, NULL, "level", labels, 2, &both, &err));
    assert_true(type_new_enum(&arena, NULL, "level", labels + 1, 1, &one, &err));
    for (size_t i = 0; i + 1 < COUNT_OF(labels); i++) {
        const char *a = labels[i], *b = labels[i + 1];
        assert_true(
            bytes_equal(key_of_label(&arena, both, a, false), key_of_label(&arena, one, a, false)));
        assert_true(bytes_compare(key_of_label(&arena, both, a, true),
                                  key_of_label(&arena, both, b, true)) < 0);
        assert_true(
            value_compare(both, value_of_bytes(bytes_str(a)), value_of_bytes(bytes_str(b))) < 0);
    }
    arena_free(&arena);
}

static void rows_pass_through_deltas(void **state)
{
    (void)state;
    enum { WIDTH = STANDARD_TYPE_COUNT - TYPE_BOOL };
    Arena arena = { 0 };
    Random random = { 1 };
    Column columns[WIDTH];
    Schema schema = { columns, WIDTH };
    for (int round = 0; round < 200; round++) {
        Value row[WIDTH];
        for (TypeId id = TYPE_BOOL; id < STANDARD_TYPE_COUNT; id++) {
            columns[id - TYPE_BOOL] = (Column){ .type = type_of(id) };
            row[id - TYPE_BOOL] = random_one_in(&random, 5)
                                      ? VALUE_NULL
                                      : parsed(&arena, id, literal_any(id, &random, &arena));
        }
        Buf buf = { 0 };
        row_encode(&schema, row, &buf);
        Bytes encoded = keep(&arena, &buf);

        Delta delta = delta_new(&arena, WIDTH, 2);
        row_decode(&schema, encoded, row);
        delta_append(&delta, row, 3);
        delta_append_encoded(&delta, &schema, encoded, -1);
        Delta swapped = delta_select(&arena, &delta, (uint32_t[]){ 1, 0 }, 2);
        assert_true(swapped.count == 2 && swapped.weights[0] == -1 && swapped.weights[1] == 3);
        delta_encode(&swapped, &schema, 0, &buf);
        assert_true(bytes_equal(keep(&arena, &buf), encoded));
        delta_get(&swapped, 1, row);
        row_encode(&schema, row, &buf);
        assert_true(bytes_equal(keep(&arena, &buf), encoded));
    }
    arena_free(&arena);
}

static Sample sample_from(Arena *arena, TypeId id, const char *text)
{
    return sample_of(arena, type_of(id), parsed(arena, id, text), (KeyOrder){ 0 });
}

static void equal_values_have_a_fixed_order_of_exact_forms(void **state)
{
    static const struct {
        TypeId id;
        const char *less;
        const char *more;
    } pairs[] = { { TYPE_NUMERIC, "1.0", "1.00" },
                  { TYPE_NUMERIC, "-1", "-1.0" },
                  { TYPE_NUMERIC, "1.0", "1.000000000000000000000000" },
                  { TYPE_NUMERIC, "0e-50", "0e-300" },
                  { TYPE_FLOAT8, "-0", "0" },
                  { TYPE_BPCHAR, "a", "a " } };

    (void)state;
    Arena arena = { 0 };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        Sample less = sample_from(&arena, pairs[i].id, pairs[i].less);
        Sample more = sample_from(&arena, pairs[i].id, pairs[i].more);
        assert_true(bytes_equal(less.key, more.key));
        assert_true(bytes_compare(less.exact, more.exact) < 0);
    }
    Sample odd_nan = sample_of(&arena, type_of(TYPE_FLOAT8), value_int(-1), (KeyOrder){ 0 });
    assert_true(bytes_equal(odd_nan.exact, sample_from(&arena, TYPE_FLOAT8, "NaN").exact));
    arena_free(&arena);
}

#define LITERAL(text)                                                                              \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

/* Checkpoints hold these bytes. */
static void the_forms_do_not_change(void **state)
{
    static const struct {
        TypeId id;
        const char *text;
        Bytes exact;
        Bytes key;
    } cases[] = {
        { TYPE_INT4, "0", LITERAL("\x19"), LITERAL("\x19") },
        { TYPE_INT8, "-257", LITERAL("\x07\xfe\xff"), LITERAL("\x07\xfe\xff") },
        { TYPE_NUMERIC, "123.4", LITERAL("\x1d\xf8\x04\xd2"), LITERAL("\x05\x1c\x19\x44") },
        { TYPE_FLOAT8, "1", LITERAL("\x01\xbf\xf0\0\0\0\0\0\0"),
          LITERAL("\x01\xbf\xf0\0\0\0\0\0\0") },
        { TYPE_TEXT, "hi", LITERAL("\x1bhi"), LITERAL("\x01hi\0") },
        { TYPE_BYTEA, "\\x0002", LITERAL("\x1b\0\x02"), LITERAL("\x01\x01\x01\x02\0") },
    };

    (void)state;
    Arena arena = { 0 };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Sample sample = sample_from(&arena, cases[i].id, cases[i].text);
        assert_true(bytes_equal(sample.exact, cases[i].exact));
        assert_true(bytes_equal(sample.key, cases[i].key));
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_sort_as_values_and_none_is_a_prefix),
        cmocka_unit_test(values_come_back_exactly),
        cmocka_unit_test(only_an_enums_order_depends_on_its_labels),
        cmocka_unit_test(rows_pass_through_deltas),
        cmocka_unit_test(equal_values_have_a_fixed_order_of_exact_forms),
        cmocka_unit_test(the_forms_do_not_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
