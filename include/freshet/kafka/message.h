/* Defines a message: one record of a topic, or of a file that stands in for a topic. */
#pragma once

#include "freshet/base/bytes.h"

typedef struct Header {
    Bytes name;
    Bytes value;
} Header;

/*
 * Few readers need more than the key and the value, so headers and timestamps are read on demand.
 */
typedef struct MessageClass {
    bool (*header)(const void *record, size_t index, Header *out);
    int64_t (*time_ms)(const void *record);
} MessageClass;

typedef struct Message {
    int32_t partition; /* for a source with several topics, its number in a PartitionMap */
    int64_t offset;
    Bytes key;                 /* empty if there is none */
    Bytes value;               /* empty for a tombstone */
    const MessageClass *class; /* NULL if there are no headers and no timestamp */
    const void *record;
    /* Where it is in Kafka. If `topic` is NULL, that is the source's topic and `partition`. It is
     * empty for a message of a file that does not say. */
    const char *topic;
    int32_t topic_partition;
} Message;

/* Returns false past the last one. */
static inline bool message_header_at(const Message *message, size_t index, Header *out)
{
    return message->class && message->class->header(message->record, index, out);
}

/* The last header of that name. */
static inline bool message_header(const Message *message, const char *name, Bytes *value)
{
    bool found = false;
    Header header;
    for (size_t i = 0; message_header_at(message, i, &header); i++) {
        if (bytes_equal(header.name, bytes_of(name, strlen(name)))) {
            *value = header.value;
            found = true;
        }
    }
    return found;
}

/* Kafka's timestamp, or 0. */
static inline int64_t message_time_ms(const Message *message)
{
    return message->class ? message->class->time_ms(message->record) : 0;
}
