/*
 * Discovers tables from their topics. It finds each topic's newest event, whose schema has the
 * current columns. It also finds out in which formats the topics' events are.
 */
#include "freshet/base/log.h"
#include "freshet/cdc/infer_columns.h"
#include "freshet/kafka/blocking_reader.h"
#include "init_internal.h"

/*
 * How many messages are read from one end of each partition. The sample grows while it has no row,
 * as after many tombstones.
 */
enum { FIRST_SAMPLE = 16, LAST_SAMPLE = 16 * 64 * 64, SAMPLE_GROWTH = 64 };

typedef struct TopicSample {
    AvroFramer *framer;
    GenericRecord key, value;
    int64_t time_ms;
    bool wants_oldest;
    Error unreadable; /* why the last unreadable message could not be read */
} TopicSample;

/* A key that is neither JSON nor Avro is text, such as Struct{id=1}. */
static bool read_key(TopicSample *sample, const Message *message, GenericRecord *key, Error *err)
{
    if (generic_record_read(sample->framer, message, MESSAGE_KEY, key, err))
        return true;
    if (registry_is_awaited(err))
        return false;
    generic_record_free(key);
    key->value = json_stringn((const char *)message->key.data, message->key.len);
    if (key->value)
        error_clear(err);
    return key->value != NULL;
}

