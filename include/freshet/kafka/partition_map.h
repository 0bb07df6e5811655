/*
 * Numbers the partitions of a source's topics, so that Offsets, events and mirrors need only one
 * number for a partition. With a single topic, that is the partition's own number. A list or a
 * pattern numbers its partitions in the order in which they are first seen:
 *
 *   0  sales_2030, partition 0, deleted
 *   1  sales_2031, partition 0
 *   2  sales_2031, partition 1
 *
 * A number is never used again, so a topic that is deleted and created again gets new ones. Numbers
 * mean nothing without their map. Whatever passes from one owner of a map to another, such as a
 * thread, the target or a recording, is therefore translated by name.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/kafka/offsets.h"

typedef struct TopicPartition {
    const char *topic; /* NULL for a number that is not in use yet */
    int32_t partition;
    bool is_deleted;
} TopicPartition;

typedef struct PartitionMap {
    bool is_set;      /* it is for a list or a pattern */
    char *only_topic; /* otherwise; may be NULL */
    TopicPartition *list;
    size_t count; /* 0 unless `is_set` */
} PartitionMap;

#define NO_PARTITION SIZE_MAX

/* For a source of which no partition has been seen yet. */
PartitionMap partition_map_new(const SourceDef *source);
PartitionMap partition_map_of_topic(const char *topic);
void partition_map_copy(PartitionMap *to, const PartitionMap *from);
void partition_map_free(PartitionMap *map);

static inline TopicPartition partition_map_get(const PartitionMap *map, size_t number)
{
    if (map->is_set && number < map->count)
        return map->list[number];
    return (TopicPartition){ .topic = map->only_topic, .partition = (int32_t)number };
}

/* Whether the number stands for a partition that can be read. */
static inline bool partition_map_is_live(const PartitionMap *map, size_t number)
{
    return !map->is_set || (number < map->count && !map->list[number].is_deleted);
}

/* Whether two numbers stand for partitions of one topic. */
bool partition_map_same_topic(const PartitionMap *map, size_t a, size_t b);

/* Whether a set has a partition of that topic which is not deleted; or it is the only topic. */
bool partition_map_has_topic(const PartitionMap *map, const char *topic);

/* Whether the source reads each topic of the map that is not deleted. A set needs a set. */
bool partition_map_is_within(const PartitionMap *map, const SourceDef *source);

/* In a set, the latest number of the partition, even if it is deleted; or NO_PARTITION. */
size_t partition_map_find(const PartitionMap *map, const char *topic, int32_t partition);

/* In a set, the number of the partition. It gets a new one if it is unknown or deleted. */
size_t partition_map_add(PartitionMap *map, const char *topic, int32_t partition);
void partition_map_mark_deleted(PartitionMap *map, size_t number);

/*
 * Changes offsets from the numbers of `from` to those of `to`, which gains the partitions that it
 * has never had. Those that either map has as deleted are left out. With a single topic, the
 * offsets stay as they are.
 */
void partition_map_translate(const PartitionMap *from, PartitionMap *to, Offsets *offsets);

/*
 * The stored form is text: the only topic's name, or a set such as "[!a:0,b:0,b:1]", where "!"
 * marks what is deleted. Parsing fails for a damaged set.
 */
const char *partition_map_format(const PartitionMap *map, Arena *arena);
bool partition_map_parse(const char *text, PartitionMap *out);

/* Adds to an error the topic, partition and offset of the event that it is about. */
void partition_map_locate(const PartitionMap *map, int32_t number, int64_t offset, Error *err);

/* Offsets together with the map that gives their numbers a meaning. */
typedef struct NamedOffsets {
    PartitionMap partitions;
    Offsets offsets;
} NamedOffsets;

void named_offsets_free(NamedOffsets *named);
