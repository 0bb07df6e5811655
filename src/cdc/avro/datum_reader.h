/* Parses one source's Avro keys, or its values, by a plan made once for each writer schema. */
#pragma once

#include "cdc/decode/column_match.h"
#include "cdc/decode/parsed_record.h"
#include "freshet/cdc/avro_frame.h"

typedef struct AvroReader AvroReader;

AvroReader *avro_reader_new(const SourceDef *source, ColumnMatcher *matcher, RecordKind kind);
void avro_reader_free(AvroReader *reader);

/*
 * `out` points into the datum and the reader, until the next call. Every schema must outlive the
 * reader's use. A datum that does not fit its schema gives SQLSTATE_INVALID_BINARY.
 */
bool avro_reader_read(AvroReader *reader, const AvroDatum *datum, ParsedRecord *out, Error *err);
