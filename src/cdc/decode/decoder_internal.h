/* The parts of a decoder, for decoder.c and speculation.c. */
#pragma once

#include "cdc/avro/datum_reader.h"
#include "cdc/json/reader.h"
#include "event_builder.h"
#include "table_names.h"

/*
 * One event that shows that the converter keeps NULLs proves it for the connector's whole run. Only
 * the event's headers name that run, and they are slow to read. So after a value that needs the
 * proof, they are read for only this many such events. That is more events than a reader can decode
 * ahead and then discard.
 */
enum { NULL_PROOFS_WANTED = 1 << 16 };

/* What the last envelope tells about the key of a tombstone, which has none. */
typedef struct LastEnvelope {
    Buf wires;             /* a WireType for each column; empty before the first envelope */
    DatabaseKind database; /* since no key names it */
} LastEnvelope;

/* How the messages since a speculation began have used what earlier ones left behind. */
typedef struct MessageRun {
    bool has_envelope;
    bool uses_earlier_envelope;
    bool has_defaulted;      /* a value has needed the proof about NULLs */
    uint32_t leading_proofs; /* how many events could give the proof, up to that value */
} MessageRun;

/*
 * Whatever makes one message's outcome depend on earlier ones must be counted by decoder_version,
 * or be checked by speculation_accept.
 */
struct Decoder {
    const SourceDef *source;
    DecoderOptions options;
    ColumnMatcher *matcher;
    EventBuilder *builder;
    JsonReader *keys;
    JsonReader *envelopes;
    AvroFramer *framer;
    AvroReader *avro[2];    /* by MessagePart */
    size_t matcher_version; /* under which the layouts and plans of values were made */
    AvroDatum value;        /* of the message being decoded */
    Buf bare_key, key_json; /* a key that is no record, as text and then as an object */
    TableNames tables;
    LastEnvelope last_envelope;
    const WireType *copied_wires; /* where `last_envelope` has its wires from; or NULL */
    uint64_t scans_at_copy;       /* only a full scan can change the wires at that place */
    uint32_t null_proofs; /* events that gave the proof since the last value that needed it */
    MessageRun run;
    bool has_diverged; /* it is a copy, and has learned what its original has not */
};
