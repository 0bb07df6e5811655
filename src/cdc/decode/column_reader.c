/*
 * Decides what it means that a row has no value for a column. The value may be in the Kafka key, or
 * be one that Freshet fills in; it may be NULL, unchanged or never sent; or the event is bad.
 */
#include "column_reader.h"

#include "column_match.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/column_history.h"
#include "freshet/catalog/name.h"
#include "freshet/expr/eval.h"
#include "freshet/types/delta.h"

void column_reader_init(ColumnReader *reader, const SourceDef *source)
{
    *reader = (ColumnReader){ .source = source };
    for (size_t column = 0; column < source->schema.count; column++) {
        ColumnOptions options = source_column_options(source, column);
        if (!options.generated_as)
            continue;
        if (!reader->is_unstreamed)
            reader->is_unstreamed = MEM_NEW(bool, source->schema.count);
        reader->is_unstreamed[column] = options.origin == COLUMN_GENERATED || !source->key_count;
    }
}

void column_reader_free(ColumnReader *reader)
{
    free(reader->is_unstreamed);
    arena_free(&reader->scratch);
}

void column_reader_flag(const ColumnReader *reader, const bool **flags, size_t column)
{
    if (!*flags)
        *flags = ARENA_NEW(reader->arena, bool, reader->source->schema.count);
    ((bool *)*flags)[column] = true;
}

