/* Reads Debezium's headers, and hashes the key of a tombstone as the producer did. */
#include "message_metadata.h"

#include <ctype.h>

#include "freshet/kafka/producer.h"

/* A version 7 UUID begins with the time. Its last digits tell runs of one millisecond apart. */
static uint64_t run_of(Bytes id)
{
    enum { TIME_DIGITS = 12 };
    uint64_t time_ms = 0;
    uint16_t tail = 0;
    size_t digits = 0;
    for (size_t i = 0; i < id.len; i++) {
        uint8_t byte = id.data[i];
        if (!isxdigit(byte))
            continue;
        unsigned digit = (byte <= '9' ? byte : byte + 9U) & 0xfU;
        if (digits++ < TIME_DIGITS)
            time_ms = time_ms << 4 | digit;
        else
            tail = (uint16_t)(tail << 4 | digit);
    }
    return time_ms << 16 | tail;
}

static bool can_be_toasted(const Schema *schema)
{
    for (size_t i = 0; i < schema->count; i++) {
        TypeId id = schema->columns[i].type.id;
        if (id == TYPE_TEXT || id == TYPE_VARCHAR || id == TYPE_BPCHAR || id == TYPE_BYTEA ||
            id == TYPE_JSON || id == TYPE_JSONB || id == TYPE_CITEXT || id == TYPE_CARRIED ||
            id == TYPE_BIT || id == TYPE_VARBIT || type_is_array(id))
            return true;
    }
    return false;
}

void message_metadata_read(const SourceDef *source, const Message *message, Event *event)
{
    Bytes value;
    if (event_is_tombstone(event)) {
        event->key_hash = producer_key_hash(message->key);
        return;
    }
    if (message_header(message, "__debezium.context.runId", &value))
        event->run = run_of(value);
    else if (source->key_count == 0)
        event->sent_ms =
            event->created_ns ? (int64_t)(event->created_ns / 1000000) : message_time_ms(message);
    if (event->op != EVENT_DELETE || source->key_count == 0 || !can_be_toasted(&source->schema))
        return;
    Header first;
    event->may_move = !message_header_at(message, 0, &first) ||
                      message_header(message, "__debezium.newkey", &value);
}
