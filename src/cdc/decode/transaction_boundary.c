/* Parses BEGIN and END records, and matches the tables that an END lists with sources. */
#include "freshet/cdc/transaction_boundary.h"

#include <ctype.h>

#include "envelope.h"
#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"
#include "freshet/cdc/generic_record.h"
#include "table_names.h"

/*
 * Debezium names a topic PREFIX.TABLE, with "_" for each character that Kafka refuses. Returns the
 * length of the prefix with its dot, or 0 if the topic has another name.
 */
static size_t measure_prefix(const char *topic, const char *table)
{
    size_t left = strlen(topic);
    for (size_t i = strlen(table); i-- > 0;) {
        uint8_t byte = (uint8_t)table[i];
        if ((byte & 0xc0) == 0x80)
            continue;
        bool is_kept = byte < 0x80 && (isalnum(byte) || byte == '.' || byte == '-');
        if (left == 0 || topic[--left] != (is_kept ? (char)byte : '_'))
            return 0;
    }
    return left > 0 && topic[left - 1] == '.' ? left : 0;
}

bool topic_is_named_after(const char *topic, const char *table)
{
    return measure_prefix(topic, table) > 0;
}

/* Whether a list or a pattern has the topic that the connector of `own_topic` gives the table. */
static bool is_in_topic_set(const SourceDef *source, const char *collection, const char *own_topic)
{
    const char *prefix_end = strrchr(own_topic, '.'), *table = strrchr(collection, '.');
    if (!prefix_end || !table)
        return false;
    Arena arena = { 0 };
    const char *prefix =
        arena_string(&arena, bytes_of(own_topic, (size_t)(prefix_end - own_topic)));
    Name name = { arena_string(&arena, bytes_of(collection, (size_t)(table - collection))),
                  .name = table + 1 };
    bool found = source_has_topic(source, topic_of_table(&arena, prefix, name));
    arena_free(&arena);
    return found;
}

/*
 * Oracle's collections are DATABASE.SCHEMA.TABLE, and its topics PREFIX.SCHEMA.TABLE. The prefix
 * must be the transaction topic's, or else SQL Server's PREFIX.OTHER_DATABASE would pass for one.
 */
static bool is_source_of(const SourceDef *source, const char *collection, const char *own_topic)
{
    if (source->collection)
        return strcmp(source->collection, collection) == 0;
    if (source->topics)
        return is_in_topic_set(source, collection, own_topic);
    if (topic_is_named_after(source->topic, collection))
        return true;
    const char *dot = strchr(collection, '.');
    size_t len = dot && strchr(dot + 1, '.') ? measure_prefix(source->topic, dot + 1) : 0;
    return len && strncmp(own_topic, source->topic, len) == 0 && !strchr(own_topic + len, '.');
}

static bool read_data_collections(const json_t *list, const char *topic, const SourceDef *sources,
                                  size_t source_count, Arena *arena, TransactionBoundary *out,
                                  Error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *collection = json_text_at(item, "data_collection", "");
        const json_t *count = json_object_get(item, "event_count");
        if (!*collection || !json_is_integer(count) || json_integer_value(count) < 0)
            return error_set(err, SQLSTATE_DATA_EXCEPTION,
                             "data_collections lacks a name or a count");
        DataCollection data_collection = { NO_SOURCE, collection_hash(collection),
                                           (uint64_t)json_integer_value(count) };
        for (size_t n = 0; n < source_count; n++) {
            if (!is_source_of(&sources[n], collection, topic))
                continue;
            data_collection.source = n;
            *ARENA_PUSH(arena, out->data_collections, out->data_collection_count) = data_collection;
        }
        if (data_collection.source == NO_SOURCE)
            *ARENA_PUSH(arena, out->data_collections, out->data_collection_count) = data_collection;
    }
    return true;
}

/* SQL Server's id is the commit's log sequence number, such as "0000002a:000001f0:0003". */
static bool is_log_sequence_number(const char *id)
{
    const char *first = strchr(id, ':');
    return first && first != strrchr(id, ':') && id[strspn(id, "0123456789abcdefABCDEF:")] == '\0';
}

bool transaction_boundary_read(AvroFramer *framer, const char *topic, const Message *message,
                               const SourceDef *sources, size_t source_count, Arena *arena,
                               TransactionBoundary *out, Error *err)
{
    *out = (TransactionBoundary){ .partition = message->partition,
                                  .offset = message->offset,
                                  .time_ms = message_time_ms(message) };
    GenericRecord record;
    if (!generic_record_read(framer, message, MESSAGE_VALUE, &record, err))
        return false;
    const char *status = json_text_at(record.value, "status", "");
    const char *id = json_text_at(record.value, "id", NULL);
    out->is_end = strcmp(status, "END") == 0;
    bool ok = true;
    if (id && (out->is_end || strcmp(status, "BEGIN") == 0)) {
        ok = read_data_collections(json_object_get(record.value, "data_collections"), topic,
                                   sources, source_count, arena, out, err);
        out->identity = ok ? transaction_identity(bytes_str(id)) : 0;
        out->id = arena_strdup(arena, id);
        out->ends_late = is_log_sequence_number(id);
    } else if (record.value) {
        ok = error_set(err, SQLSTATE_DATA_EXCEPTION, "it is neither a BEGIN nor an END with an id");
    }
    generic_record_free(&record);
    return ok;
}