ColumnOutcome column_reader_fail(const ColumnReader *reader, const RowImage *image, size_t column,
                                 Error *err)
{
    error_context(err, "field \"%s\" of %s", reader->source->schema.columns[column].name,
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

static ColumnOutcome refuse(const ColumnReader *reader, const RowImage *image, size_t column,
                            CellResult cell, Value *out, Error *err)
{
    if (cell == CELL_ABSENT) {
        error_fill(err, SQLSTATE_UNDEFINED_COLUMN, "it is missing");
        column_hint_missing(reader->source, column, err);
        return column_reader_fail(reader, image, column, err);
    }
    error_fill(err, SQLSTATE_NOT_NULL_VIOLATION, "null in a column that is declared NOT NULL");
    const char *cause = cause_of_null(&image->wires[column]);
    if (cause)
        error_detail(err, "%s", cause);
    return column_reader_misfit(reader, image, column, out, err);
}

static bool is_new_row(const ColumnReader *reader, const RowImage *image)
{
    return image == &reader->envelope->after && reader->event->op != EVENT_DELETE;
}

ColumnOutcome column_reader_misfit(const ColumnReader *reader, const RowImage *image, size_t column,
                                   Value *out, Error *err)
{
    const SourceDef *source = reader->source;
    if (!source_column_history(source, column).reuses_name || column_is_in_key(source, column))
        return column_reader_fail(reader, image, column, err);
    error_clear(err);
    *out = column_placeholder(reader->arena, &source->schema.columns[column]);
    if (is_new_row(reader, image))
        column_reader_flag(reader, &reader->event->ambiguous, column);
    return READ_VALUE;
}

/* The column is NULL here, but may have a value upstream. */
static ColumnOutcome note_lacked(const ColumnReader *reader, const RowImage *image, size_t column)
{
    if (is_new_row(reader, image))
        column_reader_flag(reader, &reader->event->lacked, column);
    return READ_VALUE;
}

/* A tombstone names no table, so there it is taken to be the one that the topic is named after. */
static Bytes filled_text(const ColumnReader *reader, ColumnOrigin origin)
{
    const ParsedRecord *envelope = reader->envelope;
    if (origin == COLUMN_SOURCE_TABLE && envelope->present) {
        Scalar table = envelope->fields[FIELD_TABLE];
        return table.kind == SCALAR_TEXT ? table.text : (Bytes){ 0 };
    }
    if (!reader->topic)
        return (Bytes){ 0 };
    return bytes_str(origin == COLUMN_TOPIC ? reader->topic : name_last_part(reader->topic));
}

/* Takes the value from the message's topic, its source.table or its Kafka key, if it is there. */
static CellResult find_elsewhere(ColumnReader *reader, const RowImage *image, size_t column,
                                 Value *out, Error *err)
{
    const RowImage *key = &reader->key->after;
    CellResult cell = CELL_ABSENT;
    if (reader->key->present && image != key)
        cell = key->read(key, column, &reader->scratch, out, err);
    if (cell != CELL_ABSENT || !column_is_filled(reader->source, column))
        return cell;
    Bytes text = filled_text(reader, source_column_options(reader->source, column).origin);
    if (text.len == 0)
        return CELL_ABSENT;
    return wire_clean_text(&image->wires[column], &text, &reader->scratch, err) &&
                   wire_read_text(&image->wires[column], text, &reader->scratch, out, err)
               ? CELL_VALUE
               : CELL_FAILED;
}

ColumnOutcome column_reader_supply(ColumnReader *reader, const RowImage *image, size_t column,
                                   CellResult cell, Value *out, Error *err)
{
    const SourceDef *source = reader->source;
    const WireType *wire = &image->wires[column];
    ColumnOptions options = source_column_options(source, column);
    bool is_key = column_is_in_key(source, column);
    if (cell == CELL_ABSENT && options.generated_as && !is_key) {
        *out = VALUE_NULL;
        return options.origin == COLUMN_GENERATED ? READ_VALUE : note_lacked(reader, image, column);
    }
    if (cell == CELL_ABSENT)
        cell = find_elsewhere(reader, image, column, out, err);
    if (cell == CELL_VALUE && out->form == FORM_GUESSED) {
        out->form = 0;
        note_lacked(reader, image, column);
    }
    if (cell == CELL_VALUE &&
        (out->null || wire->type.mod < 0 || wire_fit(wire, &reader->scratch, out, err)))
        return READ_VALUE;
    *out = VALUE_NULL;
    if (cell == CELL_VALUE || cell == CELL_FAILED)
        return column_reader_misfit(reader, image, column, out, err);
    /* An event from before a column was added has the value that the table's rows got then. */
    if (cell == CELL_ABSENT && options.history && options.history->is_added) {
        *out = options.history->old_value;
        if (is_new_row(reader, image))
            column_reader_flag(reader, &reader->event->absent, column);
        return READ_VALUE;
    }
    if (cell == CELL_ABSENT && options.optional)
        return READ_VALUE;

    const Column *declared = &source->schema.columns[column];
    bool is_update = reader->event->op == EVENT_UPDATE && is_new_row(reader, image);
    MissingValue missing = is_key
                               ? MISSING_AS_DECLARED
                               : unsent_explain_missing(declared, cell == CELL_ABSENT, is_update);
    if (missing != MISSING_AS_DECLARED)
        return missing == MISSING_UNSENT ? note_lacked(reader, image, column) : READ_PLACEHOLDER;
    return cell == CELL_NULL && declared->nullable ? READ_VALUE
                                                   : refuse(reader, image, column, cell, out, err);
}

/* Returns false if the expression fails. */
static bool compute(ColumnReader *reader, const Expr *computed, const Value *row, Value *out)
{
    Delta input = delta_new(&reader->scratch, reader->source->schema.count, 1);
    delta_append(&input, row, 1);
    Eval eval = { .arena = &reader->scratch, .input = &input };
    *out = *expr_eval(&eval, computed);
    return !eval.failures;
}

static bool is_flagged(const bool *flags, size_t column)
{
    return flags && flags[column];
}

/* Whether the event has the true values of the expression's columns, apart from the one it gives.
 */
static bool has_inputs(const Event *event, const Expr *expr, size_t result)
{
    size_t column = expr->column;
    if (expr->kind == EXPR_COLUMN && column != result)
        return !is_flagged(event->unchanged, column) && !is_flagged(event->defaulted, column) &&
               !is_flagged(event->absent, column) && !is_flagged(event->lacked, column) &&
               !type_is_array(expr->type.id) && expr->type.id != TYPE_INTERVAL &&
               expr->type.id != TYPE_TIMETZ;
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!has_inputs(event, expr->args[i], result))
            return false;
    }
    return true;
}

static bool is_sent_as_null(ColumnReader *reader, size_t column)
{
    const RowImage *after = &reader->envelope->after;
    DatabaseKind database = reader->envelope->database;
    Value ignored;
    return (database == DATABASE_MYSQL || database == DATABASE_TIDB) &&
           after->read(after, column, &reader->scratch, &ignored, &(Error){ 0 }) == CELL_NULL;
}

void column_reader_check_generated(ColumnReader *reader, Value *row)
{
    const Event *event = reader->event;
    for (size_t column = 0; column < reader->source->schema.count; column++) {
        ColumnOptions options = source_column_options(reader->source, column);
        Value value;
        if (!options.computed || !row[column].null)
            continue;
        if (options.origin == COLUMN_GENERATED) {
            if (is_sent_as_null(reader, column) && compute(reader, options.computed, row, &value) &&
                !value.null)
                note_lacked(reader, &reader->envelope->after, column);
        } else if (is_flagged(event->lacked, column) &&
                   has_inputs(event, options.computed, column) &&
                   compute(reader, options.computed, row, &value)) {
            row[column] = value;
            ((bool *)event->lacked)[column] = false;
        }
    }
}
