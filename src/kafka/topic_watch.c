/*
 * Polls Kafka for the status of topics. One request covers the metadata of all, and one more their
 * settings.
 */
#include "freshet/kafka/topic_watch.h"

#include <stdatomic.h>

#include "client.h"
#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "topic_settings.h"

enum { REQUEST_TIMEOUT_MS = 3000, NORMAL_INTERVAL_MS = 3000, SHORT_INTERVAL_MS = 500 };

typedef struct WatchedTopic {
    const char *name;
    rd_kafka_topic_t *handle; /* makes the topic part of every metadata request */
    Error reported;           /* the error of the last status that was reported */
    TopicState state;
    rd_kafka_resp_err_t code; /* this and `partitions` are from the newest metadata */
    size_t partitions;
    CleanupPolicy cleanup;
} WatchedTopic;

struct TopicWatch {
    rd_kafka_t *client;
    WatchedTopic *topics;
    size_t count;
    int64_t settings_due_ms;
    Queue statuses;
    atomic_bool is_urgent;
    Background thread;
};

void topic_status_free(TopicStatus *status)
{
    error_clear(&status->error);
    offsets_free(&status->low);
    offsets_free(&status->high);
    free(status);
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
static void fetch_cleanup_policies(TopicWatch *watch)
{
    TopicSettings *list = MEM_NEW(TopicSettings, watch->count);
    size_t count = 0;
    bool is_due = clock_steady_ms() >= watch->settings_due_ms;
    WatchedTopic *end = watch->topics + watch->count;
    for (WatchedTopic *topic = watch->topics; topic < end; topic++) {
        if (topic->code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
            topic->cleanup = (CleanupPolicy){ 0 };
        if (topic->code)
            continue;
        list[count++].topic = topic->name;
        is_due |= topic->state != TOPIC_PRESENT;
    }
    if (is_due && count) {
        watch->settings_due_ms = clock_steady_ms() + NORMAL_INTERVAL_MS;
        topic_settings_fetch(watch->client, list, count);
        const TopicSettings *answer = list;
        for (WatchedTopic *topic = watch->topics; topic < end; topic++) {
            if (topic->code)
                continue;
            if (!answer->code || answer->code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
                topic->cleanup = answer->cleanup;
            answer++;
        }
    }
    free(list);
}

static void check_topic(TopicWatch *watch, size_t index)
{
    WatchedTopic *topic = &watch->topics[index];
    rd_kafka_resp_err_t code = topic->code;

    TopicStatus *status = MEM_NEW(TopicStatus, 1);
    status->topic = index;
    status->asked_ms = clock_steady_ms();
    status->state = TOPIC_UNREACHABLE;
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        status->state = TOPIC_MISSING;
        error_fill(&status->error, SQLSTATE_UNDEFINED_OBJECT, "topic \"%s\" does not exist",
                   topic->name);
        error_hint(&status->error, "Debezium creates a topic with the table's first row. If the "
                                   "table has rows, check the source's topic option.");
    } else if (login_check(watch->client,
                           code ? code
                                : client_query_watermarks(watch->client, topic->name,
                                                          topic->partitions, &status->low,
                                                          &status->high),
                           topic->name, &status->error)) {
        status->state = TOPIC_PRESENT;
        status->cleanup = topic->cleanup;
    }

    if (status->state == TOPIC_UNREACHABLE && error_is_set(&topic->reported) &&
        strcmp(topic->reported.message, status->error.message) == 0) {
        topic_status_free(status);
        return;
    }
    error_copy(&topic->reported, &status->error);
    topic->state = status->state;

    queue_push(&watch->statuses, &status->item);
}

/* Returns whether every topic is present. */
static bool check_all_topics(TopicWatch *watch)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t failure =
        rd_kafka_metadata(watch->client, 0, NULL, &metadata, REQUEST_TIMEOUT_MS);
    for (WatchedTopic *topic = watch->topics; topic < watch->topics + watch->count; topic++)
        topic->code = failure ? failure : find_topic(metadata, topic->name, &topic->partitions);
    if (!failure)
        rd_kafka_metadata_destroy(metadata);
    fetch_cleanup_policies(watch);
    bool all_present = true;
    for (size_t i = 0; i < watch->count && !watch->thread.stopping; i++) {
        check_topic(watch, i);
        all_present &= watch->topics[i].state == TOPIC_PRESENT;
    }
    rd_kafka_poll(watch->client, 0);
    return all_present;
}

static void watch_main(void *context)
{
    TopicWatch *watch = context;
    for (bool first = true; !watch->thread.stopping; first = false) {
        int64_t interval_ms = check_all_topics(watch) && !first && !watch->is_urgent
                                  ? NORMAL_INTERVAL_MS
                                  : SHORT_INTERVAL_MS;
        background_wait(&watch->thread, clock_steady_ms() + interval_ms);
    }
}

TopicWatch *topic_watch_new(const KafkaConfig *config, const char *const *topics, size_t count,
                            Wakeup *wakeup, Error *err)
{
    rd_kafka_t *client = client_new(config, true, err);
    if (!client)
        return NULL;
    TopicWatch *watch = MEM_NEW(TopicWatch, 1);
    watch->client = client;
    watch->topics = MEM_NEW(WatchedTopic, count);
    watch->count = count;
    for (size_t i = 0; i < count; i++)
        watch->topics[i] = (WatchedTopic){ .name = topics[i] };
    queue_init(&watch->statuses, wakeup);
    background_init(&watch->thread);
    return watch;
}

void topic_watch_start(TopicWatch *watch)
{
    for (WatchedTopic *topic = watch->topics; topic < watch->topics + watch->count; topic++)
        topic->handle = rd_kafka_topic_new(watch->client, topic->name, NULL);
    if (watch->count > 0)
        background_start(&watch->thread, "topic-watch", watch_main, watch);
}

void topic_watch_set_urgent(TopicWatch *watch, bool is_urgent)
{
    if (is_urgent == watch->is_urgent)
        return;
    watch->is_urgent = is_urgent;
    if (is_urgent)
        wakeup_signal(&watch->thread.wakeup);
}

TopicStatus *topic_watch_take(TopicWatch *watch)
{
    return queue_pop(&watch->statuses);
}

void topic_watch_free(TopicWatch *watch)
{
    background_destroy(&watch->thread);
    for (TopicStatus *status; (status = topic_watch_take(watch));)
        topic_status_free(status);
    for (size_t i = 0; i < watch->count; i++) {
        error_clear(&watch->topics[i].reported);
        if (watch->topics[i].handle)
            rd_kafka_topic_destroy(watch->topics[i].handle);
    }
    client_free(watch->client);
    queue_destroy(&watch->statuses);
    free(watch->topics);
    free(watch);
}
