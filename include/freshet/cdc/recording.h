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

enum { RECORDING_VERSION = 1 };
#define RECORDING_MARK "{\"freshet_recording\":"

/* `until` is where the topic goes on. Without `from`, rows are to follow. */
void recording_put_heading(const SourceDef *source, const Offsets *from, const Offsets *until,
                           Buf *out);

/* A message that is bad is kept as it is. See registry_is_awaited for the error. */
bool recording_put_message(AvroFramer *framer, const Message *message, Buf *out, Error *err);

void recording_put_row(const Schema *schema, const Value *row, Buf *out);

/* A line that begins with the mark. Refuses a newer version. */
json_t *recording_read_heading(Bytes line, Error *err);
void recording_offsets(const json_t *heading, const char *member, Offsets *out);

/* The row as an insertion. Columns are matched by the heading's names. */
bool recording_read_row(const SourceDef *source, const json_t *heading, Bytes line, Arena *arena,
                        Event *out, Error *err);
