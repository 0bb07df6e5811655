/* See bracket.h. */
#include "freshet/cdc/bracket.h"

#include <ctype.h>

#include "freshet/base/json_text.h"
#include "freshet/cdc/envelope.h"
#include "freshet/cdc/generic.h"

/* Debezium names a topic PREFIX.COLLECTION, with "_" for each character that Kafka refuses. */
static bool is_topic_of(const char *topic, const char *collection)
{
    size_t left = strlen(topic);
    for (size_t i = strlen(collection); i-- > 0;) {
        uint8_t byte = (uint8_t)collection[i];
        if ((byte & 0xc0) == 0x80)
            continue;
        bool is_kept = byte < 0x80 && (isalnum(byte) || byte == '.' || byte == '-');
        if (left == 0 || topic[--left] != (is_kept ? (char)byte : '_'))
            return false;
    }
    return left > 0 && topic[left - 1] == '.';
}

static bool read_shares(const json_t *list, const SourceDef *sources, size_t source_count,
                        Arena *arena, Bracket *out, Error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *collection = json_text_at(item, "data_collection", "");
        const json_t *count = json_object_get(item, "event_count");
        if (!*collection || !json_is_integer(count) || json_integer_value(count) < 0)
            return error_set(err, SQLSTATE_DATA_EXCEPTION,
                             "data_collections lacks a name or a count");
        for (size_t n = 0; n < source_count; n++) {
            const SourceDef *source = &sources[n];
            if (source->collection ? strcmp(source->collection, collection) == 0
                                   : is_topic_of(source->topic, collection))
                *ARENA_PUSH(arena, out->shares, out->share_count) =
                    (Share){ n, (uint64_t)json_integer_value(count) };
        }
    }
    return true;
}

bool bracket_read(AvroFramer *framer, const Message *message, const SourceDef *sources,
                  size_t source_count, Arena *arena, Bracket *out, Error *err)
{
    *out = (Bracket){ .partition = message->partition,
                      .offset = message->offset,
                      .time_ms = message_time_ms(message) };
    Generic record;
    if (!generic_read(framer, message, MESSAGE_VALUE, &record, err))
        return false;
    const char *status = json_text_at(record.value, "status", "");
    const char *id = json_text_at(record.value, "id", NULL);
    out->is_end = strcmp(status, "END") == 0;
    bool ok = true;
    if (id && (out->is_end || strcmp(status, "BEGIN") == 0)) {
        ok = read_shares(json_object_get(record.value, "data_collections"), sources, source_count,
                         arena, out, err);
        out->identity = ok ? transaction_identity(bytes_str(id)) : 0;
        out->id = arena_strdup(arena, id);
    } else if (record.value) {
        ok = error_set(err, SQLSTATE_DATA_EXCEPTION, "it is neither a BEGIN nor an END with an id");
    }
    generic_free(&record);
    return ok;
}
