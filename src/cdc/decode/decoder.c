/* Parses a message's key and value, as JSON or Avro, and builds an event from them. */
#include "freshet/cdc/decoder.h"

#include "cdc/avro/to_json.h"
#include "decoder_internal.h"
#include "envelope.h"
#include "freshet/base/memory.h"
#include "freshet/base/prefetch.h"
#include "message_metadata.h"
#include "text_key.h"
#include "unsupported_format.h"

Decoder *decoder_new(const SourceDef *source, DecoderOptions options)
{
    Decoder *decoder = MEM_NEW(Decoder, 1);
    decoder->source = source;
    decoder->options = options;
    decoder->matcher = column_matcher_new(source);
    decoder->builder = event_builder_new(source);
    decoder->keys = json_reader_new(source, decoder->matcher, RECORD_KEY, options.path);
    decoder->envelopes = json_reader_new(source, decoder->matcher, RECORD_ENVELOPE, options.path);
    decoder->framer = avro_framer_new(options.registry, source->topics ? NULL : source->topic);
    decoder->avro[MESSAGE_KEY] = avro_reader_new(source, decoder->matcher, RECORD_KEY);
    decoder->avro[MESSAGE_VALUE] = avro_reader_new(source, decoder->matcher, RECORD_ENVELOPE);
    return decoder;
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    json_reader_free(decoder->keys);
    json_reader_free(decoder->envelopes);
    avro_reader_free(decoder->avro[MESSAGE_KEY]);
    avro_reader_free(decoder->avro[MESSAGE_VALUE]);
    avro_framer_free(decoder->framer);
    event_builder_free(decoder->builder);
    column_matcher_free(decoder->matcher);
    buf_free(&decoder->bare_key);
    buf_free(&decoder->key_json);
    buf_free(&decoder->last_envelope.wires);
    table_names_free(&decoder->tables);
    free(decoder);
}

const char *decoder_drift(const Decoder *decoder)
{
    return drift_text(column_matcher_drift(decoder->matcher));
}

uint64_t decoder_full_scans(const Decoder *decoder)
{
    return json_reader_scans(decoder->keys) + json_reader_scans(decoder->envelopes);
}

static bool refuse_format(bool is_avro, Error *err)
{
    error_fill(err, SQLSTATE_DATA_EXCEPTION, "the source's format is %s, but the value %s",
               is_avro ? "json" : "avro", is_avro ? "looks like Avro" : "names no Avro schema");
    error_hint(err, "Set format to auto to take both.");
    return false;
}

/* Clears the error if the key is a bare value or Struct text. */
static bool read_text_key(Decoder *decoder, Bytes text, ParsedRecord *out, Error *err)
{
    if (!text_key_rewrite(decoder->source, decoder->matcher, text, &decoder->key_json))
        return error_is_set(err) ? false : json_reader_read(decoder->keys, text, out, err);
    error_clear(err);
    /* A binary key is not even text. */
    if (!json_reader_read(decoder->keys, buf_bytes(&decoder->key_json), out, err)) {
        error_clear(err);
        json_reader_read(decoder->keys, bytes_str("{}"), out, err);
    }
    out->is_guessed = true;
    return true;
}

static bool read_key_datum(Decoder *decoder, const AvroDatum *datum, ParsedRecord *out, Error *err)
{
    Bytes text = datum->body;
    if (!datum->schema)
        return ((text.len == 0 || text.data[0] == '{') &&
                json_reader_read(decoder->keys, text, out, err)) ||
               read_text_key(decoder, text, out, err);
    if (avro_without_null(datum->schema->root)->kind == AVRO_KIND_RECORD)
        return avro_reader_read(decoder->avro[MESSAGE_KEY], datum, out, err);
    AvroIn in = avro_in(text);
    decoder->bare_key.len = 0;
    avro_write_json(&in, datum->schema->root, &decoder->bare_key);
    return avro_finish(&in, err) && read_text_key(decoder, buf_bytes(&decoder->bare_key), out, err);
}

static bool read_datum(Decoder *decoder, MessagePart part, const AvroDatum *datum,
                       ParsedRecord *out, Error *err)
{
    if (part == MESSAGE_KEY)
        return read_key_datum(decoder, datum, out, err);
    decoder->value = *datum;
    if (datum->schema)
        return avro_reader_read(decoder->avro[part], datum, out, err);
    if (decoder->source->format == EVENTS_AVRO && datum->body.len)
        return refuse_format(false, err);
    return json_reader_read(decoder->envelopes, datum->body, out, err);
}

