/*
 * Finds the fields and the rows in a JSON key or envelope.
 *
 * Layouts are correct only because no decision here depends on the contents of a span. Names, and
 * whether `before` is an object, are outside the spans. So a message that matches a layout would
 * have passed the same checks and filled the same slots.
 */
#include "reader.h"

#include "cdc/decode/unsupported_format.h"
#include "column.h"
#include "freshet/base/memory.h"
#include "layout.h"

enum { MESSAGE_MAX_MB = 256 };

/* A message's shape has a bit for each EnvelopeField that it has, and these bits above those. */
enum {
    SHAPE_PRESENT = 1 << FIELD_COUNT,
    SHAPE_SCHEMA = SHAPE_PRESENT << 1,
    SHAPE_BEFORE = SHAPE_PRESENT << 2,
    SHAPE_AFTER = SHAPE_PRESENT << 3,
    SHAPE_DELETE_FLAG = SHAPE_PRESENT << 4,
    /* No bit is left, so these two share those that a key has no other use for. */
    SHAPE_WIDER_KEY = SHAPE_BEFORE,
    SHAPE_OTHER_KEY = SHAPE_DELETE_FLAG
};

struct JsonReader {
    const SourceDef *source;
    ColumnMatcher *matcher;
    RecordKind kind;
    Layouts *layouts; /* NULL if every message gets a full scan */
    bool flat;
    WireType *declared;  /* the wire types of all columns, once for each DatabaseKind in turn */
    WireType *described; /* the same, as `schema` describes them */
    Buf schema;          /* the text of the last embedded schema */
    uint64_t scans;
    Scalar fields[FIELD_COUNT];
    size_t field_slots[FIELD_COUNT]; /* each field's own slot, or that of a column with its name */
    unsigned fields_sent;            /* a bit for each element of `fields` that is set */

    /* What a full scan has found. The slots are the fields, then `after`, then `before`. */
    MessageParts parts;
    Buf spans; /* an array of LayoutSpan */
    bool learnable;
    Arena scratch;
};

static size_t before_slot(const JsonReader *reader)
{
    return FIELD_COUNT + reader->source->schema.count;
}

static size_t slot_count(const JsonReader *reader)
{
    return before_slot(reader) + reader->source->schema.count;
}

JsonReader *json_reader_new(const SourceDef *source, ColumnMatcher *matcher, RecordKind kind,
                            DecoderPath path)
{
    JsonReader *reader = MEM_NEW(JsonReader, 1);
    reader->source = source;
    reader->matcher = matcher;
    reader->kind = kind;
    if (path != DECODER_FULL_SCAN)
        reader->layouts = layouts_new(slot_count(reader), path == DECODER_PORTABLE);
    reader->parts.slots = MEM_NEW(JsonToken, slot_count(reader));
    reader->flat = kind == RECORD_ENVELOPE && source->envelope == ENVELOPE_FLAT;
    size_t count = source->schema.count;
    reader->declared = MEM_NEW(WireType, DATABASE_KIND_COUNT * count);
    reader->described = MEM_NEW(WireType, DATABASE_KIND_COUNT * count);
    wires_declare(source, reader->declared);
    for (EnvelopeField field = 0; field < FIELD_COUNT; field++)
        reader->field_slots[field] = field;
    for (size_t column = 0; reader->flat && column < count; column++) {
        EnvelopeField field =
            field_named(BLOCK_FLAT, bytes_str(source->schema.columns[column].name));
        reader->field_slots[field] = FIELD_COUNT + column;
    }
    return reader;
}

void json_reader_free(JsonReader *reader)
{
    layouts_free(reader->layouts);
    free(reader->declared);
    free(reader->described);
    free(reader->parts.slots);
    buf_free(&reader->schema);
    buf_free(&reader->spans);
    arena_free(&reader->scratch);
    free(reader);
}

void json_reader_forget_layouts(JsonReader *reader)
{
    if (reader->layouts)
        layouts_forget(reader->layouts);
}

