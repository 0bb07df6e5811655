/* Keeps a copy of Kafka's last answer about a topic. */
#include "source_topic.h"

void source_topic_update(SourceTopic *topic, TopicStatus *topic_status)
{
    topic->state = topic_status->state;
    error_move(&topic->outage, &topic_status->error);
    if (topic_status->state != TOPIC_PRESENT)
        return;
    offsets_copy(&topic->low, &topic_status->low);
    offsets_copy(&topic->high, &topic_status->high);
    topic->cleanup = topic_status->cleanup;
}

void source_topic_free(SourceTopic *topic)
{
    error_clear(&topic->outage);
    offsets_free(&topic->low);
    offsets_free(&topic->high);
}
