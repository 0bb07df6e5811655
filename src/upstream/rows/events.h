/* Turns upstream rows into the insert events that a connector would send. */
#pragma once

#include "freshet/types/delta.h"
#include "freshet/upstream/table_reader.h"
#include "upstream/catalog/layout.h"

/* Zeroed but for `source`, it is ready for use. */
typedef struct EventMaker {
    const SourceDef *source;
    bool *is_sent_whole; /* for each column: see event_maker_observe */
    Value *row;
    Buf encoded;
    Arena scratch;
} EventMaker;

void event_maker_free(EventMaker *maker);

/*
 * Learns from rows of the mirror what the connector's settings let through: intervals with days or
 * months, or values of a type that it leaves out by default. Later events then have them too.
 */
void event_maker_observe(EventMaker *maker, const Delta *mirror_rows);

/* Returns the SELECT of the rows for which `condition` holds. It may be NULL, for all rows. */
const char *select_rows_sql(Arena *arena, const SourceDef *source, const Relation *relation,
                            const char *condition);

/* Makes an event in `arena` from a row of that SELECT. */
bool event_maker_make(EventMaker *maker, const Relation *relation, const Bytes *fields,
                      Arena *arena, Event *out, Error *err);

/* Appends what identifies a row: its primary key, or without one the whole row. */
void put_row_identity(const SourceDef *source, const Value *row, Buf *out);

/* Whether the column is an interval that may reach the mirror without its days and months. */
bool is_sent_flattened(const Relation *relation, size_t column);
