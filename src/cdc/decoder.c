/* Has a message's key and value taken apart, and an event made of the parts. */
#include "freshet/cdc/decoder.h"

#include "freshet/base/memory.h"
#include "freshet/cdc/assembler.h"
#include "freshet/cdc/envelope.h"
#include "freshet/cdc/json_reader.h"

struct Decoder {
    const SourceDef *source;
    Matcher *matcher;
    Assembler *assembler;
    JsonReader *keys;
    JsonReader *envelopes;
    const Wire *envelope_wires; /* of the last envelope, for keys that have no schema */
};

Decoder *decoder_new(const SourceDef *source, DecoderOptions options)
{
    Decoder *decoder = MEM_NEW(Decoder, 1);
    decoder->source = source;
    decoder->matcher = matcher_new(source);
    decoder->assembler = assembler_new(source);
    decoder->keys = json_reader_new(source, decoder->matcher, RECORD_KEY, options.path);
    decoder->envelopes = json_reader_new(source, decoder->matcher, RECORD_ENVELOPE, options.path);
    return decoder;
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    json_reader_free(decoder->keys);
    json_reader_free(decoder->envelopes);
    assembler_free(decoder->assembler);
    matcher_free(decoder->matcher);
    free(decoder);
}

uint64_t decoder_general_scans(const Decoder *decoder)
{
    return json_reader_scans(decoder->keys) + json_reader_scans(decoder->envelopes);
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
    *out =
        (Event){ .op = EVENT_DELETE, .partition = message->partition, .offset = message->offset };

    Record envelope, key;
    if (!json_reader_read(decoder->envelopes, message->value, &envelope, err))
        return false;
    if (envelope.present) {
        if (!envelope_read(decoder->source, &envelope, out, err))
            return false;
        decoder->envelope_wires = envelope.after.wires;
    }
    /* A logical message's key is its prefix, not a row's. */
    if (out->op == EVENT_NONE)
        return true;
    if (!read_kafka_key(decoder, message->key, &key, err))
        return false;
    return out->op == EVENT_TRUNCATE ||
           assembler_assemble(decoder->assembler, &envelope, &key, arena, out, err);
}
