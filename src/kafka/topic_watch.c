/* One metadata request covers all topics, and one more covers their settings. */
#include "freshet/kafka/survey.h"

#include <stdatomic.h>

#include "client.h"
#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "topic_settings.h"

enum { REQUEST_TIMEOUT_MS = 3000, SETTLED_INTERVAL_MS = 3000, UNSETTLED_INTERVAL_MS = 500 };

typedef struct Watched {
    const char *name;
    rd_kafka_topic_t *handle; /* makes the topic part of every metadata request */
    Error reported;           /* with the last survey */
    TopicState state;
    rd_kafka_resp_err_t code; /* from the newest metadata, as is... */
    size_t partitions;
    Cleanup cleanup;
} Watched;

struct Surveyor {
    rd_kafka_t *client;
    Watched *topics;
    size_t count;
    int64_t settings_due_ms;
    Queue surveys;
    atomic_bool is_urgent;
    Background thread;
};

void survey_free(Survey *survey)
{
    error_clear(&survey->error);
    offsets_free(&survey->low);
    offsets_free(&survey->high);
    free(survey);
}

static rd_kafka_resp_err_t find_topic(const struct rd_kafka_metadata *metadata, const char *name,
                                      size_t *partitions)
{
    for (int i = 0; i < metadata->topic_cnt; i++) {
        const struct rd_kafka_metadata_topic *topic = &metadata->topics[i];
        if (strcmp(topic->topic, name) == 0) {
            *partitions = (size_t)topic->partition_cnt;
            return topic->err;
        }
    }
    return RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

/* Asks every few seconds, and at once when a topic has appeared. */
static void refresh_cleanups(Surveyor *surveyor)
{
    TopicSettings *list = MEM_NEW(TopicSettings, surveyor->count);
    size_t count = 0;
    bool is_due = clock_steady_ms() >= surveyor->settings_due_ms;
    Watched *end = surveyor->topics + surveyor->count;
    for (Watched *topic = surveyor->topics; topic < end; topic++) {
        if (topic->code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
            topic->cleanup = (Cleanup){ 0 };
        if (topic->code)
            continue;
        list[count++].topic = topic->name;
        is_due |= topic->state != TOPIC_PRESENT;
    }
    if (is_due && count) {
        surveyor->settings_due_ms = clock_steady_ms() + SETTLED_INTERVAL_MS;
        topic_settings_fetch(surveyor->client, list, count);
        const TopicSettings *answer = list;
        for (Watched *topic = surveyor->topics; topic < end; topic++) {
            if (topic->code)
                continue;
            if (!answer->code || answer->code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
                topic->cleanup = answer->cleanup;
            answer++;
        }
    }
    free(list);
}

static void survey_topic(Surveyor *surveyor, size_t index)
{
    Watched *topic = &surveyor->topics[index];
    rd_kafka_resp_err_t code = topic->code;

    Survey *survey = MEM_NEW(Survey, 1);
    survey->topic = index;
    survey->asked_ms = clock_steady_ms();
    survey->state = TOPIC_UNREACHABLE;
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        survey->state = TOPIC_MISSING;
        error_fill(&survey->error, SQLSTATE_UNDEFINED_OBJECT, "topic \"%s\" does not exist",
                   topic->name);
        error_hint(&survey->error, "Debezium creates a topic with the table's first row. If the "
                                   "table has rows, check the source's topic option.");
    } else if (login_check(surveyor->client,
                           code ? code
                                : client_measure(surveyor->client, topic->name, topic->partitions,
                                                 &survey->low, &survey->high),
                           topic->name, &survey->error)) {
        survey->state = TOPIC_PRESENT;
        survey->cleanup = topic->cleanup;
    }

    if (survey->state == TOPIC_UNREACHABLE && error_is_set(&topic->reported) &&
        strcmp(topic->reported.message, survey->error.message) == 0) {
        survey_free(survey);
        return;
    }
    error_copy(&topic->reported, &survey->error);
    topic->state = survey->state;

    queue_push(&surveyor->surveys, &survey->item);
}

/* Returns whether every topic is present. */
static bool survey_all(Surveyor *surveyor)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t failure =
        rd_kafka_metadata(surveyor->client, 0, NULL, &metadata, REQUEST_TIMEOUT_MS);
    for (Watched *topic = surveyor->topics; topic < surveyor->topics + surveyor->count; topic++)
        topic->code = failure ? failure : find_topic(metadata, topic->name, &topic->partitions);
    if (!failure)
        rd_kafka_metadata_destroy(metadata);
    refresh_cleanups(surveyor);
    bool settled = true;
    for (size_t i = 0; i < surveyor->count && !surveyor->thread.stopping; i++) {
        survey_topic(surveyor, i);
        settled &= surveyor->topics[i].state == TOPIC_PRESENT;
    }
    rd_kafka_poll(surveyor->client, 0);
    return settled;
}

static void surveyor_main(void *context)
{
    Surveyor *surveyor = context;
    for (bool first = true; !surveyor->thread.stopping; first = false) {
        int64_t interval_ms = survey_all(surveyor) && !first && !surveyor->is_urgent
                                  ? SETTLED_INTERVAL_MS
                                  : UNSETTLED_INTERVAL_MS;
        background_wait(&surveyor->thread, clock_steady_ms() + interval_ms);
    }
}

Surveyor *surveyor_new(const KafkaConfig *config, const char *const *topics, size_t count,
                       Wakeup *wakeup, Error *err)
{
    rd_kafka_t *client = client_new(config, true, err);
    if (!client)
        return NULL;
    Surveyor *surveyor = MEM_NEW(Surveyor, 1);
    surveyor->client = client;
    surveyor->topics = MEM_NEW(Watched, count);
    surveyor->count = count;
    for (size_t i = 0; i < count; i++)
        surveyor->topics[i] = (Watched){ .name = topics[i] };
    queue_init(&surveyor->surveys, wakeup);
    background_init(&surveyor->thread);
    return surveyor;
}

void surveyor_start(Surveyor *surveyor)
{
    for (Watched *topic = surveyor->topics; topic < surveyor->topics + surveyor->count; topic++)
        topic->handle = rd_kafka_topic_new(surveyor->client, topic->name, NULL);
    if (surveyor->count > 0)
        background_start(&surveyor->thread, "topic-watch", surveyor_main, surveyor);
}

void surveyor_hurry(Surveyor *surveyor, bool is_urgent)
{
    if (is_urgent == surveyor->is_urgent)
        return;
    surveyor->is_urgent = is_urgent;
    if (is_urgent)
        wakeup_signal(&surveyor->thread.wakeup);
}

Survey *surveyor_take(Surveyor *surveyor)
{
    return queue_pop(&surveyor->surveys);
}

void surveyor_free(Surveyor *surveyor)
{
    background_destroy(&surveyor->thread);
    for (Survey *survey; (survey = surveyor_take(surveyor));)
        survey_free(survey);
    for (size_t i = 0; i < surveyor->count; i++) {
        error_clear(&surveyor->topics[i].reported);
        if (surveyor->topics[i].handle)
            rd_kafka_topic_destroy(surveyor->topics[i].handle);
    }
    client_free(surveyor->client);
    queue_destroy(&surveyor->surveys);
    free(surveyor->topics);
    free(surveyor);
}
