/* Tells a mirror what no event does: which topics it has, and what has happened to them. */
#pragma once

#include "freshet/cdc/mirror.h"
#include "freshet/kafka/partition_map.h"

/* The map that numbers the events' partitions. It is borrowed, and may grow. */
void mirror_set_partition_map(Mirror *mirror, const PartitionMap *partitions);

/*
 * The topic has been deleted after it was read to its end. Its partitions are those for which
 * `is_deleted` is true. The rows that came from there are in doubt, like those that a snapshot
 * omits. If the mirror cannot tell which rows those are, all of it is in doubt.
 */
void mirror_doubt_deleted_topic(Mirror *mirror, const char *topic, const bool *is_deleted,
                                size_t partition_count);

/* The topic has been deleted before it was read to its end. */
void mirror_doubt_unread_topic(Mirror *mirror, const char *topic);

/* Compaction has removed events whose Kafka key is a KAFKA_KEY_OTHER before they were read. */
void mirror_doubt_compacted_keys(Mirror *mirror);
