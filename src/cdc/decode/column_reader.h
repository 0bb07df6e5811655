/* Reads one column of an event's row, and supplies the values that events do not carry. */
#pragma once

#include "freshet/cdc/event.h"
#include "freshet/cdc/unsent.h"
#include "parsed_record.h"

typedef struct ColumnReader {
    const SourceDef *source;
    bool *is_unstreamed; /* NULL, or by column: only PostgreSQL's snapshots carry its values */
    Arena scratch;       /* for one event's values */

    /* The event that is being built. */
    const ParsedRecord *envelope;
    const ParsedRecord *key;
    const char *topic; /* NULL if it is not known */
    Arena *arena;
    Event *event;
} ColumnReader;

void column_reader_init(ColumnReader *reader, const SourceDef *source);
void column_reader_free(ColumnReader *reader);

typedef enum ColumnOutcome { READ_FAILED, READ_VALUE, READ_PLACEHOLDER } ColumnOutcome;

/* Sets a column's flag in one of the event's lists, which is made when it is first needed. */
void column_reader_flag(const ColumnReader *reader, const bool **flags, size_t column);

/* Adds the field and its row to the error. */
ColumnOutcome column_reader_fail(const ColumnReader *reader, const RowImage *image, size_t column,
                                 Error *err);

/*
 * For a value that does not suit its column, as `err` says. It may be that of a dropped column of
 * the same name, and is then replaced and marked as ambiguous.
 */
ColumnOutcome column_reader_misfit(const ColumnReader *reader, const RowImage *image, size_t column,
                                   Value *out, Error *err);

/* The part of column_reader_read for a cell without a value, or with a guessed one. */
ColumnOutcome column_reader_supply(ColumnReader *reader, const RowImage *image, size_t column,
                                   CellResult cell, Value *out, Error *err);

/*
 * For a source with generated columns, once the new row has been read. It computes those that the
 * event lacks and queries do not compute. Of the others, it notes as lacked one that MySQL sent as
 * NULL although queries would compute a value.
 */
void column_reader_check_generated(ColumnReader *reader, Value *row);

/* A placeholder leaves NULL in `out`. */
__attribute__((always_inline)) static inline ColumnOutcome
column_reader_read(ColumnReader *reader, const RowImage *image, size_t column, Value *out,
                   Error *err)
{
    const WireType *wire = &image->wires[column];
    bool is_skipped = reader->is_unstreamed && reader->is_unstreamed[column] &&
                      reader->event->database == DATABASE_POSTGRES;
    CellResult cell =
        is_skipped ? CELL_ABSENT : image->read(image, column, &reader->scratch, out, err);
    if (cell == CELL_NULL && reader->source->schema.columns[column].nullable &&
        wire->type.id < TYPE_TIMETZ && !wire->type.named) {
        *out = VALUE_NULL;
        return READ_VALUE;
    }
    if (cell != CELL_VALUE || out->form == FORM_GUESSED)
        return column_reader_supply(reader, image, column, cell, out, err);
    if (wire_is_placeholder(*out)) {
        *out = VALUE_NULL;
        return READ_PLACEHOLDER;
    }
    if (wire->type.mod < 0 || wire_fit(wire, &reader->scratch, out, err))
        return READ_VALUE;
    return column_reader_misfit(reader, image, column, out, err);
}
