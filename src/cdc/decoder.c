/* What a Debezium envelope means: which rows an operation needs, and where its key comes from. */
#include "freshet/cdc/decoder.h"

#include "freshet/base/memory.h"
#include "freshet/cdc/json_reader.h"
#include "freshet/types/row.h"

#define HINT_FULL "Run ALTER TABLE ... REPLICA IDENTITY FULL upstream, or declare its primary key."

struct Decoder {
    const SourceDef *source;
    JsonReader *keys;
    JsonReader *envelopes;
    const Wire *envelope_wires; /* of the last envelope, for keys that have no schema */
    Value *row;
    Value *old_row;
    Buf encoded;
    Arena scratch; /* for one event's values */
};

Decoder *decoder_new_on_path(const SourceDef *source, DecoderPath path)
{
    Decoder *decoder = MEM_NEW(Decoder, 1);
    decoder->source = source;
    decoder->keys = json_reader_new(source, RECORD_KEY, path);
    decoder->envelopes = json_reader_new(source, RECORD_ENVELOPE, path);
    decoder->row = MEM_NEW(Value, source->schema.count);
    decoder->old_row = MEM_NEW(Value, source->schema.count);
    return decoder;
}

Decoder *decoder_new(const SourceDef *source)
{
    return decoder_new_on_path(source, DECODER_FASTEST);
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    json_reader_free(decoder->keys);
    json_reader_free(decoder->envelopes);
    free(decoder->row);
    free(decoder->old_row);
    buf_free(&decoder->encoded);
    arena_free(&decoder->scratch);
    free(decoder);
}

uint64_t decoder_general_scans(const Decoder *decoder)
{
    return json_reader_scans(decoder->keys) + json_reader_scans(decoder->envelopes);
}

typedef enum Outcome { READ_FAILED, READ_VALUE, READ_PLACEHOLDER } Outcome;

static Outcome blame(const Decoder *decoder, const Image *image, size_t column, Error *err)
{
    error_context(err, "field \"%s\" of %s", decoder->source->schema.columns[column].name,
                  image->name);
    return READ_FAILED;
}

static Outcome refuse_nothing(const Decoder *decoder, const Image *image, size_t column, Error *err)
{
    if (image->tokens[column].kind == TOKEN_ABSENT)
        error_fill(err, SQLSTATE_UNDEFINED_COLUMN, "it is missing");
    else
        error_fill(err, SQLSTATE_NOT_NULL_VIOLATION, "null in a column that is declared NOT NULL");
    return blame(decoder, image, column, err);
}

/* A placeholder leaves NULL in `out`. */
__attribute__((always_inline)) static inline Outcome
read_column(Decoder *decoder, const Image *image, size_t column, Value *out, Error *err)
{
    const Token *token = &image->tokens[column];
    const Wire *wire = &image->wires[column];
    if (token_is_nothing(*token)) {
        *out = VALUE_NULL;
        if (token->kind == TOKEN_NULL && decoder->source->schema.columns[column].nullable)
            return READ_VALUE;
        return refuse_nothing(decoder, image, column, err);
    }
    if (!json_column_read(wire, token, &decoder->scratch, out, err))
        return blame(decoder, image, column, err);
    if (wire_is_placeholder(wire, *out)) {
        *out = VALUE_NULL;
        return READ_PLACEHOLDER;
    }
    if (wire->type.mod < 0 || value_fit(wire->type, false, &decoder->scratch, out, err))
        return READ_VALUE;
    if (wire->kind == WIRE_DECIMAL && !wire->described)
        wire_hint(wire, err);
    return blame(decoder, image, column, err);
}

static bool refuse_placeholder(const Decoder *decoder, const Image *image, size_t column,
                               Error *err)
{
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "the value is unavailable (a TOAST placeholder), but is needed to identify the row");
    error_hint(err, "Run ALTER TABLE ... REPLICA IDENTITY FULL upstream.");
    blame(decoder, image, column, err);
    return false;
}

/* For a column that identifies the row, so that no stored value can fill in for a placeholder. */
static bool read_known_column(Decoder *decoder, const Image *image, size_t column, Value *out,
                              Error *err)
{
    Outcome outcome = read_column(decoder, image, column, out, err);
    if (outcome == READ_PLACEHOLDER)
        return refuse_placeholder(decoder, image, column, err);
    return outcome == READ_VALUE;
}

static Bytes encode_row(Decoder *decoder, const Value *row, Arena *arena)
{
    decoder->encoded.len = 0;
    row_encode(&decoder->source->schema, row, &decoder->encoded);
    return arena_copy(arena, buf_bytes(&decoder->encoded));
}

