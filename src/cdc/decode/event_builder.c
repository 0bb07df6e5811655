/* Converts the rows that each operation needs, and finds the event's primary key. */
#include "event_builder.h"

#include "column_match.h"
#include "column_reader.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "freshet/types/row.h"

#define HINT_FULL "Run ALTER TABLE ... REPLICA IDENTITY FULL upstream, or declare its primary key."

struct EventBuilder {
    const SourceDef *source;
    ColumnReader columns;
    Value *row;
    Value *old_row;
    Buf encoded;
    bool key_has_table; /* __source_table is part of the primary key */
    /* A Kafka key that seemed to name its row has named another, or a table other than the topic's.
     */
    bool has_misleading_keys;
};

EventBuilder *event_builder_new(const SourceDef *source)
{
    EventBuilder *builder = MEM_NEW(EventBuilder, 1);
    builder->source = source;
    column_reader_init(&builder->columns, source);
    builder->row = MEM_NEW(Value, source->schema.count);
    builder->old_row = MEM_NEW(Value, source->schema.count);
    for (size_t i = 0; i < source->key_count; i++)
        builder->key_has_table |=
            source_column_options(source, source->key[i]).origin == COLUMN_SOURCE_TABLE;
    return builder;
}

void event_builder_free(EventBuilder *builder)
{
    free(builder->row);
    free(builder->old_row);
    buf_free(&builder->encoded);
    column_reader_free(&builder->columns);
    free(builder);
}

bool event_builder_has_misleading_keys(const EventBuilder *builder)
{
    return builder->has_misleading_keys;
}

void event_builder_inherit(EventBuilder *builder, const EventBuilder *original)
{
    builder->has_misleading_keys = original->has_misleading_keys;
}

static bool refuse_placeholder(const EventBuilder *builder, const RowImage *image, size_t column,
                               Error *err)
{
    error_fill(err, SQLSTATE_DATA_EXCEPTION,
               "the value is unavailable (a TOAST placeholder), but is needed to identify the row");
    error_hint(err, "Run ALTER TABLE ... REPLICA IDENTITY FULL upstream.");
    column_reader_fail(&builder->columns, image, column, err);
    return false;
}

