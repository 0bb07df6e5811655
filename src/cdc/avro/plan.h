/*
 * A plan is a writer schema, flattened into steps for one source. Each step reads a value into a
 * slot. Unused values go into slot 0, which costs less than testing for them. The slots are the
 * envelope's fields, then one for each record to say whether it is present, then the columns of
 * `after`, then those of `before`.
 */
#pragma once

#include "datum_reader.h"

enum { SLOT_ROOT = FIELD_COUNT, SLOT_AFTER, SLOT_BEFORE, SLOT_COLUMNS };

typedef enum StepKind {
    STEP_INT,
    STEP_LONG,
    STEP_SIZED,  /* a string, or bytes */
    STEP_RECORD, /* its fields are the steps that follow */
    STEP_OTHER
} StepKind;

typedef struct AvroStep {
    uint8_t kind;
    bool optional; /* a union's branch byte comes first, which equals one of the next two fields */
    uint8_t null_byte;
    uint8_t value_byte;
    uint32_t slot;
    uint32_t inner_steps; /* for a record: how many steps its fields take */
    const AvroType *type; /* of the value */
} AvroStep;

/* What RowImage.cells points to, for Avro. */
typedef struct AvroRow {
    const Scalar *slots;
    const AvroType **types; /* by column; NULL for one that the row lacks */
    /* why its fields do not match the columns; reported only if the row is sent */
    Error mismatch;
} AvroRow;

typedef struct AvroPlan {
    const AvroSchema *schema;
    AvroStep *steps;
    size_t step_count;
    AvroRow before, after;
    WireType *wires; /* for all columns, once for each DatabaseKind in turn */
    unsigned sent;   /* as in a ParsedRecord */
    KafkaKeyKind key_kind;
    const bool *ambiguous; /* as in a ParsedRecord */
    bool has_delete_flag;  /* as in a ParsedRecord */
    /* If a flat event's added field is declared as a column too, this has that column's slot. */
    size_t field_slots[FIELD_COUNT];
} AvroPlan;

/* The plan lives in `arena`, and reads into `slots`. */
AvroPlan *avro_plan_new(const SourceDef *source, ColumnMatcher *matcher, RecordKind kind,
                        const AvroSchema *schema, const Scalar *slots, Arena *arena, Error *err);
