/*
 * Polls Kafka for the status of topics. One request covers the metadata of all, and one more their
 * settings. Lists and patterns, and the search for a mistyped name, need the list of all topics.
 */
#include "freshet/kafka/topic_watch.h"

#include <stdatomic.h>

#include "client.h"
#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/topic_set.h"
#include "topic_list.h"
#include "topic_settings.h"

enum { REQUEST_TIMEOUT_MS = 3000, NORMAL_INTERVAL_MS = 3000, SHORT_INTERVAL_MS = 500 };

typedef struct WatchedTopic {
    const char *name;
    const SourceDef *set;     /* the source, if it has a list or a pattern; or NULL */
    rd_kafka_topic_t *handle; /* makes the topic part of every metadata request */
    Error reported;           /* the error of the last status that was reported */
    TopicState state;
    rd_kafka_resp_err_t code; /* this and `partitions` are from the newest metadata */
    size_t partitions;
    CleanupPolicy cleanup;
    char *similar; /* as in a TopicStatus */

    /* For a list or a pattern. */
    PartitionMap known; /* from the last answer */
    int64_t settings_due_ms;
    bool has_failed; /* the last check has */
} WatchedTopic;

struct TopicWatch {
    rd_kafka_t *client;
    WatchedTopic *topics;
    size_t count;
    const SourceDef *sources;
    size_t source_count;
    int64_t settings_due_ms;
    /*
     * The topic of an empty table can be missing for good. So the frequent rounds that wait for it
     * pass over the topics that are present.
     */
    bool is_full_round;
    int64_t full_round_due_ms;
    uint64_t list_hash; /* of the names in the last list of all topics */
    Queue statuses;
    atomic_bool is_urgent;
    Background thread;
};

void topic_status_free(TopicStatus *status)
{
    error_clear(&status->error);
    offsets_free(&status->low);
    offsets_free(&status->high);
    partition_map_free(&status->partitions);
    free(status->similar);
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

/* Settings that the client may not read count as an answer, and are unknown. */
static bool has_settings(rd_kafka_resp_err_t code)
{
    return !code || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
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
        if (topic->code || topic->set)
            continue;
        list[count++].topic = topic->name;
        is_due |= topic->state != TOPIC_PRESENT;
    }
    if (is_due && count) {
        watch->settings_due_ms = clock_steady_ms() + NORMAL_INTERVAL_MS;
        topic_settings_fetch(watch->client, list, count);
        const TopicSettings *answer = list;
        for (WatchedTopic *topic = watch->topics; topic < end; topic++) {
            if (topic->code || topic->set)
                continue;
            if (has_settings(answer->code))
                topic->cleanup = answer->cleanup;
            answer++;
        }
    }
    free(list);
}

static void explain_missing(const WatchedTopic *topic, Error *err)
{
    if (!topic->set)
        error_fill(err, SQLSTATE_UNDEFINED_OBJECT, "topic \"%s\" does not exist", topic->name);
    else if (topic->set->topics->pattern)
        error_fill(err, SQLSTATE_UNDEFINED_OBJECT, "no topic matches \"%s\"", topic->name);
    else
        error_fill(err, SQLSTATE_UNDEFINED_OBJECT, "none of the topics %s exists", topic->name);
    error_hint(err, "Debezium creates a topic with the table's first row. If the table has rows, "
                    "check the source's topic option.");
}

static TopicState check_single(TopicWatch *watch, const WatchedTopic *topic, TopicStatus *status)
{
    if (topic->code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        status->similar = topic->similar ? mem_strdup(topic->similar) : NULL;
        return TOPIC_MISSING;
    }
    status->asked_ms = clock_steady_ms();
    status->partitions = partition_map_of_topic(topic->name);
    rd_kafka_resp_err_t code =
        topic->code ? topic->code
                    : client_query_watermarks(watch->client, &status->partitions, topic->partitions,
                                              &status->low, &status->high);
    return login_check(watch->client, code, topic->name, &status->error) ? TOPIC_PRESENT
                                                                         : TOPIC_UNREACHABLE;
}

