/*
 * Reads any key or value, JSON or Avro, into jansson values. That takes microseconds, so it is for
 * topics that hold no rows, and for inspecting samples.
 */
#pragma once

#include "freshet/cdc/avro_frame.h"

/* The value and the schema are both as Kafka Connect's JSON converter would write them. */
typedef struct GenericRecord {
    json_t *value;  /* NULL for a tombstone, or an absent key */
    json_t *schema; /* NULL if there is none */
    bool is_avro;
} GenericRecord;

/*
 * Give each topic a framer of its own. If registry_is_awaited(err), the message is not bad, and is
 * to be read again later. Free `out` after a success.
 */
bool generic_record_read(AvroFramer *framer, const Message *message, MessagePart part,
                         GenericRecord *out, Error *err);
void generic_record_free(GenericRecord *generic);