/* Keys have a converter of their own, so the `format` option applies only to values. */
static bool read_part(Decoder *decoder, const Message *message, MessagePart part, ParsedRecord *out,
                      Error *err)
{
    AvroDatum datum = { .body = message->value };
    if (part == MESSAGE_VALUE && decoder->source->format == EVENTS_JSON)
        return datum.body.len && datum.body.data[0] <= 2
                   ? refuse_format(true, err)
                   : unsupported_format_check_framing(datum.body, err) &&
                         read_datum(decoder, part, &datum, out, err);
    if (!avro_unframe(decoder->framer, message, part, &datum, err))
        return false;
    if (read_datum(decoder, part, &datum, out, err))
        return true;
    return datum.schema && error_is(err, SQLSTATE_INVALID_BINARY) &&
           avro_unframe_uncached(decoder->framer, message, part, &datum, err) &&
           read_datum(decoder, part, &datum, out, err);
}

/* What IntegerConverter and LongConverter write for a small number begins as Avro does. */
static bool read_binary_integer(Decoder *decoder, Bytes bytes, ParsedRecord *key, Error *err)
{
    if ((bytes.len != 4 && bytes.len != 8) || bytes.data[0] > 1 || registry_is_awaited(err))
        return false;
    long long number = 0;
    while (bytes.len)
        number = number << 8 | take_byte(&bytes);
    decoder->bare_key.len = 0;
    buf_printf(&decoder->bare_key, "%lld", number);
    return read_text_key(decoder, buf_bytes(&decoder->bare_key), key, err);
}

static bool read_kafka_key(Decoder *decoder, const Message *message, ParsedRecord *key, Error *err)
{
    if (read_part(decoder, message, MESSAGE_KEY, key, err) ||
        read_binary_integer(decoder, message->key, key, err))
        return true;
    error_context(err, "the Kafka key");
    return false;
}

static void choose_key_wires(Decoder *decoder, ParsedRecord *key)
{
    const LastEnvelope *last = &decoder->last_envelope;
    decoder->run.uses_earlier_envelope |= !decoder->run.has_envelope;
    /* A key must convert as it did in `after`, whose schema may overrule the declaration. */
    if (!key->described && last->wires.len)
        key->after.wires = (const WireType *)last->wires.data;
    else if (key->present)
        key->after.wires += last->database * decoder->source->schema.count;
}

/* The wires are copied, since the schema of a later message that is refused may overwrite them. */
static void remember_envelope(Decoder *decoder, const ParsedRecord *envelope)
{
    LastEnvelope *last = &decoder->last_envelope;
    uint64_t scans = json_reader_scans(decoder->envelopes);
    decoder->run.has_envelope = true;
    last->database = envelope->database;
    if (envelope->after.wires == decoder->copied_wires && scans == decoder->scans_at_copy)
        return;
    decoder->copied_wires = envelope->after.wires;
    decoder->scans_at_copy = scans;
    last->wires.len = 0;
    buf_put(&last->wires, envelope->after.wires, decoder->source->schema.count * sizeof(WireType));
}

static bool read_envelope(Decoder *decoder, const ParsedRecord *envelope, Event *out, Error *err)
{
    if (!envelope_read(decoder->source, envelope, out, err) ||
        !table_names_read(&decoder->tables, envelope->fields, out, err))
        return false;
    remember_envelope(decoder, envelope);
    return true;
}

/* If Debezium's own fields give a flat event's operation, no other field is a delete flag. */
static bool check_delete_flags(const Decoder *decoder, const ParsedRecord *envelope, Error *err)
{
    return !envelope->has_delete_flag || envelope->sent & (1U << FIELD_OP | 1U << FIELD_DELETED) ||
           unsupported_format_check_row(&decoder->value, decoder->source, decoder->matcher, err);
}

static bool check_other_key(Decoder *decoder, const ParsedRecord *key, Arena *arena, Error *err)
{
    for (size_t column = 0; column < decoder->source->schema.count; column++) {
        Value value;
        CellResult cell = key->after.read(&key->after, column, arena, &value, err);
        error_clear(err);
        if (cell != CELL_ABSENT)
            return true;
    }
    return column_matcher_check_undeclared_key(decoder->matcher, err);
}

