/* Builds a source from a line of text, and decodes messages on every path of the decoder. */
#include "unit/cdc/fixture.h"

#include "freshet/base/memory.h"
#include "freshet/types/row.h"

static void add_column(Fixture *fixture, char *words)
{
    SourceDef *source = &fixture->source;
    const char *name = strtok_r(words, " ", &words);
    char *type = strtok_r(NULL, " ", &words);
    const char *role = strtok_r(NULL, " ", &words);
    int32_t mods[2];
    size_t mod_count = 0;
    bool is_array = strchr(type, '[');
    type[strcspn(type, "[")] = '\0';
    const char *type_word = strtok_r(type, "(", &type);
    for (const char *mod; mod_count < 2 && (mod = strtok_r(NULL, ",)", &type));)
        mods[mod_count++] = (int32_t)strtol(mod, NULL, 10);

    if (role && strcmp(role, "key") == 0)
        *ARENA_PUSH(&fixture->arena, source->key, source->key_count) = source->schema.count;
    Column *column = ARENA_PUSH(&fixture->arena, source->schema.columns, source->schema.count);
    *column = (Column){ .name = name, .nullable = !role };
    Error err = { 0 };
    assert_true(type_lookup(type_word, mods, mod_count, &column->type, &err));
    if (is_array)
        column->type = type_array(column->type);
}

Fixture *fixture_new(const char *columns)
{
    Fixture *fixture = MEM_NEW(Fixture, 1);
    char *rest = arena_strdup(&fixture->arena, columns);
    for (char *words; (words = strtok_r(rest, ";", &rest));)
        add_column(fixture, words);
    return fixture;
}

void fixture_free(Fixture *fixture)
{
    for (int path = 0; path < PATH_COUNT; path++)
        decoder_free(fixture->decoders[path]);
    arena_free(&fixture->arena);
    buf_free(&fixture->outcome);
    free(fixture);
}

static void put_row(Fixture *fixture, const char *label, Bytes encoded, Buf *out)
{
    const Schema *schema = &fixture->source.schema;
    Value *row = ARENA_NEW(&fixture->arena, Value, schema->count);
    row_decode(schema, encoded, row);
    buf_put_str(out, label);
    row_format(schema, row, NULL, out);
}

static void describe(Fixture *fixture, const Event *event, Buf *out)
{
    static const char *const ops[] = { "none", "insert", "update", "delete", "truncate" };
    const SourceDef *source = &fixture->source;
    buf_put_str(out, ops[event->op]);
    if (event->row.len)
        put_row(fixture, " ", event->row, out);
    if (event->before.len && source->key_count)
        buf_put_str(out, " moved");
    else if (event->before.len)
        put_row(fixture, " was ", event->before, out);
    for (size_t i = 0; event->unchanged && i < source->schema.count; i++)
        if (event->unchanged[i])
            buf_printf(out, " unchanged %s", source->schema.columns[i].name);
}

static Bytes exact_copy(Bytes bytes)
{
    return bytes.len ? bytes_of(memcpy(mem_alloc(bytes.len), bytes.data, bytes.len), bytes.len)
                     : (Bytes){ 0 };
}

static void decode_on(Fixture *fixture, DecoderPath path, Bytes key, Bytes value, Event *event,
                      Buf *outcome)
{
    if (!fixture->decoders[path])
        fixture->decoders[path] = decoder_new(&fixture->source, (DecoderOptions){ .path = path });
    Message message = { .partition = fixture->partition,
                        .offset = 7,
                        .key = exact_copy(key),
                        .value = exact_copy(value) };
    Error err = { 0 };
    bool ok = decoder_decode(fixture->decoders[path], &message, &fixture->arena, event, &err);
    free((void *)message.key.data);
    free((void *)message.value.data);
    assert_int_equal(error_is_set(&err), !ok);
    outcome->len = 0;
    if (ok) {
        describe(fixture, event, outcome);
        return;
    }
    *event = (Event){ 0 };
    buf_put_str(outcome, "error: ");
    error_format(&err, outcome);
    error_clear(&err);
}

const char *fixture_decode_bytes(Fixture *fixture, Bytes key, Bytes value)
{
    const Event *general = &fixture->event;
    decode_on(fixture, DECODER_FULL_SCAN, key, value, &fixture->event, &fixture->outcome);
    Buf outcome = { 0 };
    for (DecoderPath path = DECODER_FASTEST; path < DECODER_FULL_SCAN; path++) {
        Event event;
        decode_on(fixture, path, key, value, &event, &outcome);
        assert_string_equal(buf_str(&outcome), buf_str(&fixture->outcome));
        assert_true(bytes_equal(event.key, general->key));
        assert_true(bytes_equal(event.row, general->row));
        assert_true(bytes_equal(event.before, general->before));
        assert_int_equal(event.position, general->position);
        assert_int_equal(position_compare(event.key_position, general->key_position), 0);
        assert_int_equal(event.nulls, general->nulls);
        assert_int_equal(event.table ? event.table->id : 0,
                         general->table ? general->table->id : 0);
        assert_int_equal(event.snapshot, general->snapshot);
        assert_int_equal(event.transaction, general->transaction);
        assert_int_equal(event.total_order, general->total_order);
        assert_int_equal(event.time_ms, general->time_ms);
    }
    buf_free(&outcome);
    return buf_str(&fixture->outcome);
}

static Bytes requote(Fixture *fixture, const char *text)
{
    char *copy = arena_strdup(&fixture->arena, text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return bytes_str(copy);
}

const char *fixture_decode(Fixture *fixture, const char *key, const char *value)
{
    Bytes key_bytes = requote(fixture, key), value_bytes = requote(fixture, value);
    const char *first =
        arena_strdup(&fixture->arena, fixture_decode_bytes(fixture, key_bytes, value_bytes));
    assert_string_equal(fixture_decode_bytes(fixture, key_bytes, value_bytes), first);
    return first;
}

void assert_refused(const char *outcome, const char *words)
{
    if (strncmp(outcome, "error: ", 7) != 0 || !strstr(outcome, words))
        fail_msg("expected an error with <%s>, got <%s>", words, outcome);
}
