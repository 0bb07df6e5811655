/* Creates topics, through a producer's connection. */
#include "freshet/base/clock.h"
#include "producer_internal.h"

enum { METADATA_RETRY_MS = 50 };

/* Waits for the answer to an admin request, which the caller destroys. Destroys the queue. */
static rd_kafka_event_t *await_answer(Producer *producer, rd_kafka_queue_t *queue,
                                      const char *doing, const char *topic, Error *err)
{
    rd_kafka_event_t *event = NULL;
    while (!event && producer_may_wait(producer, err))
        event = rd_kafka_queue_poll(queue, POLL_SLICE_MS);
    rd_kafka_queue_destroy(queue);
    if (!event || !rd_kafka_event_error(event))
        return event;
    producer_fail(rd_kafka_event_error(event), rd_kafka_event_error_string(event), doing, topic,
                  err);
    rd_kafka_event_destroy(event);
    return NULL;
}

static rd_kafka_AdminOptions_t *admin_options(rd_kafka_t *client)
{
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(options, BLOCKING_TIMEOUT_MS, NULL, 0);
    return options;
}

static bool request_topic(Producer *producer, const TopicSpec *topic, Error *err)
{
    enum { BROKERS_DEFAULT = -1 };
    char cause[256];
    rd_kafka_NewTopic_t *wanted =
        rd_kafka_NewTopic_new(topic->name, topic->partitions ? topic->partitions : BROKERS_DEFAULT,
                              BROKERS_DEFAULT, cause, sizeof cause);
    if (!wanted)
        return producer_fail(RD_KAFKA_RESP_ERR__INVALID_ARG, cause, "create topic", topic->name,
                             err);
    if (topic->compacted)
        rd_kafka_NewTopic_set_config(wanted, "cleanup.policy", "compact");
    rd_kafka_queue_t *queue = rd_kafka_queue_new(producer->client);
    rd_kafka_AdminOptions_t *options = admin_options(producer->client);
    rd_kafka_CreateTopics(producer->client, &wanted, 1, options, queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(wanted);

    rd_kafka_event_t *event = await_answer(producer, queue, "create topic", topic->name, err);
    if (!event)
        return false;
    size_t count;
    const rd_kafka_topic_result_t *result =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count)[0];
    rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
    bool ok = !code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ||
              producer_fail(code, rd_kafka_topic_result_error_string(result), "create topic",
                            topic->name, err);
    rd_kafka_event_destroy(event);
    return ok;
}

/*
 * Looks the topic up first, since a user who may write to a topic may lack the right to create it.
 */
bool producer_create_topic(Producer *producer, const TopicSpec *topic, Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + BLOCKING_TIMEOUT_MS;
    bool requested = false;
    for (;;) {
        size_t partitions;
        rd_kafka_resp_err_t code = client_look_up_topic(producer->client, topic->name, &partitions);
        if (!code)
            return true;
        if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && !requested) {
            if (!request_topic(producer, topic, err))
                return false;
            requested = true;
        } else if (code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION ||
                   code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
                   clock_steady_ms() >= deadline_ms) {
            return producer_fail(code, NULL, "reach topic", topic->name, err);
        }
        if (!producer_may_wait(producer, err))
            return false;
        clock_sleep_ms(METADATA_RETRY_MS);
    }
}
