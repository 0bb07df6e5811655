/*
 * Reads and writes the files of `freshet record`. The first line is {"freshet_recording": VERSION,
 * ...}. The others are messages as kcat -J prints them, with Avro converted to JSON with schemas so
 * that no registry is needed. If the first line has "columns", the others are rows instead: arrays
 * of nulls and of values in PostgreSQL's text form. For a list or a pattern, the first line
 * also has "partitions": the text of the PartitionMap that numbers its offsets.
 */
#pragma once

#include <jansson.h>

#include "freshet/catalog/definition.h"
#include "freshet/cdc/avro_frame.h"
#include "freshet/cdc/event.h"
#include "freshet/kafka/partition_map.h"

enum { RECORDING_VERSION = 3 };
#define RECORDING_MARK "{\"freshet_recording\":"

/* Which part of a topic some events or rows stand for. Format 1 has only the offsets. */
typedef struct Coverage {
    PartitionMap partitions;
    Offsets from;      /* has no partitions in a recording of rows */
    Offsets until;     /* the offsets at which to go on reading the topic */
    int64_t time_ms;   /* when the topic was read; or 0 */
    bool is_cut_short; /* the topic had messages beyond `until` at that time */
    bool is_compacted;
    int64_t delete_retention_ms;
    bool is_bootstrapped; /* the source has rows of which the topic has no event */
} Coverage;

void coverage_free(Coverage *coverage);

void recording_put_heading(const SourceDef *source, const Coverage *coverage, Buf *out);

/* An invalid message is written as it is. See registry_is_awaited for the only error. */
bool recording_put_message(AvroFramer *framer, const Message *message, Buf *out, Error *err);

void recording_put_row(const Schema *schema, const Value *row, Buf *out);

/* Parses a line that begins with RECORDING_MARK. Refuses a newer version. */
json_t *recording_read_heading(Bytes line, Error *err);

/* With a NULL heading, `out` is zeroed. Free it even if this fails. */
bool recording_read_coverage(const json_t *heading, Coverage *out, Error *err);

/* Reads a row as an insert event. Columns are matched by the names in the heading. */
bool recording_read_row(const SourceDef *source, const json_t *heading, Bytes line, Arena *arena,
                        Event *out, Error *err);