static bool keep_row(void *context, const Message *message, Error *err)
{
    TopicSample *sample = context;
    GenericRecord key = { 0 }, value = { 0 };
    Error read_error = { 0 };
    bool is_better = sample->wants_oldest
                         ? !sample->value.value || message_time_ms(message) < sample->time_ms
                         : message_time_ms(message) >= sample->time_ms;
    if (is_better &&
        generic_record_read(sample->framer, message, MESSAGE_VALUE, &value, &read_error) &&
        event_has_row(&value) && read_key(sample, message, &key, &read_error)) {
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

typedef enum TopicEnd { TOPIC_OLDEST, TOPIC_NEWEST } TopicEnd;

typedef struct Sampler {
    BlockingReader *reader;
    Registry *registry;
    TopicNames topics;
} Sampler;

static bool sampler_open(Sampler *sampler, const KafkaConfig *kafka, Arena *arena, Error *err)
{
    *sampler =
        (Sampler){ .reader = blocking_reader_new(kafka, NULL, err),
                   .registry = registry_new(&(RegistryOptions){ .config = kafka->registry }) };
    return sampler->reader &&
           blocking_reader_list_topics(sampler->reader, arena, &sampler->topics.items,
                                       &sampler->topics.count, err);
}

static void sampler_close(Sampler *sampler)
{
    registry_free(sampler->registry);
    blocking_reader_free(sampler->reader);
}

/* Call sample_free either way. */
static bool take_sample(Sampler *sampler, const char *topic, TopicEnd end, TopicSample *sample,
                        Error *err)
{
    *sample = (TopicSample){ .framer = avro_framer_new(sampler->registry, topic),
                             .wants_oldest = end == TOPIC_OLDEST,
                             .time_ms = INT64_MIN };
    Watermarks marks = { 0 };
    Offsets inner = { 0 };
    const Offsets *from = end == TOPIC_NEWEST ? &inner : &marks.low;
    const Offsets *until = end == TOPIC_NEWEST ? &marks.high : &inner;
    bool ok = blocking_reader_watermarks(sampler->reader, topic, &marks, err), is_done = false;
    for (int64_t size = FIRST_SAMPLE; ok && !is_done && size <= LAST_SAMPLE;
         size *= SAMPLE_GROWTH) {
        bool is_whole = true;
        for (size_t i = 0; i < marks.high.count; i++) {
            int64_t low = offsets_get(&marks.low, i), high = marks.high.next[i];
            int64_t taken = MIN(size, high - low);
            offsets_set(&inner, i, end == TOPIC_NEWEST ? high - taken : low + taken);
            is_whole &= taken == high - low;
        }
        ok = blocking_reader_read(sampler->reader, topic, from, until, keep_row, sample, err);
        is_done = is_whole || sample->value.value || error_is_set(&sample->unreadable);
    }
    offsets_free(&inner);
    watermarks_free(&marks);
    if (!ok)
        error_context(err, "topic \"%s\"", topic);
    return ok;
}

static void sample_free(TopicSample *sample)
{
    generic_record_free(&sample->key);
    generic_record_free(&sample->value);
    error_clear(&sample->unreadable);
    avro_framer_free(sample->framer);
}

static bool discover_topic(Sampler *sampler, const char *topic, Arena *arena, DiscoveredTables *out,
                           Error *err)
{
    TopicSample sample;
    bool ok = take_sample(sampler, topic, TOPIC_NEWEST, &sample, err);
    if (ok && sample.value.value)
        *ARENA_PUSH(arena, out->items, out->count) =
            event_infer_columns(arena, topic, &sample.key, &sample.value);
    else if (ok && error_is_set(&sample.unreadable))
        log_error(LOG_WARNING, &sample.unreadable, "cannot read topic \"%s\"", topic);
    else if (ok)
        log_write(LOG_INFO, "topic \"%s\" has no row to take columns from", topic);
    sample_free(&sample);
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

bool topics_list(const KafkaConfig *kafka, Arena *arena, TopicNames *out, Error *err)
{
    Sampler sampler;
    bool ok = sampler_open(&sampler, kafka, arena, err);
    *out = sampler.topics;
    sampler_close(&sampler);
    return ok;
}

bool discover_topics(const KafkaConfig *kafka, const char *prefix, const char *const *named,
                     Arena *arena, DiscoveredTables *out, Error *err)
{
    Sampler sampler;
    bool ok = sampler_open(&sampler, kafka, arena, err);
    for (size_t i = 0; ok && i < sampler.topics.count; i++) {
        if (is_candidate(sampler.topics.items[i], prefix, named))
            ok = discover_topic(&sampler, sampler.topics.items[i], arena, out, err);
    }
    sampler_close(&sampler);
    return ok;
}

static bool add_format(Sampler *sampler, const char *topic, TopicEnd end, unsigned *formats,
                       Error *err)
{
    TopicSample sample;
    Error cause = { 0 };
    bool ok = take_sample(sampler, topic, end, &sample, &cause);
    if (ok && sample.value.value && !sample.value.is_avro)
        *formats |= sample.value.schema ? FORM_JSON : FORM_BARE_JSON;
    else if (sample.value.value || error_is_set(&sample.unreadable) || registry_is_awaited(&cause))
        *formats |= FORM_OTHER;
    ok |= registry_is_awaited(&cause);
    if (!ok)
        error_move(err, &cause);
    error_clear(&cause);
    sample_free(&sample);
    return ok;
}

static bool is_topic_of(const Capture *capture, const char *topic)
{
    EACH_TABLE (table, capture->found.tables) {
        if (table->topic[0] == '^' ? list_matches(table->topic, topic)
                                   : strcmp(table->topic, topic) == 0)
            return true;
    }
    return is_candidate(topic, capture->prefix, (const char *[]){ NULL });
}

bool topics_find_formats(const KafkaConfig *kafka, const Capture *capture, Arena *arena,
                         EventForms *out, Error *err)
{
    Sampler sampler;
    *out = (EventForms){ 0 };
    bool ok = sampler_open(&sampler, kafka, arena, err);
    for (size_t i = 0; ok && i < sampler.topics.count; i++) {
        const char *topic = sampler.topics.items[i];
        ok = !is_topic_of(capture, topic) ||
             (add_format(&sampler, topic, TOPIC_OLDEST, &out->oldest, err) &&
              add_format(&sampler, topic, TOPIC_NEWEST, &out->newest, err));
    }
    sampler_close(&sampler);
    return ok;
}