uint64_t json_reader_scans(const JsonReader *reader)
{
    return reader->scans;
}

static void add_span(JsonReader *reader, JsonToken token, size_t slot, int depth, SpanKind kind)
{
    LayoutSpan span = { token, (uint32_t)slot, (uint8_t)depth, kind };
    buf_put(&reader->spans, &span, sizeof span);
}

static bool refuse_repeat(JsonReader *reader, JsonToken name, Error *err)
{
    return error_set(err, SQLSTATE_DUPLICATE_COLUMN, "field \"%s\" appears twice",
                     token_label(name, &reader->scratch));
}

static bool add_member(JsonReader *reader, const JsonWalk *member, size_t slot, int depth,
                       SpanKind kind, Error *err)
{
    if (slot != FIELD_UNUSED && reader->parts.slots[slot].kind != TOKEN_ABSENT)
        return refuse_repeat(reader, member->name, err);
    reader->parts.slots[slot] = member->value;
    if (slot != FIELD_UNUSED && slot < FIELD_COUNT)
        reader->parts.shape |= 1U << slot;
    add_span(reader, member->value, slot, depth, kind);
    return true;
}

/*
 * Returns the slot for a flat event's member, which may be an envelope field that the transform has
 * added. If two members stand for the same field, the first is used.
 */
static size_t flat_slot(JsonReader *reader, Bytes name, size_t slot)
{
    EnvelopeField field = field_named(BLOCK_FLAT, name);
    if (field == FIELD_UNUSED || reader->parts.shape & 1U << field)
        return slot;
    if (slot == FIELD_UNUSED && reader->field_slots[field] == field)
        return field;
    if (slot == reader->field_slots[field])
        reader->parts.shape |= 1U << field;
    return slot;
}

static bool scan_columns(JsonReader *reader, JsonToken row, RowRole role, int depth, Error *err)
{
    Bytes *names = NULL;
    size_t count = 0;
    for (JsonWalk walk = token_walk(row); token_next(&walk);)
        *ARENA_PUSH(&reader->scratch, names, count) = token_text(walk.name, &reader->scratch);
    size_t *columns = ARENA_NEW(&reader->scratch, size_t, count);
    if (!column_matcher_match(reader->matcher, role, names, count, columns, err))
        return false;

    reader->parts.shape |= role == ROW_BEFORE ? SHAPE_BEFORE : SHAPE_AFTER;
    if (role == ROW_AFTER)
        reader->parts.ambiguous = column_matcher_ambiguous(reader->matcher);
    size_t first_slot = role == ROW_BEFORE ? before_slot(reader) : FIELD_COUNT;
    JsonWalk walk = token_walk(row);
    for (size_t i = 0; i < count && token_next(&walk); i++) {
        size_t slot =
            columns[i] < reader->source->schema.count ? first_slot + columns[i] : FIELD_UNUSED;
        if (reader->flat && slot == FIELD_UNUSED && unsupported_format_needs_row_check(names[i]))
            reader->parts.shape |= SHAPE_DELETE_FLAG;
        if (reader->flat)
            slot = flat_slot(reader, names[i], slot);
        if (!add_member(reader, &walk, slot, depth, SPAN_VARYING, err))
            return false;
    }
    return true;
}

static bool scan_row(JsonReader *reader, JsonToken row, unsigned which, int depth, Error *err)
{
    if (row.kind == TOKEN_NULL)
        return true;
    if (row.kind != TOKEN_OBJECT)
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "field \"%s\" is %s, not a row",
                         which == SHAPE_AFTER ? "after" : "before", token_describe(row));
    return scan_columns(reader, row, which == SHAPE_AFTER ? ROW_AFTER : ROW_BEFORE, depth, err);
}

