/*
 * Converts Avro to what Kafka Connect's JSON converter would have written for the same record. That
 * way the JSON code also reads all of Avro that is not worth a fast path: schemas, arrays and
 * structs.
 */
#pragma once

#include "datum.h"

enum { AVRO_MAX_JSON_MB = 256 };

/* Returns the type as a Connect schema, in a new JSON value. */
json_t *avro_connect_schema(const AvroType *declared);

/* Appends the next value. Strings are escaped, but not checked to be UTF-8. */
void avro_write_json(AvroIn *in, const AvroType *type, Buf *out);
