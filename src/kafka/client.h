/* Creates librdkafka handles with Freshet's settings and the user's. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "freshet/kafka/consumer.h"
#include "freshet/kafka/partition_map.h"
#include "login.h"

/* A fetch stops while this much waits in its queue. */
enum { QUEUE_MESSAGES = 20000, QUEUE_BYTES = 16 << 20 };

/* Blocking calls wait one slice at a time, so as to notice a stop, and give up at the timeout. */
enum { POLL_SLICE_MS = 250, BLOCKING_TIMEOUT_MS = 30000 };

/*
 * With `logs_errors`, the client logs what goes wrong with connections. One such client is enough.
 */
rd_kafka_t *client_new(const KafkaConfig *config, bool logs_errors, Error *err);

/* A consumer for reading single records. Its fetches wait only very briefly at the broker. */
rd_kafka_t *client_new_sampler(const KafkaConfig *config, Error *err);

/* In this callback and the next, login_owner(opaque) is the `context` of the client. */
typedef void RebalanceCallback(rd_kafka_t *client, rd_kafka_resp_err_t code,
                               rd_kafka_topic_partition_list_t *list, void *opaque);

/* A consumer with a group id. Without `rebalance` it must not join the group, but may commit. */
rd_kafka_t *client_new_grouped(const KafkaConfig *config, const char *group,
                               RebalanceCallback *rebalance, void *context, Error *err);

typedef void DeliveryReport(rd_kafka_t *client, const rd_kafka_message_t *message, void *opaque);

/* `transactional_id` may be NULL. */
rd_kafka_t *client_new_producer(const KafkaConfig *config, const char *transactional_id,
                                DeliveryReport *report, void *context, Error *err);

void client_free(rd_kafka_t *client);

/* Makes one metadata request. It succeeds if the topic exists and each partition has a leader. */
rd_kafka_resp_err_t client_look_up_topic(rd_kafka_t *client, const char *topic, size_t *partitions);

/*
 * The first offset that each of the map's first `count` partitions has, and the end of what is
 * committed. All of them must exist.
 */
rd_kafka_resp_err_t client_query_watermarks(rd_kafka_t *client, const PartitionMap *partitions,
                                            size_t count, Offsets *low, Offsets *high);

/* An event callback for a librdkafka queue, which signals the Wakeup that is its context. */
void client_signal_wakeup(rd_kafka_t *client, void *wakeup);

/* The librdkafka handle of a consumer. It is defined in consumer.c. */
rd_kafka_t *consumer_client(const Consumer *consumer);
