/* Converts the rows that each operation needs, and finds the event's primary key. */
#include "event_builder.h"

#include "freshet/base/memory.h"
#include "freshet/types/row.h"

#define HINT_FULL "Run ALTER TABLE ... REPLICA IDENTITY FULL upstream, or declare its primary key."

struct EventBuilder {
    const SourceDef *source;
    Value *row;
    Value *old_row;
    Buf encoded;
    Arena scratch; /* for one event's values */
};

EventBuilder *event_builder_new(const SourceDef *source)
{
    EventBuilder *builder = MEM_NEW(EventBuilder, 1);
    builder->source = source;
    builder->row = MEM_NEW(Value, source->schema.count);
    builder->old_row = MEM_NEW(Value, source->schema.count);
    return builder;
}

void event_builder_free(EventBuilder *builder)
{
    free(builder->row);
    free(builder->old_row);
    buf_free(&builder->encoded);
    arena_free(&builder->scratch);
    free(builder);
}

typedef enum ColumnOutcome { READ_FAILED, READ_VALUE, READ_PLACEHOLDER } ColumnOutcome;

static ColumnOutcome fail_in_field(const EventBuilder *builder, const RowImage *image,
                                   size_t column, Error *err)
{
    error_context(err, "field \"%s\" of %s", builder->source->schema.columns[column].name,
                  image->name);
    return READ_FAILED;
}

/* Debezium sends null for what it cannot convert. Explains that for a NOT NULL column. */
static const char *cause_of_null(const WireType *wire)
{
    TypeId id = wire->type.id;
    BinaryHandling binary = wire->source->binary_handling;
    if (type_is_array(id) ||
        (id == TYPE_BYTEA && (binary == BINARY_BASE64 || binary == BINARY_BASE64_URL_SAFE)))
        return "Debezium sends null for a large value of this type that an update left alone, "
               "unless the table has REPLICA IDENTITY FULL.";
    if (id == TYPE_NUMERIC)
        return "Debezium sends null for NaN and the infinities under "
               "decimal.handling.mode=precise.";
    if (id == TYPE_TIMESTAMP && wire->unit == UNIT_NANOSECONDS)
        return "Debezium sends null for a year outside 1677 to 2262 when it counts nanoseconds.";
    return NULL;
}

static ColumnOutcome refuse_missing_value(const EventBuilder *builder, const RowImage *image,
                                          size_t column, CellResult cell, Error *err)
{
    if (cell == CELL_ABSENT)
        error_fill(err, SQLSTATE_UNDEFINED_COLUMN, "it is missing");
    if (cell == CELL_NULL) {
        error_fill(err, SQLSTATE_NOT_NULL_VIOLATION, "null in a column that is declared NOT NULL");
        const char *cause = cause_of_null(&image->wires[column]);
        if (cause)
            error_detail(err, "%s", cause);
    }
    return fail_in_field(builder, image, column, err);
}

/* A placeholder leaves NULL in `out`. */
__attribute__((always_inline)) static inline ColumnOutcome
read_column(EventBuilder *builder, const RowImage *image, size_t column, Value *out, Error *err)
{
    const WireType *wire = &image->wires[column];
    CellResult cell = image->read(image, column, &builder->scratch, out, err);
    if (cell != CELL_VALUE) {
        *out = VALUE_NULL;
        if (cell == CELL_NULL && builder->source->schema.columns[column].nullable)
            return READ_VALUE;
        if (cell == CELL_ABSENT && source_column_options(builder->source, column).optional)
            return READ_VALUE;
        return refuse_missing_value(builder, image, column, cell, err);
    }
    if (wire_is_placeholder(*out)) {
        *out = VALUE_NULL;
        return READ_PLACEHOLDER;
    }
    if (wire->type.mod < 0 || wire_fit(wire, &builder->scratch, out, err))
        return READ_VALUE;
    return fail_in_field(builder, image, column, err);
}

static bool refuse_placeholder(const EventBuilder *builder, const RowImage *image, size_t column,
                               Error *err)
{
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "the value is unavailable (a TOAST placeholder), but is needed to identify the row");
    error_hint(err, "Run ALTER TABLE ... REPLICA IDENTITY FULL upstream.");
    fail_in_field(builder, image, column, err);
    return false;
}

/* Reads a column that identifies the row. A placeholder is an error there. */
static bool read_known_column(EventBuilder *builder, const RowImage *image, size_t column,
                              Value *out, Error *err)
{
    ColumnOutcome outcome = read_column(builder, image, column, out, err);
    if (outcome == READ_PLACEHOLDER)
        return refuse_placeholder(builder, image, column, err);
    return outcome == READ_VALUE;
}

static Bytes encode_row(EventBuilder *builder, const Value *row, Arena *arena)
{
    builder->encoded.len = 0;
    row_encode(&builder->source->schema, row, &builder->encoded);
    return arena_copy(arena, buf_bytes(&builder->encoded));
}

