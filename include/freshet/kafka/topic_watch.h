/*
 * Watches topics from a thread and a connection of its own, so that a slow answer never holds up
 * reading. It reports the status of each topic every few seconds, in the order given. An
 * unreachable topic is reported again only when the cause changes. A topic that Kafka's ACLs hide
 * counts as unreachable.
 *
 * A list or a pattern has one status for all its topics, and is missing only if all of them are.
 */
#pragma once

#include "freshet/base/queue.h"
#include "freshet/catalog/config.h"
#include "freshet/kafka/cleanup_policy.h"
#include "freshet/kafka/partition_map.h"

typedef enum TopicState { TOPIC_UNREACHABLE, TOPIC_MISSING, TOPIC_PRESENT } TopicState;

typedef struct TopicStatus {
    QueueItem item;
    size_t topic;     /* the source's index; after the last source, the transaction topic */
    int64_t asked_ms; /* by the steady clock */
    TopicState state;
    Error error;           /* why it is not present */
    Offsets low;           /* the first offset that each partition still has */
    Offsets high;          /* the end of what is committed */
    CleanupPolicy cleanup; /* of a present topic; the last answer is kept while Kafka gives none */
    PartitionMap partitions; /* of a list or a pattern: it numbers `low` and `high` */
    char *similar;           /* of a missing topic: one that may be meant instead; or NULL */
} TopicStatus;

void topic_status_free(TopicStatus *status);

typedef struct TopicWatch TopicWatch;

/*
 * Watches the topics of the sources, which must outlive it, and the transaction topic. `wakeup` is
 * signalled when there is a status to take.
 */
TopicWatch *topic_watch_of_sources(const KafkaConfig *config, const SourceDef *sources,
                                   size_t count, Wakeup *wakeup, Error *err);
void topic_watch_free(TopicWatch *watch);

/* No topic is checked before this call. */
void topic_watch_start(TopicWatch *watch);

/* While `is_urgent` is set, the topics are checked more often. */
void topic_watch_set_urgent(TopicWatch *watch, bool is_urgent);

/* Returns the oldest status, which the caller frees, or NULL. */
TopicStatus *topic_watch_take(TopicWatch *watch);
