/*
 * Tells whether a message's key or value is Avro, and finds its writer's schema. docs/avro.md lists
 * the framings. A framer serves one source, in one thread.
 */
#pragma once

#include "freshet/cdc/schema_registry.h"
#include "freshet/kafka/message.h"

/* The header that holds the value's schema itself, in the messages of a container file. */
#define AVRO_SCHEMA_HEADER "avro.schema"

typedef enum MessagePart { MESSAGE_KEY, MESSAGE_VALUE } MessagePart;

typedef struct AvroDatum {
    const AvroSchema *schema; /* NULL if it is not Avro; lasts as long as the framer */
    Bytes body;
} AvroDatum;

typedef struct AvroFramer AvroFramer;

/* Either argument may be NULL. Both must outlive the framer. Without a topic, each message's own is
 * used. */
AvroFramer *avro_framer_new(Registry *registry, const char *topic);
void avro_framer_free(AvroFramer *framer);

/* It rises whenever the schemas that the framer knows change, or it needs one that it lacks. */
uint64_t avro_framer_version(const AvroFramer *framer);

/*
 * Gives a new framer the schemas that `original` knows, which must outlive it. The new one never
 * asks the registry: an id that it does not know fails with SQLSTATE_SCHEMA_PENDING.
 */
void avro_framer_inherit(AvroFramer *framer, const AvroFramer *original);

/* Call it if the next message does not follow the last one that the framer has seen. */
void avro_framer_forget_last(AvroFramer *framer);

/* See registry_is_awaited for errors that are not the message's fault. */
bool avro_unframe(AvroFramer *framer, const Message *message, MessagePart part, AvroDatum *out,
                  Error *err);

/*
 * avro_unframe assumes that a message which is framed like an earlier one has the same schema. If
 * the message does not fit that schema, call this. It drops the assumption and looks the schema up
 * again, which gives another schema or the full error.
 */
bool avro_unframe_uncached(AvroFramer *framer, const Message *message, MessagePart part,
                           AvroDatum *out, Error *err);
