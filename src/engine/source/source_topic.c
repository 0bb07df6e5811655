/* Keeps a copy of Kafka's last answer about a topic. */
#include "source_topic.h"

void source_topic_update(SourceTopic *topic, Survey *survey)
{
    topic->state = survey->state;
    error_move(&topic->outage, &survey->error);
    if (survey->state != TOPIC_PRESENT)
        return;
    offsets_copy(&topic->low, &survey->low);
    offsets_copy(&topic->high, &survey->high);
    topic->cleanup = survey->cleanup;
}

void source_topic_free(SourceTopic *topic)
{
    error_clear(&topic->outage);
    offsets_free(&topic->low);
    offsets_free(&topic->high);
}