/* Reads a column that identifies the row. A placeholder is an error there. */
static bool read_known_column(EventBuilder *builder, const RowImage *image, size_t column,
                              Value *out, Error *err)
{
    ColumnOutcome outcome = column_reader_read(&builder->columns, image, column, out, err);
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
        key_encode(type_for_identity(source->schema.columns[column].type), row[column],
                   &builder->encoded);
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

static CellResult probe(EventBuilder *builder, const RowImage *image, size_t column)
{
    Value value;
    Error ignored = { 0 };
    CellResult cell = image->read(image, column, &builder->columns.scratch, &value, &ignored);
    if (cell == CELL_FAILED)
        error_clear(&ignored);
    return cell;
}

static bool has_value(EventBuilder *builder, const RowImage *image, size_t column)
{
    const ParsedRecord *key = builder->columns.key;
    CellResult cell = probe(builder, image, column);
    if (cell == CELL_ABSENT && key->present)
        cell = probe(builder, &key->after, column);
    return cell == CELL_ABSENT ? column_is_filled(builder->source, column) : cell != CELL_NULL;
}

static bool has_key(EventBuilder *builder, const RowImage *image)
{
    for (size_t i = 0; image->cells && i < builder->source->key_count; i++)
        if (!has_value(builder, image, builder->source->key[i]))
            return false;
    return image->cells != NULL;
}

/* Records whether a value of the new row is its column's default, or a NULL in spite of one. */
static inline void compare_with_default(EventBuilder *builder, const RowImage *image, size_t column,
                                        Event *out)
{
    const WireType *wire = &image->wires[column];
    Value value = builder->row[column];
    if (!wire->default_hash || out->nulls == NULLS_KEPT || (out->absent && out->absent[column]))
        return;
    if (!value.null) {
        if (wire_hash(wire, value, &builder->encoded) == wire->default_hash)
            column_reader_flag(&builder->columns, &out->defaulted, column);
        return;
    }
    if (source_column_options(builder->source, column).optional)
        return;
    /*
     * Debezium may not know a default that only the source declares. So a NULL proves that the
     * converter keeps NULLs in all columns only if the event's schema has the default.
     */
    column_reader_flag(&builder->columns, &out->kept_nulls, column);
    if (wire->described && out->nulls == NULLS_UNKNOWN)
        out->nulls = NULLS_KEPT;
}

static bool is_topic_of_table(const ColumnReader *columns)
{
    Scalar table = columns->envelope->fields[FIELD_TABLE];
    return columns->topic && table.kind == SCALAR_TEXT &&
           bytes_equal(table.text, bytes_str(name_last_part(columns->topic)));
}

/* Whether the Kafka key alone, as in a tombstone, would have given the event's primary key. */
static bool key_names_row(EventBuilder *builder, const ParsedRecord *key, Arena *arena,
                          const Event *event)
{
    if (builder->key_has_table && !is_topic_of_table(&builder->columns))
        return false;
    if (!key->is_guessed)
        return true;
    Bytes named;
    Error ignored = { 0 };
    bool is_same =
        read_key(builder, &key->after, arena, &named, &ignored) && bytes_equal(named, event->key);
    error_clear(&ignored);
    return is_same;
}

static bool refuse_key(const char *problem, const char *remedy, Error *err)
{
    error_fill(err, SQLSTATE_INVALID_DEFINITION,
               "the Kafka key is not the declared primary key, and %s", problem);
    error_hint(err,
               "Declare the primary key that the table has upstream, and check the connector's "
               "message.key.columns.%s",
               remedy);
    return false;
}

/* Call it when the event has its primary key. It corrects `kafka_key` by what the row shows. */
static bool check_kafka_key(EventBuilder *builder, const ParsedRecord *key, Arena *arena,
                            Event *out, Error *err)
{
    const ParsedRecord *envelope = builder->columns.envelope;
    bool is_flat = builder->source->envelope == ENVELOPE_FLAT;
    if (key->present && out->kafka_key != KAFKA_KEY_OTHER &&
        (key->is_guessed || builder->key_has_table) &&
        ((key->is_guessed && builder->has_misleading_keys) ||
         !key_names_row(builder, key, arena, out))) {
        builder->has_misleading_keys = true;
        out->kafka_key = KAFKA_KEY_OTHER;
        if (is_flat && key->is_guessed)
            return refuse_key("a tombstone with such a key would remove another row", "", err);
    }
    if (out->kafka_key == KAFKA_KEY_WIDER && !out->position)
        return refuse_key("the event has no log position to order it by",
                          " Or add the source's position with add.fields.", err);
    if (out->kafka_key == KAFKA_KEY_OTHER && is_flat && !(envelope->sent & 1U << FIELD_OP))
        return refuse_key("the event does not tell an insert from an update that changes that key",
                          " Or set add.fields=op in the transform.", err);
    return true;
}

static bool decode_keyed_row(EventBuilder *builder, const ParsedRecord *envelope,
                             const ParsedRecord *key, Arena *arena, Event *out, Error *err)
{
    const SourceDef *source = builder->source;
    for (size_t column = 0; column < source->schema.count; column++) {
        Value *value = &builder->row[column];
        ColumnOutcome outcome =
            column_reader_read(&builder->columns, &envelope->after, column, value, err);
        if (outcome == READ_VALUE) {
            compare_with_default(builder, &envelope->after, column, out);
            continue;
        }
        if (outcome == READ_FAILED)
            return false;
        if (column_is_in_key(source, column)) {
            const RowImage *other = key->present ? &key->after : &envelope->after;
            if (!read_known_column(builder, other, column, value, err))
                return false;
            continue;
        }
        column_reader_flag(&builder->columns, &out->unchanged, column);
    }
    if (builder->columns.is_unstreamed)
        column_reader_check_generated(&builder->columns, builder->row);
    out->row = encode_row(builder, builder->row, arena);
    out->key = encode_key(builder, builder->row, arena);

    if ((out->kafka_key != KAFKA_KEY_PRIMARY || key->is_guessed || builder->key_has_table) &&
        !check_kafka_key(builder, key, arena, out, err))
        return false;

    /* Debezium sends a change of the Kafka key as a delete and an insert. TiCDC may not. */
    bool is_split = key->present && out->kafka_key != KAFKA_KEY_OTHER && !key->is_guessed &&
                    envelope->database != DATABASE_TIDB;
    if (out->op != EVENT_UPDATE || is_split || !has_key(builder, &envelope->before))
        return true;
    Bytes old_key;
    if (!read_key(builder, &envelope->before, arena, &old_key, err))
        return false;
    if (!bytes_equal(old_key, out->key))
        out->before = old_key;
    return true;
}

static bool decode_delete(EventBuilder *builder, const ParsedRecord *envelope,
                          const ParsedRecord *key, Arena *arena, Event *out, Error *err)
{
    bool key_has_all = key->present && out->kafka_key != KAFKA_KEY_OTHER;
    bool uses_key = key_has_all && !(key->is_guessed && has_key(builder, &envelope->before));
    if (!uses_key && !has_key(builder, &envelope->before)) {
        error_fill(
            err, SQLSTATE_DATA_EXCEPTION,
            "the delete names no row: neither its Kafka key nor \"before\" has the primary key");
        error_hint(err,
                   "Declare the primary key that the table has upstream, or run ALTER TABLE ... "
                   "REPLICA IDENTITY FULL there.");
        return false;
    }
    return read_key(builder, uses_key ? &key->after : &envelope->before, arena, &out->key, err) &&
           check_kafka_key(builder, key, arena, out, err);
}

/*
 * With Debezium's envelope a tombstone follows its delete, and matters only once compaction has
 * removed that. A flattened source may have nothing but the tombstone.
 */
static bool decode_tombstone(EventBuilder *builder, const ParsedRecord *key, Arena *arena,
                             Event *out, Error *err)
{
    bool is_flat = builder->source->envelope == ENVELOPE_FLAT;
    bool is_guess = key->is_guessed || builder->key_has_table;
    if (out->kafka_key != KAFKA_KEY_OTHER && !(is_guess && builder->has_misleading_keys)) {
        out->key_is_unsure = is_guess && !is_flat;
        if (read_key(builder, &key->after, arena, &out->key, err) || !out->key_is_unsure)
            return !error_is_set(err);
        error_clear(err);
    }
    out->kafka_key = KAFKA_KEY_OTHER;
    out->key_is_unsure = true;
    out->op = is_flat ? EVENT_DELETE : EVENT_NONE;
    return true;
}

static bool decode_keyed(EventBuilder *builder, const Message *message,
                         const ParsedRecord *envelope, const ParsedRecord *key, Arena *arena,
                         Event *out, Error *err)
{
    if (!key->present && out->op == EVENT_DELETE && !has_key(builder, &envelope->before)) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION, "the %s names no row: it has no Kafka key%s",
                   envelope->present ? "delete" : "tombstone",
                   envelope->present ? ", and no primary key in \"before\"" : "");
        error_hint(err, "Keep the messages' keys; in a file, write key<TAB>value lines.");
        return false;
    }
    /* TiCDC chooses the partition by the table or the primary key, even when it sends no key. */
    int32_t partition = message->topic ? message->topic_partition : message->partition;
    if (!key->present && partition != 0 && envelope->database != DATABASE_TIDB) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION,
                   "the event has no Kafka key, but the source declares a primary key");
        error_detail(err, "Without keys, one row's events can be on several partitions, where "
                          "nothing orders them.");
        error_hint(err, "Have the connector send keys (message.key.columns), or declare the source "
                        "without a primary key.");
        return false;
    }
    if (!envelope->present)
        return decode_tombstone(builder, key, arena, out, err);
    if (out->op == EVENT_DELETE)
        return decode_delete(builder, envelope, key, arena, out, err);
    return decode_keyed_row(builder, envelope, key, arena, out, err);
}