static Bytes encode_key(EventBuilder *builder, const Value *row, Arena *arena)
{
    const SourceDef *source = builder->source;
    builder->encoded.len = 0;
    for (size_t i = 0; i < source->key_count; i++) {
        size_t column = source->key[i];
        key_encode(source->schema.columns[column].type, row[column], &builder->encoded);
    }
    return arena_copy(arena, buf_bytes(&builder->encoded));
}

/* Reads only the key's columns, since the others may hold filler values. */
static bool read_key(EventBuilder *builder, const RowImage *image, Arena *arena, Bytes *out,
                     Error *err)
{
    const SourceDef *source = builder->source;
    for (size_t i = 0; i < source->key_count; i++)
        if (!read_known_column(builder, image, source->key[i], &builder->old_row[source->key[i]],
                               err))
            return false;
    *out = encode_key(builder, builder->old_row, arena);
    return true;
}

static bool has_value(EventBuilder *builder, const RowImage *image, size_t column)
{
    Value value;
    Error ignored = { 0 };
    CellResult cell = image->read(image, column, &builder->scratch, &value, &ignored);
    if (cell == CELL_FAILED)
        error_clear(&ignored);
    return cell != CELL_NULL && cell != CELL_ABSENT;
}

static bool has_key(EventBuilder *builder, const RowImage *image)
{
    for (size_t i = 0; image->cells && i < builder->source->key_count; i++)
        if (!has_value(builder, image, builder->source->key[i]))
            return false;
    return image->cells != NULL;
}

static bool is_key_column(const SourceDef *source, size_t column)
{
    for (size_t i = 0; i < source->key_count; i++)
        if (source->key[i] == column)
            return true;
    return false;
}

/* Sets a column's flag in a list that is made when it is first needed. */
static void flag_column(const EventBuilder *builder, const bool **flags, size_t column,
                        Arena *arena)
{
    if (!*flags)
        *flags = ARENA_NEW(arena, bool, builder->source->schema.count);
    ((bool *)*flags)[column] = true;
}

/* Records whether a value of the new row is its column's default, or a NULL in spite of one. */
static inline void compare_with_default(EventBuilder *builder, const RowImage *image, size_t column,
                                        Arena *arena, Event *out)
{
    const WireType *wire = &image->wires[column];
    Value value = builder->row[column];
    if (!wire->default_hash || out->nulls == NULLS_KEPT)
        return;
    if (!value.null) {
        if (wire_hash(wire, value, &builder->encoded) == wire->default_hash)
            flag_column(builder, &out->defaulted, column, arena);
        return;
    }
    if (source_column_options(builder->source, column).optional)
        return;
    /*
     * Debezium may not know a default that only the source declares. So a NULL proves that the
     * converter keeps NULLs in all columns only if the event's schema has the default.
     */
    flag_column(builder, &out->kept_nulls, column, arena);
    if (wire->described && out->nulls == NULLS_UNKNOWN)
        out->nulls = NULLS_KEPT;
}

static bool decode_keyed_row(EventBuilder *builder, const ParsedRecord *envelope,
                             const ParsedRecord *key, Arena *arena, Event *out, Error *err)
{
    const SourceDef *source = builder->source;
    for (size_t column = 0; column < source->schema.count; column++) {
        Value *value = &builder->row[column];
        ColumnOutcome outcome = read_column(builder, &envelope->after, column, value, err);
        if (outcome == READ_VALUE) {
            compare_with_default(builder, &envelope->after, column, arena, out);
            continue;
        }
        if (outcome == READ_FAILED)
            return false;
        if (is_key_column(source, column)) {
            const RowImage *other = key->present ? &key->after : &envelope->after;
            if (!read_known_column(builder, other, column, value, err))
                return false;
            continue;
        }
        flag_column(builder, &out->unchanged, column, arena);
    }
    out->row = encode_row(builder, builder->row, arena);
    out->key = encode_key(builder, builder->row, arena);

    /* With a Kafka key, Debezium sends a change of key as a delete and an insert. TiCDC may not. */
    if (out->op != EVENT_UPDATE || (key->present && envelope->database != DATABASE_TIDB) ||
        !has_key(builder, &envelope->before))
        return true;
    Bytes old_key;
    if (!read_key(builder, &envelope->before, arena, &old_key, err))
        return false;
    if (!bytes_equal(old_key, out->key))
        out->before = old_key;
    return true;
}

