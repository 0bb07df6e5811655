/* Compiles plans. Columns are matched and described by the same code as for JSON with a schema. */
#include "plan.h"

#include "cdc/decode/unsupported_format.h"
#include "cdc/json/column.h"
#include "to_json.h"

typedef struct AvroPlanner {
    const SourceDef *source;
    ColumnMatcher *matcher;
    AvroPlan *plan;
    Arena *arena;
} AvroPlanner;

/* Returns the step's index, since adding later steps moves the array. */
static size_t add_step(AvroPlanner *planner, const AvroType *declared, size_t slot)
{
    AvroPlan *plan = planner->plan;
    bool optional = declared->kind == AVRO_KIND_UNION && declared->count == 2 &&
                    avro_without_null(declared) != declared;
    AvroStep step = { .kind = STEP_OTHER, .slot = (uint32_t)slot, .type = declared };
    if (optional) {
        /* Null comes second where the column has a default. Branch 1 is written as 2. */
        step.optional = true;
        step.type = avro_without_null(declared);
        step.null_byte = declared->members[0].type == step.type ? 2 : 0;
        step.value_byte = 2 - step.null_byte;
    }
    if (step.type->kind == AVRO_KIND_INT || step.type->kind == AVRO_KIND_LONG)
        step.kind = step.type->kind == AVRO_KIND_INT ? STEP_INT : STEP_LONG;
    else if (step.type->kind == AVRO_KIND_STRING || step.type->kind == AVRO_KIND_BYTES)
        step.kind = STEP_SIZED;
    if (slot < FIELD_COUNT)
        plan->sent |= 1U << slot;
    *ARENA_PUSH(planner->arena, plan->steps, plan->step_count) = step;
    return plan->step_count - 1;
}

/* Adds the step for what should be a record, and returns that record if it is. */
static const AvroType *open_record(AvroPlanner *planner, const AvroType *declared, size_t slot,
                                   size_t *step_index)
{
    *step_index = add_step(planner, declared, slot);
    AvroStep *step = &planner->plan->steps[*step_index];
    if (step->type->kind != AVRO_KIND_RECORD)
        return NULL;
    step->kind = STEP_RECORD;
    return step->type;
}

static void close_record(AvroPlanner *planner, size_t step_index)
{
    planner->plan->steps[step_index].inner_steps =
        (uint32_t)(planner->plan->step_count - step_index - 1);
}

static void add_columns(AvroPlanner *planner, const AvroType *record, RowRole role, bool flat)
{
    size_t column_count = planner->source->schema.count;
    AvroRow *row = role == ROW_BEFORE ? &planner->plan->before : &planner->plan->after;
    size_t first_slot = SLOT_COLUMNS + (role == ROW_BEFORE ? column_count : 0);
    Bytes *names = ARENA_NEW(planner->arena, Bytes, record->count);
    size_t *columns = ARENA_NEW(planner->arena, size_t, record->count);
    for (size_t i = 0; i < record->count; i++)
        names[i] = bytes_str(record->members[i].name);
    bool matches =
        column_matcher_match(planner->matcher, role, names, record->count, columns, &row->mismatch);
    if (role == ROW_KEY)
        planner->plan->key_kind = column_matcher_key_kind(planner->matcher);
    if (role == ROW_AFTER)
        planner->plan->ambiguous = column_matcher_ambiguous(planner->matcher);

    for (size_t i = 0; i < record->count; i++) {
        bool is_column = matches && columns[i] < column_count;
        size_t slot = is_column ? first_slot + columns[i]
                      : flat    ? field_named(BLOCK_FLAT, names[i])
                                : FIELD_UNUSED;
        size_t step_index = add_step(planner, record->members[i].type, slot);
        if (is_column && flat) {
            EnvelopeField field = field_named(BLOCK_FLAT, names[i]);
            planner->plan->field_slots[field] = slot;
            planner->plan->sent |= 1U << field;
        }
        planner->plan->has_delete_flag |=
            flat && !is_column && unsupported_format_needs_row_check(names[i]);
        if (is_column)
            row->types[columns[i]] = planner->plan->steps[step_index].type;
    }
}

static bool add_row(AvroPlanner *planner, const AvroMember *field, RowRole role, Error *err)
{
    size_t step_index, slot = role == ROW_BEFORE ? SLOT_BEFORE : SLOT_AFTER;
    for (size_t i = 0; i < planner->plan->step_count; i++) {
        if (planner->plan->steps[i].slot == slot)
            return error_set(err, SQLSTATE_DUPLICATE_COLUMN, "field \"%s\" appears twice",
                             field->name);
    }
    const AvroType *record = open_record(planner, field->type, slot, &step_index);
    if (!record)
        return field->type->kind == AVRO_KIND_NULL ||
               error_set(err, SQLSTATE_DATA_EXCEPTION, "field \"%s\" is not a row", field->name);
    add_columns(planner, record, role, false);
    close_record(planner, step_index);
    return true;
}

