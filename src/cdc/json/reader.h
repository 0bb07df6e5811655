/*
 * Parses one source's JSON keys, or its values. It uses a learned layout if one fits. Otherwise it
 * does a full scan, and learns a layout from that. The outcome is the same either way.
 */
#pragma once

#include "cdc/decode/column_match.h"
#include "cdc/decode/parsed_record.h"
#include "freshet/cdc/decoder.h"

typedef struct JsonReader JsonReader;

JsonReader *json_reader_new(const SourceDef *source, ColumnMatcher *matcher, RecordKind kind,
                            DecoderPath path);
void json_reader_free(JsonReader *reader);

/* `out` points into `text` and the reader, until the next call. */
bool json_reader_read(JsonReader *reader, Bytes text, ParsedRecord *out, Error *err);

/* Makes the next message of each layout get a full scan. */
void json_reader_forget_layouts(JsonReader *reader);

/* How many messages have needed a full scan. */
uint64_t json_reader_scans(const JsonReader *reader);