/* Scans `source`, `transaction` or another object. Each member gets a span of its own. */
static bool scan_block(JsonReader *reader, const JsonWalk *block, int depth, Error *err)
{
    bool is_source = token_equals(block->name, "source");
    bool matters = is_source || token_equals(block->name, "transaction");
    for (JsonWalk walk = token_walk(block->value); walk.named && token_next(&walk);) {
        EnvelopeField field = matters ? field_named(is_source ? BLOCK_SOURCE : BLOCK_TRANSACTION,
                                                    token_text(walk.name, &reader->scratch))
                                      : FIELD_UNUSED;
        if (!add_member(reader, &walk, field, depth, SPAN_STEADY, err))
            return false;
    }
    return true;
}

static bool scan_envelope(JsonReader *reader, JsonToken envelope, int depth, Error *err)
{
    if (envelope.kind != TOKEN_OBJECT)
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "the event is %s, not a JSON object",
                         token_describe(envelope));
    if (reader->flat)
        return scan_columns(reader, envelope, ROW_AFTER, depth, err);
    unsigned rows_seen = 0;
    for (JsonWalk walk = token_walk(envelope); token_next(&walk);) {
        unsigned row = token_equals(walk.name, "after")    ? SHAPE_AFTER
                       : token_equals(walk.name, "before") ? SHAPE_BEFORE
                                                           : 0;
        /* Whether these are objects decides which slots are filled, so neither is ever a span. */
        bool is_block = token_equals(walk.name, "source") || token_equals(walk.name, "transaction");
        bool ok;
        if (row & rows_seen)
            ok = refuse_repeat(reader, walk.name, err);
        else if (row)
            ok = scan_row(reader, walk.value, row, depth + 1, err);
        else if (token_equals(walk.name, "op"))
            ok = add_member(reader, &walk, FIELD_OP, depth, SPAN_VARYING, err);
        else if (token_equals(walk.name, "ddl"))
            ok = add_member(reader, &walk, FIELD_DDL, depth, SPAN_VARYING, err);
        else if (token_equals(walk.name, "ts_ns") && reader->source->key_count == 0)
            ok = add_member(reader, &walk, FIELD_CREATED_NS, depth, SPAN_VARYING, err);
        else if (is_block || walk.value.kind == TOKEN_OBJECT)
            ok = scan_block(reader, &walk, depth + 1, err);
        else
            ok = add_member(reader, &walk, FIELD_UNUSED, depth, SPAN_STEADY, err);
        if (!ok)
            return false;
        rows_seen |= row;
    }
    return true;
}

static bool scan_key(JsonReader *reader, JsonToken key, int depth, Error *err)
{
    if (key.kind != TOKEN_OBJECT)
        return error_set(err, SQLSTATE_DATA_EXCEPTION,
                         "it is %s, not an object of the primary key's columns",
                         token_describe(key));
    if (!scan_columns(reader, key, ROW_KEY, depth, err))
        return false;
    KafkaKeyKind kind = column_matcher_key_kind(reader->matcher);
    if (kind != KAFKA_KEY_PRIMARY)
        reader->parts.shape |= kind == KAFKA_KEY_WIDER ? SHAPE_WIDER_KEY : SHAPE_OTHER_KEY;
    return true;
}

static bool scan_payload(JsonReader *reader, JsonToken payload, int depth, Error *err)
{
    if (payload.kind == TOKEN_NULL)
        return true;
    reader->parts.shape |= SHAPE_PRESENT;
    return reader->kind == RECORD_KEY ? scan_key(reader, payload, depth, err)
                                      : scan_envelope(reader, payload, depth, err);
}

static bool scan_schema(JsonReader *reader, JsonToken schema, Error *err)
{
    if (token_is_null_or_absent(schema))
        return true;
    if (schema.kind != TOKEN_OBJECT)
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "field \"schema\" is %s, not an object",
                         token_describe(schema));
    reader->parts.shape |= SHAPE_SCHEMA;
    add_span(reader, schema, FIELD_UNUSED, 1, SPAN_SCHEMA);
    if (bytes_equal(schema.text, buf_bytes(&reader->schema)))
        return true;
    reader->schema.len = 0;
    if (!json_columns_describe(reader->source, reader->matcher, schema,
                               reader->kind == RECORD_ENVELOPE, reader->described, &reader->scratch,
                               err))
        return false;
    buf_put_bytes(&reader->schema, schema.text);
    return true;
}

