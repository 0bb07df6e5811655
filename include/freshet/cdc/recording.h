/*
 * What `freshet record` writes. The first line is {"freshet_recording": VERSION, ...}. The others
 * are messages as kcat -J prints them, with Avro restated as JSON with schemas so that no registry
 * is needed. Or, if the first has "columns", they are rows: arrays of PostgreSQL's text, and nulls.
 */
#pragma once

#include <jansson.h>

#include "freshet/catalog/definition.h"
#include "freshet/cdc/avro_frame.h"
#include "freshet/cdc/event.h"
#include "freshet/kafka/offsets.h"

enum { RECORDING_VERSION = 2 };
#define RECORDING_MARK "{\"freshet_recording\":"

/* Which part of a topic some events or rows stand for. Format 1 has only the offsets. */
typedef struct Coverage {
    Offsets from;      /* without partitions for rows */
    Offsets until;     /* where the topic goes on */
    int64_t time_ms;   /* when the topic was read; or 0 */
    bool is_cut_short; /* the topic had more by then */
    bool is_compacted;
    int64_t delete_retention_ms;
    bool is_bootstrapped; /* the source has rows of which the topic has no event */
} Coverage;

void coverage_free(Coverage *coverage);

void recording_put_heading(const SourceDef *source, const Coverage *coverage, Buf *out);

/* A message that is bad is kept as it is. See registry_is_awaited for the error. */
bool recording_put_message(AvroFramer *framer, const Message *message, Buf *out, Error *err);

void recording_put_row(const Schema *schema, const Value *row, Buf *out);

/* A line that begins with the mark. Refuses a newer version. */
json_t *recording_read_heading(Bytes line, Error *err);

/* With a NULL heading it is left zeroed. */
void recording_read_coverage(const json_t *heading, Coverage *out);

/* The row as an insertion. Columns are matched by the heading's names. */
bool recording_read_row(const SourceDef *source, const json_t *heading, Bytes line, Arena *arena,
                        Event *out, Error *err);
