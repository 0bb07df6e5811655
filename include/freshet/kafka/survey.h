/*
 * Watches topics from a thread and a connection of its own, so that a slow answer never holds up
 * reading. It reports each topic every few seconds, in the order given; one that is unreachable,
 * only when the cause changes. A topic that Kafka's ACLs hide counts as unreachable.
 */
#pragma once

#include "freshet/base/queue.h"
#include "freshet/catalog/config.h"
#include "freshet/kafka/cleanup.h"
#include "freshet/kafka/offsets.h"

typedef enum TopicState { TOPIC_UNREACHABLE, TOPIC_MISSING, TOPIC_PRESENT } TopicState;

typedef struct Survey {
    QueueItem item;
    size_t topic;     /* its place in the list given to surveyor_new */
    int64_t asked_ms; /* by the steady clock */
    TopicState state;
    Error error;     /* why it is not present */
    Offsets low;     /* the first offset that each partition still has */
    Offsets high;    /* the end of what is committed */
    Cleanup cleanup; /* of a present topic; while Kafka gives no answer, the last one stands */
} Survey;

void survey_free(Survey *status);

typedef struct Surveyor Surveyor;

/* The names must outlive it. `wakeup` rings when there is a survey to take. */
Surveyor *surveyor_new(const KafkaConfig *config, const char *const *topics, size_t count,
                       Wakeup *wakeup, Error *err);
void surveyor_free(Surveyor *watch);

/* No topic is looked at before this. */
void surveyor_start(Surveyor *watch);

/* While this is set, surveys follow each other closely. */
void surveyor_hurry(Surveyor *watch, bool is_urgent);

/* The oldest survey, which the caller frees, or NULL. */
Survey *surveyor_take(Surveyor *watch);