/* These databases leave large values out of the old row, and no setting changes that. */
static bool may_omit_old_values(const Event *event)
{
    return event->database == DATABASE_SQL_SERVER || event->database == DATABASE_ORACLE;
}

static bool read_old_column(EventBuilder *builder, const RowImage *before, size_t column,
                            Event *out, Error *err)
{
    Value *value = &builder->old_row[column];
    ColumnOutcome outcome = column_reader_read(&builder->columns, before, column, value, err);
    if (outcome == READ_VALUE)
        return true;
    bool is_omitted = outcome == READ_PLACEHOLDER || error_is(err, SQLSTATE_NOT_NULL_VIOLATION);
    if (is_omitted && may_omit_old_values(out)) {
        error_clear(err);
        column_reader_flag(&builder->columns, &out->unavailable, column);
        return true;
    }
    if (outcome == READ_PLACEHOLDER)
        return refuse_placeholder(builder, before, column, err);
    if (!has_value(builder, before, column))
        error_hint(err, HINT_FULL);
    return false;
}

static void compare_old_with_default(EventBuilder *builder, const WireType *wire, size_t column,
                                     Event *out)
{
    Value value = builder->old_row[column];
    if (wire->default_hash && out->nulls != NULLS_KEPT && !value.null &&
        wire_hash(wire, value, &builder->encoded) == wire->default_hash)
        column_reader_flag(&builder->columns, &out->old_defaulted, column);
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
        if (!read_old_column(builder, before, column, out, err))
            return false;
        compare_old_with_default(builder, &before->wires[column], column, out);
    }
    out->before = encode_row(builder, builder->old_row, arena);
    return true;
}