static bool decode_keyed(EventBuilder *builder, const ParsedRecord *envelope,
                         const ParsedRecord *key, Arena *arena, Event *out, Error *err)
{
    if (!key->present && out->op == EVENT_DELETE && !has_key(builder, &envelope->before)) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION, "the %s names no row: it has no Kafka key%s",
                   envelope->present ? "delete" : "tombstone",
                   envelope->present ? ", and no primary key in \"before\"" : "");
        error_hint(err, "Keep the messages' keys; in a file, write key<TAB>value lines.");
        return false;
    }
    /* TiCDC chooses the partition by the table or the primary key, even when it sends no key. */
    if (!key->present && out->partition != 0 && envelope->database != DATABASE_TIDB) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION,
                   "the event has no Kafka key, but the source declares a primary key");
        error_detail(err, "Without keys, one row's events can be on several partitions, where "
                          "nothing orders them.");
        error_hint(err, "Have the connector send keys (message.key.columns), or declare the source "
                        "without a primary key.");
        return false;
    }
    if (out->op == EVENT_DELETE)
        return read_key(builder, key->present ? &key->after : &envelope->before, arena, &out->key,
                        err);
    return decode_keyed_row(builder, envelope, key, arena, out, err);
}

/* These databases leave large values out of the old row, and no setting changes that. */
static bool may_omit_old_values(const Event *event)
{
    return event->database == DATABASE_SQL_SERVER || event->database == DATABASE_ORACLE;
}

static bool read_old_column(EventBuilder *builder, const RowImage *before, size_t column,
                            Arena *arena, Event *out, Error *err)
{
    Value *value = &builder->old_row[column];
    ColumnOutcome outcome = read_column(builder, before, column, value, err);
    if (outcome == READ_VALUE)
        return true;
    bool is_omitted = outcome == READ_PLACEHOLDER || error_is(err, SQLSTATE_NOT_NULL_VIOLATION);
    if (is_omitted && may_omit_old_values(out)) {
        error_clear(err);
        flag_column(builder, &out->unavailable, column, arena);
        return true;
    }
    if (outcome == READ_PLACEHOLDER)
        return refuse_placeholder(builder, before, column, err);
    if (!has_value(builder, before, column))
        error_hint(err, HINT_FULL);
    return false;
}

static bool read_old_row(EventBuilder *builder, const RowImage *before, Arena *arena, Event *out,
                         Error *err)
{
    if (!before->cells) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION,
                   "the %s has no \"before\", which a source without a primary key needs",
                   out->op == EVENT_UPDATE ? "update" : "delete");
        error_hint(err, HINT_FULL);
        return false;
    }
    for (size_t column = 0; column < builder->source->schema.count; column++) {
        if (!read_old_column(builder, before, column, arena, out, err))
            return false;
    }
    out->before = encode_row(builder, builder->old_row, arena);
    return true;
}

static bool decode_keyless(EventBuilder *builder, const ParsedRecord *envelope, Arena *arena,
                           Event *out, Error *err)
{
    if (!envelope->present) {
        out->op = EVENT_NONE;
        return true;
    }
    if (out->op != EVENT_INSERT && !read_old_row(builder, &envelope->before, arena, out, err))
        return false;
    if (out->op == EVENT_DELETE)
        return true;
    for (size_t column = 0; column < builder->source->schema.count; column++) {
        ColumnOutcome outcome =
            read_column(builder, &envelope->after, column, &builder->row[column], err);
        if (outcome == READ_FAILED)
            return false;
        if (outcome == READ_VALUE)
            compare_with_default(builder, &envelope->after, column, arena, out);
        else if (out->op == EVENT_INSERT)
            return refuse_placeholder(builder, &envelope->after, column, err);
        else if (may_omit_old_values(out) && builder->old_row[column].null)
            flag_column(builder, &out->unchanged, column, arena);
        else
            builder->row[column] = builder->old_row[column];
    }
    out->row = encode_row(builder, builder->row, arena);
    return true;
}

static bool decode_flat(EventBuilder *builder, ParsedRecord event, const ParsedRecord *key,
                        Arena *arena, Event *out, Error *err)
{
    /* A delete that the flattening transform has rewritten holds the old row. */
    if (out->op == EVENT_DELETE)
        event.before = event.after;
    if (!builder->source->key_count)
        return decode_keyless(builder, &event, arena, out, err);
    if (!decode_keyed(builder, &event, key, arena, out, err))
        return false;
    if (out->unchanged && event.fields[FIELD_OP].kind == SCALAR_NOTHING)
        out->op = EVENT_UPDATE;
    return true;
}

bool event_builder_build(EventBuilder *builder, const ParsedRecord *envelope,
                         const ParsedRecord *key, Arena *arena, Event *out, Error *err)
{
    if (builder->scratch.used)
        arena_reset(&builder->scratch);
    if (builder->source->envelope == ENVELOPE_FLAT)
        return decode_flat(builder, *envelope, key, arena, out, err);
    return builder->source->key_count ? decode_keyed(builder, envelope, key, arena, out, err)
                                      : decode_keyless(builder, envelope, arena, out, err);
}
