/* Asks Kafka which topics there are, and which of them belong to a list or a pattern. */
#pragma once

#include "client.h"

/* The metadata of all the topics that the client may see. Free it with rd_kafka_metadata_destroy.
 */
typedef const struct rd_kafka_metadata TopicList;

rd_kafka_resp_err_t topic_list_fetch(rd_kafka_t *client, TopicList **out);

/* Makes a request of its own. A topic that does not exist has no partitions. */
rd_kafka_resp_err_t topic_count_partitions(rd_kafka_t *client, const char *topic, size_t *count);

/*
 * Makes `out` a new map of the partitions that the source's topics have now. The list leaves out a
 * topic that the ACLs hide, which must not pass for one that does not exist. So this also asks by
 * name for the topics that the source lists, and for those in `known`, which may be NULL.
 */
bool topic_list_find_partitions(rd_kafka_t *client, TopicList *list, const SourceDef *source,
                                const PartitionMap *known, PartitionMap *out, Error *err);

/*
 * For a topic that does not exist: the topic that its name may be a typing mistake for, or NULL. A
 * topic that one of the sources reads does not count.
 */
const char *topic_list_find_similar(TopicList *list, const char *missing, const SourceDef *sources,
                                    size_t source_count);