static TopicState check_set(TopicWatch *watch, WatchedTopic *topic, TopicList *list,
                            TopicStatus *status)
{
    rd_kafka_t *client = watch->client;
    PartitionMap *found = &status->partitions;
    if (!login_check(client, topic->code, NULL, &status->error) ||
        !topic_list_find_partitions(client, list, topic->set, &topic->known, found, &status->error))
        return TOPIC_UNREACHABLE;
    bool has_changed = found->count != topic->known.count;
    partition_map_copy(&topic->known, found);
    if (found->count == 0)
        return TOPIC_MISSING;
    if (has_changed || status->asked_ms >= topic->settings_due_ms) {
        CleanupPolicy cleanup;
        if (has_settings(topic_settings_fetch_merged(client, found, &cleanup)))
            topic->cleanup = cleanup;
        topic->settings_due_ms = status->asked_ms + NORMAL_INTERVAL_MS;
    }
    rd_kafka_resp_err_t code =
        client_query_watermarks(client, found, found->count, &status->low, &status->high);
    return login_check(client, code, topic->name, &status->error) ? TOPIC_PRESENT
                                                                  : TOPIC_UNREACHABLE;
}

/* A set fails once whenever one of its topics is being created or deleted, which is no outage. */
static bool is_worth_reporting(const WatchedTopic *topic, const TopicStatus *status)
{
    if (status->state != TOPIC_UNREACHABLE)
        return true;
    if (topic->set && !topic->has_failed)
        return false;
    return !error_is_set(&topic->reported) ||
           strcmp(topic->reported.message, status->error.message) != 0;
}

/* `asked_ms` is a time before the metadata was asked for. */
static void check_topic(TopicWatch *watch, size_t index, TopicList *list, int64_t asked_ms)
{
    WatchedTopic *topic = &watch->topics[index];
    TopicStatus *status = MEM_NEW(TopicStatus, 1);
    status->topic = index;
    status->asked_ms = asked_ms;
    status->state =
        topic->set ? check_set(watch, topic, list, status) : check_single(watch, topic, status);
    if (status->state == TOPIC_MISSING)
        explain_missing(topic, &status->error);
    if (status->state == TOPIC_PRESENT)
        status->cleanup = topic->cleanup;

    bool is_reported = is_worth_reporting(topic, status);
    topic->has_failed = status->state == TOPIC_UNREACHABLE;
    if (!is_reported) {
        topic_status_free(status);
        return;
    }
    error_copy(&topic->reported, &status->error);
    topic->state = status->state;
    queue_push(&watch->statuses, &status->item);
}

static void look_up_single_topics(TopicWatch *watch)
{
    const struct rd_kafka_metadata *metadata = NULL;
    rd_kafka_resp_err_t failure = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (WatchedTopic *topic = watch->topics; topic < watch->topics + watch->count; topic++) {
        if (topic->set)
            continue;
        if (!metadata && !failure)
            failure = rd_kafka_metadata(watch->client, 0, NULL, &metadata, REQUEST_TIMEOUT_MS);
        topic->code = failure ? failure : find_topic(metadata, topic->name, &topic->partitions);
    }
    if (metadata && !failure)
        rd_kafka_metadata_destroy(metadata);
}

