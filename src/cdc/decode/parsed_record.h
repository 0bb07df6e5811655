/*
 * Defines a Kafka key or value as the JSON or Avro reader has parsed it. The code that interprets
 * it (envelope.h, event_builder.h) is the same for both formats.
 */
#pragma once

#include "freshet/cdc/debezium_types.h"
#include "freshet/cdc/event.h"

typedef enum RecordKind { RECORD_KEY, RECORD_ENVELOPE } RecordKind;

/* The envelope's fields that Freshet uses. */
typedef enum EnvelopeField {
    FIELD_UNUSED,
    FIELD_OP,
    FIELD_CREATED_NS, /* when the connector created the event */
    FIELD_DDL,        /* of a schema change event, which has no operation */
    FIELD_DELETED,    /* only flat events have it */
    /* Of `source`: */
    FIELD_TIME_MS,
    FIELD_SNAPSHOT,
    FIELD_CONNECTOR,
    FIELD_SERVER,
    FIELD_DATABASE,
    FIELD_SCHEMA,
    FIELD_TABLE,
    FIELD_LSN,
    FIELD_XID,
    FIELD_SEQUENCE,
    FIELD_FILE,
    FIELD_POS,
    FIELD_ROW,
    FIELD_COMMIT_TS,
    FIELD_COMMIT_LSN,
    FIELD_CHANGE_LSN,
    FIELD_EVENT_SERIAL_NO,
    FIELD_COMMIT_SCN,
    FIELD_SCN,
    /* Of `transaction`: */
    FIELD_TRANSACTION_ID,
    FIELD_TOTAL_ORDER,
    FIELD_COLLECTION_ORDER,
    FIELD_COUNT
} EnvelopeField;

/* Where a field is. BLOCK_FLAT is a flat event's row, with names such as __op and __source_lsn. */
typedef enum EnvelopeBlock {
    BLOCK_ENVELOPE,
    BLOCK_SOURCE,
    BLOCK_TRANSACTION,
    BLOCK_FLAT
} EnvelopeBlock;

/* Returns FIELD_UNUSED for a field that Freshet does not use. */
EnvelopeField field_named(EnvelopeBlock block, Bytes name);

typedef enum ScalarKind {
    SCALAR_NOTHING, /* absent or null */
    SCALAR_BOOL,
    SCALAR_INTEGER,
    SCALAR_TEXT,
    SCALAR_OTHER
} ScalarKind;

/* The value of an EnvelopeField. */
typedef struct Scalar {
    ScalarKind kind;
    union {
        int64_t integer; /* 0 or 1 for a boolean */
        Bytes text;
    };
} Scalar;

typedef enum Truth { TRUTH_FALSE, TRUTH_TRUE, TRUTH_NEITHER } Truth;

/* Takes the usual spellings of a flag, such as "TRUE", "t" and 1. Null is false. */
Truth scalar_truth(Scalar scalar);

/*
 * Finds the kind of database, for converting values. `sent` has a bit for each EnvelopeField that
 * the record has, even as null.
 */
DatabaseKind database_of_fields(const Scalar *fields, unsigned sent);

typedef enum CellResult {
    CELL_FAILED,
    CELL_VALUE, /* perhaps a placeholder (wire_is_placeholder), and not fitted to the modifier */
    CELL_NULL,
    CELL_ABSENT
} CellResult;

typedef struct RowImage RowImage;

/*
 * Converts a declared column's value by its WireType. `out` may borrow from the message or `arena`.
 */
typedef CellResult CellReader(const RowImage *image, size_t column, Arena *arena, Value *out,
                              Error *err);

/* A row as it was sent. Only the needed columns are converted, since the rest may be filler. */
struct RowImage {
    const char *name;      /* for messages */
    const void *cells;     /* private to the reader; NULL if the record has no such row */
    const WireType *wires; /* one for each declared column; those of the next DatabaseKind follow */
    CellReader *read;
};

typedef struct ParsedRecord {
    bool present;          /* false for a tombstone, a null, or a null payload */
    bool described;        /* whether it has a schema */
    bool has_delete_flag;  /* a flat event has an undeclared field that may flag it as a delete */
    KafkaKeyKind key_kind; /* of a key, by the names of its fields */
    bool is_guessed;       /* a key that was no record: see text_key.h */
    DatabaseKind database; /* DATABASE_UNKNOWN for a key */
    const Scalar *fields;  /* indexed by EnvelopeField; a key has none */
    unsigned sent;         /* a bit for each EnvelopeField that it has, even as null */
    const bool *ambiguous; /* of `after`: see column_matcher_ambiguous */
    RowImage before;
    RowImage after; /* a key, and a flat event's row, are here too */
} ParsedRecord;