static Bytes encode_key(Decoder *decoder, const Value *row, Arena *arena)
{
    const SourceDef *source = decoder->source;
    decoder->encoded.len = 0;
    for (size_t i = 0; i < source->key_count; i++) {
        size_t column = source->key[i];
        key_encode(source->schema.columns[column].type, row[column], &decoder->encoded);
    }
    return arena_copy(arena, buf_bytes(&decoder->encoded));
}

/* Reads only the key's columns: the others may be filler. */
static bool read_key(Decoder *decoder, const Image *image, Arena *arena, Bytes *out, Error *err)
{
    const SourceDef *source = decoder->source;
    for (size_t i = 0; i < source->key_count; i++)
        if (!read_known_column(decoder, image, source->key[i], &decoder->old_row[source->key[i]],
                               err))
            return false;
    *out = encode_key(decoder, decoder->old_row, arena);
    return true;
}

static bool holds_key(const SourceDef *source, const Image *image)
{
    for (size_t i = 0; image->tokens && i < source->key_count; i++)
        if (token_is_nothing(image->tokens[source->key[i]]))
            return false;
    return image->tokens != NULL;
}

static bool is_key_column(const SourceDef *source, size_t column)
{
    for (size_t i = 0; i < source->key_count; i++)
        if (source->key[i] == column)
            return true;
    return false;
}

static bool decode_keyed_row(Decoder *decoder, const Record *envelope, const Record *key,
                             Arena *arena, Event *out, Error *err)
{
    const SourceDef *source = decoder->source;
    bool *unchanged = NULL;
    for (size_t column = 0; column < source->schema.count; column++) {
        Value *value = &decoder->row[column];
        Outcome outcome = read_column(decoder, &envelope->after, column, value, err);
        if (outcome == READ_VALUE)
            continue;
        if (outcome == READ_FAILED)
            return false;
        if (is_key_column(source, column)) {
            const Image *other = key->present ? &key->after : &envelope->after;
            if (!read_known_column(decoder, other, column, value, err))
                return false;
            continue;
        }
        if (!unchanged)
            out->unchanged = unchanged = ARENA_NEW(arena, bool, source->schema.count);
        unchanged[column] = true;
    }
    out->row = encode_row(decoder, decoder->row, arena);
    out->key = encode_key(decoder, decoder->row, arena);

    /* With a Kafka key, Debezium sends a change of key as a delete and an insert. */
    if (out->op != EVENT_UPDATE || key->present || !holds_key(source, &envelope->before))
        return true;
    Bytes old_key;
    if (!read_key(decoder, &envelope->before, arena, &old_key, err))
        return false;
    if (!bytes_equal(old_key, out->key))
        out->before = old_key;
    return true;
}

static bool decode_keyed(Decoder *decoder, const Record *envelope, const Record *key, Arena *arena,
                         Event *out, Error *err)
{
    if (!key->present && out->op == EVENT_DELETE &&
        !holds_key(decoder->source, &envelope->before)) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION, "the %s names no row: it has no Kafka key%s",
                   envelope->present ? "delete" : "tombstone",
                   envelope->present ? ", and no primary key in \"before\"" : "");
        error_hint(err, "Keep the messages' keys; in a file, write key<TAB>value lines.");
        return false;
    }
    if (!key->present && out->partition != 0) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION,
                   "the event has no Kafka key, but the source declares a primary key");
        error_detail(err, "Without keys, one row's events can be on several partitions, where "
                          "nothing orders them.");
        error_hint(err, "Have the connector send keys (message.key.columns), or declare the source "
                        "without a primary key.");
        return false;
    }
    if (out->op == EVENT_DELETE)
        return read_key(decoder, key->present ? &key->after : &envelope->before, arena, &out->key,
                        err);
    return decode_keyed_row(decoder, envelope, key, arena, out, err);
}

static bool read_old_row(Decoder *decoder, const Image *before, EventOp op, Error *err)
{
    if (!before->tokens) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION,
                   "the %s has no \"before\", which a source without a primary key needs",
                   op == EVENT_UPDATE ? "update" : "delete");
        error_hint(err, HINT_FULL);
        return false;
    }
    for (size_t column = 0; column < decoder->source->schema.count; column++) {
        if (read_known_column(decoder, before, column, &decoder->old_row[column], err))
            continue;
        if (token_is_nothing(before->tokens[column]))
            error_hint(err, HINT_FULL);
        return false;
    }
    return true;
}