/* Whether a document's only member, "payload", holds the record, and is not its only column. */
static bool holds_record(JsonReader *reader, JsonToken payload)
{
    const SourceDef *source = reader->source;
    if (reader->kind == RECORD_ENVELOPE && !reader->flat)
        return true;
    size_t column = column_matcher_find(reader->matcher, bytes_str("payload"));
    if (reader->flat)
        return column == source->schema.count;
    if (source->key_count != 1 || source->key[0] != column)
        return true;
    /* Only the member's value decides this, so no layout may be learned. */
    reader->learnable = false;
    return token_member(payload, "payload").kind != TOKEN_ABSENT;
}

/*
 * Whether the document is the converter's {"schema":...,"payload":...}, or TiCDC's without the
 * schema. If so, finds the two.
 */
static bool unwrap(JsonReader *reader, JsonToken document, JsonToken *schema, JsonToken *payload)
{
    size_t members = 0;
    for (JsonWalk walk = token_walk(document); walk.named && token_next(&walk); members++) {
        if (token_equals(walk.name, "schema"))
            *schema = walk.value;
        else if (token_equals(walk.name, "payload"))
            *payload = walk.value;
        else if (token_equals(walk.name, "op"))
            return false;
    }
    if (payload->kind == TOKEN_ABSENT)
        return false;
    if (schema->kind == TOKEN_ABSENT)
        return members == 1 && holds_record(reader, *payload);
    if (reader->kind == RECORD_ENVELOPE && !reader->flat)
        return true;
    if (members != 2)
        return false;
    /*
     * A row's own columns could have these names. Only their values decide that, so a layout may be
     * learned only for a real wrapper.
     */
    reader->learnable =
        schema->kind == TOKEN_NULL || token_member(*schema, "type").kind != TOKEN_ABSENT;
    return reader->learnable;
}

static bool scan_document(JsonReader *reader, JsonToken document, Error *err)
{
    JsonToken schema = { 0 }, payload = { 0 };
    if (!unwrap(reader, document, &schema, &payload))
        return scan_payload(reader, document, 1, err);
    /* Spans are listed in the order of the text. */
    if (schema.kind != TOKEN_ABSENT && schema.text.data < payload.text.data)
        return scan_schema(reader, schema, err) && scan_payload(reader, payload, 2, err);
    return scan_payload(reader, payload, 2, err) && scan_schema(reader, schema, err);
}

/* May replace `text` with a copy in which invalid UTF-8 is replaced. */
static bool scan_text(JsonReader *reader, Bytes *text, JsonToken *document, Error *err)
{
    if (token_scan_document(*text, document, err))
        return true;
    if (!error_is(err, SQLSTATE_INVALID_CHARACTER))
        return false;
    if (reader->source->invalid_text == INVALID_TEXT_FAIL)
        return wire_hint_invalid_text(err);
    error_clear(err);
    *text = wire_replace_invalid(*text, &reader->scratch);
    return token_scan_document(*text, document, err);
}

static const MessageParts *scan(JsonReader *reader, Bytes text, Error *err)
{
    reader->scans++;
    reader->spans.len = 0;
    reader->parts.shape = 0;
    reader->parts.ambiguous = NULL;
    reader->learnable = true;
    memset(reader->parts.slots, 0, slot_count(reader) * sizeof(JsonToken));

    JsonToken document;
    if (!scan_text(reader, &text, &document, err))
        return NULL;
    if (!scan_document(reader, document, err))
        return NULL;
    if (reader->layouts && reader->learnable)
        layouts_learn(reader->layouts, text, &reader->parts, (const LayoutSpan *)reader->spans.data,
                      reader->spans.len / sizeof(LayoutSpan));
    return &reader->parts;
}

