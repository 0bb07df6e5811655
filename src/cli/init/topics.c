/*
 * Discovers tables from their topics. It finds each topic's newest event, whose schema has the
 * current columns.
 */
#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "freshet/cdc/event_sketch.h"
#include "freshet/kafka/browser.h"
#include "init_internal.h"

/*
 * How many messages are read from the end of each partition. The sample grows while it has no row,
 * as after many tombstones.
 */
enum { FIRST_SAMPLE = 16, LAST_SAMPLE = 16 * 64 * 64, SAMPLE_GROWTH = 64 };

typedef struct TopicSample {
    AvroFramer *framer;
    Generic key, value;
    int64_t time_ms;
    Error unreadable; /* why the last unreadable message could not be read */
} TopicSample;

static bool keep_if_newest(void *context, const Message *message, Error *err)
{
    TopicSample *sample = context;
    Generic key = { 0 }, value = { 0 };
    Error read_error = { 0 };
    if (message_time_ms(message) >= sample->time_ms &&
        generic_read(sample->framer, message, MESSAGE_VALUE, &value, &read_error) &&
        event_has_row(&value) &&
        generic_read(sample->framer, message, MESSAGE_KEY, &key, &read_error)) {
        TopicSample old = *sample;
        sample->key = key;
        sample->value = value;
        sample->time_ms = message_time_ms(message);
        key = old.key;
        value = old.value;
    }
    generic_free(&key);
    generic_free(&value);
    if (error_is_set(&read_error))
        error_move(registry_is_awaited(&read_error) ? err : &sample->unreadable, &read_error);
    return !error_is_set(err);
}

static bool take_sample(Browser *browser, const char *topic, TopicSample *sample, Error *err)
{
    Extent extent = { 0 };
    Offsets from = { 0 };
    bool ok = browser_measure(browser, topic, &extent, err), is_whole = false;
    for (int64_t size = FIRST_SAMPLE; ok && !is_whole && size <= LAST_SAMPLE;
         size *= SAMPLE_GROWTH) {
        for (size_t i = 0; i < extent.high.count; i++)
            offsets_set(&from, i, MAX(offsets_get(&extent.low, i), extent.high.next[i] - size));
        ok = browser_read(browser, topic, &from, &extent.high, keep_if_newest, sample, err);
        is_whole = offsets_reach(&extent.low, &from) || sample->value.value ||
                   error_is_set(&sample->unreadable);
    }
    offsets_free(&from);
    extent_free(&extent);
    return ok;
}

/*
 * MySQL has no schemas and flat events name none, so a duplicate name is replaced by the topic's.
 */
static void make_name_unique(Arena *arena, Sketches *tables, Sketch *sketch)
{
    for (const Sketch *other = tables->items; other < sketch; other++) {
        if (name_equal(other->name, sketch->name))
            sketch->name = name_of(arena, sketch->name.schema, sketch->topic);
    }
}

static bool discover_topic(Browser *browser, Registry *registry, const char *topic, Arena *arena,
                           Sketches *out, Error *err)
{
    TopicSample sample = { .framer = avro_framer_new(registry, topic), .time_ms = INT64_MIN };
    bool ok = take_sample(browser, topic, &sample, err);
    if (!ok) {
        error_context(err, "topic \"%s\"", topic);
    } else if (sample.value.value) {
        Sketch *sketch = ARENA_PUSH(arena, out->items, out->count);
        *sketch = event_sketch(arena, topic, &sample.key, &sample.value);
        make_name_unique(arena, out, sketch);
    } else if (error_is_set(&sample.unreadable)) {
        log_error(LOG_WARNING, &sample.unreadable, "cannot read topic \"%s\"", topic);
    } else {
        log_write(LOG_INFO, "topic \"%s\" has no row to take columns from", topic);
    }
    generic_free(&sample.key);
    generic_free(&sample.value);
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
                     Sketches *out, Error *err)
{
    Browser *browser = browser_new(kafka, NULL, err);
    Registry *registry = registry_new(&(RegistryOptions){ .config = kafka->registry });
    const char **topics = NULL;
    size_t count = 0;
    bool ok = browser && browser_topics(browser, arena, &topics, &count, err);
    for (size_t i = 0; ok && i < count; i++) {
        if (is_candidate(topics[i], kafka->topic_prefix, named))
            ok = discover_topic(browser, registry, topics[i], arena, out, err);
    }
    registry_free(registry);
    browser_free(browser);
    return ok;
}
