/*
 * Discovers tables from their topics. It finds each topic's newest event, whose schema has the
 * current columns.
 */
#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "freshet/cdc/infer_columns.h"
#include "freshet/kafka/blocking_reader.h"
#include "init_internal.h"

/*
 * How many messages are read from the end of each partition. The sample grows while it has no row,
 * as after many tombstones.
 */
enum { FIRST_SAMPLE = 16, LAST_SAMPLE = 16 * 64 * 64, SAMPLE_GROWTH = 64 };

typedef struct TopicSample {
    AvroFramer *framer;
    GenericRecord key, value;
    int64_t time_ms;
    Error unreadable; /* why the last unreadable message could not be read */
} TopicSample;

static bool keep_if_newest(void *context, const Message *message, Error *err)
{
    TopicSample *sample = context;
    GenericRecord key = { 0 }, value = { 0 };
    Error read_error = { 0 };
    if (message_time_ms(message) >= sample->time_ms &&
        generic_record_read(sample->framer, message, MESSAGE_VALUE, &value, &read_error) &&
        event_has_row(&value) &&
        generic_record_read(sample->framer, message, MESSAGE_KEY, &key, &read_error)) {
        TopicSample old = *sample;
        sample->key = key;
        sample->value = value;
        sample->time_ms = message_time_ms(message);
        key = old.key;
        value = old.value;
    }
    generic_record_free(&key);
    generic_record_free(&value);
    if (error_is_set(&read_error))
        error_move(registry_is_awaited(&read_error) ? err : &sample->unreadable, &read_error);
    return !error_is_set(err);
}

static bool take_sample(BlockingReader *blocking_reader, const char *topic, TopicSample *sample,
                        Error *err)
{
    Watermarks watermarks = { 0 };
    Offsets from = { 0 };
    bool ok = blocking_reader_watermarks(blocking_reader, topic, &watermarks, err),
         is_whole = false;
    for (int64_t size = FIRST_SAMPLE; ok && !is_whole && size <= LAST_SAMPLE;
         size *= SAMPLE_GROWTH) {
        for (size_t i = 0; i < watermarks.high.count; i++)
            offsets_set(&from, i,
                        MAX(offsets_get(&watermarks.low, i), watermarks.high.next[i] - size));
        ok = blocking_reader_read(blocking_reader, topic, &from, &watermarks.high, keep_if_newest,
                                  sample, err);
        is_whole = offsets_reach(&watermarks.low, &from) || sample->value.value ||
                   error_is_set(&sample->unreadable);
    }
    offsets_free(&from);
    watermarks_free(&watermarks);
    return ok;
}

/*
 * MySQL has no schemas and flat events name none, so a duplicate name is replaced by the topic's.
 */
static void make_name_unique(Arena *arena, DiscoveredTables *tables, DiscoveredTable *discovered)
{
    for (const DiscoveredTable *other = tables->items; other < discovered; other++) {
        if (name_equal(other->name, discovered->name))
            discovered->name = name_of(arena, discovered->name.schema, discovered->topic);
    }
}

static bool discover_topic(BlockingReader *blocking_reader, Registry *registry, const char *topic,
                           Arena *arena, DiscoveredTables *out, Error *err)
{
    TopicSample sample = { .framer = avro_framer_new(registry, topic), .time_ms = INT64_MIN };
    bool ok = take_sample(blocking_reader, topic, &sample, err);
    if (!ok) {
        error_context(err, "topic \"%s\"", topic);
    } else if (sample.value.value) {
        DiscoveredTable *discovered = ARENA_PUSH(arena, out->items, out->count);
        *discovered = event_infer_columns(arena, topic, &sample.key, &sample.value);
        make_name_unique(arena, out, discovered);
    } else if (error_is_set(&sample.unreadable)) {
        log_error(LOG_WARNING, &sample.unreadable, "cannot read topic \"%s\"", topic);
    } else {
        log_write(LOG_INFO, "topic \"%s\" has no row to take columns from", topic);
    }
    generic_record_free(&sample.key);
    generic_record_free(&sample.value);
    error_clear(&sample.unreadable);
    avro_framer_free(sample.framer);
    return ok;
}

/* A table's topic has at least two parts after the prefix. The connector's own topics have one. */
static bool is_candidate(const char *topic, const char *prefix, const char *const *named)
{
    for (; *named; named++) {
        if (strcmp(*named, topic) == 0)
            return true;
    }
    size_t len = prefix ? strlen(prefix) : 0;
    return prefix && strncmp(topic, prefix, len) == 0 && topic[len] == '.' &&
           strchr(topic + len + 1, '.');
}

bool discover_topics(const KafkaConfig *kafka, const char *const *named, Arena *arena,
                     DiscoveredTables *out, Error *err)
{
    BlockingReader *blocking_reader = blocking_reader_new(kafka, NULL, err);
    Registry *registry = registry_new(&(RegistryOptions){ .config = kafka->registry });
    const char **topics = NULL;
    size_t count = 0;
    bool ok = blocking_reader &&
              blocking_reader_list_topics(blocking_reader, arena, &topics, &count, err);
    for (size_t i = 0; ok && i < count; i++) {
        if (is_candidate(topics[i], kafka->topic_prefix, named))
            ok = discover_topic(blocking_reader, registry, topics[i], arena, out, err);
    }
    registry_free(registry);
    blocking_reader_free(blocking_reader);
    return ok;
}