static bool decode_keyless(EventBuilder *builder, const ParsedRecord *envelope, Arena *arena,
                           Event *out, Error *err)
{
    if (!envelope->present && builder->columns.key->present &&
        builder->source->envelope == ENVELOPE_FLAT) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION,
                   "the tombstone may stand for a delete, but the source declares no primary key");
        error_hint(err,
                   "Declare it, or set delete.tombstone.handling.mode=rewrite in the transform.");
        return false;
    }
    if (!envelope->present) {
        out->op = EVENT_NONE;
        return true;
    }
    if (out->op != EVENT_INSERT && !read_old_row(builder, &envelope->before, arena, out, err))
        return false;
    if (out->op == EVENT_DELETE)
        return true;
    for (size_t column = 0; column < builder->source->schema.count; column++) {
        ColumnOutcome outcome = column_reader_read(&builder->columns, &envelope->after, column,
                                                   &builder->row[column], err);
        if (outcome == READ_FAILED)
            return false;
        if (outcome == READ_VALUE)
            compare_with_default(builder, &envelope->after, column, out);
        else if (out->op == EVENT_INSERT)
            return refuse_placeholder(builder, &envelope->after, column, err);
        else if (may_omit_old_values(out) && builder->old_row[column].null)
            column_reader_flag(&builder->columns, &out->unchanged, column);
        else
            builder->row[column] = builder->old_row[column];
    }
    if (builder->columns.is_unstreamed)
        column_reader_check_generated(&builder->columns, builder->row);
    out->row = encode_row(builder, builder->row, arena);
    return true;
}

static bool decode_flat(EventBuilder *builder, const Message *message, ParsedRecord event,
                        const ParsedRecord *key, Arena *arena, Event *out, Error *err)
{
    /* A delete that the flattening transform has rewritten holds the old row. */
    if (out->op == EVENT_DELETE)
        event.before = event.after;
    builder->columns.envelope = &event;
    bool ok = builder->source->key_count
                  ? decode_keyed(builder, message, &event, key, arena, out, err)
                  : decode_keyless(builder, &event, arena, out, err);
    builder->columns.envelope = NULL;
    if (ok && builder->source->key_count && out->unchanged &&
        event.fields[FIELD_OP].kind == SCALAR_NOTHING)
        out->op = EVENT_UPDATE;
    return ok;
}

bool event_builder_build(EventBuilder *builder, const Message *message,
                         const ParsedRecord *envelope, const ParsedRecord *key, Arena *arena,
                         Event *out, Error *err)
{
    const SourceDef *source = builder->source;
    ColumnReader *columns = &builder->columns;
    if (columns->scratch.used)
        arena_reset(&columns->scratch);
    columns->envelope = envelope;
    columns->key = key;
    columns->topic = message->topic && *message->topic ? message->topic
                     : source->topics                  ? NULL
                                                       : source->topic;
    columns->arena = arena;
    columns->event = out;
    out->lacks_schema = envelope->present && !envelope->described;
    out->kafka_key = key->present ? key->key_kind : KAFKA_KEY_PRIMARY;
    if (source->envelope == ENVELOPE_FLAT)
        return decode_flat(builder, message, *envelope, key, arena, out, err);
    return source->key_count ? decode_keyed(builder, message, envelope, key, arena, out, err)
                             : decode_keyless(builder, envelope, arena, out, err);
}
