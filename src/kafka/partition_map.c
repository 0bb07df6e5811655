/* Finds, translates and stores the numbers of partitions. A map owns the names in it. */
#include "freshet/kafka/partition_map.h"

#include <stdlib.h>

#include "freshet/base/memory.h"
#include "freshet/catalog/topic_set.h"

PartitionMap partition_map_of_topic(const char *topic)
{
    return (PartitionMap){ .only_topic = topic ? mem_strdup(topic) : NULL };
}

PartitionMap partition_map_new(const SourceDef *source)
{
    return source->topics ? (PartitionMap){ .is_set = true }
                          : partition_map_of_topic(source->topic);
}

void partition_map_free(PartitionMap *map)
{
    for (size_t i = 0; i < map->count; i++)
        free((char *)map->list[i].topic);
    free(map->list);
    free(map->only_topic);
    *map = (PartitionMap){ 0 };
}

static size_t append(PartitionMap *map, Bytes topic, int32_t partition, bool is_deleted)
{
    *MEM_PUSH(map->list, map->count) = (TopicPartition){ mem_string(topic), partition, is_deleted };
    return map->count - 1;
}

void partition_map_copy(PartitionMap *to, const PartitionMap *from)
{
    partition_map_free(to);
    *to = partition_map_of_topic(from->only_topic);
    to->is_set = from->is_set;
    for (size_t i = 0; i < from->count; i++)
        append(to, bytes_str(from->list[i].topic), from->list[i].partition,
               from->list[i].is_deleted);
}

bool partition_map_same_topic(const PartitionMap *map, size_t a, size_t b)
{
    return !map->is_set || a == b ||
           (MAX(a, b) < map->count && map->list[a].is_deleted == map->list[b].is_deleted &&
            strcmp(map->list[a].topic, map->list[b].topic) == 0);
}

bool partition_map_has_topic(const PartitionMap *map, const char *topic)
{
    for (size_t i = 0; i < map->count; i++) {
        if (!map->list[i].is_deleted && strcmp(map->list[i].topic, topic) == 0)
            return true;
    }
    return map->only_topic && strcmp(map->only_topic, topic) == 0;
}

bool partition_map_is_within(const PartitionMap *map, const SourceDef *source)
{
    bool has_all = map->is_set ? source->topics != NULL : source_has_topic(source, map->only_topic);
    for (size_t i = 0; has_all && i < map->count; i++)
        has_all = map->list[i].is_deleted || source_has_topic(source, map->list[i].topic);
    return has_all;
}

size_t partition_map_find(const PartitionMap *map, const char *topic, int32_t partition)
{
    for (size_t i = map->count; i-- > 0;) {
        if (map->list[i].partition == partition && strcmp(map->list[i].topic, topic) == 0)
            return i;
    }
    return NO_PARTITION;
}

size_t partition_map_add(PartitionMap *map, const char *topic, int32_t partition)
{
    size_t number = partition_map_find(map, topic, partition);
    return partition_map_is_live(map, number) ? number
                                              : append(map, bytes_str(topic), partition, false);
}

void partition_map_mark_deleted(PartitionMap *map, size_t number)
{
    map->list[number].is_deleted = true;
}

void partition_map_translate(const PartitionMap *from, PartitionMap *to, Offsets *offsets)
{
    if (!to->is_set)
        return;
    Offsets translated = { 0 };
    for (size_t i = 0; i < MIN(offsets->count, from->count); i++) {
        TopicPartition place = from->list[i];
        if (place.is_deleted)
            continue;
        size_t number = partition_map_find(to, place.topic, place.partition);
        if (number == NO_PARTITION)
            number = append(to, bytes_str(place.topic), place.partition, false);
        if (partition_map_is_live(to, number))
            offsets_set(&translated, number, offsets->next[i]);
    }
    offsets_free(offsets);
    *offsets = translated;
}

const char *partition_map_format(const PartitionMap *map, Arena *arena)
{
    if (!map->is_set)
        return arena_strdup(arena, map->only_topic ? map->only_topic : "");
    Buf text = { 0 };
    for (size_t i = 0; i < map->count; i++)
        buf_printf(&text, "%s%s%s:%d", i ? "," : "", map->list[i].is_deleted ? "!" : "",
                   map->list[i].topic, map->list[i].partition);
    const char *result = arena_printf(arena, "[%s]", buf_str(&text));
    buf_free(&text);
    return result;
}

bool partition_map_parse(const char *text, PartitionMap *out)
{
    if (*text != '[') {
        *out = partition_map_of_topic(text);
        return true;
    }
    *out = (PartitionMap){ .is_set = true };
    for (const char *at = text + 1; strcmp(at, "]") != 0; at += *at == ',') {
        bool is_deleted = *at == '!';
        at += is_deleted;
        size_t len = strcspn(at, ":");
        if (!at[len])
            return false;
        char *end;
        long partition = strtol(at + len + 1, &end, 10);
        if (end == at + len + 1 || partition < 0 || partition > INT32_MAX)
            return false;
        append(out, bytes_of(at, len), (int32_t)partition, is_deleted);
        at = end;
    }
    return true;
}

void partition_map_locate(const PartitionMap *map, int32_t number, int64_t offset, Error *err)
{
    TopicPartition place = partition_map_get(map, (size_t)number);
    error_context(err, "topic \"%s\" partition %d offset %lld", place.topic ? place.topic : "",
                  place.partition, (long long)offset);
}

void named_offsets_free(NamedOffsets *named)
{
    partition_map_free(&named->partitions);
    offsets_free(&named->offsets);
}
