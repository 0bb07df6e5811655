/* Runs plans over Avro data, and converts the columns that are asked for. */
#include <math.h>

#include "cdc/json/column.h"
#include "freshet/base/memory.h"
#include "plan.h"
#include "to_json.h"

/* A schema that could not be planned keeps its error, so that its messages are refused quickly. */
typedef struct CachedPlan {
    const AvroSchema *schema;
    const AvroPlan *plan;
    Error error;
} CachedPlan;

struct AvroReader {
    const SourceDef *source;
    ColumnMatcher *matcher;
    RecordKind kind;
    const AvroPlan *plan; /* the last one used */
    CachedPlan *plans;
    size_t plan_count;
    Scalar *slots;
    Arena arena;
};

AvroReader *avro_reader_new(const SourceDef *source, ColumnMatcher *matcher, RecordKind kind)
{
    AvroReader *reader = MEM_NEW(AvroReader, 1);
    *reader = (AvroReader){ .source = source, .matcher = matcher, .kind = kind };
    reader->slots = ARENA_NEW(&reader->arena, Scalar, SLOT_COLUMNS + 2 * source->schema.count);
    return reader;
}

void avro_reader_free(AvroReader *reader)
{
    for (size_t i = 0; i < reader->plan_count; i++)
        error_clear(&reader->plans[i].error);
    arena_free(&reader->arena);
    free(reader);
}

static bool switch_plan(AvroReader *reader, const AvroSchema *schema, Error *err)
{
    size_t i = 0;
    while (i < reader->plan_count && reader->plans[i].schema != schema)
        i++;
    if (i == reader->plan_count) {
        CachedPlan *cached = ARENA_PUSH(&reader->arena, reader->plans, reader->plan_count);
        *cached = (CachedPlan){ .schema = schema };
        cached->plan = avro_plan_new(reader->source, reader->matcher, reader->kind, schema,
                                     reader->slots, &reader->arena, &cached->error);
    }
    memset(reader->slots, 0, SLOT_COLUMNS * sizeof(Scalar));
    reader->plan = reader->plans[i].plan;
    if (!reader->plan)
        error_copy(err, &reader->plans[i].error);
    return reader->plan != NULL;
}

/* A value that no Scalar can hold is kept encoded, and is read again if it is needed. */
static Scalar take_other(AvroIn *in, const AvroType *type)
{
    if (type->kind == AVRO_KIND_NULL)
        return (Scalar){ .kind = SCALAR_NOTHING };
    if (type->kind == AVRO_KIND_BOOLEAN)
        return (Scalar){ SCALAR_BOOL, .integer = avro_take_boolean(in) };
    if (type->kind == AVRO_KIND_ENUM) {
        const AvroMember *symbol = avro_take_member(in, type);
        return (Scalar){ SCALAR_TEXT, .text = bytes_str(symbol ? symbol->name : "") };
    }
    const uint8_t *start = in->at;
    avro_skip_value(in, type);
    return (Scalar){ SCALAR_OTHER, .text = bytes_of(start, (size_t)(in->at - start)) };
}

static bool run_plan(const AvroPlan *plan, Bytes body, Scalar *slots, Error *err)
{
    /* The address of `in` goes only to inlined code, so that it can stay in registers. */
    AvroIn in = avro_in(body);
    for (const AvroStep *step = plan->steps, *end = step + plan->step_count; step < end; step++) {
        Scalar *slot = &slots[step->slot];
        if (step->optional) {
            int byte = in.at != in.end ? *in.at++ : -1;
            if (byte != step->value_byte) {
                if (byte != step->null_byte)
                    avro_fail(&in, byte < 0 ? "it ends too soon" : "a union has no such member");
                slot->kind = SCALAR_NOTHING;
                /*
                 * The columns of an absent row are never read, but the fields of an absent block
                 * are.
                 */
                if (step->slot != FIELD_UNUSED)
                    step += step->inner_steps;
                else
                    for (const AvroStep *last = step + step->inner_steps; step < last;)
                        slots[(++step)->slot].kind = SCALAR_NOTHING;
                continue;
            }
        }
        if (step->kind == STEP_SIZED) {
            slot->kind = SCALAR_TEXT;
            slot->text = avro_take_sized(&in);
        } else if (step->kind <= STEP_LONG) {
            slot->kind = SCALAR_INTEGER;
            slot->integer = step->kind == STEP_LONG ? avro_take_long(&in) : avro_take_int(&in);
        } else if (step->kind == STEP_RECORD) {
            slot->kind = SCALAR_OTHER;
        } else {
            AvroIn copy = in;
            *slot = take_other(&copy, step->type);
            in = copy;
        }
    }
    AvroIn outcome = in;
    return (!in.fault && in.at == in.end) || avro_finish(&outcome, err);
}