/*
 * A value's errors and drift depend on the fields that have been seen. So when there are new ones,
 * its layouts and plans are made again. Otherwise it would matter which of them a decoder has.
 */
static void drop_outdated_plans(Decoder *decoder)
{
    size_t version = column_matcher_version(decoder->matcher);
    if (version == decoder->matcher_version)
        return;
    decoder->matcher_version = version;
    decoder->copied_wires = NULL;
    json_reader_forget_layouts(decoder->envelopes);
    avro_reader_free(decoder->avro[MESSAGE_VALUE]);
    decoder->avro[MESSAGE_VALUE] =
        avro_reader_new(decoder->source, decoder->matcher, RECORD_ENVELOPE);
}

/* The key is read first, because the value need not have the columns that the key has. */
static bool read_records(Decoder *decoder, const Message *message, ParsedRecord *envelope,
                         ParsedRecord *key, Event *out, Error *err)
{
    Error key_error = { 0 };
    bool has_key = read_kafka_key(decoder, message, key, &key_error);
    if (!has_key && registry_is_awaited(&key_error)) {
        error_move(err, &key_error);
        return false;
    }
    drop_outdated_plans(decoder);
    bool ok = read_part(decoder, message, MESSAGE_VALUE, envelope, err) &&
              (!envelope->present || read_envelope(decoder, envelope, out, err));
    if (ok && has_key) {
        choose_key_wires(decoder, key);
        return true;
    }
    /* The key of a logical message is its prefix, and that of a DDL event is its database. */
    if (ok && out->op != EVENT_NONE &&
        !(out->op == EVENT_TRUNCATE && envelope->sent & 1U << FIELD_DDL)) {
        error_move(err, &key_error);
        ok = false;
    }
    error_clear(&key_error);
    return ok;
}

/* Returns whether the event is wanted as a proof: see NULL_PROOFS_WANTED. */
static bool count_null_proof(Decoder *decoder, const Event *event)
{
    bool is_kept = event->nulls == NULLS_KEPT;
    bool is_wanted = is_kept && decoder->null_proofs < NULL_PROOFS_WANTED;
    decoder->null_proofs = event->defaulted ? 0 : decoder->null_proofs + is_wanted;
    decoder->run.leading_proofs += is_kept && !decoder->run.has_defaulted;
    decoder->run.has_defaulted |= event->defaulted != NULL;
    return is_wanted;
}

bool decoder_decode(Decoder *decoder, const Message *message, Arena *arena, Event *out, Error *err)
{
    /* The next events follow this one, in memory that the mirror's threads have read last. */
    prefetch_to_write(out, 3 * sizeof *out, sizeof *out);
    prefetch_to_write(arena->next, 6 * CACHE_LINE, 2 * CACHE_LINE);
    *out =
        (Event){ .op = EVENT_DELETE, .partition = message->partition, .offset = message->offset };

    ParsedRecord envelope, key;
    decoder->value = (AvroDatum){ 0 };
    if (!read_records(decoder, message, &envelope, &key, out, err)) {
        /* Those two errors already have the true cause. */
        if (!registry_is_awaited(err) && !error_is(err, SQLSTATE_FEATURE_NOT_SUPPORTED))
            unsupported_format_explain(message, &decoder->value, decoder->source, decoder->matcher,
                                       err);
        return false;
    }
    if (out->op == EVENT_NONE)
        return true;
    if (!check_delete_flags(decoder, &envelope, err))
        return false;
    if (envelope.ambiguous)
        out->ambiguous =
            arena_memdup(arena, envelope.ambiguous, decoder->source->schema.count * sizeof(bool));
    if (out->op != EVENT_TRUNCATE &&
        !event_builder_build(decoder->builder, message, &envelope, &key, arena, out, err))
        return false;
    if (out->kafka_key == KAFKA_KEY_OTHER && out->row.len && decoder->source->key_count &&
        !key.is_guessed && !check_other_key(decoder, &key, arena, err))
        return false;
    if (count_null_proof(decoder, out) || message_metadata_is_needed(decoder->source, out))
        message_metadata_read(decoder->source, message, out);
    return true;
}
