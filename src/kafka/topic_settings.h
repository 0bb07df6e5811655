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
