/*
 * Tests that on generated and damaged events, the learned layouts agree with the general scan (the
 * fixture checks that), and all agree with jansson on what is JSON and on what it says.
 */
#include "unit/cdc/fixture.h"

#include <inttypes.h>
#include <jansson.h>

#include "freshet/types/row.h"

#define COLUMNS "id int8 key; note text; price numeric(12,3); weight float8; sold bool"
#define SCHEMA                                                                                     \
    "{\"type\":\"struct\",\"fields\":[{\"fields\":[{\"type\":\"bytes\",\"name\":\"org.apache."     \
    "kafka.connect.data.Decimal\",\"parameters\":{\"scale\":\"3\"},\"field\":\"price\"}],"         \
    "\"field\":\"after\"}]}"

enum { ID, NOTE, COLUMN_COUNT = 5 };

typedef struct Generator {
    uint64_t seed;
    uint64_t lsn;
    bool schemas;
    Buf key;
    Buf value;
} Generator;

static size_t below(Generator *g, size_t limit)
{
    g->seed = g->seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (g->seed >> 33) % limit;
}

#define PICK(g, ...)                                                                               \
    ((const char *[]){ __VA_ARGS__ }[below(g, COUNT_OF(((const char *[]){ __VA_ARGS__ })))])

static void put_row(Generator *g, int64_t id)
{
    buf_printf(&g->value, "{\"id\":%" PRId64 ",\"note\":\"", id);
    for (size_t pieces = below(g, 6); pieces; pieces--)
        buf_put_str(&g->value, PICK(g, "a", "7", "plain words, more of them", "{\\\"op\\\":1}", "é",
                                    "😀", "\\\\", "\\n", "\\ud83d\\ude00", "\\u20AC"));
    buf_printf(&g->value, "\",\"price\":%s", PICK(g, "\"BNI=\"", "\"nA==\"", "null", "1.5"));
    buf_printf(&g->value, ",\"weight\":%s", PICK(g, "0", "-12", "0.25", "1e-3", "\"NaN\"", "null"));
    buf_printf(&g->value, ",\"sold\":%s", PICK(g, "true", "false", "null"));
    buf_printf(&g->value, ",\"extra\":%s}", PICK(g, "null", "[1,{\"id\":[]}]", "{ }", "10"));
}

static void generate(Generator *g)
{
    int64_t id = (int64_t)(g->seed >> (1 + below(g, 63))) - 5;
    char op = "rcccuuud"[below(g, 8)];
    const char *wrapper = g->schemas ? "{\"schema\":" SCHEMA ",\"payload\":" : "";
    const char *closer = g->schemas ? "}" : "";
    g->lsn += below(g, 200);
    g->key.len = g->value.len = 0;
    buf_printf(&g->key, "%s{\"id\":%" PRId64 "}%s", wrapper, id, closer);
    buf_printf(&g->value, "%s{\"before\":", wrapper);
    if (op == 'd' || (op == 'u' && below(g, 2)))
        put_row(g, id);
    else
        buf_put_str(&g->value, "null");
    buf_put_str(&g->value, ",\"after\":");
    if (op == 'd')
        buf_put_str(&g->value, "null");
    else
        put_row(g, id);
    buf_printf(&g->value,
               ",\"source\":{\"version\":\"3.7.1\",\"ts_ms\":%" PRIu64 ",\"snapshot\":\"%s\","
               "\"sequence\":\"[null,\\\"%" PRIu64 "\\\"]\",\"table\":\"t\\u0031\",\"lsn\":%" PRIu64
               ",\"zero\":0,\"minus\":-15},\"transaction\":null,\"op\":\"%c\",\"ts_ms\":1%s}%s",
               1700000000000 + g->lsn, op == 'r' ? "true" : "false", g->lsn, g->lsn, op,
               PICK(g, "700", "899"), closer);
}

static void damage(Generator *g, Buf *text)
{
    static const char bytes[] = "\"\\{}[]:, \t\n00019.eE-+untf/\x00\x1f\x7f\x80\xc3\xed\xff";
    size_t at = below(g, text->len);
    uint8_t byte = (uint8_t)bytes[below(g, sizeof bytes - 1)];
    size_t dice = below(g, 10);
    if (dice == 0) {
        text->len = at + 1;
    } else if (dice <= 2 && text->len > 1) {
        memmove(text->data + at, text->data + at + 1, --text->len - at);
    } else if (dice <= 5) {
        buf_put_byte(text, byte);
        memmove(text->data + at + 1, text->data + at, text->len - at - 1);
        text->data[at] = byte;
    } else {
        text->data[at] = byte;
    }
}

static void compare_values(Fixture *f, json_t *envelope)
{
    json_t *payload = json_object_get(envelope, "payload");
    if (payload)
        envelope = payload;
    json_t *source = json_object_get(envelope, "source");
    assert_int_equal(f->event.position, json_integer_value(json_object_get(source, "lsn")));
    assert_int_equal(f->event.time_ms, json_integer_value(json_object_get(source, "ts_ms")));
    if (!f->event.row.len)
        return;
    Value row[COLUMN_COUNT];
    row_decode(&f->source.schema, f->event.row, row);
    json_t *id = json_object_get(json_object_get(envelope, "after"), "id");
    json_t *note = json_object_get(json_object_get(envelope, "after"), "note");
    if (json_is_integer(id))
        assert_int_equal(row[ID].i, json_integer_value(id));
    /* Damage can change the case of a name, which jansson then does not find. */
    if (note)
        assert_true(bytes_equal(value_bytes(row[NOTE]),
                                bytes_of(json_string_value(note), json_string_length(note))));
}

