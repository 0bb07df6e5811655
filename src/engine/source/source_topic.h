/* What Kafka last said about a source's topic. */
#pragma once

#include "freshet/kafka/topic_watch.h"

/* It starts zeroed, which is unreachable. */
typedef struct SourceTopic {
    TopicState state;
    Error outage; /* why the topic is missing or unreachable */

    /* From the last answer in which the topic was present. */
    Offsets low;  /* the first offset that each partition has */
    Offsets high; /* the end of each partition */
    CleanupPolicy cleanup;
} SourceTopic;

/* Moves the error out of `topic_status`. */
void source_topic_update(SourceTopic *topic, TopicStatus *topic_status);
void source_topic_free(SourceTopic *topic);
