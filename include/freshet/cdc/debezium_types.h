/*
 * Describes how Debezium represents a column's values, and converts them to the declared type.
 *
 * Nothing here depends on JSON or Avro. A format's reader passes in booleans, integers, digits,
 * text and bytes, and the column's WireType says what they mean. The results are not yet fitted to
 * the type's modifier.
 */
#pragma once

#include <strings.h>

#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"

typedef enum WireKind {
    WIRE_PLAIN,   /* a boolean, number or string that needs no interpretation */
    WIRE_BYTES,   /* bytes */
    WIRE_DECIMAL, /* the bytes of an integer, to be divided by 10^scale */
    WIRE_BITS,    /* bytes, the lowest first */
    WIRE_DATE,    /* days from 1970 */
    WIRE_TIME,    /* units from midnight */
    WIRE_TIMESTAMP,
    WIRE_DURATION
} WireKind;

typedef enum WireUnit {
    UNIT_MICROSECONDS,
    UNIT_MILLISECONDS,
    UNIT_NANOSECONDS,
    UNIT_UNKNOWN
} WireUnit;

/* What a negative integer means. */
typedef enum IntegerSign {
    SIGN_UNSPECIFIED, /* it is negative, since nothing says otherwise */
    SIGN_SIGNED,      /* it is negative, as the schema or the definition says */
    SIGN_UNSIGNED,    /* it stands for itself plus 2^64 */
    SIGN_AMBIGUOUS    /* it could be either, so it is refused */
} IntegerSign;

typedef struct WireType {
    const SourceDef *source;
    Type type; /* as declared; for an array, the members below describe its elements */
    WireKind kind;
    WireUnit unit;
    int scale;
    int length; /* in bits; for a decimal, its precision. 0 if it is not known. */
    Bytes placeholder;
    uint64_t default_hash; /* wire_hash of what may be sent in place of NULL; or 0 */
    uint8_t sign;          /* an IntegerSign */
    /* Whether this wire type comes from the record's schema, and not from the declaration. */
    bool described;
    bool unit_is_given;   /* by the schema or by column_encodings */
    bool unit_is_assumed; /* neither a declared precision nor an option says it */
    bool is_double;       /* an exact number that is sent as a double, and may have lost digits */
    bool is_unknown;      /* an element of an array that Debezium sends as the bytes of its text */
    uint16_t step_ns;     /* every timestamp upstream is a multiple of this; 0 if not known */
} WireType;

/* The wire type of a column in records that have no schema. */
WireType wire_declared(const SourceDef *source, size_t column, DatabaseKind database);

/* Fills `wires` with wire_declared of every column, once for each DatabaseKind in turn. */
void wires_declare(const SourceDef *source, WireType *wires);

/*
 * The wire type for a schema's logical name, which may be unknown or empty. The caller sets the
 * scale and the length.
 */
WireType wire_described(const SourceDef *source, size_t column, Bytes logical_name, bool is_bytes);

/* For two wire types of one column. */
bool wire_equal(const WireType *a, const WireType *b);

/* Adjusts a wire type for the kind of database that the event comes from. */
WireType wire_for_database(WireType wire, DatabaseKind database);

/* Sets the length of a bit string, but ignores the huge one that an unlimited varbit has. */
void wire_set_bit_length(WireType *wire, int length);

/* Whether an upstream type's name, such as "bigint(20) zerofill", is that of an unsigned one. */
bool wire_names_unsigned(Bytes type_name);

/*
 * Writes, for a source's fingerprint, the options that change how an event is read, other than the
 * three handling modes. It leaves out invalid_text, excess_digits, optional_columns and the
 * encoding "signed". Those only admit events that were refused, so rows that were read before they
 * were set stay right.
 */
void source_put_encodings(const SourceDef *source, Buf *out);

/* A hash that is the same for equal values of the column, once they are fitted. Never 0. */
uint64_t wire_hash(const WireType *wire, Value value, Buf *scratch);

/* Sets `default_hash`. A default that does not fit the column is never read from an event. */
void wire_set_default(WireType *wire, Value value, Arena *scratch);

/* Whether the schema allows values that the column cannot hold. */
bool wire_is_wider(const WireType *wire);

bool wire_read_bool(const WireType *wire, bool value, Value *out, Error *err);
bool wire_read_integer(const WireType *wire, int64_t value, Arena *arena, Value *out, Error *err);

/* Converts a number that has a fraction or an exponent, or is beyond 64 bits. */
bool wire_read_digits(const WireType *wire, Bytes digits, Arena *arena, Value *out, Error *err);

/* Applies the source's invalid_text to a string that may hold NUL or invalid UTF-8. */
bool wire_clean_text(const WireType *wire, Bytes *text, Arena *arena, Error *err);

/* Returns a copy with U+FFFD for each NUL, and for each byte that is not part of a character. */
Bytes wire_replace_invalid(Bytes text, Arena *arena);

/* Adds a hint that suggests the invalid_text option. Returns false. */
bool wire_hint_invalid_text(Error *err);

/* `text` is UTF-8 without NUL. The result may borrow it, or `bytes`. */
bool wire_read_text(const WireType *wire, Bytes text, Arena *arena, Value *out, Error *err);
bool wire_read_bytes(const WireType *wire, Bytes bytes, Arena *arena, Value *out, Error *err);

/* Converts an object or an array of JSON, for a carried type. The result may be WIRE_UNSENT. */
Value wire_read_carried_json(const WireType *wire, Bytes json, Arena *arena);

/* Converts a decimal that comes with its own scale. */
bool wire_read_decimal(const WireType *wire, Bytes unscaled, int64_t scale, Arena *arena,
                       Value *out, Error *err);

typedef enum TimePart {
    PART_YEAR,
    PART_MONTH,
    PART_DAY,
    PART_HOUR,
    PART_MINUTE,
    PART_SECOND,
    PART_NANOS,
    PART_OFFSET, /* seconds east of UTC */
    PART_COUNT
} TimePart;

/* A value of time.precision.mode=structured. */
typedef struct TimeParts {
    int64_t values[PART_COUNT];
    unsigned present; /* a bit for each TimePart that the value has */
    bool is_duration;
    int infinity; /* 1 or -1 for an infinite value, which has no parts */
} TimeParts;

bool wire_read_time_parts(const WireType *wire, const TimeParts *parts, Arena *arena, Value *out,
                          Error *err);

/*
 * Applies the type's modifier. Losing a character is an error, and so is losing a digit unless the
 * source may round.
 */
bool wire_fit(const WireType *wire, Arena *arena, Value *value, Error *err);

/* Fails, saying that `what` ("a string") does not suit the column, with a hint on how to fix it. */
bool wire_refuse(const WireType *wire, const char *what, Error *err);

/* Adds the hint of wire_refuse to another error. Returns false. */
bool wire_hint(const WireType *wire, Error *err);

/* Makes a name or a value from an event short and printable, for a message. */
const char *wire_label(Bytes text, Arena *arena);

/* Whether a name or a value from an event is that word, in any case. */
static inline bool equals_ignoring_case(Bytes text, const char *word)
{
    return text.len == strlen(word) && strncasecmp((const char *)text.data, word, text.len) == 0;
}

/* Stands for a TOAST value that an update did not change. No real value has this form. */
#define WIRE_UNAVAILABLE ((Value){ .form = UINT8_MAX })

static inline bool wire_is_placeholder(Value value)
{
    return value.form == UINT8_MAX;
}
