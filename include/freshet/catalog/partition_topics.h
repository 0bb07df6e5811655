/*
 * Debezium gives each partition of a table a topic. The table's source gets a pattern, so that it
 * follows new partitions. The pattern is narrow, because another table's rows do more harm than a
 * missing partition. It is made from the present partitions' names:
 *
 *   sales_2024_q1, sales_default    sales_[0-9]+_q[0-9]+|sales_default
 *   sales_eu, of a list of values   sales_[a-z]+
 *
 * Other tables that it would match are excluded by name.
 */
#pragma once

#include "freshet/base/arena.h"

typedef struct TopicNames {
    const char **items;
    size_t count;
} TopicNames;

bool topic_names_have(const TopicNames *names, const char *name);

/* Does nothing if the name is among them. */
void topic_names_add(Arena *arena, TopicNames *names, const char *name);

typedef struct PartitionTopics {
    const char *root;       /* the topic that the partitioned table itself has */
    bool reads_root;        /* the pattern is to match that too */
    TopicNames own;         /* the partitions' topics */
    TopicNames listed;      /* of those, the ones whose partitions hold a list of values */
    TopicNames others;      /* the topics of everything else. It may also have `own` and `root` */
    TopicNames other_roots; /* of those, the ones of partitioned tables */
} PartitionTopics;

void partition_topics_add(Arena *arena, PartitionTopics *topics, const char *topic, bool is_listed);

/* Returns a value for the option `topic`. */
const char *partition_topics_pattern(Arena *arena, const PartitionTopics *topics);