static bool is_missing_single(const WatchedTopic *topic)
{
    return !topic->set && topic->code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

static bool is_settled(const WatchedTopic *topic)
{
    return topic->state == TOPIC_PRESENT && !topic->has_failed;
}

static bool needs_list(const TopicWatch *watch)
{
    for (const WatchedTopic *topic = watch->topics; topic < watch->topics + watch->count; topic++) {
        if (topic->set ? watch->is_full_round || !is_settled(topic)
                       : is_missing_single(topic) &&
                             (watch->is_full_round || topic->state != TOPIC_MISSING))
            return true;
    }
    return false;
}

static bool has_list_changed(TopicWatch *watch, TopicList *list)
{
    uint64_t earlier = watch->list_hash;
    watch->list_hash = 0;
    for (int i = 0; i < list->topic_cnt; i++)
        watch->list_hash += hash_bytes(bytes_str(list->topics[i].topic), 0);
    return watch->list_hash != earlier;
}

/* Returns the list of all topics if it is needed and Kafka has given it, and otherwise NULL. */
static TopicList *fetch_list(TopicWatch *watch)
{
    if (!needs_list(watch))
        return NULL;
    TopicList *list;
    rd_kafka_resp_err_t failure = topic_list_fetch(watch->client, &list);
    bool has_changed = !failure && has_list_changed(watch, list);
    for (WatchedTopic *topic = watch->topics; topic < watch->topics + watch->count; topic++) {
        if (topic->set || (failure && is_missing_single(topic))) {
            topic->code = failure;
        } else if (is_missing_single(topic) && (has_changed || topic->state != TOPIC_MISSING)) {
            const char *similar =
                topic_list_find_similar(list, topic->name, watch->sources, watch->source_count);
            free(topic->similar);
            topic->similar = similar ? mem_strdup(similar) : NULL;
        }
    }
    return failure ? NULL : list;
}

/* Returns whether every topic is present. */
static bool check_all_topics(TopicWatch *watch)
{
    int64_t asked_ms = clock_steady_ms();
    look_up_single_topics(watch);
    TopicList *list = fetch_list(watch);
    fetch_cleanup_policies(watch);
    bool all_present = true;
    for (size_t i = 0; i < watch->count && !watch->thread.stopping; i++) {
        WatchedTopic *topic = &watch->topics[i];
        if (watch->is_full_round || !is_settled(topic) || (!topic->set && topic->code))
            check_topic(watch, i, list, asked_ms);
        all_present &= is_settled(topic);
    }
    if (list)
        rd_kafka_metadata_destroy(list);
    rd_kafka_poll(watch->client, 0);
    return all_present;
}

static void watch_main(void *context)
{
    TopicWatch *watch = context;
    bool all_present = true;
    for (size_t round = 0; !watch->thread.stopping; round++) {
        watch->is_full_round = all_present || round == 1 || watch->is_urgent ||
                               clock_steady_ms() >= watch->full_round_due_ms;
        if (watch->is_full_round)
            watch->full_round_due_ms = clock_steady_ms() + NORMAL_INTERVAL_MS;
        all_present = check_all_topics(watch);
        bool is_calm = all_present && watch->is_full_round && round > 0 && !watch->is_urgent;
        background_wait(&watch->thread,
                        clock_steady_ms() + (is_calm ? NORMAL_INTERVAL_MS : SHORT_INTERVAL_MS));
    }
}

TopicWatch *topic_watch_of_sources(const KafkaConfig *config, const SourceDef *sources,
                                   size_t count, Wakeup *wakeup, Error *err)
{
    rd_kafka_t *client = client_new(config, true, err);
    if (!client)
        return NULL;
    TopicWatch *watch = MEM_NEW(TopicWatch, 1);
    watch->client = client;
    watch->sources = sources;
    watch->source_count = count;
    watch->topics = MEM_NEW(WatchedTopic, count + 1);
    for (size_t i = 0; i < count; i++)
        watch->topics[i] = (WatchedTopic){ .name = sources[i].topic,
                                           .set = sources[i].topics ? &sources[i] : NULL };
    watch->topics[count].name = config->transaction_topic;
    watch->count = count + (config->transaction_topic != NULL);
    queue_init(&watch->statuses, wakeup);
    background_init(&watch->thread);
    return watch;
}

void topic_watch_start(TopicWatch *watch)
{
    for (WatchedTopic *topic = watch->topics; topic < watch->topics + watch->count; topic++)
        topic->handle = topic->set ? NULL : rd_kafka_topic_new(watch->client, topic->name, NULL);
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
        partition_map_free(&watch->topics[i].known);
        free(watch->topics[i].similar);
        if (watch->topics[i].handle)
            rd_kafka_topic_destroy(watch->topics[i].handle);
    }
    client_free(watch->client);
    queue_destroy(&watch->statuses);
    free(watch->topics);
    free(watch);
}
