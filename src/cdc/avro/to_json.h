/*
 * Restates Avro as Kafka Connect's JSON converter would have written the same record. All that is
 * not worth a fast path (schemas, arrays, structs) is thereby read by the same code in both
 * formats.
 */
#pragma once

#include "datum.h"

enum { AVRO_MAX_JSON_MB = 256 };

/* A new JSON value: the type as a Connect schema. */
json_t *avro_connect_schema(const AvroType *declared);

/* Appends the next value. Strings are escaped, but not checked to be UTF-8. */
void avro_write_json(AvroIn *in, const AvroType *type, Buf *out);