static CellResult read_cell(const RowImage *image, size_t column, Arena *arena, Value *out,
                            Error *err)
{
    const JsonToken *token = (const JsonToken *)image->cells + column;
    if (token_is_null_or_absent(*token))
        return token->kind == TOKEN_NULL ? CELL_NULL : CELL_ABSENT;
    return json_column_read(&image->wires[column], token, arena, out, err) ? CELL_VALUE
                                                                           : CELL_FAILED;
}

static void read_field(JsonReader *reader, EnvelopeField field, JsonToken token)
{
    Scalar *scalar = &reader->fields[field];
    if (token_to_int64(token, &scalar->integer))
        scalar->kind = SCALAR_INTEGER;
    /* A sequence always has escapes, and is read with them. */
    else if (token.kind == TOKEN_STRING || (token_is_string(token) && field == FIELD_SEQUENCE))
        *scalar = (Scalar){ SCALAR_TEXT, .text = token_inside(token) };
    else if (token.kind == TOKEN_ESCAPED_STRING)
        *scalar = (Scalar){ SCALAR_TEXT, .text = token_text(token, &reader->scratch) };
    else if (token.kind == TOKEN_TRUE || token.kind == TOKEN_FALSE)
        *scalar = (Scalar){ SCALAR_BOOL, .integer = token.kind == TOKEN_TRUE };
    else
        scalar->kind = token.kind == TOKEN_NULL ? SCALAR_NOTHING : SCALAR_OTHER;
}

static void read_fields(JsonReader *reader, const MessageParts *parts)
{
    unsigned sent = parts->shape & (SHAPE_PRESENT - 1);
    if (sent != reader->fields_sent)
        memset(reader->fields, 0, sizeof reader->fields);
    reader->fields_sent = sent;
    for (; sent; sent &= sent - 1) {
        EnvelopeField field = (EnvelopeField)__builtin_ctz(sent);
        read_field(reader, field, parts->slots[reader->field_slots[field]]);
    }
}

bool json_reader_read(JsonReader *reader, Bytes text, ParsedRecord *out, Error *err)
{
    if (text.len == 0) {
        *out = (ParsedRecord){ 0 };
        return true;
    }
    if (text.len > (size_t)MESSAGE_MAX_MB << 20)
        return error_set(err, SQLSTATE_LIMIT_EXCEEDED, "the message is larger than %d MB",
                         MESSAGE_MAX_MB);
    if (reader->scratch.used)
        arena_reset(&reader->scratch);
    const MessageParts *parts =
        reader->layouts ? layouts_match(reader->layouts, text, buf_bytes(&reader->schema)) : NULL;
    if (!parts)
        parts = scan(reader, text, err);
    if (!parts)
        return false;

    read_fields(reader, parts);
    unsigned shape = parts->shape;
    DatabaseKind database = shape & (SHAPE_PRESENT - 1)
                                ? database_of_fields(reader->fields, reader->fields_sent)
                                : DATABASE_UNKNOWN;
    const WireType *wires = (shape & SHAPE_SCHEMA ? reader->described : reader->declared) +
                            database * reader->source->schema.count;
    const JsonToken *before = shape & SHAPE_BEFORE ? parts->slots + before_slot(reader) : NULL;
    const JsonToken *after = shape & SHAPE_AFTER ? parts->slots + FIELD_COUNT : NULL;
    *out = (ParsedRecord){ .present = shape & SHAPE_PRESENT,
                           .described = shape & SHAPE_SCHEMA,
                           .has_delete_flag = shape & SHAPE_DELETE_FLAG,
                           .key_kind = shape & SHAPE_OTHER_KEY   ? KAFKA_KEY_OTHER
                                       : shape & SHAPE_WIDER_KEY ? KAFKA_KEY_WIDER
                                                                 : KAFKA_KEY_PRIMARY,
                           .ambiguous = parts->ambiguous,
                           .database = database,
                           .fields = reader->fields,
                           .sent = reader->fields_sent,
                           .before = { "\"before\"", before, wires, read_cell },
                           .after = { reader->kind == RECORD_KEY ? "the Kafka key"
                                      : reader->flat             ? "the event"
                                                                 : "\"after\"",
                                      after, wires, read_cell } };
    return true;
}
