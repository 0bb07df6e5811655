/* One metadata request for each topic, and one request for each of its partitions. */
#include "freshet/kafka/ends.h"

#include "client.h"

enum { TIMEOUT_MS = 5000 };

static rd_kafka_resp_err_t measure(rd_kafka_t *client, const char *name, Offsets *end)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, NULL);
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, 0, topic, &metadata, TIMEOUT_MS);
    rd_kafka_topic_destroy(topic);
    if (code)
        return code;
    code = metadata->topics[0].err;
    for (int i = 0; !code && i < metadata->topics[0].partition_cnt; i++) {
        int64_t low, high = 0;
        code = rd_kafka_query_watermark_offsets(client, name, i, &low, &high, TIMEOUT_MS);
        offsets_set(end, (size_t)i, high);
    }
    rd_kafka_metadata_destroy(metadata);
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && end->count == 0 ? 0 : code;
}

bool ends_measure(const KafkaConfig *config, const char *const *topics, size_t count, Offsets *ends,
                  Error *err)
{
    if (count == 0)
        return true;
    rd_kafka_t *client = client_new(config, false, err);
    if (!client)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        rd_kafka_resp_err_t code = measure(client, topics[i], &ends[i]);
        ok = !code ||
             error_set(err, SQLSTATE_CONNECTION_FAILURE, "cannot reach topic \"%s\" on Kafka: %s",
                       topics[i], rd_kafka_err2str(code));
    }
    rd_kafka_destroy(client);
    return ok;
}
