/*
 * Keeps a copy of Kafka's last answer about a topic. The note "topics" has the Emptiness and then
 * the text of the partition map. A source with one topic that has always existed has no such note.
 */
#include "source_topic.h"

#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"

#define NOTE "topics"

/* Leaves `partitions` alone unless the note has the map of a list or a pattern. */
static Emptiness load(Store *store, const char *prefix, PartitionMap *partitions)
{
    Bytes in;
    if (!state_get_note(store, prefix, NOTE, &in))
        return EMPTY_UNKNOWN;
    Emptiness emptiness = take_byte(&in);
    if (in.len) {
        Arena arena = { 0 };
        partition_map_free(partitions);
        partition_map_parse(arena_string(&arena, in), partitions);
        arena_free(&arena);
    }
    return emptiness;
}

void source_topic_open(SourceTopic *topic, const SourceDef *def, Store *store, const char *prefix)
{
    *topic = (SourceTopic){ .partitions = partition_map_new(def) };
    topic->emptiness = load(store, prefix, &topic->partitions);
}

void source_topic_save(const SourceTopic *topic, Store *store, const char *prefix)
{
    if (!topic->partitions.is_set && topic->emptiness == EMPTY_UNKNOWN)
        return;
    Arena arena = { 0 };
    Buf out = { 0 };
    buf_put_byte(&out, topic->emptiness);
    if (topic->partitions.is_set)
        buf_put_str(&out, partition_map_format(&topic->partitions, &arena));
    state_put_note(store, prefix, NOTE, buf_bytes(&out));
    buf_free(&out);
    arena_free(&arena);
}

void source_topic_free(SourceTopic *topic)
{
    partition_map_free(&topic->partitions);
    error_clear(&topic->outage);
    offsets_free(&topic->low);
    offsets_free(&topic->high);
}

void source_topic_update(SourceTopic *topic, TopicStatus *topic_status)
{
    topic->state = topic_status->state;
    error_move(&topic->outage, &topic_status->error);
    if (topic_status->state != TOPIC_PRESENT)
        return;
    offsets_copy(&topic->low, &topic_status->low);
    offsets_copy(&topic->high, &topic_status->high);
    topic->cleanup = topic_status->cleanup;
}

void source_topic_set_emptiness(SourceTopic *topic, Emptiness emptiness)
{
    topic->emptiness = MAX(topic->emptiness, emptiness);
}

void source_topic_set_assumed(SourceTopic *topic, bool is_assumed)
{
    topic->is_assumed = is_assumed;
}

void source_topic_translate(SourceTopic *topic, const PartitionMap *partitions, Offsets *offsets)
{
    size_t count = topic->partitions.count;
    partition_map_translate(partitions, &topic->partitions, offsets);
    if (topic->partitions.count > count)
        topic->numbered_ms = clock_steady_ms();
}

/* The partitions that a state has read. Its record begins with their offsets. */
static PartitionMap load_as_set(Store *store, const char *prefix, const char *old_topic)
{
    PartitionMap partitions = { 0 };
    load(store, prefix, &partitions);
    Bytes record;
    bool was_set = partitions.is_set;
    partitions.is_set = true;
    if (!was_set && state_get_record(store, prefix, &record)) {
        Offsets offsets = { 0 };
        offsets_decode(&offsets, &record);
        for (size_t i = 0; !offsets_are_at_start(&offsets) && i < offsets.count; i++)
            partition_map_add(&partitions, old_topic, (int32_t)i);
        offsets_free(&offsets);
    }
    return partitions;
}

bool source_topic_can_follow(Store *store, const char *old_prefix, const char *old_topic,
                             const SourceDef *def)
{
    PartitionMap partitions = load_as_set(store, old_prefix, old_topic);
    bool has_all = partitions.count > 0 && partition_map_is_within(&partitions, def);
    partition_map_free(&partitions);
    return has_all;
}

void source_topic_adopt(Store *store, const char *prefix, const char *old_topic)
{
    SourceTopic topic = { .partitions = load_as_set(store, prefix, old_topic) };
    source_topic_save(&topic, store, prefix);
    source_topic_free(&topic);
}