/* jansson refuses some text that the grammar allows, and takes a NUL after a word for its end. */
static bool jansson_can_judge(Bytes text, const json_t *parsed, const json_error_t *error)
{
    if (memchr(text.data, 0, text.len))
        return false;
    return parsed || (json_error_code(error) != json_error_numeric_overflow &&
                      json_error_code(error) != json_error_null_byte_in_key &&
                      !strstr(error->text, "invalid Unicode"));
}

/* Returns whether the decoder took the event. */
static bool judge(Fixture *f, Bytes key, Bytes value)
{
    const char *outcome = fixture_decode_bytes(f, key, value);
    bool accepted = strncmp(outcome, "error", 5) != 0;
    bool malformed = strstr(outcome, "invalid JSON") && !strstr(outcome, "error: the Kafka key");
    json_error_t error;
    json_t *parsed =
        json_loadb((const char *)value.data, value.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (memchr(value.data, 0, value.len))
        assert_true(value.data[0] == 0 ? !accepted : malformed); /* the first looks like Avro */
    if (jansson_can_judge(value, parsed, &error) && malformed != !parsed)
        fail_msg("%.*s\n%s\njansson: %s", BYTES_ARGS(value), outcome, error.text);
    if (parsed && accepted)
        compare_values(f, parsed);
    json_decref(parsed);
    return accepted;
}

static void finish(Fixture *f, Generator *g)
{
    buf_free(&g->key);
    buf_free(&g->value);
    fixture_free(f);
}

static void a_steady_stream_seldom_needs_a_general_scan(void **state)
{
    (void)state;
    for (int schemas = 0; schemas < 2; schemas++) {
        Fixture *f = fixture_new(COLUMNS);
        Generator g = { .seed = 1, .schemas = schemas };
        for (int i = 0; i < 3000; i++) {
            generate(&g);
            assert_true(judge(f, buf_bytes(&g.key), buf_bytes(&g.value)));
        }
        assert_in_range(decoder_full_scans(f->decoders[DECODER_FASTEST]), 4, 50);
        assert_in_range(decoder_full_scans(f->decoders[DECODER_PORTABLE]), 4, 50);
        assert_int_equal(decoder_full_scans(f->decoders[DECODER_FULL_SCAN]), 6000);
        finish(f, &g);
    }
}

static void damaged_events_get_the_same_verdict(void **state)
{
    (void)state;
    enum { SEEDS = 100, ROUNDS = 150 };
    int accepted = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Fixture *f = fixture_new(COLUMNS);
        Generator g = { .seed = seed, .lsn = seed * seed * seed, .schemas = seed % 3 == 0 };
        for (int i = 0; i < ROUNDS; i++) {
            /* The sound event comes first, so the damaged one meets a layout that nearly fits. */
            generate(&g);
            fixture_decode_bytes(f, buf_bytes(&g.key), buf_bytes(&g.value));
            do
                damage(&g, below(&g, 8) ? &g.value : &g.key);
            while (below(&g, 5) == 0);
            accepted += judge(f, buf_bytes(&g.key), buf_bytes(&g.value));
        }
        finish(f, &g);
    }
    assert_in_range(accepted, SEEDS * ROUNDS / 10, SEEDS * ROUNDS * 9 / 10);
}

static void every_prefix_of_an_event_is_refused(void **state)
{
    (void)state;
    Fixture *f = fixture_new(COLUMNS);
    Generator g = { .seed = 2, .lsn = 1000000 };
    for (int i = 0; i < 10; i++) {
        g.schemas = i % 2;
        generate(&g);
        assert_true(judge(f, buf_bytes(&g.key), buf_bytes(&g.value)));
        for (size_t len = 1; len < g.value.len; len++)
            assert_false(judge(f, buf_bytes(&g.key), bytes_of(g.value.data, len)));
        for (size_t len = 1; len < g.key.len; len++)
            assert_false(judge(f, bytes_of(g.key.data, len), buf_bytes(&g.value)));
    }
    finish(f, &g);
}

static void any_spelling_gives_the_same_event(void **state)
{
    (void)state;
    static const size_t styles[] = { JSON_SORT_KEYS, JSON_INDENT(1), JSON_ENSURE_ASCII,
                                     JSON_SORT_KEYS | JSON_COMPACT | JSON_ESCAPE_SLASH };
    Fixture *f = fixture_new(COLUMNS);
    Generator g = { .seed = 3 };
    for (int i = 0; i < 1500; i++) {
        g.schemas = below(&g, 2);
        generate(&g);
        assert_true(judge(f, buf_bytes(&g.key), buf_bytes(&g.value)));
        Event original = f->event;
        json_t *parsed = json_loads(buf_str(&g.value), 0, NULL);
        char *respelt = json_dumps(parsed, styles[i / 20 % COUNT_OF(styles)]);
        assert_true(judge(f, buf_bytes(&g.key), bytes_str(respelt)));
        assert_int_equal(f->event.op, original.op);
        assert_true(bytes_equal(f->event.row, original.row));
        free(respelt);
        json_decref(parsed);
    }
    finish(f, &g);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_stream_seldom_needs_a_general_scan),
        cmocka_unit_test(damaged_events_get_the_same_verdict),
        cmocka_unit_test(every_prefix_of_an_event_is_refused),
        cmocka_unit_test(any_spelling_gives_the_same_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