static bool decode_keyless(Decoder *decoder, const Record *envelope, Arena *arena, Event *out,
                           Error *err)
{
    if (!envelope->present) {
        out->op = EVENT_NONE;
        return true;
    }
    if (out->op != EVENT_INSERT) {
        if (!read_old_row(decoder, &envelope->before, out->op, err))
            return false;
        out->before = encode_row(decoder, decoder->old_row, arena);
    }
    if (out->op == EVENT_DELETE)
        return true;
    for (size_t column = 0; column < decoder->source->schema.count; column++) {
        Outcome outcome =
            read_column(decoder, &envelope->after, column, &decoder->row[column], err);
        if (outcome == READ_FAILED)
            return false;
        if (outcome == READ_PLACEHOLDER && out->op == EVENT_INSERT)
            return refuse_placeholder(decoder, &envelope->after, column, err);
        if (outcome == READ_PLACEHOLDER)
            decoder->row[column] = decoder->old_row[column];
    }
    out->row = encode_row(decoder, decoder->row, arena);
    return true;
}

static bool refuse_op(Decoder *decoder, Token op, Error *err)
{
    if (token_is_string(op))
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "field \"op\": unknown operation \"%s\"",
                         token_label(op, &decoder->scratch));
    if (op.kind != TOKEN_ABSENT)
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "field \"op\" is %s, not a string",
                         token_describe(op));
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "not a Debezium change event: field \"op\" is missing");
    error_hint(err, "Flattened events (ExtractNewRecordState) are not supported yet.");
    return false;
}

static bool read_op(Decoder *decoder, const Record *envelope, EventOp *out, Error *err)
{
    Token op = envelope->fields[FIELD_OP];
    Bytes text = op.kind == TOKEN_STRING ? token_inside(op) : (Bytes){ 0 };
    if (op.kind == TOKEN_ESCAPED_STRING && !token_unescape(op, &decoder->scratch, &text, err))
        return refuse_op(decoder, op, err);
    /* A table and not a switch, because the next operation cannot be predicted. */
    static const uint8_t ops[256] = { ['r'] = EVENT_INSERT,
                                      ['c'] = EVENT_INSERT,
                                      ['u'] = EVENT_UPDATE,
                                      ['d'] = EVENT_DELETE,
                                      ['t'] = EVENT_TRUNCATE };
    uint8_t letter = text.len == 1 ? text.data[0] : 0;
    *out = ops[letter];
    if (*out == EVENT_NONE && letter != 'm')
        return refuse_op(decoder, op, err);
    if (!envelope->after.tokens && (*out == EVENT_INSERT || *out == EVENT_UPDATE))
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "the %s has no row in \"after\"",
                         *out == EVENT_INSERT ? "insert" : "update");
    return true;
}

/* The number that ends "binlog.000123". */
static uint64_t binlog_number(Bytes name)
{
    size_t start = name.len;
    while (start > 0 && is_decimal_digit(name.data[start - 1]))
        start--;
    uint64_t number = 0;
    for (size_t i = start; i < name.len; i++)
        number = MIN(number * 10 + (name.data[i] - '0'), UINT32_MAX);
    return number;
}

static uint64_t read_position(const Token *fields)
{
    int64_t number;
    /* An LSN is unsigned, and comes as Java's signed long. */
    if (token_to_int64(fields[FIELD_LSN], &number))
        return (uint64_t)number;
    if (!token_is_string(fields[FIELD_FILE]) || !token_to_int64(fields[FIELD_POS], &number))
        return 0;
    return binlog_number(token_inside(fields[FIELD_FILE])) << 32 |
           MIN((uint64_t)number, UINT32_MAX);
}

static bool read_kafka_key(Decoder *decoder, Bytes text, Record *key, Error *err)
{
    if (!json_reader_read(decoder->keys, text, key, err)) {
        error_context(err, "the Kafka key");
        return false;
    }
    /* A key must come out as it did from `after`, whose schema may overrule the declaration. */
    if (!key->described && decoder->envelope_wires)
        key->after.wires = decoder->envelope_wires;
    return true;
}

bool decoder_decode(Decoder *decoder, const Message *message, Arena *arena, Event *out, Error *err)
{
    if (decoder->scratch.used)
        arena_reset(&decoder->scratch);
    *out =
        (Event){ .op = EVENT_DELETE, .partition = message->partition, .offset = message->offset };

    Record envelope, key;
    if (!json_reader_read(decoder->envelopes, message->value, &envelope, err))
        return false;
    if (envelope.present) {
        if (!read_op(decoder, &envelope, &out->op, err))
            return false;
        decoder->envelope_wires = envelope.after.wires;
        out->position = read_position(envelope.fields);
        if (!token_to_int64(envelope.fields[FIELD_TIME_MS], &out->time_ms))
            out->time_ms = 0;
    }
    /* A logical message's key is its prefix, not a row's. */
    if (out->op == EVENT_NONE)
        return true;
    if (!read_kafka_key(decoder, message->key, &key, err))
        return false;
    if (out->op == EVENT_TRUNCATE)
        return true;
    return decoder->source->key_count ? decode_keyed(decoder, &envelope, &key, arena, out, err)
                                      : decode_keyless(decoder, &envelope, arena, out, err);
}