static CellResult read_as_json(const WireType *wire, Buf *json, Arena *arena, Value *out,
                               Error *err)
{
    Bytes text = arena_copy(arena, buf_bytes(json));
    buf_free(json);
    JsonToken token;
    if (!wire_clean_text(wire, &text, arena, err) || !token_scan_document(text, &token, err))
        return CELL_FAILED;
    if (token.kind == TOKEN_NULL)
        return CELL_NULL;
    return json_column_read(wire, &token, arena, out, err) ? CELL_VALUE : CELL_FAILED;
}

static bool is_variable_decimal(const AvroType *type)
{
    return type->kind == AVRO_KIND_RECORD && type->count == 2 &&
           type->members[0].type->kind == AVRO_KIND_INT &&
           type->members[1].type->kind == AVRO_KIND_BYTES &&
           strcmp(type->members[0].name, "scale") == 0;
}

/* Converts floats and decimals directly, and anything else by way of JSON. */
static CellResult read_other(const WireType *wire, const AvroType *type, Bytes encoding,
                             Arena *arena, Value *out, Error *err)
{
    AvroIn in = avro_in(encoding);
    TypeId id = wire->type.id;
    if ((type->kind == AVRO_KIND_DOUBLE && id == TYPE_FLOAT8) ||
        (type->kind == AVRO_KIND_FLOAT && id == TYPE_FLOAT4)) {
        double real = avro_take_real(&in, type->kind);
        /* NaN has many bit patterns, and rows are compared by their bytes. */
        *out = value_float(isnan(real) ? NAN : real);
        return CELL_VALUE;
    }
    if (id == TYPE_NUMERIC && is_variable_decimal(type)) {
        int64_t scale = avro_take_int(&in);
        return wire_read_decimal(wire, avro_take_sized(&in), scale, arena, out, err) ? CELL_VALUE
                                                                                     : CELL_FAILED;
    }
    Buf json = { 0 };
    avro_write_json(&in, type, &json);
    if (avro_finish(&in, err))
        return read_as_json(wire, &json, arena, out, err);
    buf_free(&json);
    return CELL_FAILED;
}

static bool read_string(const WireType *wire, Bytes text, Arena *arena, Value *out, Error *err)
{
    return wire_clean_text(wire, &text, arena, err) && wire_read_text(wire, text, arena, out, err);
}

static CellResult read_cell(const RowImage *image, size_t column, Arena *arena, Value *out,
                            Error *err)
{
    const AvroRow *row = image->cells;
    const AvroType *type = row->types[column];
    const Scalar *slot = &row->slots[column];
    const WireType *wire = &image->wires[column];
    bool ok;
    if (!type || slot->kind == SCALAR_NOTHING)
        return type ? CELL_NULL : CELL_ABSENT;
    if (slot->kind == SCALAR_INTEGER)
        ok = wire_read_integer(wire, slot->integer, arena, out, err);
    else if (type->kind == AVRO_KIND_BYTES)
        ok = wire_read_bytes(wire, slot->text, arena, out, err);
    else if (slot->kind == SCALAR_TEXT)
        ok = read_string(wire, slot->text, arena, out, err);
    else if (slot->kind == SCALAR_BOOL)
        ok = wire_read_bool(wire, slot->integer, out, err);
    else
        return read_other(wire, type, slot->text, arena, out, err);
    return ok ? CELL_VALUE : CELL_FAILED;
}

static bool check_row(const AvroRow *row, Error *err)
{
    if (!row || !error_is_set(&row->mismatch))
        return true;
    error_copy(err, &row->mismatch);
    return false;
}

bool avro_reader_read(AvroReader *reader, const AvroDatum *datum, ParsedRecord *out, Error *err)
{
    if ((!reader->plan || reader->plan->schema != datum->schema) &&
        !switch_plan(reader, datum->schema, err))
        return false;
    const AvroPlan *plan = reader->plan;
    const Scalar *slots = reader->slots;
    if (!run_plan(plan, datum->body, reader->slots, err))
        return false;
    for (EnvelopeField field = FIELD_OP;
         reader->source->envelope == ENVELOPE_FLAT && field < FIELD_COUNT; field++)
        if (plan->field_slots[field])
            reader->slots[field] = slots[plan->field_slots[field]];

    bool present = slots[plan->steps->slot].kind != SCALAR_NOTHING;
    const AvroRow *before = present && slots[SLOT_BEFORE].kind ? &plan->before : NULL;
    const AvroRow *after = present && slots[SLOT_AFTER].kind ? &plan->after : NULL;
    DatabaseKind database =
        reader->kind == RECORD_KEY ? DATABASE_UNKNOWN : database_of_fields(slots, plan->sent);
    const WireType *wires = plan->wires + database * reader->source->schema.count;
    *out = (ParsedRecord){ .present = present,
                           .described = true,
                           .has_delete_flag = plan->has_delete_flag,
                           .key_kind = plan->key_kind,
                           .ambiguous = plan->ambiguous,
                           .database = database,
                           .fields = slots,
                           .sent = plan->sent,
                           .before = { "\"before\"", before, wires, read_cell },
                           .after = { reader->kind == RECORD_KEY ? "the Kafka key" : "\"after\"",
                                      after, wires, read_cell } };
    return check_row(before, err) && check_row(after, err);
}
