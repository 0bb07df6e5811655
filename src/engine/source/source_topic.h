/* What is known about a source's topic or topics, mostly from Kafka's last answer. */
#pragma once

#include "freshet/kafka/topic_watch.h"
#include "freshet/state/store.h"

/* Why a topic that does not exist is taken for that of an empty table. The numbers are stored. */
typedef enum Emptiness {
    EMPTY_UNKNOWN,
    EMPTY_INFERRED, /* the connector's snapshot has ended without it */
    EMPTY_CONFIRMED /* the user or the upstream database has said so */
} Emptiness;

typedef struct SourceTopic {
    /* A checkpoint holds these. */
    PartitionMap partitions;
    Emptiness emptiness;

    TopicState state;
    Error outage; /* why the topic is missing or unreachable */

    /* From the last answer in which the topic was present. */
    Offsets low;  /* the first offset that each partition has */
    Offsets high; /* the end of each partition */
    CleanupPolicy cleanup;
    bool is_assumed; /* it does not exist, but counts as present and empty: see missing_topic.h */

    int64_t numbered_ms; /* when a partition last got its number other than from such an answer */
} SourceTopic;

/* The topic starts out unreachable. */
void source_topic_open(SourceTopic *topic, const SourceDef *def, Store *store, const char *prefix);
void source_topic_save(const SourceTopic *topic, Store *store, const char *prefix);
void source_topic_free(SourceTopic *topic);

/* Moves the error out of `topic_status`. */
void source_topic_update(SourceTopic *topic, TopicStatus *topic_status);

void source_topic_set_emptiness(SourceTopic *topic, Emptiness emptiness);
void source_topic_set_assumed(SourceTopic *topic, bool is_assumed);

/* Changes offsets that `partitions` numbers to the source's own numbers. */
void source_topic_translate(SourceTopic *topic, const PartitionMap *partitions, Offsets *offsets);

/*
 * Whether a definition's list or pattern has all the topics that the state under `old_prefix` has
 * read, so that it can go on from that state. `old_topic` is the option that the state was made
 * with.
 */
bool source_topic_can_follow(Store *store, const char *old_prefix, const char *old_topic,
                             const SourceDef *def);

/* Call it when such a state has been moved to `prefix`, before the source is opened. */
void source_topic_adopt(Store *store, const char *prefix, const char *old_topic);