static void add_block(AvroPlanner *planner, const AvroType *declared, EnvelopeBlock block)
{
    size_t step_index;
    const AvroType *record = open_record(planner, declared, FIELD_UNUSED, &step_index);
    for (size_t i = 0; record && i < record->count; i++) {
        const AvroMember *field = &record->members[i];
        add_step(planner, field->type, field_named(block, bytes_str(field->name)));
    }
    close_record(planner, step_index);
}

static bool add_envelope(AvroPlanner *planner, const AvroType *envelope, Error *err)
{
    for (size_t i = 0; i < envelope->count; i++) {
        const AvroMember *field = &envelope->members[i];
        bool is_after = strcmp(field->name, "after") == 0;
        if (is_after || strcmp(field->name, "before") == 0) {
            if (!add_row(planner, field, is_after ? ROW_AFTER : ROW_BEFORE, err))
                return false;
        } else if (strcmp(field->name, "source") == 0) {
            add_block(planner, field->type, BLOCK_SOURCE);
        } else if (strcmp(field->name, "transaction") == 0) {
            add_block(planner, field->type, BLOCK_TRANSACTION);
        } else {
            add_step(planner, field->type, field_named(BLOCK_ENVELOPE, bytes_str(field->name)));
        }
    }
    return true;
}

/*
 * With connect.meta.data=false, only the declaration says what a number counts, or that bytes are
 * bits.
 */
static void fall_back_on_declarations(AvroPlanner *planner, const AvroType *root)
{
    const SourceDef *source = planner->source;
    if (json_object_get(root->properties, "connect.name"))
        return;
    for (size_t column = 0; column < source->schema.count; column++) {
        const AvroType *type = planner->plan->after.types[column];
        if (type && type->kind == AVRO_KIND_ARRAY)
            type = avro_without_null(type->members->type);
        if (!type || json_is_object(type->properties))
            continue;
        bool is_bits = source_column_options(source, column).encoding == ENCODING_BITS;
        if (type->kind != AVRO_KIND_INT && type->kind != AVRO_KIND_LONG &&
            !(type->kind == AVRO_KIND_BYTES && is_bits))
            continue;
        for (DatabaseKind database = 0; database < DATABASE_KIND_COUNT; database++)
            planner->plan->wires[database * source->schema.count + column] =
                wire_declared(source, column, database);
    }
}

static bool describe(AvroPlanner *planner, const AvroType *root, bool is_envelope, Error *err)
{
    Arena scratch = { 0 };
    json_t *schema = avro_connect_schema(root);
    char *text = json_dumps(schema, JSON_COMPACT);
    json_decref(schema);
    JsonToken token;
    bool ok = token_scan_document(bytes_str(text ? text : ""), &token, err) &&
              json_columns_describe(planner->source, planner->matcher, token, is_envelope,
                                    planner->plan->wires, &scratch, err);
    free(text);
    arena_free(&scratch);
    fall_back_on_declarations(planner, root);
    return ok;
}

static void release(void *object)
{
    AvroPlan *plan = object;
    error_clear(&plan->before.mismatch);
    error_clear(&plan->after.mismatch);
}

AvroPlan *avro_plan_new(const SourceDef *source, ColumnMatcher *matcher, RecordKind kind,
                        const AvroSchema *schema, const Scalar *slots, Arena *arena, Error *err)
{
    size_t count = source->schema.count, step_index;
    AvroPlan *plan = ARENA_NEW(arena, AvroPlan, 1);
    *plan = (AvroPlan){
        .schema = schema,
        .after = { .slots = slots + SLOT_COLUMNS,
                   .types = ARENA_NEW(arena, const AvroType *, count) },
        .before = { .slots = slots + SLOT_COLUMNS + count,
                    .types = ARENA_NEW(arena, const AvroType *, count) },
        .wires = ARENA_NEW(arena, WireType, DATABASE_KIND_COUNT * count),
    };
    arena_defer(arena, release, plan);

    AvroPlanner planner = { source, matcher, plan, arena };
    bool is_envelope = kind == RECORD_ENVELOPE && source->envelope != ENVELOPE_FLAT;
    const AvroType *root =
        open_record(&planner, schema->root, is_envelope ? SLOT_ROOT : SLOT_AFTER, &step_index);
    if (!root) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION, "its Avro schema is not that of a record");
        return NULL;
    }
    if (!is_envelope)
        add_columns(&planner, root, kind == RECORD_KEY ? ROW_KEY : ROW_AFTER, kind != RECORD_KEY);
    else if (!add_envelope(&planner, root, err))
        return NULL;
    close_record(&planner, step_index);
    return describe(&planner, root, is_envelope, err) ? plan : NULL;
}
