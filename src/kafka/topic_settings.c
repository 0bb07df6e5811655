/* Sends Kafka's DescribeConfigs request, and reads the cleanup policy from the answer. */
#include "topic_settings.h"

#include "freshet/base/memory.h"

enum { REQUEST_TIMEOUT_MS = 3000 };

static CleanupPolicy read_cleanup(const rd_kafka_ConfigResource_t *resource)
{
    size_t count;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    CleanupPolicy cleanup = { 0 };
    bool deletes = false, limited = false;
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]);
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (!value)
            continue;
        if (strcmp(name, "cleanup.policy") == 0) {
            cleanup.known = true;
            cleanup.compacts = strstr(value, "compact") != NULL;
            deletes = strstr(value, "delete") != NULL;
        } else if (strcmp(name, "retention.ms") == 0 || strcmp(name, "retention.bytes") == 0) {
            limited |= value[0] != '-';
        } else if (strcmp(name, "delete.retention.ms") == 0) {
            cleanup.delete_retention_ms = strtoll(value, NULL, 10);
        }
    }
    cleanup.expires = deletes && limited;
    return cleanup.known ? cleanup : (CleanupPolicy){ 0 };
}

static bool is_repeated(const TopicSettings *list, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (strcmp(list[i].topic, list[index].topic) == 0)
            return true;
    }
    return false;
}

/* librdkafka refuses an answer that names a topic twice, so each is asked for once. */
static rd_kafka_event_t *ask(rd_kafka_t *client, const TopicSettings *list, size_t count)
{
    rd_kafka_ConfigResource_t **wanted = MEM_NEW(rd_kafka_ConfigResource_t *, count);
    size_t wanted_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_repeated(list, i) && (wanted[wanted_count] = rd_kafka_ConfigResource_new(
                                          RD_KAFKA_RESOURCE_TOPIC, list[i].topic)))
            wanted_count++;
    }
    rd_kafka_event_t *answer = NULL;
    if (wanted_count) {
        rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
        rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY);
        rd_kafka_AdminOptions_set_request_timeout(options, REQUEST_TIMEOUT_MS, NULL, 0);
        rd_kafka_DescribeConfigs(client, wanted, wanted_count, options, queue);
        answer = rd_kafka_queue_poll(queue, 2 * REQUEST_TIMEOUT_MS);
        rd_kafka_AdminOptions_destroy(options);
        rd_kafka_queue_destroy(queue);
    }
    rd_kafka_ConfigResource_destroy_array(wanted, wanted_count);
    free(wanted);
    return answer;
}

static void take_answer(rd_kafka_event_t *answer, TopicSettings *settings)
{
    size_t count;
    const rd_kafka_ConfigResource_t **resources = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(answer), &count);
    for (size_t i = 0; i < count; i++) {
        if (!resources[i] ||
            strcmp(rd_kafka_ConfigResource_name(resources[i]), settings->topic) != 0)
            continue;
        settings->code = rd_kafka_ConfigResource_error(resources[i]);
        if (!settings->code)
            settings->cleanup = read_cleanup(resources[i]);
    }
}

void topic_settings_fetch(rd_kafka_t *client, TopicSettings *list, size_t count)
{
    rd_kafka_event_t *answer = ask(client, list, count);
    rd_kafka_resp_err_t failure =
        answer ? rd_kafka_event_error(answer) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    for (TopicSettings *settings = list; settings < list + count; settings++) {
        settings->cleanup = (CleanupPolicy){ 0 };
        settings->code = failure ? failure : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
        if (!failure)
            take_answer(answer, settings);
    }
    if (answer)
        rd_kafka_event_destroy(answer);
}

rd_kafka_resp_err_t topic_settings_fetch_merged(rd_kafka_t *client, const PartitionMap *partitions,
                                                CleanupPolicy *out)
{
    TopicSettings *list = MEM_NEW(TopicSettings, partitions->count);
    size_t count = 0;
    for (size_t i = 0; i < partitions->count; i++) {
        if (partitions->list[i].partition == 0)
            list[count++].topic = partitions->list[i].topic;
    }
    topic_settings_fetch(client, list, count);
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (size_t i = 0; i < count; i++) {
        *out = i ? cleanup_policy_merge(*out, list[i].cleanup) : list[i].cleanup;
        code = code ? code : list[i].code;
    }
    free(list);
    return code;
}
