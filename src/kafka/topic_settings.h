/* Asks Kafka for the settings of topics. */
#pragma once

#include "client.h"
#include "freshet/kafka/cleanup_policy.h"

typedef struct TopicSettings {
    const char *topic;
    rd_kafka_resp_err_t code; /* result: why there is no answer for this topic */
    CleanupPolicy cleanup;    /* result */
} TopicSettings;

/* Makes one request, which blocks for a few seconds at most. A topic may be in the list twice. */
void topic_settings_fetch(rd_kafka_t *client, TopicSettings *list, size_t count);

/* The merged policy of all the topics of a set that has at least one. It makes one such request. */
rd_kafka_resp_err_t topic_settings_fetch_merged(rd_kafka_t *client, const PartitionMap *partitions,
                                                CleanupPolicy *out);
