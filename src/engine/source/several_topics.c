/* Numbers the partitions in Kafka's answers, and deals with those that the answers lack. */
#include "several_topics.h"

#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/mirror_topics.h"

/* A set counts as having several partitions from the start, since more can come at any time. */
enum { MIN_PARTITIONS = 2 };

/* `ends` has the furthest offset that each partition is known to have had. */
static void forget_topic(Source *source, size_t first, const Offsets *ends)
{
    PartitionMap *partitions = &source->topic.partitions;
    const char *topic = partitions->list[first].topic;
    Offsets *offsets = &source->position.offsets;
    bool *is_deleted = MEM_NEW(bool, partitions->count);
    bool has_events = false, has_unread = false;
    for (size_t i = first; i < partitions->count; i++) {
        if (!partition_map_is_live(partitions, i) || strcmp(partitions->list[i].topic, topic) != 0)
            continue;
        int64_t next = MAX(offsets_get(offsets, i), 0), end = offsets_get(ends, i);
        has_events |= next > 0;
        has_unread |= next < end;
        position_skip_to(&source->position, i, MAX(next, end));
        partition_map_mark_deleted(partitions, i);
        is_deleted[i] = true;
    }
    log_write(LOG_INFO, "source \"%s\": topic \"%s\" has been deleted", source->def->name.display,
              topic);
    if (has_unread)
        mirror_doubt_unread_topic(source->node.mirror, topic);
    else if (has_events)
        mirror_doubt_deleted_topic(source->node.mirror, topic, is_deleted, partitions->count);
    free(is_deleted);
    if (has_events || has_unread)
        source_note_lost_topic(source);
    source_stop_read(source);
}

void several_topics_forget_all(Source *source)
{
    for (size_t i = 0; i < source->topic.partitions.count; i++) {
        if (partition_map_is_live(&source->topic.partitions, i))
            forget_topic(source, i, &source->topic.high);
    }
}

static int64_t furthest_known(const Source *source, size_t partition,
                              const PublishedOffsets *tables, size_t table_count)
{
    int64_t end = MAX(source_end_offset(source, partition), 0);
    for (size_t i = 0; i < table_count; i++)
        end = MAX(end, offsets_get(tables[i].offsets, partition));
    return end;
}

/* A rewind, or a repair, can leave the position before the end of a partition that is gone. */
static void pass_deleted(Source *source, size_t partition, int64_t end)
{
    if (offsets_get(&source->position.offsets, partition) >= end)
        return;
    position_skip_to(&source->position, partition, end);
    source_stop_read(source);
}

/* An answer that is older than a partition's number may simply be older than its topic. */
static bool may_forget(const Source *source, const TopicStatus *topic_status)
{
    return !source->backup.is_restoring && !source->errors.is_incomplete &&
           topic_status->asked_ms >= source->topic.numbered_ms;
}

static void number_partitions(Source *source, const PartitionMap *found)
{
    PartitionMap *partitions = &source->topic.partitions;
    for (size_t i = 0; i < found->count; i++) {
        size_t count = partitions->count;
        partition_map_add(partitions, found->list[i].topic, found->list[i].partition);
        if (partitions->count == count ||
            (source->position.partition_count == 0 && !source_has_state(source)))
            continue;
        source_stop_read(source);
        if (source->def->partial_history)
            position_skip_to(&source->position, count, OFFSET_BEGINNING);
        if (found->list[i].partition == 0)
            log_write(LOG_INFO, "source \"%s\": reading the new topic \"%s\"",
                      source->def->name.display, found->list[i].topic);
    }
}

/*
 * If none of its topics is left, the brokers may be those of another cluster. That is ruled out if
 * the topics have gone while the source was running, or have all been taken for deleted already.
 */
static bool has_lost_all_topics(const Source *source, const TopicStatus *topic_status)
{
    const PartitionMap *partitions = &source->topic.partitions;
    if (topic_status->state != TOPIC_MISSING || partitions->count == 0)
        return false;
    for (size_t i = 0; source->position.partition_count == 0 && i < partitions->count; i++) {
        if (partition_map_is_live(partitions, i))
            return false;
    }
    return true;
}

void several_topics_interpret(Source *source, TopicStatus *topic_status,
                              const PublishedOffsets *tables, size_t table_count)
{
    PartitionMap *partitions = &source->topic.partitions;
    const PartitionMap *found = &topic_status->partitions;
    if (partitions->is_set && has_lost_all_topics(source, topic_status)) {
        topic_status->state = TOPIC_PRESENT;
        error_clear(&topic_status->error);
    }
    if (!partitions->is_set || topic_status->state != TOPIC_PRESENT)
        return;
    number_partitions(source, found);
    Offsets *low = &topic_status->low, *high = &topic_status->high;
    partition_map_translate(found, partitions, low);
    partition_map_translate(found, partitions, high);

    size_t count = MAX(partitions->count, MIN_PARTITIONS);
    bool *is_found = MEM_NEW(bool, count);
    for (size_t i = 0; i < found->count; i++)
        is_found[partition_map_find(partitions, found->list[i].topic, found->list[i].partition)] =
            true;
    for (size_t i = 0; i < count; i++) {
        if (!is_found[i])
            offsets_set(high, i, furthest_known(source, i, tables, table_count));
    }
    for (size_t i = 0; i < count; i++) {
        if (is_found[i])
            continue;
        if (partition_map_is_live(partitions, i) && may_forget(source, topic_status) &&
            !partition_map_has_topic(found, partitions->list[i].topic))
            forget_topic(source, i, high);
        else if (!partition_map_is_live(partitions, i))
            pass_deleted(source, i, high->next[i]);
        offsets_set(low, i, MAX(offsets_get(&source->position.offsets, i), 0));
    }
    free(is_found);
}

bool source_has_read(const Source *source, const NamedOffsets *ends)
{
    const PartitionMap *partitions = &source->topic.partitions;
    if (!partitions->is_set || !ends->partitions.is_set)
        return offsets_reach(&source->position.offsets, &ends->offsets);
    for (size_t i = 0; i < ends->partitions.count; i++) {
        TopicPartition place = ends->partitions.list[i];
        size_t number = partition_map_find(partitions, place.topic, place.partition);
        bool is_numbered = partition_map_is_live(partitions, number);
        if ((is_numbered ? offsets_get(&source->position.offsets, number) : 0) <
            offsets_get(&ends->offsets, i))
            return false;
    }
    return true;
}
