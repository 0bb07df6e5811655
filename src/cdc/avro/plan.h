/*
 * A writer schema, flattened into steps for one source. Each step reads a value into a slot; what
 * nobody wants goes into slot 0, which costs less than asking. The slots are the envelope's Fields,
 * then a mark for each record that is present, then the columns of `after`, then those of `before`.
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
    bool optional; /* a byte comes first, which is one of the next two */
    uint8_t null_byte;
    uint8_t value_byte;
    uint32_t slot;
    uint32_t inner_steps; /* of a record */
    const AvroType *type; /* of the value */
} AvroStep;

/* What an Image's cells are. */
typedef struct AvroRow {
    const Scalar *slots;
    const AvroType **types; /* by column; NULL for one that the row lacks */
    Error mismatch;         /* with the source's columns; it counts only if the row is sent */
} AvroRow;

typedef struct AvroPlan {
    const AvroSchema *schema;
    AvroStep *steps;
    size_t step_count;
    AvroRow before, after;
    Wire *wires;          /* for each Upstream in turn */
    unsigned sent;        /* as in a Record */
    bool has_delete_flag; /* likewise */
    /* A flat event's added field can be declared as a column too. Then this has that slot. */
    size_t field_slots[FIELD_COUNT];
} AvroPlan;

/* The plan lives in `arena`, and reads into `slots`. */
AvroPlan *avro_plan_new(const SourceDef *source, ColumnMatcher *matcher, RecordKind kind,
                        const AvroSchema *schema, const Scalar *slots, Arena *arena, Error *err);
