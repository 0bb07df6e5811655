/* Keeps a copy of Kafka's last answer about a topic. */
#include "source_topic.h"

void source_topic_update(SourceTopic *topic, TopicStatus *status)
{
    topic->state = status->state;
    error_move(&topic->outage, &status->error);
    if (status->state != TOPIC_PRESENT)
        return;
    offsets_copy(&topic->low, &status->low);
    offsets_copy(&topic->high, &status->high);
    topic->cleanup = status->cleanup;
}

void source_topic_free(SourceTopic *topic)
{
    error_clear(&topic->outage);
    offsets_free(&topic->low);
    offsets_free(&topic->high);
}
